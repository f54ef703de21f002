import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.metrics import roc_auc_score

from helpers import bob_pad, small_run
from score_sets import random_scores, write_run


def report(*arguments, folder):
    output = bob_pad("report", *arguments, "-o", folder / "report.html").output
    return json.loads((folder / "report.json").read_text()), output


def bobs_figures(run, *options):
    files = [run / "scores-dev.csv", run / "scores-eval.csv"]
    names = "apcer_pais,apcer_ap,bpcer,acer,fpr,hter"
    output = bob_pad("metrics", "-e", "-d", 8, "-m", names, *options, *files).output
    rows = re.findall(r"^(\S+(?: \(\w+\))?)\s+([\d.]+)%.*?\s([\d.]+)%", output, re.M)
    return {name: (float(dev) / 100, float(last) / 100) for name, dev, last in rows}


@pytest.mark.parametrize("criterion", ["eer", "min-hter", "apcer10", "bpcer20"])
@pytest.mark.parametrize("seed", range(3))
def test_figures_equal_bobs_with_ties_and_failures(tmp_path, criterion, seed):
    tables = [random_scores(seed + i, frames=9, digits=seed % 2) for i in (0, 10)]
    for table in tables:
        table.loc[table.sample(9, random_state=seed).index, "score"] = np.nan
    run = write_run(tmp_path / "run", *tables)
    ours = report(run, "-c", criterion, folder=tmp_path)[0]["runs"][0]["frame"]

    def both(name):
        return pytest.approx(
            [ours[g][name]["value"] for g in ("dev", "eval")], abs=1e-9
        )

    assert bobs_figures(run, "-c", criterion) == {
        "APCER (mask)": both("apcer/mask"),
        "APCER (print)": both("apcer/print"),
        "APCER_AP": both("apcer_worst"),
        "BPCER": both("bpcer"),
        "ACER": both("acer_worst"),
        "FPR": both("apcer_pooled"),
        "HTER": both("hter"),
    }
    assert bobs_figures(run, "-c", "bpcer10")["BPCER"] == both("bpcer10/bpcer")
    assert bobs_figures(run)["HTER"][0] == pytest.approx(ours["dev"]["eer"]["value"])
    scored = tables[1].dropna()
    auc = roc_auc_score(scored.is_bonafide, scored.score)
    assert ours["eval"]["auc"]["value"] == pytest.approx(auc)


def videos(**scores):
    rows = [
        (
            name,
            f"{name}_{i}",
            name[0] == "b",
            "" if name[0] == "b" else "print",
            s,
            name,
        )
        for name, frames in scores.items()
        for i, s in enumerate(frames)
    ]
    columns = "claimed_id test_label is_bonafide attack_type score video_key"
    return pd.DataFrame(rows, columns=columns.split())


def test_a_worked_example(tmp_path):
    dev = videos(b1=[2, 8], b2=[3, 7], a1=[-1, 1], a2=[0, 0])
    lost = [np.nan, np.nan]
    scored = videos(b3=[4, 6], b4=lost, b5=[1, 3], a3=[2, 4], a4=[0, np.nan])
    found, _ = report(write_run(tmp_path / "r", dev, scored), folder=tmp_path)
    (run,) = found["runs"]
    assert (run["frame"]["threshold"], run["video"]["threshold"]) == (1.5, 2.5)
    frame, video = (
        {name: figure["value"] for name, figure in run[level]["eval"].items()}
        for level in ("frame", "video")
    )
    assert (frame["bpcer"], frame["apcer_pooled"]) == (1 / 4, 2 / 3)
    assert frame["failures_rejected/bpcer"] == 3 / 6
    assert frame["failures_rejected/apcer_worst"] == 2 / 4
    assert frame["auc"] == 8.5 / 12
    assert (video["bpcer"], video["apcer_pooled"]) == (1 / 2, 1 / 1)
    # Half of a4's frames are too few.
    assert (video["undecided/bonafide"], video["undecided/attack"]) == (1 / 3, 1 / 2)
    assert video["failures_rejected/apcer_pooled"] == 1 / 2
    assert video["failures_rejected/bpcer"] == 2 / 3
    assert run["failures"]["eval"] == {
        "bona fide": {
            "frames": 6,
            "failed_frames": 2,
            "captures": 3,
            "failed_captures": 1,
        },
        "print": {"frames": 4, "failed_frames": 1, "captures": 2, "failed_captures": 0},
    }
    assert [error["capture"] for error in run["worst_errors"]] == ["a3", "b5"]
    sources = {name: f["threshold_from"] for name, f in run["frame"]["eval"].items()}
    assert (sources["hter"], sources["eer"], sources["auc"]) == ("dev", "eval", None)


def test_only_runs_on_the_same_captures_are_paired(tmp_path):
    runs = [
        write_run(tmp_path / name / "seed-0", seed=i) for i, name in enumerate("ab")
    ]
    runs.append(write_run(tmp_path / "c" / "seed-0", subjects=5))
    found, _ = report(*runs, folder=tmp_path)
    (pair,) = found["differences"]
    first, second, _ = (r["frame"]["eval"]["hter"]["value"] for r in found["runs"])
    assert (pair["run"], pair["minus"]) == ("b", "a")
    assert pair["frame"]["hter"]["value"] == pytest.approx(second - first)


@pytest.mark.parametrize("group", ["dev", "evaluation"])
@pytest.mark.parametrize("is_bonafide", [True, False])
def test_a_group_with_one_class_is_named(tmp_path, group, is_bonafide):
    table = random_scores(0, at=900).query(f"is_bonafide == {is_bonafide}")
    _, output = report(write_run(tmp_path / "r", **{group: table}), folder=tmp_path)
    lacking = "attack" if is_bonafide else "bona fide"
    assert f"scores-{group[:4]}.csv has no scored {lacking} row" in output


@pytest.mark.parametrize("score", [np.nan, 1.0, -np.inf])
def test_scores_that_say_nothing(tmp_path, score):
    tables = [random_scores(0, at=at).assign(score=score) for at in (0, 100)]
    found, _ = report(write_run(tmp_path / "r", *tables), folder=tmp_path)
    auc = found["runs"][0]["frame"]["eval"].get("auc", {}).get("value")
    assert auc == (None if np.isnan(score) else 0.5)


def test_faces_appear_only_on_request(manifest, tmp_path):
    small_run(manifest, "hyp-oc", "-o", tmp_path / "run")
    run = (tmp_path / "run").rename(tmp_path / "moved")
    errors = report(run, folder=tmp_path)[0]["runs"][0]["worst_errors"]
    assert "image/jpeg" not in (tmp_path / "report.html").read_text()
    report(run, "--faces", folder=tmp_path)
    assert (tmp_path / "report.html").read_text().count("image/jpeg") == len(errors) > 0


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_in_a_browser(tmp_path):
    name = '_$x^$ <img src=x onerror="document.title=1"><script>alert(1)</script> 漢'
    tables = [random_scores(i, types=("print", name), at=i) for i in (0, 100)]
    for table in tables:
        table["video_key"] += name
        table["claimed_id"] += name
    runs = [write_run(tmp_path / "_<b>$a^$", *tables), write_run(tmp_path / "plain")]
    report(*runs, folder=tmp_path)
    requests, complaints, address = [], [], (tmp_path / "report.html").as_uri()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True, viewport={"width": 375, "height": 700})
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(address)
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == 4
        assert all(widths)
        assert page.locator("script, b").count() == 0
        assert f"APCER of {name}" in page.inner_text("body")
        assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert not complaints
