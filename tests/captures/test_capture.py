import pickle

import numpy as np
import pytest
from bob.bio.base import selected_indices
from hypothesis import given
from hypothesis import strategies as st

from bob_fas_cmfl import Capture, open_capture
from bob_fas_cmfl.captures.capture import spread
from bob_fas_cmfl.databases.drawn_faces import DrawnCapture

from helpers import draw


@given(st.integers(1, 3000), st.integers(1, 60))
def test_frames_are_spread_as_bob_spreads_them(available, wanted):
    ours, bobs = spread(available, wanted), selected_indices(available, wanted)
    assert len(set(ours)) == min(available, wanted)
    # Bob computes in floating point, which can fall just short of a whole number.
    assert set(np.subtract(ours, list(bobs))) <= {0, 1}


def test_a_capture_behaves_like_bobs_video_container():
    capture = pickle.loads(pickle.dumps(Capture(DrawnCapture(1, 0, length=9), 3)))
    assert capture.indices == [1, 4, 7]
    assert capture.shape == np.asarray(capture).shape == (3, 3, 112, 112)
    assert np.array_equal(capture[np.int64(-1)], list(capture)[2])
    assert np.array_equal(capture[1:], np.asarray(capture)[1:])


def test_arrays_in_bobs_layout_become_captures():
    colour, depth = draw()
    planes = np.concatenate([colour.transpose(2, 0, 1), [depth.astype(np.uint8)]])
    assert np.array_equal(open_capture(planes).stack(["rgb", "depth"]), [planes])
    assert len(open_capture(np.stack([planes[:3]] * 30))) == 30


@pytest.mark.parametrize("array", [draw()[0], draw()[0].transpose(2, 0, 1) / 255])
def test_other_layouts_get_a_message(array):
    with pytest.raises(ValueError, match="give uint8 values"):
        open_capture(array).stack()
