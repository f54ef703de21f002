import cv2
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from bob_fas_cmfl import FaceCropper, open_capture, transformer
from bob_fas_cmfl.captures.capture import Frame

from helpers import draw, write_video

EYES = {"reye": (210.0, 190.0), "leye": (180.0, 300.0)}


def crop(images, eyes=EYES):
    return FaceCropper().transform_frame(Frame(0, images, eyes)).images


@pytest.mark.parametrize(("eye", "place"), [("reye", (56, 55.5)), ("leye", (56, 168))])
def test_the_eyes_land_on_the_papers_positions_in_every_channel(eye, place):
    rows, columns = np.mgrid[:448, :448]
    distances = np.hypot(rows - EYES[eye][0], columns - EYES[eye][1])
    spot = (255 * np.exp(-(distances**2) / 50)).astype(np.uint8)
    crops = crop({"rgb": np.dstack([spot] * 3), "depth": spot})
    assert np.array_equal(crops["rgb"][..., 1], crops["depth"])
    centre = [np.average(axis, weights=crops["depth"]) for axis in np.mgrid[:224, :224]]
    assert centre == pytest.approx(place, abs=0.05)


def test_it_agrees_with_bobs_pad_crop():
    face = pytest.importorskip("bob.bio.face", reason="bob.pad.face is not installed")
    image = cv2.resize(draw()[0], (448, 448), interpolation=cv2.INTER_CUBIC)
    places = face.utils.get_default_cropped_positions("pad", (224, 224), "eyes-center")
    bobs = face.preprocessor.FaceEyesNorm(places, (224, 224))
    expected = bobs.transform(image.transpose(2, 0, 1), EYES).transpose(1, 2, 0)
    # Bob rounds its window to whole pixels, and interpolates twice.
    assert np.abs(crop({"rgb": image})["rgb"].astype(int) - expected).mean() < 1.5


def test_lightcnns_alignment_puts_eyes_and_mouth_on_its_positions():
    points = {**EYES, "mouthleft": (300, 240), "mouthright": (290, 310)}
    image = np.zeros((448, 448), np.uint8)
    image[192:199, 242:249], image[292:299, 272:279] = 100, 200  # The two midpoints.
    frame = Frame(0, {"depth": image}, points)
    depth = FaceCropper(128, "mouth").transform_frame(frame).images["depth"]
    assert (depth[40, 64], depth[88, 64]) == (100, 200)


def test_outside_the_frame_is_black():
    white = np.full((100, 100), 255, np.uint8)
    depth = crop({"depth": white}, {"reye": (2, 2), "leye": (2, 42)})["depth"]
    assert (depth[0, 0], depth[150, 150]) == (0, 255)


def test_the_registered_steps_chain_and_keep_frames_without_a_face(tmp_path):
    face = draw()[0]
    video = write_video(tmp_path / "a.mp4", [face, np.zeros_like(face), face])
    names = ["face-annotator", "mad-normalizer", "face-cropper"]
    steps = clone(make_pipeline(*map(transformer, names)))
    (capture,) = steps.fit_transform([video])
    assert [getattr(frame, "shape", None) for frame in capture] == [
        (3, 224, 224),
        None,
        (3, 224, 224),
    ]


def test_a_forgotten_step_is_named():
    (capture,) = FaceCropper().transform([open_capture(draw()[0].transpose(2, 0, 1))])
    with pytest.raises(ValueError, match="put FaceAnnotator before it"):
        capture.stack()
