"""No capture is in two groups."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from bob_fas_cmfl import Manifest
from bob_fas_cmfl.databases.leaks import near_equal

from helpers import bob_pad, edit_manifest, small_run, write_manifest


def check(*arguments, fails=False):
    return json.loads(bob_pad("check", *arguments, "--json", fails=fails).stdout)


@pytest.mark.parametrize("repeat", [shutil.copy, lambda a, b: b.symlink_to(a)])
def test_equal_content_is_refused_under_any_name(manifest, repeat):
    train, evaluation = manifest.parent / "0-0.png", manifest.parent / "2-1.png"
    evaluation.unlink()
    repeat(train, evaluation)
    line = f"{train} (train) has the same content as {evaluation} (eval)"
    assert check(manifest, fails=True)["faults"]["overlaps"] == [line]
    with pytest.raises(ValueError, match="has the same content"):
        Manifest(manifest).fit_samples()


def test_a_frame_of_a_training_folder_is_refused_in_eval(manifest):
    (manifest.parent / "frames").mkdir()
    shutil.copy(manifest.parent / "2-1.png", manifest.parent / "frames" / "1.png")
    edit_manifest(manifest, lambda table: table.replace("0-0.png", "frames"))
    assert "frames/1.png (train)" in Manifest(manifest).overlaps[0]


def test_equal_depth_is_no_leak(manifest):
    shutil.copy(manifest.parent / "0-3-depth.png", manifest.parent / "2-3-depth.png")
    assert not Manifest(manifest).overlaps


def test_near_equal_frames_are_reported_by_check_and_by_the_run(manifest, tmp_path):
    darker = np.asarray(Image.open(manifest.parent / "0-0.png")) * 0.8
    Image.fromarray(darker.astype("u1")).save(manifest.parent / "2-1.png", "JPEG")
    line = "2-1.png (eval) is nearly equal to 0-0.png (train)"
    assert line in check(manifest)["near_equal"]
    for _ in ("cropping", "from the cache"):
        assert line in small_run(manifest, "cmfl", "-o", tmp_path / "out").stderr
    assert line in json.loads((tmp_path / "out/run.json").read_text())["near_equal"]


def test_two_databases_are_compared_too(manifest, tmp_path):
    other = write_manifest(tmp_path / "other", first_person=20)
    edit_manifest(other, lambda table: table.assign(subject="x" + table.subject))
    assert not check(manifest, "--train-on", other)["shared_subjects"]
    edit_manifest(other, lambda table: table.replace("x000", "2"))
    line = "subject '2' is in train and eval"
    assert check(manifest, "--train-on", other)["shared_subjects"] == [line]
    shutil.copy(manifest.parent / "2-0.png", other.parent / "3-0.png")
    output = small_run(manifest, "cmfl", "--train-on", other, fails=True).output
    assert "has the same content" in output


def test_twins_are_found_among_many_frames_and_nothing_else_is():
    rng = np.random.default_rng(0)
    frames = rng.normal(128, 30, (20_000, 256))
    frames[-100:] = frames[:100] + rng.normal(0, 4, (100, 256))
    frames[[100, -101]] = 0  # Black frames resemble nothing.
    named = [
        (str(n), f.clip(0, 255).astype("u1").tobytes()) for n, f in enumerate(frames)
    ]
    found = set(near_equal({"train": named[:15_000], "eval": named[15_000:]}))
    twins = {f"{19_900 + n} (eval) is nearly equal to {n} (train)" for n in range(100)}
    assert found <= twins
    assert len(found) >= 98


def test_the_demo_is_not_reported_as_a_leak():
    assert check("demo")["near_equal"] == []
