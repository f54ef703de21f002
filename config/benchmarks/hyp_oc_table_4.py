"""Table IV of Narayan and Patel, FG 2024: Hyp-OC without each of its parts."""

from bob_fas_cmfl import Grid, Method
from bob_fas_cmfl.config.benchmarks.common import COLOUR_DATASETS, HYP_OC_NOTE

grid = Grid(
    "Hyp-OC, Table IV: its components",
    methods={
        "No adaptive mean": Method("hyp-oc", classifier__noise_mean="zero"),
        "Adaptive mean alone": Method(
            "hyp-oc",
            classifier__hyperbolic=False,
            classifier__clip_radius=None,
            classifier__confusion_weight=0,
        ),
        "No feature clipping": Method("hyp-oc", classifier__clip_radius=None),
        "No Hyp-PC": Method("hyp-oc", classifier__confusion_weight=0),
        "Hyp-OC": "hyp-oc",
    },
    targets=COLOUR_DATASETS,
    seeds=range(5),
    criterion="eer",
    figures=["hter", "eer"],
    published={
        "No adaptive mean": {"eer": "43.224"},
        "Adaptive mean alone": {"eer": "35.832"},
        "No feature clipping": {"eer": "32.046"},
        "No Hyp-PC": {"eer": "30.908"},
        "Hyp-OC": {"eer": "28.339"},
    },
    note=HYP_OC_NOTE,
)
