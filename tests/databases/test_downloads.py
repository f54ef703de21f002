"""Each release form, from its folder to score files."""

import numpy as np
import pytest

from bob_fas_cmfl import FaceAnnotator, FaceCropper, MADNormalizer, open_capture
from bob_fas_cmfl.databases.hq_wmca import HqWmca
from bob_fas_cmfl.databases.msu_mfsd import MsuMfsd
from bob_fas_cmfl.databases.oulu import Oulu
from bob_fas_cmfl.databases.wmca import Wmca

from downloads import VIDEOS, WMCA_NAMES, place, write_release
from helpers import bob_pad, draw, read_scores, sets, small_run, write_video


@pytest.fixture
def root(tmp_path):
    return tmp_path / "mes données" / "Téléchargé (1)"


def run(root, *arguments, **options):
    out = root.parent / "out"
    arguments = (*arguments, "--directory", root, "--allow-missing", "-o", out)
    result = small_run(*arguments, **options)
    return result.output if options else read_scores(out)


@pytest.mark.parametrize(
    ("forms", "method", "frames"),
    [
        (["wmca raw"], "cmfl", 2),
        (["wmca RGB", "wmca CDIT"], "cmfl", 2),
        (["wmca RGB-D"], "cmfl", 2),
        (["wmca RGB"], "hyp-oc", 2),
        (["hq-wmca raw"], "cmfl", 2),
        (["hq-wmca RGB-D", "hq-wmca videos", "hq-wmca SWIR"], "cmfl", 2),
        (["hq-wmca videos", "hq-wmca SWIR"], "hyp-oc", 3),
    ],
)
def test_each_idiap_release_runs(root, forms, method, frames):
    for form in forms:
        write_release(root, form)
    scores = run(root, forms[0].split()[0], method)
    assert scores.score.notna().sum() == len(scores) == 4 * frames


def test_infrared_and_thermal_come_from_cdit(root):
    write_release(root, "wmca CDIT")
    scores = run(root, "wmca", "cmfl", *sets("classifier__channels=infrared,thermal"))
    assert scores[["score_infrared", "score_thermal"]].notna().all(axis=None)


@pytest.mark.parametrize("name", [*VIDEOS, "mcio"])
def test_each_colour_dataset_runs(root, name):
    root.mkdir(parents=True)
    video = write_video(root / "template.mp4", [draw()[0]] * 2)
    for names in VIDEOS.values() if name == "mcio" else [VIDEOS[name]]:
        place(root, names, video)
    scores = run(root, name, "hyp-oc")
    assert (
        scores.score.notna().sum() == len(scores) == (2 if name == "rose-youtu" else 4)
    )


@pytest.mark.parametrize(
    ("form", "remedy"),
    [
        ("wmca RGB", "Get WMCA_preprocessed_CDIT"),
        ("wmca CDIT", "Get WMCA_preprocessed_RGB"),
        ("hq-wmca videos", "Get the raw release"),
        ("hq-wmca SWIR", "holds: preprocessed grey and SWIR"),
    ],
)
def test_a_release_without_the_channels_names_the_one_to_get(root, form, remedy):
    write_release(root, form)
    assert remedy in run(root, form.split()[0], "cmfl", fails=True)


def test_a_few_raw_samples_do_not_hide_a_whole_release(root):
    write_release(root, "wmca RGB")
    write_release(root, "wmca raw", WMCA_NAMES[:1])
    assert Wmca(directory=root).release() == "preprocessed RGB"


@pytest.mark.parametrize("kind", [Wmca, HqWmca])
def test_raw_depth_lands_on_the_face(root, kind):
    write_release(root, f"{kind.name} raw")
    captures = [kind(directory=root, allow_missing=True).fit_samples()[0].data]
    for step in (FaceAnnotator(), MADNormalizer(), FaceCropper(64)):
        captures = step.transform(captures)
    red, _, blue, depth = captures[0].stack(["rgb", "depth"])[0]
    assert red.mean() > blue.mean() + 30
    nose = np.argwhere((depth < 30) & (depth > 0)).mean(axis=0)
    assert nose == pytest.approx((34, 32), abs=6)


def test_the_run_prints_the_datasets_own_settings(root):
    root.mkdir(parents=True)
    place(root, VIDEOS["idiap-replay-attack"], write_video(root / "a.mp4", [draw()[0]]))
    output = run(root, "idiap-replay-attack", "hyp-oc", fails=False)
    assert "Settings from the database: classifier__batch_size=32" in output
    assert "Frames from each video: 30" in output


def test_too_few_files_stop_the_run(root):
    write_release(root, "wmca RGB")
    output = small_run("wmca", "hyp-oc", "--directory", root, fails=True).output
    assert "has 2 of the 124 bona fide captures" in output
    assert "--allow-missing" in output


def test_the_directory_comes_from_bobs_settings(root, private_bob_settings):
    output = bob_pad("check", "hq-wmca", fails=True).output
    assert "bob config set bob.db.hq-wmca.directory PATH" in output
    write_release(root, "hq-wmca videos")
    private_bob_settings.write_text(
        f'[bob.db.hq-wmca]\ndirectory = "{root}"\n', "utf-8"
    )
    assert "colour videos" in bob_pad("check", "hq-wmca", "--allow-missing").output


def test_shipped_eyes_are_used_and_misses_are_left_to_the_detector(root):
    place(root, ["Train_files/1_1_01_1.txt"])
    video = write_video(root / "Train_files/1_1_01_1.avi", [draw()[0]] * 4, "mpeg4")
    video.with_suffix(".txt").write_text("0,70,48,40,46\r\n1,0,0,0,0\n\n3,oops\n")
    frames = list(Oulu(directory=root).samples("train")[0].data.frames())
    assert frames[0].landmarks == {"reye": (46, 40), "leye": (48, 70)}
    assert [frame.landmarks for frame in frames[1:]] == [None] * 3


def test_msus_upside_down_videos_are_upright_and_ignore_their_eye_files(root):
    root.mkdir(parents=True)
    face = draw()[0]
    for client, turns in (("002", 0), ("005", 2)):
        path = root / f"real_client{client}_android_SD_scene01.mp4"
        write_video(path, [np.rot90(face, turns)], rotation=90 * turns)
        path.with_suffix(".face").write_text("0, 20, 20, 90, 95, 40.5, 46, 70, 48\n")
    plain, turned = (
        next(s.data.frames()) for s in MsuMfsd(directory=root).samples("train")
    )
    assert (plain.landmarks["reye"], turned.landmarks) == ((46, 40.5), None)
    assert (
        np.abs(open_capture(path)[0].transpose(1, 2, 0) - face.astype(int)).mean() < 5
    )
