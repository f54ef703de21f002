import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import huggingface_hub
import pytest
import torch

from bob_fas_cmfl.networks.tensor_files import TensorFile
from bob_fas_cmfl.networks.weights import CATALOGUE, WeightSet, locate

CONTENT = b"weights" * 100_000


class WritesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serve one file on loopback, and return its address and the requests for it."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "a.pth").write_bytes(CONTENT)
    handler = partial(Handler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http:
        threading.Thread(target=http.serve_forever).start()
        yield f"http://127.0.0.1:{http.server_port}/a.pth", requests
        http.shutdown()


def test_many_workers_download_once(server):
    url, requests = server
    named = {"a": WeightSet("a.pth", url, sha256=hashlib.sha256(CONTENT).hexdigest())}
    with ThreadPoolExecutor(6) as pool:
        (path,) = set(pool.map(locate, "aaaaaa", [named] * 6))
    assert (path.read_bytes(), requests) == (CONTENT, ["/a.pth"])

    path.write_bytes(CONTENT[:-1])
    with pytest.raises(ValueError, match="is not the published file"):
        locate("a", named)


def test_a_download_with_the_wrong_checksum_is_not_kept(server):
    with pytest.raises(ValueError, match=r"Cannot download a\.pth"):
        locate("a", {"a": WeightSet("a.pth", server[0], sha256="0123")})
    assert not list(Path(torch.hub.get_dir()).rglob("*.pth"))


@pytest.mark.parametrize(
    ("backbone", "name"), [("vgg16", "vggface"), ("resnet-caffe", "mcs2018")]
)
def test_offline_the_error_says_which_file_to_put_where(monkeypatch, backbone, name):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(
        huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None
    )
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(ValueError, match="https://") as error:
        locate(name, CATALOGUE[backbone])
    place = Path(str(error.value).splitlines()[-1].strip())
    place.parent.mkdir(parents=True)
    place.touch()
    assert locate(name, CATALOGUE[backbone]) == place


def test_a_mistyped_name_lists_the_named_sets():
    with pytest.raises(ValueError, match="vggface, imagenet"):
        locate("imagnet", CATALOGUE["vgg16"])


def test_a_pickled_object_is_never_run(tmp_path):
    torch.save({"conv": WritesAFile(tmp_path / "ran")}, tmp_path / "a.pth")
    with pytest.raises(ValueError, match="holds more than tensors"):
        TensorFile.read(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()


def test_a_download_without_a_checksum_is_kept_only_if_whole(server, tmp_path):
    named = {"a": WeightSet("a.pth", server[0])}
    torch.save({"conv": torch.ones(1000)}, tmp_path / "a.pth")
    whole = (tmp_path / "a.pth").read_bytes()
    (tmp_path / "a.pth").write_bytes(whole[:-500])
    with pytest.raises(ValueError, match=r"Cannot download a\.pth"):
        locate("a", named)
    (tmp_path / "a.pth").write_bytes(whole)
    assert locate("a", named).read_bytes() == whole


def test_a_damaged_file_in_the_hubs_cache_is_named_not_its_link(tmp_path, monkeypatch):
    repository, name, revision = CATALOGUE["dinov2-small"]["dinov2"].hub
    folder = tmp_path / f"models--{repository.replace('/', '--')}"
    (folder / "snapshots" / revision).mkdir(parents=True)
    (folder / "blob").write_text("damaged")
    (folder / "snapshots" / revision / name).symlink_to(folder / "blob")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(ValueError, match="blob is not the published file"):
        locate("dinov2", CATALOGUE["dinov2-small"])
