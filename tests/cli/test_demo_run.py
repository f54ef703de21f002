"""The README's commands, and Bob's own commands on their files."""

import json
import shlex

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from bob_fas_cmfl import CMFL, FaceAnnotator, FaceCropper, MADNormalizer, load_model
from bob_fas_cmfl.databases.demo import Demo

from helpers import bob_pad, read_scores, sets


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "my run"
    cache = ["--cache", folder.parent / "cache"]
    return folder, cache, bob_pad("vanilla-pad", "demo", "cmfl", "-o", folder, *cache)


def printed_commands(output):
    lines = [
        line for line in output.splitlines() if line.startswith("  bob pad metrics")
    ]
    return [shlex.split(line)[2:] for line in lines]


def test_the_joint_head_catches_what_each_single_head_misses(demo):
    folder = demo[0]
    scores, model = read_scores(folder), load_model(folder / "model.safetensors")
    accepted = {
        head: (scores[f"score_{head}"] >= at["frame"]).groupby(scores.pai).mean()
        for head, at in model.thresholds_.items()
    }
    assert json.loads((folder / "run.json").read_text())["rates"]["eval"]["auc"] >= 0.95
    assert max(accepted["joint"][["makeup", "photo"]]) <= 0.1
    for head, seen, unseen in (
        ("rgb", "makeup", "photo"),
        ("depth", "photo", "makeup"),
    ):
        assert accepted[head][seen] <= 0.1 < accepted[head][unseen]
        rows = scores[scores.pai.isin(["", unseen])]
        assert 0.2 < roc_auc_score(rows.is_bonafide, rows[f"score_{head}"]) < 0.85


def test_the_run_says_what_it_scales_down_and_records_it(demo):
    folder, _, result = demo
    assert "classifier__weights=None cropper__size=32" in result.stderr
    record = json.loads((folder / "run.json").read_text())
    assert record["parameters"]["cropper__size"] == 32
    assert (record["seed"], record["precision"]) == (0, CMFL().runtime().precision)
    assert record["timings"]["train"] > 0


def test_the_model_file_gives_the_runs_scores(demo):
    captures = [sample.data for sample in Demo().predict_samples("eval")[:6]]
    for step in (FaceAnnotator(), MADNormalizer(), FaceCropper(32)):
        captures = step.transform(captures)
    faces = np.concatenate([capture.stack(["rgb", "depth"]) for capture in captures])
    scores = load_model(demo[0] / "model.safetensors").decision_function(faces)
    assert scores == pytest.approx(read_scores(demo[0]).score[:12], abs=1e-4)


def test_the_printed_command_gives_our_threshold(demo):
    (command,) = printed_commands(demo[2].stdout)
    threshold = json.loads((demo[0] / "run.json").read_text())["threshold"]
    assert f"{threshold:e}" in bob_pad(*command).output


def test_bobs_evaluate_reads_the_files(demo, tmp_path):
    files = [demo[0] / f"scores-{group}.csv" for group in ("dev", "eval")]
    bob_pad("evaluate", "-e", *files, "-o", tmp_path / "plots.pdf")
    assert (tmp_path / "plots.pdf").stat().st_size > 10_000


def test_bob_reads_a_leave_one_out_run(demo, tmp_path):
    options = ["--protocol", "LOO_photo", *demo[1], *sets("classifier__epochs=1")]
    result = bob_pad("vanilla-pad", "demo", "cmfl", "-o", tmp_path, *options)
    pooled, worst = printed_commands(result.stdout)
    assert "APCER (attack)" in bob_pad(*pooled).output
    rates = json.loads((tmp_path / "run.json").read_text())["rates"]
    acer = [f"{rates[group]['acer_worst']:.1%}" for group in ("dev", "eval")]
    assert bob_pad(*worst).output.split()[-6:-3] == ["ACER", *acer]


@pytest.mark.slow
def test_hyp_oc_catches_the_attacks_that_show_in_colour(demo, tmp_path):
    bob_pad("vanilla-pad", "-p", "hyp-oc", "-d", "demo", "-o", tmp_path, *demo[1])
    medians = read_scores(tmp_path).groupby("pai").score.median()
    assert medians[""] > max(medians["makeup"], medians["replay"])
