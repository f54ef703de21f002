import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import default_client
from PIL import Image

from bob_fas_cmfl.cli.clients import open_context
from bob_fas_cmfl.results.folder import RunFolder

from helpers import (
    SMALL,
    TRIVIAL,
    bob_pad,
    draw,
    edit_manifest,
    read_scores,
    sets,
    small_run,
    write_manifest,
    write_video,
)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_every_scheduler_gives_the_same_scores(manifest, tmp_path):
    def scores(*options):
        out = tmp_path / "".join(options)
        small_run(manifest, TRIVIAL, "-o", out, *options)
        return read_scores(out).set_index("test_label").score.to_dict()

    expected = scores("--no-dask")
    for options in (["-c"], ["-l", "threads", "--memory"]):
        assert scores(*options) == pytest.approx(expected, abs=1e-4)
    assert scores("--seed", "1") != pytest.approx(expected, abs=1e-4)


def test_a_client_in_a_config_file_is_used_without_a_cache(manifest, out, tmp_path):
    (tmp_path / "client.py").write_text(
        "from distributed import Client\n"
        "dask_client = Client(processes=False, dashboard_address=None)\n"
        "checkpoint = False\n"
    )
    small_run(manifest, "cmfl", tmp_path / "client.py", "-o", out)
    default_client().close()
    assert read_scores(out).score.notna().all()
    assert not (out / "cache").exists()


def test_bad_captures_cost_their_own_rows_only(manifest, out):
    folder, face = manifest.parent, draw()[0]
    (folder / "2-0.png").write_text("not a picture")
    Image.new("RGB", (112, 112)).save(folder / "2-2.png")
    Image.fromarray(np.zeros((112, 112), np.uint16)).save(folder / "5-2-depth.png")
    (folder / "5-3.png").unlink()
    (folder / "0-0.png").write_bytes(b"")
    write_video(folder / "=clip.mp4", [face, face * 0, face])
    with manifest.open("a") as file:
        file.write("=clip.mp4,,002,,eval\n")

    result = small_run(manifest, "cmfl", "-o", out, "--allow-missing")
    scores = read_scores(out)
    assert (len(scores), scores.score.isna().sum()) == (11, 7)
    reasons = pd.read_csv(out / "failures.csv").groupby("filename").reason.agg(list)
    assert "cannot read" in reasons["2-0.png"][0] + reasons["0-0.png"][0]
    assert reasons["2-2.png"] == ["no face found"]
    assert reasons["5-2.png"] == ["no valid depth on the face"]
    assert "does not exist" in reasons["5-3.png"][0]
    assert reasons["'=clip.mp4"] == [
        "no depth channel",
        "no face found",
        "no depth channel",
    ]
    assert "7 (4)" in result.stdout
    assert "4 (3)" in result.stdout

    # Only when asked does the colour head score without depth, and with no training.
    options = ["--allow-missing", *sets("classifier__head=rgb")]
    result = small_run(manifest, "cmfl", "-o", out, *options)
    assert read_scores(out).score.isna().sum() == 4
    assert "no training is needed" in result.stderr


def test_bob_reads_files_in_which_a_whole_type_failed(manifest, out):
    for name in ("2-2.png", "5-2.png"):
        (manifest.parent / name).write_bytes(b"")
    small_run(manifest, "cmfl", "-o", out)
    result = bob_pad("metrics", "-e", out / "scores-dev.csv", out / "scores-eval.csv")
    assert "25.0%" in next(row for row in result.output.splitlines() if "FTA" in row)


def test_without_any_attack_the_threshold_is_set_for_bpcer(manifest, out):
    edit_manifest(manifest, lambda table: table[table.attack_type == ""])
    assert "apcer100" in small_run(manifest, "hyp-oc", "-o", out).stdout
    record = json.loads((out / "run.json").read_text())
    assert record["threshold"] == pytest.approx(read_scores(out, "dev").score.min())


def test_eval_data_decides_nothing(manifest, tmp_path):
    small_run(manifest, "cmfl", "-o", tmp_path / "a")
    edit_manifest(manifest, lambda table: table[table.subject != "005"])
    small_run(manifest, "cmfl", "-o", tmp_path / "b")
    first, second = (tmp_path / run / "model.safetensors" for run in "ab")
    assert first.read_bytes() == second.read_bytes()


def test_a_split_is_saved_and_repeats_the_run(manifest, out):
    edit_manifest(manifest, lambda table: table.drop(columns="group"))
    small_run(manifest, "cmfl", "-o", out, "--seed", "3")
    first = read_scores(out).score
    small_run(out / "split.csv", "cmfl", "-o", out, "--seed", "3")
    assert read_scores(out).score.equals(first)
    assert (out / "split.csv").exists()


def test_a_split_is_never_saved_over_the_manifest(manifest):
    edit_manifest(manifest, lambda table: table.drop(columns="group"))
    before = (own := manifest.rename(manifest.with_name("split.csv"))).read_text()
    assert (
        "is an input of this command"
        in small_run(own, "cmfl", "-o", own.parent, fails=True).output
    )
    assert own.read_text() == before


@pytest.mark.parametrize(("dev_from", "label"), [("source", "2"), ("target", "1")])
def test_training_on_another_database(manifest, out, tmp_path, dev_from, label):
    other = write_manifest(tmp_path / "other", first_person=20)
    small_run(manifest, "cmfl", "--train-on", other, "--dev-from", dev_from, "-o", out)
    dev, evaluation = read_scores(out, "dev"), read_scores(out)
    assert dev.claimed_id[0] == f"faces-{label}/001"
    assert evaluation.video_key[0] == "faces-1/2-0.png"
    small_run(other, "cmfl", "-o", tmp_path / "own")
    assert dev.score.equals(read_scores(tmp_path / "own", "dev").score) == (
        label == "2"
    )


def test_training_on_the_scored_files_is_refused(manifest):
    other = manifest.with_name("other.csv")
    other.write_text(manifest.read_text().replace("eval", "train"))
    output = small_run(manifest, "cmfl", "--train-on", other, fails=True).output
    assert "2-0.png is in train and eval" in output


def test_bob_4s_options_and_other_scoring_methods(manifest, out):
    options = ["--lst-scores", "-c", "-g", "dev", "-f", "predict_proba"]
    small_run("-p", "cmfl", "-d", manifest, "-o", out, *options)
    scores = read_scores(out, "dev")
    assert list(scores.score) == pytest.approx(
        list(1 / (1 + np.exp(-scores.score_joint)))
    )
    lines = [line.split() for line in (out / "scores-dev").read_text().splitlines()]
    assert [line[0] == line[1] for line in lines] == list(scores.is_bonafide)
    assert [float(line[3]) for line in lines] == pytest.approx(list(scores.score))
    assert not (out / "scores-eval.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["demo", "cmlf"], "Did you mean 'cmfl'"),
        (["cmfl", "-d", "wcma"], "Did you mean 'wmca'"),
        (["demo", "mine.py"], "mine.py does not exist"),
        (["demo"], "Name a method"),
        (["cmfl"], "Name a database"),
        (["cmfl", "-d", "absent.csv"], "Cannot read absent.csv"),
        (["demo", "cmfl", "--protocol", "grandtst"], "Did you mean 'grandtest'"),
        (["demo", "cmfl", "-l", "local-paralel"], "Did you mean 'local-parallel'"),
        (["demo", "cmfl", "--directory", "absent"], "absent does not exist"),
        (["demo", "cmfl", "--directory", "dmeo=."], "Did you mean 'demo'"),
        (["demo", "cmfl", "--criterion", "best"], "Unknown criterion"),
        (["demo", "cmfl", "-f", "score_it"], "Unknown decision function"),
        (["demo", "cmfl", *sets("classifier__epoch=2")], "'classifier__epochs'?"),
        (["demo", "cmfl", *sets("classifier__epochs")], "has no value"),
        (["demo", "cmfl", *sets("classifier__epochs=ten")], "whole number"),
        (["demo", "svdd", *sets("classifier__backbone=resnet5")], "Unknown backbone"),
        (["demo", "hyp-oc", *sets("classifier__curvature=-1")], "above 0"),
        (["demo", "mc-pixbis", *sets("classifier__channels=rgb,ir")], "channels must"),
        (["demo", "cmfl", *sets("cropper__size=16")], "at least 32"),
        (["demo", "cmfl", *sets("classifier__weights=a.pth")], "a.pth does not exist"),
        (["demo", "cmfl", *sets("classifier__channels=rgb,thermal")], "needs thermal"),
    ],
)
def test_mistakes_stop_the_run_before_it_starts(out, arguments, message):
    assert message in bob_pad("vanilla-pad", *arguments, "-o", out, fails=True).output
    assert not out.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[t.group != "eval"], "eval group of"),
        (lambda t: t[t.group != "train"], "--train-on"),
        (lambda t: t.drop(columns="depth"), "Add a column 'depth'"),
        (lambda t: t.assign(attack_type=""), "no attack to train on"),
        (lambda t: t.replace("2-1.png", "gone.png"), "gone.png does not exist"),
    ],
)
def test_an_unusable_manifest_stops_the_run_early(manifest, out, change, message):
    edit_manifest(manifest, change)
    assert message in small_run(manifest, "cmfl", "-o", out, fails=True).output
    assert not out.exists()


def test_a_class_without_any_face_is_explained(manifest, out):
    options = sets("annotator__min_face_size=500")
    output = small_run(manifest, "cmfl", "-o", out, *options, fails=True).output
    assert "Every bona fide frame of the training group failed" in output


def test_a_local_cluster_gives_the_same_scores_and_ends_quietly(
    manifest, out, tmp_path
):
    small_run(manifest, TRIVIAL, "-o", tmp_path / "plain")
    bob = Path(sys.executable).with_name("bob")
    arguments = [manifest, TRIVIAL, *sets(*SMALL), "-l", "local-parallel", "-o", out]
    result = subprocess.run(
        [bob, "pad", "vanilla-pad", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    expected = list(read_scores(tmp_path / "plain").score)
    assert list(read_scores(out).score) == pytest.approx(expected, abs=1e-4)
    lines = filter(None, result.stderr.splitlines())
    bars = [line.partition(":")[0].partition(" on the CPU")[0] for line in lines]
    assert set(bars) == {
        "Captures", "Crop train", "Training",
        "Crop dev", "Score dev", "Crop eval", "Score eval",
    }  # fmt: skip


def test_our_commands_add_no_heavy_import_to_bobs_start():
    code = (
        "import sys, bob_fas_cmfl.cli.vanilla_pad, bob_fas_cmfl.cli.check;"
        "print({'torch', 'cv2', 'av', 'sklearn', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_local_parallel_listens_on_loopback_only(out):
    options = {"no_dask": False, "dask_client": "local-parallel"}
    options |= {"dask_n_workers": None, "dask_partition_size": None}
    with open_context(options, RunFolder(out), None):
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [s for process in processes for s in process.net_connections()]
    assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}


def test_verbose_shows_our_log(manifest, out):
    assert (
        "The stage 'train' took" in small_run(manifest, "cmfl", "-v", "-o", out).output
    )
    assert "The stage" not in small_run(manifest, "cmfl", "-o", out).output
