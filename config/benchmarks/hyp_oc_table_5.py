"""Table V of Narayan and Patel, FG 2024: other feature extractors.

The paper does not name their weights. These are the usual ones in timm.
"""

from bob_fas_cmfl import Grid, Method
from bob_fas_cmfl.config.benchmarks.common import COLOUR_DATASETS, HYP_OC_NOTE

BACKBONES = {
    "ResNet-50": "resnet50.a1_in1k",
    "SE-Net-50": "seresnet50.a1_in1k",
    "CLIP ViT": "vit_base_patch16_clip_224.openai",
}

grid = Grid(
    "Hyp-OC, Table V: feature extractors",
    methods={
        **{
            label: Method(
                "hyp-oc", classifier__backbone=name, classifier__weights="pretrained"
            )
            for label, name in BACKBONES.items()
        },
        "VGGFace": "hyp-oc",
    },
    targets=COLOUR_DATASETS,
    seeds=range(5),
    criterion="eer",
    figures=["hter", "eer"],
    published={
        "ResNet-50": {"eer": "27.898 31.250 32.222 24.313 52.094 33.555"},
        "SE-Net-50": {"eer": "38.049 35.833 36.019 35.904 43.771 37.915"},
        "CLIP ViT": {"eer": "40.756 36.042 32.778 51.979 35.969 39.505"},
        "VGGFace": {"eer": "34.074 27.292 25.019 14.711 40.600 28.339"},
    },
    note=HYP_OC_NOTE,
)
