"""A study's questions: by column, over seeds and folds, tuned, fused and printed."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from helpers import (
    SMALL,
    bob_pad,
    edit_manifest,
    read_scores,
    run_example,
    sets,
    small_run,
)
from score_sets import random_scores, write_run


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report(*arguments):
    output = bob_pad("report", *arguments).stdout
    with open("report.json") as file:
        return json.load(file)["runs"], " ".join(output.split())


def test_a_manifests_columns_reach_the_report(manifest):
    def add(table):
        camera = np.where(table.index % 2, "=door", "-5")
        return table.assign(Camera=camera, score="x", note_private="y")

    edit_manifest(manifest, add)
    small_run(manifest, "cmfl", "-o", "run")
    table = read_scores("run")
    assert set(table.camera) == {"'=door", "-5"}
    assert "manifest_score" in table
    assert "note_private" not in table
    (run,), _ = report("run", "--by", "CAMERA", "--embeddings", "--parts", "parts")
    door = table[table.is_bonafide & (table.camera == "'=door")].score
    assert (
        run["by"]["'=door"]["bpcer"]["value"]
        == (door < run["frame"]["threshold"]).mean()
    )
    assert set(report("run", "--by=subject")[0][0]["by"]) == {"002", "005"}
    assert "'camera'?" in bob_pad("report", "run", "--by=camra", fails=True).output
    with open("parts/run-1-embeddings.pdf", "rb") as file:
        assert b"/FontFile2" in file.read()


def test_it_opens_with_what_went_wrong(tmp_path):
    dev, scored = (
        random_scores(0, types=["print"]),
        random_scores(1, types=["print"], at=9),
    )
    dev["score"] = np.where(dev.is_bonafide, 1.0, -1.0)
    scored["score"] = np.where(scored.is_bonafide & (scored.frame_id < 1), 1.0, -1.0)
    _, text = report(write_run(tmp_path / "a", dev, scored))
    assert "12 captures of 6 subjects. No attack passed." in text
    assert "rejected in 75.0% of their frames" in text
    assert "did not carry over: real people rejected rose from 0.0% on dev" in text
    assert (
        "APCER, worst" not in text
    )  # With one attack type, it repeats the pooled one.


def test_runs_with_one_label_are_averaged_and_the_best_is_bold(tmp_path):
    runs = [write_run(tmp_path / f"gamma={n}", seed=n) for n in range(3)]
    labels = [r"$\gamma=2$ & co", r"$\gamma=2$ & co", "a_b"]
    arguments = [f"{label}={run}" for label, run in zip(labels, runs, strict=True)]
    found, _ = report(*arguments, "--parts", "plain")
    report(*arguments, "--parts", "maths", "--maths")
    hters = [100 * run["frame"]["eval"]["hter"]["value"] for run in found]
    cell = f"{np.mean(hters[:2]):.1f}±{np.std(hters[:2], ddof=1):.1f}"
    table = pd.read_csv("plain/comparison.csv", dtype=str)
    assert list(table["HTER, pooled"]) == [cell, f"{hters[2]:.1f}"]
    plain, maths = (
        (tmp_path / n / "comparison.tex").read_text() for n in ("plain", "maths")
    )
    best = min(np.mean(hters[:2]), hters[2])
    assert rf"\textbf{{{best:.1f}" in plain
    assert r"$\gamma=2$ \& co" in maths
    assert r"\$\textbackslash{}gamma" in plain
    wrong = bob_pad("report", rf"$\nope$={runs[0]}", "--maths", fails=True)
    assert "maths cannot be drawn" in wrong.output


def test_fusion_learns_on_dev_which_run_to_trust(tmp_path):
    tables = [random_scores(seed, subjects=30, at=at) for seed, at in ((0, 0), (1, 50))]
    rng = np.random.default_rng(0)
    noise = [
        t.assign(score=rng.normal(0, 100, len(t))).sample(frac=1, random_state=0)
        for t in tables
    ]
    noise[1].loc[3, "score"] = np.nan
    runs = write_run(tmp_path / "good", *tables), write_run(tmp_path / "noise", *noise)
    found, _ = report(*runs, "--fuse", "fused")
    assert [run["name"] for run in found] == ["good", "noise", "Fused"]
    fused = read_scores("fused")
    assert list(fused.index[fused.score.isna()]) == [3]
    aucs = [roc_auc_score(t.is_bonafide, t.score) for t in (fused.dropna(), tables[1])]
    assert aucs[0] == pytest.approx(aucs[1], abs=0.01)
    weights = json.loads((tmp_path / "fused/run.json").read_text())["weights"]
    write_run(runs[0], tables[0], tables[1].assign(score=-tables[1].score))
    report(*runs, "--fuse", "fused")
    assert json.loads((tmp_path / "fused/run.json").read_text())["weights"] == weights
    assert (
        "HTER"
        in bob_pad("metrics", "-e", *sorted(tmp_path.glob("fused/s*.csv"))).output
    )
    other = write_run(tmp_path / "other")
    assert (
        "same frames"
        in bob_pad("report", runs[0], other, "--fuse=x", fails=True).output
    )


def benchmark(tmp_path, arguments):
    (tmp_path / "g.py").write_text(
        f"from bob_fas_cmfl import *\ngrid = Grid('g', {arguments})"
    )
    small = sets(*SMALL, "classifier__backbone=test_resnet")
    return bob_pad("benchmark", "g.py", *small).output


def test_a_grid_pools_folds_and_has_a_column_for_each_attack(manifest, tmp_path):
    small_run(manifest, "cmfl", "-o", "run")
    targets = {"Folds": f"{manifest}:fold*of3", "Without": f"{manifest}:LOO_*"}
    methods = ["cmfl", "run/model.safetensors"]
    benchmark(tmp_path, f"{methods}, {targets}, figures=['bpcer'], summary=None")
    table = pd.read_csv("benchmark/g.csv", index_col="Method")
    assert list(table)[1:] == ["Folds", "Without paint", "Without print"]
    rejected = []
    for run in tmp_path.glob("benchmark/runs/cmfl/*,fold?of3*/seed-0"):
        scores, own = read_scores(run), json.loads((run / "run.json").read_text())
        rejected += list(scores.score[scores.is_bonafide] < own["threshold"])
    assert len(rejected) == 12
    assert table.Folds["cmfl"] == pytest.approx(100 * np.mean(rejected), abs=0.05)
    assert not list(tmp_path.glob("benchmark/runs/run*/*/*/training.csv"))
    assert report(run)[0][0]["name"] == "cmfl, Folds"


def test_tuning_scores_eval_for_the_winner_alone(manifest, tmp_path):
    rates = (
        "{r: Method('cmfl', classifier__learning_rate=r) for r in (1e-9, 0.01, 0.1)}"
    )
    arguments = (
        f"{rates}, [{str(manifest)!r}], figures=['auc'], tune=True, summary=None"
    )
    output = benchmark(tmp_path, arguments)
    dev = pd.read_csv("benchmark/g-dev.csv", index_col="Method", dtype={"Method": str})
    winner = dev.iloc[:, 1].idxmax()
    (scored,) = tmp_path.glob("benchmark/runs/*/*/*/scores-eval.csv")
    assert f"learning_rate={winner}" in str(scored)
    assert re.search(rf"dev\s+chose\s+{winner}", output)
    assert list(pd.read_csv("benchmark/g.csv").Method) == ["Chosen on dev"]
    assert not list(tmp_path.glob("benchmark/cache/models/*"))
    assert "Training" not in benchmark(tmp_path, arguments)


@pytest.mark.parametrize("name", ["study.py", "tune.py"])
def test_the_manuals_grids(manifest, monkeypatch, name):
    monkeypatch.chdir(manifest.parent)
    output = run_example(name, *sets(*SMALL, "classifier__channels=rgb")).stdout
    assert re.search(r"HTER % +\d", output)
