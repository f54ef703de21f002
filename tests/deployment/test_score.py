import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from torch import nn

from bob_fas_cmfl import CMFL, Detector, PadError, TorchEstimator, load_model, score
from bob_fas_cmfl.deployment.explanation import on_score_scale
from bob_fas_cmfl.deployment.heat_maps import heat_maps
from bob_fas_cmfl.deployment.inputs import list_inputs

from helpers import (
    bob_pad,
    draw,
    random_faces,
    read_scores,
    shared,
    small_run,
    write_video,
)

COLOUR, DEPTH = draw(30)
PLANES = COLOUR.transpose(2, 0, 1)


def rows(*arguments, fails=False):
    result = bob_pad("score", *arguments, fails=fails)
    return pd.read_csv(io.StringIO(result.stdout), index_col="filename"), result.stderr


def test_the_model_alone_gives_the_runs_scores_and_decisions(trained, model):
    found, _ = rows(model, trained / "faces" / "faces.csv", "-g", "eval")
    run = read_scores(trained / "run").set_index("video_key").loc[found.index]
    threshold = json.loads((trained / "run" / "run.json").read_text())["threshold"]
    assert len(found) == 8
    assert list(found.score) == pytest.approx(list(run.score), abs=1e-4)
    assert list(found.decision == "bonafide") == list(run.score >= threshold)


def test_every_input_has_a_row(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(COLOUR).save("=face.png")
    Image.fromarray(COLOUR).resize((16, 16)).save("tiny.png")
    Image.new("RGB", (640, 480)).save("black.jpg")
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "noise.mp4").write_bytes(bytes(range(256)) * 9)
    (tmp_path / "nothing").mkdir()
    names = [
        "=face.png",
        "tiny.png",
        "black.jpg",
        "empty.jpg",
        "noise.mp4",
        "absent.png",
        "nothing",
    ]
    found, reasons = rows(model, *names, "--head", "rgb", fails=True)
    assert list(found.index) == ["'=face.png", *names[1:]]
    assert list(found.decision[1:]) == ["no-face"] * 2 + ["error"] * 4
    assert list(found.score.isna()) == [False] + [True] * 6
    assert all(f"{name}: " in reasons for name in names[1:])
    rows(model, *names[:3], "--head", "rgb")


@pytest.mark.slow
def test_real_clips_and_photos(model):
    folders = [shared("data/clips"), shared("data/photos")]
    found, _ = rows(model, *folders, "--head", "rgb")
    assert len(found) == 7
    assert list(found.index[found.score.isna()]) == [
        str(folders[0] / "bottle-detection.mp4")
    ]


@pytest.mark.parametrize("depth", [None, np.zeros_like(DEPTH), DEPTH[:50]])
def test_no_usable_depth_is_refused_unless_colour_is_asked_for(model, depth):
    capture = {"rgb": PLANES} if depth is None else {"rgb": PLANES, "depth": depth}
    (refused,) = score(model, capture)
    assert (refused.decision, refused.score) == ("error", None)
    assert "depth" in refused.reason
    (both,), (alone,) = (
        score(model, {"rgb": PLANES, "depth": DEPTH}),
        score(model, PLANES, "rgb"),
    )
    assert alone.score == pytest.approx(both.heads["rgb"], abs=1e-4)
    assert (
        alone.threshold
        == load_model(model).thresholds_["rgb"]["frame"]
        != both.threshold
    )


def test_one_face_scores_alike_in_every_form(model, tmp_path):
    image, sideways = Image.fromarray(COLOUR), Image.Exif()
    sideways[0x0112] = 6
    image.save(tmp_path / "Zoë é.png")
    image.save(tmp_path / "a.BMP")
    image.convert("RGBA").save(tmp_path / "alpha.png")
    image.rotate(90, expand=True).save(tmp_path / "turned.png", exif=sideways)
    image.save(tmp_path / "z.jpg", quality=100, subsampling=0)
    *exact, lossy, array = (d.score for d in score(model, [tmp_path, PLANES], "rgb"))
    assert exact == pytest.approx([array] * 4, abs=1e-4)
    assert lossy == pytest.approx(array, abs=0.3)


def test_folders_of_colour_and_depth_are_paired_by_name(model, tmp_path):
    for name, image in (
        ("c/1/a.bmp", COLOUR),
        ("d/1/a.png", DEPTH),
        ("c/b.png", COLOUR),
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / name)
    found, _ = rows(model, tmp_path / "c", "--depth", tmp_path / "d", fails=True)
    (expected,) = score(model, {"rgb": PLANES, "depth": DEPTH})
    assert list(found.score) == pytest.approx(
        [np.nan, expected.score], abs=1e-4, nan_ok=True
    )


def test_a_list_of_bare_file_names(model, tmp_path):
    Image.fromarray(COLOUR).save(tmp_path / "a, b.png")
    (tmp_path / "list.txt").write_text("Filename\na, b.png\n\n")
    found, _ = rows(model, tmp_path / "list.txt", "--head", "rgb")
    assert list(found.index) == ["a, b.png"]


def test_a_video_is_the_mean_of_its_faces_under_its_own_threshold(model):
    frames = np.stack([draw(30, take)[0].transpose(2, 0, 1) for take in range(4)])
    frames[1] = 0
    detector = Detector(model, "rgb")
    detector.model.thresholds_["rgb"].update(frame=-1e9, video=1e9)
    video, *singles = detector.score(frames, *frames)
    assert [d.decision for d in singles] == [
        "bonafide",
        "no-face",
        "bonafide",
        "bonafide",
    ]
    assert (video.decision, video.frames) == ("attack", 3)
    assert video.score == pytest.approx(
        np.mean([d.score for d in singles if d.frames]), abs=1e-4
    )


@pytest.mark.parametrize(
    ("shown", "decision"),
    [([1], "retake"), ([0], "retake"), (range(50), "retake"), (range(60), "bonafide")],
)
def test_a_video_needs_a_face_in_most_of_its_frames(model, shown, decision):
    frames = np.zeros((100, *PLANES.shape), np.uint8)
    frames[list(shown)] = PLANES
    detector = Detector(model, "rgb")
    detector.model.thresholds_["rgb"].update(frame=-1e9, video=-1e9)
    (found,) = detector.score(frames)
    assert (found.decision, bool(found.reason)) == (decision, decision == "retake")
    assert np.isfinite(found.score)


def test_the_csv_gives_the_threshold_and_the_reason(model, tmp_path):
    Image.fromarray(COLOUR).save(face := tmp_path / "face.png")
    Image.fromarray(0 * COLOUR).save(blank := tmp_path / "blank.png")
    output = bob_pad("score", model, face, blank, "--head", "rgb").stdout
    table = pd.read_csv(io.StringIO(output))
    assert list(table) == ["filename", "score", "decision", "threshold", "reason"]
    expected = load_model(model).thresholds_["rgb"]["frame"]
    assert table.threshold[0] == pytest.approx(expected)
    assert "no face" in table.reason[1]


def test_probabilities_agree_with_predictions(model):
    loaded, (faces, _) = load_model(model), random_faces(8)
    faces = np.resize(faces, (8, 4, *loaded.size_))
    middle = np.median(loaded.decision_function(faces))
    loaded.thresholds_["joint"]["frame"] = middle
    predicted = loaded.predict(faces)
    assert set(predicted) == {0, 1}
    assert np.array_equal(loaded.predict_proba(faces).argmax(axis=1), predicted)


def test_a_list_is_several_captures(model):
    found = Detector(model, "rgb").score([PLANES, 0 * PLANES])
    assert [own.frames for own in found] == [1, 0]


def test_a_run_and_score_agree_on_each_frame_of_a_video(manifest, tmp_path):
    frames = [draw(30, take)[0] * (take % 4 != 1) for take in range(50)]
    video = write_video(manifest.with_name("clip.mp4"), frames)
    with manifest.open("a") as file:
        file.write("clip.mp4,,002,,eval\n")
    small_run(manifest, "cmfl", "--set", "classifier__head=rgb", "-o", tmp_path)
    run = read_scores(tmp_path).query("video_key == 'clip.mp4'").dropna(subset="score")
    detector = Detector(tmp_path / "model.safetensors")
    ((decision, evidence),) = detector.judge(list_inputs([video]))
    assert 10 < len(run) < 20
    assert [face.index for face in evidence.faces] == list(run.frame_id)
    assert evidence.scores["rgb"] == pytest.approx(list(run.score), abs=1e-4)
    assert decision.score == pytest.approx(run.score.mean(), abs=1e-4)


def test_a_face_between_the_chosen_frames_is_found(model):
    frames = np.zeros((100, *PLANES.shape), np.uint8)
    frames[50] = PLANES
    assert score(model, frames, "rgb")[0].frame == 50


def test_a_video_that_breaks_off_is_an_error(model, tmp_path):
    frames = [draw(30, take)[0] for take in range(30)]
    video = write_video(tmp_path / "a.mp4", frames, "mjpeg", pixels="yuvj420p")
    content = bytearray(video.read_bytes())
    content[len(content) // 2 : content.rindex(b"moov") - 4] = bytes(
        content.rindex(b"moov") - 4 - len(content) // 2
    )
    video.write_bytes(content)
    assert score(model, video, "rgb")[0].decision == "error"


def test_json_gives_the_box_of_the_largest_face(model, tmp_path):
    canvas = Image.new("RGB", (500, 300))
    canvas.paste(Image.fromarray(COLOUR), (0, 0))
    canvas.paste(Image.fromarray(COLOUR).resize((224, 224)), (250, 50))
    canvas.save(tmp_path / "two.png")
    output = bob_pad(
        "score", model, tmp_path / "two.png", "--head=rgb", "--json"
    ).stdout
    box = json.loads(output)["box"]
    assert 250 < box["left"] < 362 < box["right"] < 474
    assert 50 < box["top"] < 162 < box["bottom"] < 274


@pytest.mark.parametrize(
    ("array", "message"), [(PLANES / 255, "give uint8"), (COLOUR, "3 x height x width")]
)
def test_wrong_arrays_get_a_message(model, array, message):
    (decision,) = score(model, array, "rgb")
    assert decision.decision == "error"
    assert message in decision.reason


def test_a_model_without_a_threshold_decides_nothing(model):
    loaded = load_model(model)
    loaded.thresholds_ = {}
    with pytest.raises(PadError, match="recalibrate"):
        score(loaded, PLANES, "rgb")


def test_a_picture_for_each_input(trained, model, tmp_path):
    shutil.copy(trained / "faces" / "2-0.png", tmp_path / "$a^$.png")
    faces = [tmp_path / "$a^$.png", trained / "faces" / "2-3.png", tmp_path / "no.png"]
    depths = [f"--depth={trained}/faces/2-{take}-depth.png" for take in (0, 3, 3)]
    rows(model, *faces, *depths, "--explain", tmp_path / "why", fails=True)
    names = sorted(file.name for file in (tmp_path / "why").iterdir())
    assert names == ["0001-_a__.png", "0002-2-3.png", "0003-no.png"]


@pytest.mark.parametrize("head", ["joint", "depth"])
def test_cmfls_heat_adds_up_to_its_score(head):
    X, y = random_faces(side=64)
    model = CMFL(weights=None, epochs=0, head=head, precision="float32").fit(X, y)
    crop = X[0] if head == "joint" else X[0, 3:]
    layer = (
        model.network_.joint_head
        if head == "joint"
        else model.network_.branches[1].head
    )
    heat = sum(places.sum() for places in heat_maps(model, crop))
    assert heat + layer.bias.item() == pytest.approx(
        model.decision_function([crop])[0], abs=1e-4
    )


def test_a_pictures_colours_average_to_the_margin_on_any_scale():
    heat = np.zeros((16, 16), np.float32)
    heat[3, 4] = 1
    (faint,), (strong,) = (on_score_scale([heat * k], -2) for k in (0.1, 1))
    assert [faint.mean(), strong.mean()] == pytest.approx([-2, -2], abs=1e-4)
    assert strong[3, 4] + 2 == pytest.approx(10 * (faint[3, 4] + 2), rel=1e-3)


def test_a_folders_scan_reads_what_it_can_and_names_the_rest(model, tmp_path):
    folder, elsewhere = tmp_path / "uploads", tmp_path / "elsewhere"
    for place in (folder, elsewhere):
        place.mkdir()
    for path in (folder / "a.jfif", folder / "no suffix", elsewhere / "b.jpg"):
        Image.fromarray(COLOUR).save(path, "JPEG")
    write_video(folder / "c.3gp", [COLOUR] * 2)
    (folder / "linked").symlink_to(elsewhere)
    (folder / "loop").symlink_to(folder)
    for name in ("notes.txt", ".hidden.jpg"):
        (folder / name).write_text("text")
    found, remarks = rows(model, folder, "--head", "rgb")
    names = ["a.jfif", "c.3gp", "no suffix", "linked/b.jpg"]
    assert list(found.score.dropna().index) == [str(folder / name) for name in names]
    for name in ("notes.txt", ".hidden.jpg", "loop"):
        assert f"Skipped {folder / name}: " in remarks


def test_a_network_without_maps_gets_a_map_of_its_pixels():
    class Linear(TorchEstimator):
        def build_module(self, planes):
            return nn.Sequential(nn.Flatten(), nn.Linear(3072, 1, bias=False))

    X, y = random_faces(planes=3)
    model = Linear(epochs=0).fit(X, y)
    (heat,) = heat_maps(model, X[0])
    assert heat.shape == (32, 32)
    assert heat.sum() == pytest.approx(model.decision_function(X)[0], abs=1e-4)
