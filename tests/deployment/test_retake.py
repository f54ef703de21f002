"""Too little evidence is never bona fide, and a poor capture is no attack."""

import io
import json

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from bob_fas_cmfl import Detector, PadError, score
from bob_fas_cmfl.captures.capture import spread
from bob_fas_cmfl.deployment.inputs import list_inputs
from bob_fas_cmfl.deployment.spot_checks import spot_frames

from helpers import bob_pad, draw, encoded, shared, small_run, write_video

FACE, DEPTH = draw(30)
PRINT = draw(30, painted=True)[0]
LARGE = cv2.resize(FACE, None, fx=3, fy=3)


def beside(left, right):
    canvas = np.full((len(left), len(left) + len(right), 3), 128, np.uint8)
    canvas[:, : len(left)], canvas[: len(right), len(left) :] = left, right
    return canvas


def rolled(degrees):
    turn = cv2.getRotationMatrix2D((168, 168), degrees, 1)
    return cv2.warpAffine(LARGE, turn, (336, 336), borderMode=cv2.BORDER_REPLICATE)


def real_face():
    return np.array(Image.open(shared("data/everyday/fairface/val-00011.jpg")))


FLAWED = [
    ("too-dark", lambda: FACE // 6),
    ("too-far", lambda: cv2.resize(FACE, (54, 54), interpolation=cv2.INTER_AREA)),
    ("blurred", lambda: cv2.GaussianBlur(real_face(), (0, 0), 5)),
    ("cut-off", lambda: real_face()[:, 180:]),
    ("turned-away", lambda: rolled(35)),
    ("several-faces", lambda: beside(LARGE, cv2.resize(PRINT, (280, 280)))),
]


def judge(model, threshold, **options):
    return Detector(model, "rgb", threshold=threshold, colour_order="rgb", **options)


@pytest.mark.parametrize("threshold", [-1e9, 1e9])
@pytest.mark.parametrize(("cause", "picture"), FLAWED)
def test_a_flaw_asks_for_a_retake_whatever_the_score(model, threshold, cause, picture):
    (found,) = judge(model, threshold).score(picture())
    assert (found.decision, found.cause) == ("retake", cause)
    assert np.isfinite(found.score)
    assert "; " in found.reason


@pytest.mark.parametrize(
    ("cause", "change"),
    [("too-dark", lambda p: p // 10), ("turned-away", lambda p: p[::-1, ::-1])],
)
def test_real_faces_in_the_dark_or_upside_down_are_undecided(model, cause, change):
    files = sorted(shared("data/everyday/fairface").glob("*.jpg"))[:12]
    found = judge(model, 0).score([change(np.array(Image.open(f))) for f in files])
    # MTCNN takes about one upside-down face in forty for an upright one.
    assert sum(own.decision in ("retake", "no-face") for own in found) >= 11
    assert cause in {own.cause for own in found}


def test_a_flaw_can_be_allowed(model, tmp_path):
    Image.fromarray(FACE // 6).save(photo := tmp_path / "dark.png")
    options = ["--head=rgb", "--threshold=-1e9", "--allow", "too-dark"]
    assert ",bonafide,-1000000000.0," in bob_pad("score", model, photo, *options).stdout
    with pytest.raises(PadError, match="Did you mean 'too-far'"):
        Detector(model, allow=["far"])


def test_only_a_model_of_the_scene_minds_a_near_face(model, manifest, tmp_path):
    small_run(manifest, "dino-oc", "--set=classifier__channels=scene", "-o", tmp_path)
    near, models = LARGE[25:300, 50:286], (model, tmp_path / "model.safetensors")
    causes = [judge(own, -1e9).score(near)[0].cause for own in models]
    assert causes == [None, "too-near"]


def test_every_face_is_counted_and_on_request_judged(model, tmp_path):
    crowd = beside(LARGE, cv2.resize(PRINT, (280, 280)))
    Image.fromarray(crowd).save(photo := tmp_path / "two.png")
    video = write_video(tmp_path / "two.mp4", [crowd] * 3)
    assert [own.faces for own in score(model, [photo, encoded(FACE)], "rgb")] == [2, 1]
    options = ["--head=rgb", "--all-faces", "--json", "--explain", tmp_path / "why"]
    lines = bob_pad("score", model, photo, video, *options).stdout.splitlines()
    found = list(map(json.loads, lines))
    assert [own["box"]["left"] > 336 for own in found] == [False, True] * 2
    assert [own["frames"] for own in found] == [1, 1, 3, 3]
    assert [own["decision"] for own in found] == ["bonafide", "attack"] * 2
    assert len(list((tmp_path / "why").iterdir())) == 4


@pytest.fixture
def door(model):
    """A detector whose threshold lies just above the print's score."""
    live, printed = (own.score for own in judge(model, 0).score(FACE, PRINT))
    assert live > printed
    return judge(model, printed + (live - printed) / 10, allow="another-person")


def video_of(live):
    return np.stack([FACE if index in live else PRINT for index in range(100)])


@pytest.mark.parametrize("live", [range(30, 100), range(10, 100), spread(100, 20)])
def test_an_attack_in_a_part_of_a_video_is_not_averaged_away(door, live):
    (found,) = door.score(video_of(live))
    assert (found.decision, found.cause) == ("retake", "mixed-frames")
    assert found.score > found.threshold


def test_a_sensor_that_is_covered_between_the_known_frames(door):
    frames = np.zeros((100, *FACE.shape), np.uint8)
    frames[spread(100, 20)] = FACE
    whole, covered = door.score(video_of(range(100)), frames)
    assert (whole.decision, whole.frames) == ("bonafide", 20)
    assert (covered.decision, covered.cause) == ("retake", "face-lost")


def test_further_frames_follow_from_the_video_and_a_secret(door):
    videos = [video_of(range(100)), video_of(range(90))]
    one, other = door.examine(list_inputs(videos, "rgb"))
    chosen = spot_frames(one, "a secret")
    assert len(set(chosen) - set(spread(100, 20))) == 20
    assert chosen == spot_frames(one, "a secret") == sorted(chosen)
    assert spot_frames(one, "another") != chosen != spot_frames(other, "a secret")


def test_a_video_shows_one_person(model):
    frames = np.stack([draw(3 if index < 6 else 4)[0] for index in range(20)])
    (found,) = judge(model, -1e9).score(frames)
    assert (found.decision, found.cause) == ("retake", "another-person")


def test_a_stream_needs_most_of_its_window_and_its_newest_frame(door):
    stream = door.stream(window=8)
    frames = [FACE] * 8 + [PRINT, FACE // 6, 0 * FACE] + [PRINT] * 8 + [FACE] * 8
    found = [stream.update(frame) for frame in frames]
    decisions = [own.decision for own in found]
    assert decisions[:11] == ["retake"] * 4 + ["bonafide"] * 4 + [
        "retake",
        "retake",
        "no-face",
    ]
    assert "bonafide" not in decisions[11:25]
    assert (decisions[18], decisions[-1]) == ("attack", "bonafide")
    assert [own.frame for own in found] == list(range(27))
    assert len(stream._latest) == 8


def test_depth_is_an_error_for_a_model_that_would_ignore_it(manifest, tmp_path):
    small_run(manifest, "hyp-oc", "-o", tmp_path)
    model, capture = (
        tmp_path / "model.safetensors",
        {"rgb": encoded(FACE), "depth": DEPTH},
    )
    (refused,), (judged,) = (score(model, capture, head) for head in (None, "rgb"))
    assert (refused.decision, judged.frames) == ("error", 1)
    assert "head='rgb'" in refused.reason


def test_depth_inside_a_photo_is_no_error_for_a_colour_model(manifest, tmp_path):
    small_run(manifest, "hyp-oc", "-o", tmp_path)
    model = tmp_path / "model.safetensors"
    assert score(model, shared("data/depth-cameras/iphone-front.heic"))[0].frames == 1


def test_sparse_marked_and_saturated_depth(model):
    face = shared("data/rap3df/07RI3W42UF/front0_rgb.png")
    names = (f"awkward/depth-{name}" for name in ("65535", "sparse", "saturated"))
    files = (
        shared(f"data/{n}.png") for n in ("rap3df/07RI3W42UF/front0_depth", *names)
    )
    captures = [{"rgb": face, "depth": file} for file in files]
    own, marked, sparse, saturated = score(model, captures, threshold=-1e9)
    assert (marked.decision, marked.heads) == (
        "bonafide",
        pytest.approx(own.heads, abs=1e-4),
    )
    assert (sparse.decision, sparse.cause) == ("retake", "little-depth")
    assert (saturated.decision, "saturated" in saturated.reason) == ("error", True)


def test_a_flat_print_with_a_tenth_of_its_depth(model):
    depth = draw(30, flat=True)[1]
    depth[np.random.default_rng(0).random(depth.shape) > 0.1] = 0
    capture = {"rgb": encoded(FACE), "depth": depth}
    assert score(model, capture, threshold=-1e9)[0].cause == "little-depth"
    assert score(model, capture, "rgb", threshold=-1e9)[0].decision == "bonafide"


def test_a_runs_rates_per_capture_are_those_of_score(manifest, tmp_path):
    Image.fromarray(FACE // 6).save(manifest.with_name("dark.png"))
    write_video(manifest.with_name("gap.mp4"), [FACE] * 2 + [0 * FACE] * 3)
    with manifest.open("a") as file:
        file.write("dark.png,,002,,eval\ngap.mp4,,002,print,eval\n")
    small_run(manifest, "cmfl", "--set", "classifier__head=rgb", "-o", tmp_path)
    output = bob_pad("score", tmp_path / "model.safetensors", manifest, "-g", "eval")
    decided = pd.read_csv(io.StringIO(output.stdout)).merge(pd.read_csv(manifest))
    live, attacks = (decided.decision[decided.attack_type.isna() == i] for i in (1, 0))
    rates = json.loads((tmp_path / "run.json").read_text())["capture_rates"]["eval"]
    assert rates["undecided/bonafide"] == (live == "retake").mean() == 1 / 5
    assert rates["undecided/attack"] == (attacks == "retake").mean() == 1 / 5
    assert rates["bpcer"] == (live == "attack").sum() / 4
    assert rates["apcer_pooled"] == (attacks == "bonafide").sum() / 4
    assert (
        "Undecided, bona fide"
        in bob_pad("report", tmp_path, "-o", tmp_path / "r.html").output
    )
