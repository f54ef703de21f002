import re

import numpy as np
import pytest
from PIL import Image

from bob_fas_cmfl import load_model, save_model, score
from bob_fas_cmfl.deployment.recalibration import threshold_for

from helpers import bob_pad, draw, small_run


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
    output = recalibrate(model, photograph(tmp_path, 4, 5), "--bpcer", "20%", "--force")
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
        (1, 1, ["--bpcer", "5"], "such as 0.05 or 5%"),
    ],
)
def test_too_little_is_refused(model, tmp_path, people, takes, options, message):
    folder = photograph(tmp_path, people, takes)
    assert message in recalibrate(model, folder, *options, fails=True)
    assert not (tmp_path / "new.safetensors").exists()


def test_the_model_is_never_replaced(model, tmp_path):
    assert "is an input" in recalibrate(model, tmp_path, "-o", model, fails=True)


def test_attacks_are_counted_and_a_threshold_that_passes_most_is_refused(
    model, tmp_path
):
    rows = ["filename,subject,attack_type"]
    for person, take in np.ndindex(4, 5):
        # The bona fide faces here look like attacks, and the attacks like faces.
        for kind in ("", "mask"):
            name = f"{person}-{take}{kind}.png"
            Image.fromarray(draw(50 + person, take, painted=not kind)[0]).save(
                tmp_path / name
            )
            rows.append(f"{name},{person},{kind}")
    (manifest := tmp_path / "door.csv").write_text("\n".join(rows))
    command = ["recalibrate", model, manifest, "--head=rgb", "-o", tmp_path / "new"]
    output = bob_pad(*command, fails=True).output
    assert re.search(r"Accepted, of 20 attacks +\S+% +100.0%", output)
    assert re.search(r"Rejected, of 20 bona fide captures +\S+% +0.0%", output)
    assert "Most attacks would pass" in output
    assert not (tmp_path / "new").exists()
    bob_pad(*command, "--force")
    assert load_model(tmp_path / "new").head == "rgb"


def test_without_attacks_some_are_simulated(model, tmp_path):
    output = recalibrate(model, photograph(tmp_path, 4, 5), "--force")
    assert re.search(r"Accepted, of 20 simulated attacks +\S+% +\S+%", output)


def test_adapting_changes_the_head_alone_and_favours_the_new_faces(manifest, tmp_path):
    small_run(manifest, "dino-oc", "--set=classifier__channels=scene", "-o", tmp_path)
    old, folder = load_model(tmp_path / "model.safetensors"), tmp_path / "door"
    old.thresholds_["rgb"].update(frame=2, video=2)
    save_model(old, tmp_path / "strict")
    recalibrate(tmp_path / "strict", photograph(folder, 1, 10), "--adapt")
    new = load_model(folder / "new.safetensors")
    states = old.network_.state_dict(), new.network_.state_dict()
    changed = {key for key in states[0] if not states[0][key].equal(states[1][key])}
    assert changed == {"head.linear.weight", "head.linear.bias"}
    assert new.thresholds_ == old.thresholds_
    unseen = draw(50, 11)[0].transpose(2, 0, 1) // 2
    assert score(new, unseen)[0].score > score(old, unseen)[0].score


@pytest.mark.parametrize(
    ("options", "message"), [([], "Only dino-oc"), (["--bpcer=5%"], "either --adapt")]
)
def test_what_cannot_be_adapted_is_refused(model, tmp_path, options, message):
    folder = photograph(tmp_path, 1, 1)
    assert message in recalibrate(model, folder, "--adapt", *options, fails=True)
