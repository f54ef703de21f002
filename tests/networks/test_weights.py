import huggingface_hub
import pytest
import torch

from bob_fas_cmfl.networks.weights import locate, read_tensors


class WritesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_pickled_object_is_never_run(tmp_path):
    torch.save({"conv": WritesAFile(tmp_path / "ran")}, tmp_path / "a.pth")
    with pytest.raises(ValueError, match="holds more than tensors"):
        read_tensors(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()


def test_offline_the_error_says_which_file_to_get(monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(ValueError, match=r"(?s)vgg_face_dag\.pth.*__weights=FILE"):
        locate("vgg16", "vggface")


def test_a_mistyped_name_lists_the_named_sets():
    with pytest.raises(ValueError, match="vggface, imagenet"):
        locate("vgg16", "imagnet")
