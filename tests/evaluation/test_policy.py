from math import nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bob_fas_cmfl.evaluation.policy import decide

NOISY = [0.5 + step / 10 for step in range(-4, 13)]


@pytest.mark.parametrize(
    ("scores", "flaws", "verdict"),
    [
        ([0], "", ("bonafide", None)),
        ([-0.1], "", ("attack", None)),
        ([nan, nan], "", ("no-face", None)),
        ([1, nan], "", ("retake", "face-lost")),
        ([1, 1, nan], "", ("bonafide", None)),
        ([-1, -1, -1], "too-dark too-dark", ("retake", "too-dark")),
        # Only the blurred frame makes the mean fail.
        ([-9, 1, 1], "blurred", ("retake", "mixed-frames")),
        ([9, -1, -1], "blurred", ("retake", "mixed-frames")),
        ([1] * 10, "another-person", ("bonafide", None)),
        ([1] * 10, "another-person another-person", ("retake", "another-person")),
        ([-0.1] * 3 + NOISY, "", ("bonafide", None)),
        ([-0.1] * 5 + NOISY[:15], "", ("retake", "mixed-frames")),
        ([-3, -3, 1, *NOISY], "", ("retake", "mixed-frames")),
        ([-3, 1, 1, *NOISY], "", ("bonafide", None)),
    ],
)
def test_worked_examples(scores, flaws, verdict):
    flaws = [*flaws.split(), *[""] * len(scores)][: len(scores)]
    assert decide(scores, flaws, 0, 0) == verdict


FRAMES = st.tuples(
    st.just(nan) | st.floats(-9, 9), st.sampled_from(["", "", "blurred"])
)


@given(st.lists(FRAMES, min_size=1, max_size=12))
def test_bona_fide_needs_most_frames_usable_and_few_failing(frames):
    decision, _ = decide(*zip(*frames, strict=True), 0, 0)
    usable = [score for score, flaw in frames if score == score and not flaw]
    failing = [score for score, _ in frames if score < 0]
    assert decision in ("retake", "no-face") or len(usable) > len(frames) / 2
    assert decision != "bonafide" or len(failing) < len(frames) / 4
