import pytest
import torch
from hypothesis import settings

from helpers import write_manifest

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def private_bob_settings(tmp_path_factory, monkeypatch):
    """Keep the developer's own datasets, caches and weights out of the tests."""
    folder = tmp_path_factory.mktemp("home") / "config"
    folder.mkdir()
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder))
    monkeypatch.setenv("TORCH_HOME", str(folder / "torch"))
    return folder / "bobrc.toml"


@pytest.fixture(autouse=True)
def seeded_torch():
    torch.manual_seed(0)


@pytest.fixture
def manifest(tmp_path):
    return write_manifest(tmp_path / "my données")
