"""The packages and the entry points. pyproject.toml has everything else."""

from setuptools import find_packages, setup

PACKAGE = "bob_fas_cmfl"
COMMANDS = [
    "vanilla_pad",
    "check",
    "benchmark",
    "report",
    "cache",
    "score",
    "recalibrate",
    "export",
]
CLIENTS = ["sge-cluster", "slurm-cluster"]
DATABASES = [
    "demo",
    "wmca",
    "hq-wmca",
    "rose-youtu",
    "msu-mfsd",
    "casia-mfsd",
    "idiap-replay-attack",
    "oulu",
    "mcio",
]
ESTIMATORS = {
    "cmfl": "cmfl:CMFL",
    "hyp-oc": "hyp_oc:HypOC",
    "dino-oc": "dino:DinoOC",
    "dino-cmfl": "dino:DinoCMFL",
    "distilled": "distilled:Distilled",
    "mc-pixbis": "multi_channel:MCPixBiS",
    "mccnn-occl-gmm": "multi_channel:MCCNNOCCLGMM",
    "mc-resnet-dlas": "multi_channel:MCResNetDLAS",
    "oc-svm": "shallow:OCSVM",
    "oc-gmm": "shallow:OCGMM",
    "svdd": "shallow:SVDD",
    "mahalanobis": "shallow:Mahalanobis",
    "oc-cnn": "deep_one_class:OCCNN",
    "ad-fpad": "deep_one_class:ADFPAD",
    "drocc": "deep_one_class:DROCC",
}
PIPELINES = [*ESTIMATORS, "cmfl-reference", "hyp-oc-reference", "rgbd-mh-bce"]
GRIDS = [
    "demo",
    *(f"cmfl-table-{number}" for number in range(1, 6)),
    *(f"hyp-oc-table-{number}" for number in range(1, 6)),
    "hyp-oc-curvature",
    "hyp-oc-clipping",
]


def configs(folder, names, variable=""):
    """Point each name at its file in config/, or at a variable in that file."""
    return [
        f"{name} = {PACKAGE}.config.{folder}.{name.replace('-', '_')}{variable}"
        for name in names
    ]


setup(
    packages=[
        *find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
        f"{PACKAGE}.config",
        *(f"{PACKAGE}.config.{folder}" for folder in find_packages("config")),
    ],
    package_dir={PACKAGE: PACKAGE, f"{PACKAGE}.config": "config"},
    package_data={
        f"{PACKAGE}.estimators": ["*.safetensors"],
        f"{PACKAGE}.evaluation": ["report.html"],
    },
    entry_points={
        "bob.pad.cli": [
            f"{name.replace('_', '-')} = {PACKAGE}.cli.{name}:{name}"
            for name in COMMANDS
        ],
        "bob.pad.benchmark": configs("benchmarks", GRIDS, ":grid"),
        "bob.pad.database": configs("databases", DATABASES, ":database"),
        "bob.pad.pipeline": configs("pipelines", PIPELINES, ":pipeline"),
        "bob.pad.config": configs("databases", DATABASES)
        + configs("pipelines", PIPELINES),
        "bob.bio.annotator": configs("annotators", ["mtcnn-torch"], ":annotator"),
        "dask.client": configs("clients", CLIENTS, ":dask_client"),
        "bob.pad.transformer": [
            f"face-annotator = {PACKAGE}.preprocessing.annotator:FaceAnnotator",
            f"mad-normalizer = {PACKAGE}.preprocessing.normalizer:MADNormalizer",
            f"face-cropper = {PACKAGE}.preprocessing.cropper:FaceCropper",
            *(
                f"{name}-extractor = {PACKAGE}.estimators.{target}"
                for name, target in ESTIMATORS.items()
            ),
        ],
    },
)
