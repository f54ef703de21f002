"""Every command that writes deletes or replaces only what we provably wrote."""

import os
import shutil
from pathlib import Path

import pytest

from bob_fas_cmfl import load_model, save_model

from helpers import (
    SMALL,
    bob_pad,
    edit_manifest,
    read_scores,
    sets,
    small_run,
    write_manifest,
)

TINY = sets("classifier__backbone=test_resnet")
RUN = ["vanilla-pad", "data/faces.csv", "cmfl", *sets(*SMALL), *TINY]
GRID = (
    "from bob_fas_cmfl import Grid\ngrid = Grid('Mine', ['cmfl'], ['data/faces.csv'])"
)
MODEL = "out/model.safetensors"
RECALIBRATE = ["recalibrate", MODEL, "data/faces.csv", "--bpcer", "50%", "-o"]
DIGEST = "0123456789abcdef" * 2
# What a user might keep under the very names that we use.
FOREIGN = [
    *("scores-dev.csv", "run.json", "model.safetensors", "split.csv", ".lock"),
    *("previous/scores-dev.csv", "previous/run.json", "faces.tex", "0001-0-0.png"),
    *("crops/01/a.jpg", "models/.git/HEAD", f"models/{DIGEST}.safetensors"),
    *(f"runs/{DIGEST}/lock", f".{DIGEST}.part", "cache/crops/01/a.jpg"),
    *("study.json", "page.html", "photo.png", "net.onnx"),
]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    small_run(write_manifest(folder / "data"), "cmfl", *TINY, "-o", folder / "out")
    (folder / "faces.py").write_text(GRID)
    for name in FOREIGN:
        (folder / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "mine" / name).write_text(f"My {name}, on bob_fas_cmfl")
    return folder


@pytest.fixture(autouse=True)
def here(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "copy"))


def contents(folder="."):
    return {f: f.read_bytes() for f in Path(folder).rglob("*") if f.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        [*RUN, "-o", "mine"],
        [*RUN, "-o", "data/faces.csv"],
        ["benchmark", "faces.py", "-o", "mine"],
        ["benchmark", "faces.py", "-o", "data"],
        ["cache", "mine", "--clear"],
        ["cache", "mine/cache/..", "--move", "new"],
        ["cache", "out", "--move", "mine"],
        ["check", "data/faces.csv", "--sheet", "data/0-0.png"],
        ["check", "data/faces.csv", "--sheet", "mine/photo.png"],
        ["report", "out", "-o", "mine/study.html"],
        ["report", "out", "-o", "mine/page.html"],
        ["report", "out", "-o", "out/run.html"],
        ["score", MODEL, "data/0-0.png", "--head", "rgb", "--explain", "mine"],
        *([*RECALIBRATE, name] for name in (MODEL, "data/faces.csv", "data/0-0.png")),
        [*RECALIBRATE, "mine/model.safetensors"],
        [*RECALIBRATE, "mine"],
        *(["export", MODEL, "-o", name] for name in (MODEL, "mine/net.onnx", "mine")),
    ],
    ids=lambda words: f"{words[0]} {words[-1]}",
)
def test_a_command_refuses_its_input_a_foreign_file_and_a_foreign_folder(command):
    before = contents()
    bob_pad(*command, fails=True)
    assert contents().items() >= before.items()


def test_save_model_replaces_only_a_model():
    model = load_model(MODEL)
    save_model(model, MODEL)
    with pytest.raises(ValueError, match="is not a model file"):
        save_model(model, "data/faces.csv")


@pytest.mark.parametrize(
    ("command", "picture"),
    [
        (["check", "data/faces.csv", "--sheet", "a.png"], "a.png"),
        (["check", "data/faces.csv", "--sheet", "a.jpg"], "a.jpg"),
        (["report", "out", "--faces"], "report.html"),
        (
            ["score", MODEL, "data/0-0.png", "--head", "rgb", "--explain", "."],
            "0001-0-0.png",
        ),
    ],
)
def test_faces_are_private_and_our_own_files_are_replaced(command, picture):
    before = os.umask(0o022)
    try:
        bob_pad(*command)
        with open(picture, "ab") as file:
            file.write(b"old")
        bob_pad(*command)
    finally:
        os.umask(before)
    assert not Path(picture).read_bytes().endswith(b"old")
    assert Path(picture).stat().st_mode & 0o777 == 0o640


def test_runs_leave_the_users_other_files_alone():
    for name in ("scores-dev.csv", "run.json", "model.safetensors"):
        Path("mine", name).unlink()
    before = contents("mine")
    for _ in range(3):
        bob_pad(*RUN, "-o", "mine", "--cache", "mine")
    assert Path("mine/previous-2/run.json").exists()
    assert not Path("mine/previous-3").exists()
    shutil.move("mine/cache", "aside")
    assert "a.jpg" in bob_pad("cache", "mine", "--clear").output
    shutil.move("aside", "mine/cache")
    assert contents("mine").items() >= before.items()
    assert not list(Path("mine/crops").rglob("*.safetensors"))


def test_the_last_finished_run_survives_any_number_of_failed_ones():
    edit_manifest(Path("data/faces.csv"), lambda table: table.drop(columns="group"))
    bob_pad(*RUN, "-o", "new")
    finished = {f.name: f.read_bytes() for f in Path("new").glob("[!.]*.*")}
    for seed in range(3):
        diverging = sets("classifier__learning_rate=1e30", "classifier__epochs=3")
        bob_pad(*RUN, *diverging, "--seed", seed, "-o", "new", fails=True)
    assert not Path("new/run.json").exists()
    assert finished == {
        f.name: f.read_bytes() for f in Path("new/previous").glob("*.*")
    }


def test_a_kill_while_setting_results_aside_loses_nothing():
    bob_pad(*RUN, "-o", "out")
    scores = read_scores("out")
    shutil.rmtree("out/previous")
    Path("out/previous").mkdir()
    Path("out/scores-eval.csv").rename("out/previous/scores-eval.csv")
    bob_pad(*RUN, "-o", "out")
    assert read_scores("out/previous").equals(scores)


@pytest.mark.parametrize("change", ["edit", "no receipt"])
def test_a_result_that_cannot_be_proved_is_moved_but_never_deleted(change):
    if change == "edit":
        Path("out/failures.csv").write_text("My notes")
    else:
        Path("out/.bob_fas_cmfl-run").unlink()  # As after a run of 0.3.0.
    kept = Path("out/failures.csv").read_bytes(), Path("out/run.json").read_bytes()
    for _ in range(3):
        bob_pad(*RUN, "-o", "out")
    previous = Path("out/previous")
    assert kept == tuple(
        (previous / n).read_bytes() for n in ("failures.csv", "run.json")
    )


def test_a_runs_split_serves_as_its_next_manifest():
    edit_manifest(Path("data/faces.csv"), lambda table: table.drop(columns="group"))
    bob_pad(*RUN, "-o", "new")
    split = Path("new/split.csv").read_bytes()
    for _ in range(2):
        small_run("new/split.csv", "cmfl", *TINY, "-o", "new")
    assert Path("new/split.csv").read_bytes() == split


def test_a_stray_file_does_not_keep_the_faces():
    Path("out/cache/crops/Thumbs.db").write_text("stray")
    assert "Thumbs.db" in bob_pad("cache", "out", "--clear").output
    assert list(contents("out/cache")) == [Path("out/cache/crops/Thumbs.db")]
