"""Each thing that goes into a result changes its key."""

from dataclasses import replace

import pytest

from bob_fas_cmfl import CMFL, FaceCropper, open_capture
from bob_fas_cmfl.experiments.fingerprints import crops_key, model_key, scores_key

PLAIN = {"weights": None, "precision": "float32"}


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
    ("change", "trains_anew", "scores_anew"),
    [
        ({"gamma": 1}, True, False),
        ({"random_state": 1}, True, False),
        ({"precision": "bfloat16"}, True, True),
        ({"head": "rgb"}, False, True),
        ({"verbose": False}, False, False),
    ],
)
def test_the_keys_of_a_model_and_its_scores(change, trains_anew, scores_anew):
    models = CMFL(**PLAIN), CMFL(**{**PLAIN, **change})
    trained = {model_key(model, "faces") for model in models}
    scored = {scores_key(model, "decision_function", "faces") for model in models}
    assert (len(trained), len(scored)) == (1 + trains_anew, 1 + scores_anew)


def test_a_weights_file_is_known_by_more_than_its_name(tmp_path):
    model, keys = CMFL(weights=tmp_path / "start.pth"), set()
    for content in ("one", "another"):
        model.weights.write_text(content)
        keys.add(model_key(model, "faces"))
    assert len(keys) == 2
