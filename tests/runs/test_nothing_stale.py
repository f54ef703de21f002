"""An old output folder never gives old scores, under either command."""

import os

import pytest
from PIL import Image

from bob_fas_cmfl.cache import store
from bob_fas_cmfl.networks.vgg import VGG16
from bob_fas_cmfl.training import runtime

from helpers import (
    SMALL,
    TRIVIAL,
    bob_pad,
    draw,
    edit_manifest,
    read_scores,
    sets,
    small_run,
)

CONFIG = """
from bob_fas_cmfl import Manifest
database = Manifest({manifest!r})
pipeline.set_params(cropper__size=32, classifier__weights=None, classifier__epochs=1)
pipeline.set_params(**{parameters!r})
"""


def swap_training_labels(manifest):
    def swap(table):
        swapped = table.attack_type.map(lambda attack: "" if attack else "print")
        return table.assign(
            attack_type=swapped.where(table.group == "train", table.attack_type)
        )

    edit_manifest(manifest, swap)


def replace_file(name):
    def change(manifest):
        """Even the size and the modification time stay, as after ``cp -p``."""
        path = manifest.parent / name
        before = path.stat()
        Image.fromarray(draw(77)[0] // 8 * 8).save(path)
        assert path.stat().st_size <= before.st_size
        os.truncate(path, before.st_size)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    return change


@pytest.mark.parametrize("command", ["vanilla-pad", "run-pipeline"])
def test_every_change_gives_a_fresh_folders_scores(manifest, tmp_path, command):
    def run(folder):
        text = CONFIG.format(manifest=str(manifest), parameters=parameters)
        (tmp_path / "config.py").write_text(text, "utf-8")
        bob_pad(command, TRIVIAL, tmp_path / "config.py", "-o", tmp_path / folder)
        return list(read_scores(tmp_path / folder).score)

    parameters = {}
    before = run("old")
    changes = [
        lambda _: parameters.update(classifier__learning_rate=0.1),
        lambda _: parameters.update(normalizer__deviations=2),
        swap_training_labels,
        replace_file("0-0.png"),
        replace_file("2-0.png"),
    ]
    for number, change in enumerate(changes):
        change(manifest)
        after = run("old")
        assert after == run(f"fresh {number}") != before
        before = after


def test_an_unchanged_run_repeats_no_work_and_methods_share_crops(
    manifest, tmp_path, monkeypatch, private_bob_settings
):
    private_bob_settings.write_text(
        f'[bob_fas_cmfl]\ncache = "{tmp_path / "shared"}"\n'
    )
    small_run(manifest, "cmfl", "-o", tmp_path / "a")
    monkeypatch.delattr(store, "crop")
    assert "Training" not in small_run(manifest, "cmfl", "-o", tmp_path / "b").stderr
    assert read_scores(tmp_path / "a").equals(read_scores(tmp_path / "b"))
    small_run(manifest, "hyp-oc", "-o", tmp_path / "c")


def test_a_cached_model_scores_anew_in_another_precision(
    manifest, tmp_path, monkeypatch
):
    def scores(precision):
        small = [
            *SMALL,
            "classifier__layer_widths=4",
            f"classifier__precision={precision}",
        ]
        result = bob_pad(
            "vanilla-pad", manifest, "hyp-oc", *sets(*small), "-o", tmp_path
        )
        return list(
            read_scores(tmp_path).score
        ), "no training is needed" in result.stderr

    monkeypatch.setattr(runtime, "_has_bfloat16", lambda _: True)
    exact, _ = scores("float32")
    reduced, is_reused = scores("auto")  # This trains in float32 too.
    assert is_reused
    assert exact != reduced


def test_the_shallow_methods_share_features(manifest, tmp_path, monkeypatch):
    def run(method, *options):
        small = sets("cropper__size=32", "classifier__weights=None")
        bob_pad("vanilla-pad", manifest, method, *small, "-o", tmp_path, *options)
        return list(read_scores(tmp_path).score)

    expected = run("svdd", "--memory")
    run("oc-svm")
    assert run("svdd", "--seed", "1") != expected
    monkeypatch.delattr(VGG16, "_stage")
    assert run("svdd") == expected


def test_protocols_share_the_features_of_each_capture(manifest, tmp_path, monkeypatch):
    def run(fold, *options):
        small = sets("cropper__size=32", "classifier__weights=None")
        protocol = ["--protocol", f"fold{fold}of3", "-o", tmp_path / "out"]
        bob_pad("vanilla-pad", manifest, "oc-svm", *small, *protocol, *options)
        return list(read_scores(tmp_path / "out").score)

    expected = run(3, "--memory")
    run(1), run(2)  # Between them, these two score every capture.
    monkeypatch.delattr(VGG16, "_stage")
    assert run(3) == pytest.approx(expected, abs=1e-4)


def test_damaged_cache_files_are_made_again(manifest, tmp_path):
    small_run(manifest, "cmfl", "-o", tmp_path)
    before = read_scores(tmp_path)
    for file in (tmp_path / "cache").rglob("*.safetensors"):
        os.truncate(file, file.stat().st_size // 2)
    small_run(manifest, "cmfl", "-o", tmp_path)
    assert read_scores(tmp_path).equals(before)


@pytest.mark.parametrize("options", [["run-pipeline", "--memory"], ["vanilla-pad"]])
def test_earlier_results_are_set_aside_not_mixed_in(manifest, tmp_path, options):
    small_run(manifest, "cmfl", "-o", tmp_path)
    before = read_scores(tmp_path)
    text = CONFIG.format(manifest=str(manifest), parameters={"classifier__gamma": 1})
    (tmp_path / "config.py").write_text(text, "utf-8")
    bob_pad(*options, "cmfl", tmp_path / "config.py", "-o", tmp_path, "-g", "dev")
    assert not (tmp_path / "scores-eval.csv").exists()
    assert read_scores(tmp_path / "previous").equals(before)
