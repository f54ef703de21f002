import numpy as np
import pytest
from PIL import Image

from bob_fas_cmfl import load_model, score
from bob_fas_cmfl.deployment.recalibration import threshold_for

from helpers import bob_pad, draw


@pytest.mark.parametrize("count", [20, 45, 200])
def test_new_scores_are_rejected_at_most_as_often_as_asked(count):
    draws = np.random.default_rng(0).uniform(size=(4000, count))
    # Among uniform scores, a threshold is its own chance of rejection.
    rate = np.mean([threshold_for(scores, 0.05) for scores in draws])
    assert 0.05 - 1 / (count + 1) < rate < 0.051


def photograph(folder, people, takes):
    for person, take in np.ndindex(people, takes):
        (folder / str(person)).mkdir(parents=True, exist_ok=True)
        darker = draw(50 + person, take)[0] // 2
        Image.fromarray(darker).save(folder / str(person) / f"{take}.png")
    return folder


def recalibrate(model, folder, *options, fails=False):
    output = ["--head", "rgb", "-o", folder / "new.safetensors"]
    return bob_pad("recalibrate", model, folder, *output, *options, fails=fails).output


def test_only_the_thresholds_change(model, tmp_path):
    output = recalibrate(model, photograph(tmp_path, 4, 5), "--bpcer", "20%")
    assert "20 captures of 4 people" in output
    old, new = (
        score(model, tmp_path, "rgb"),
        score(tmp_path / "new.safetensors", tmp_path),
    )
    assert [d.score for d in new] == [d.score for d in old]
    assert sum(d.decision == "attack" for d in new) == 3
    # The other heads' thresholds were the old camera's.
    assert list(load_model(tmp_path / "new.safetensors").thresholds_) == ["rgb"]


@pytest.mark.parametrize(
    ("people", "takes", "options", "message"),
    [
        (4, 4, [], "at least 20 usable"),
        (2, 10, [], "show 2 people"),
        (1, 1, ["--bpcer", "5"], "as in 0.05 or 5%"),
    ],
)
def test_too_little_is_refused(model, tmp_path, people, takes, options, message):
    folder = photograph(tmp_path, people, takes)
    assert message in recalibrate(model, folder, *options, fails=True)
    assert not (tmp_path / "new.safetensors").exists()


def test_the_model_is_never_replaced(model, tmp_path):
    assert "is an input" in recalibrate(model, tmp_path, "-o", model, fails=True)
