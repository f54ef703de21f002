"""The packages and the entry points. pyproject.toml has everything else."""

from setuptools import find_packages, setup

PACKAGE = "bob_fas_cmfl"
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
PIPELINES = ["cmfl", "hyp-oc"]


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
    entry_points={
        "bob.pad.cli": [
            f"vanilla-pad = {PACKAGE}.cli.vanilla_pad:vanilla_pad",
            f"check = {PACKAGE}.cli.check:check",
        ],
        "bob.pad.database": configs("databases", DATABASES, ":database"),
        "bob.pad.pipeline": configs("pipelines", PIPELINES, ":pipeline"),
        "bob.pad.config": configs("databases", DATABASES)
        + configs("pipelines", PIPELINES),
        "bob.pad.transformer": [
            f"face-annotator = {PACKAGE}.preprocessing.annotator:FaceAnnotator",
            f"mad-normalizer = {PACKAGE}.preprocessing.normalizer:MADNormalizer",
            f"face-cropper = {PACKAGE}.preprocessing.cropper:FaceCropper",
            f"cmfl-extractor = {PACKAGE}.estimators.cmfl:CMFL",
            f"hyp-oc-extractor = {PACKAGE}.estimators.hyp_oc:HypOC",
        ],
    },
)
