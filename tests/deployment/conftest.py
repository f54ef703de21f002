import shutil

import pytest

from helpers import bob_pad, sets, write_manifest


@pytest.fixture(scope="package")
def trained(tmp_path_factory):
    """A manifest's captures, a run on them, and its model copied alone."""
    root = tmp_path_factory.mktemp("trained")
    manifest = write_manifest(root / "faces")
    small = sets(
        "classifier__weights=None", "cropper__size=64", "classifier__epochs=25"
    )
    small += sets("classifier__backbone=test_resnet", "classifier__learning_rate=3e-3")
    options = [
        *small,
        *sets("classifier__batch_size=4"),
        "--memory",
        "-o",
        root / "run",
    ]
    bob_pad("vanilla-pad", manifest, "cmfl", *options)
    shutil.copy(root / "run" / "model.safetensors", root)
    return root


@pytest.fixture
def model(trained):
    return trained / "model.safetensors"
