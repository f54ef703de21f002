"""Each thing that goes into a result changes its key, and nothing else does."""

import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest

import bob_fas_cmfl
from bob_fas_cmfl import CMFL, FaceCropper, open_capture
from bob_fas_cmfl.cache import keys
from bob_fas_cmfl.cache.keys import code_key, crops_key

PLAIN = {"weights": None, "precision": "float32"}


def model_key(model):
    return keys.model_key(model, model.runtime("training"), "faces")


def test_the_key_of_crops(manifest):
    capture = open_capture(manifest.parent / "0-0.png")
    captures = [
        capture,
        open_capture(manifest.parent / "2-0.png"),
        replace(capture, frame_count=3),
        *FaceCropper(32).transform([capture]),
        *FaceCropper(64).transform([capture]),
    ]
    assert len(set(map(crops_key, captures))) == len(captures)
    assert crops_key(open_capture(manifest.parent / "0-0.png")) == crops_key(capture)


@pytest.mark.parametrize(
    ("change", "trains_anew"),
    [
        ({"gamma": 1}, True),
        ({"random_state": 1}, True),
        ({"precision": "bfloat16"}, True),
        ({"head": "rgb"}, False),
        ({"verbose": False}, False),
    ],
)
def test_the_key_of_a_model(change, trains_anew):
    changed = CMFL(**{**PLAIN, **change})
    assert (model_key(CMFL(**PLAIN)) != model_key(changed)) == trains_anew


def test_a_weights_file_is_known_by_more_than_its_name(tmp_path):
    model, found = CMFL(weights=tmp_path / "start.pth"), set()
    for content in ("one", "another"):
        model.weights.write_text(content)
        found.add(model_key(model))
    assert len(found) == 2


@pytest.mark.parametrize(
    ("kind", "needed", "unrelated"),
    [
        ("HypOC", ["poincare.py", "loop.py", "channels.py", "timm"], "drocc.py"),
        ("CMFL", ["densenet.py", "inputs.py", "torchvision", "torch"], "vgg.py"),
        ("DinoOC", ["imaging.py", "timm", "cv2"], "hyperbolic.py"),
        ("FaceAnnotator", ["mtcnn.py", "torch_legacy.py", "torch"], "oulu.py"),
        (
            "Recording",
            ["packets.py", "colour.py", "av", "PIL", "pillow_heif"],
            "oulu.py",
        ),
    ],
)
def test_a_class_rests_on_all_that_it_imports(kind, needed, unrelated):
    found = {}
    module = sys.modules[getattr(bob_fas_cmfl, kind).__module__]
    keys._follow(Path(module.__file__), "bob_fas_cmfl", found)
    names = {Path(name).name for name in found}
    assert names >= set(needed)
    assert unrelated not in names


METHOD = '''
from .layers import WIDTH

class Method:
    """A method."""

    cache_version = 1

    def width(self):
        if not WIDTH:
            raise ValueError("No width.")
        return WIDTH  # A comment.
'''


@pytest.mark.parametrize(
    ("name", "old", "new", "is_same"),
    [
        ("method", "A comment.", "Another.\n", True),
        ("method", "A method.", "Better words.", True),
        ("method", "No width.", "A better message.", True),
        ("other", "1", "2", True),
        ("layers", "1", "2", False),
        ("method", "return WIDTH", "return -WIDTH", False),
        ("method", "cache_version = 1", "cache_version = 2", False),
    ],
)
def test_another_packages_key(tmp_path, monkeypatch, name, old, new, is_same):
    found = []
    sources = {
        "__init__": "",
        "method": METHOD,
        "layers": "WIDTH = 1",
        "other": "X = 1",
    }
    for side in ("before", "after"):
        package = tmp_path / side / f"{side}_{tmp_path.name}"
        package.mkdir(parents=True)
        for module, source in sources.items():
            (package / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(package.parent)
        found.append(code_key(import_module(f"{package.name}.method").Method))
        sources[name] = sources[name].replace(old, new)
    assert (found[0] == found[1]) == is_same


def test_a_class_of_another_package_is_cached_only_if_it_says_so():
    assert code_key(type("Mine", (CMFL,), {"__module__": __name__})) is None
