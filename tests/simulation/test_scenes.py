import numpy as np
import pytest

from bob_fas_cmfl import PadError, simulate
from bob_fas_cmfl.simulation.attacks import ATTACKS, LOOK_ALIKES
from bob_fas_cmfl.simulation.canvas import Canvas, rectangle
from bob_fas_cmfl.simulation.scenes import KINDS

RED, GREEN = (200, 20, 20), (20, 200, 20)


def scene(colour, box=slice(30, 66), side=96):
    planes = np.zeros((4, side, side), np.uint8)
    planes[:3], planes[3, box, box] = np.reshape(colour, (3, 1, 1)), 255
    return planes


def canvas(colour):
    return Canvas.of(scene(colour).transpose(1, 2, 0) / np.float32(255))


def mean_of(simulation):
    rngs = map(np.random.default_rng, range(20))
    return np.mean([simulation(canvas(RED), canvas(GREEN), rng) for rng in rngs], 0)


@pytest.mark.parametrize("kind", KINDS)
def test_the_seed_alone_decides_and_the_inputs_stay(kind):
    shown, other = scene(RED), scene(GREEN)
    first, again, changed = (simulate(kind, shown, other, seed) for seed in (1, 1, 2))
    assert (first.shape, first.dtype) == (shown.shape, np.uint8)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, changed)
    assert np.array_equal(shown, scene(RED))
    assert kind in simulate.__doc__


@pytest.mark.parametrize("kind", ATTACKS)
def test_an_attack_shows_the_victim_in_the_attackers_room(kind):
    red, green, _ = mean_of(ATTACKS[kind]).transpose(2, 0, 1)
    assert red[48, 48] > green[48, 48]
    fills_the_frame = kind.startswith("close")
    assert (red[0, 0] > green[0, 0]) == fills_the_frame


@pytest.mark.parametrize("kind", LOOK_ALIKES)
def test_a_look_alike_leaves_the_eyes_alone(kind):
    difference = abs(mean_of(LOOK_ALIKES[kind]) - canvas(RED).colour)
    assert difference[38:44, 42:54].max() < 0.02 < difference.max()


def test_the_box_says_nothing_about_the_class():
    def mean_area(kind):
        shown, other = scene(RED, slice(15, 33), 48), scene(GREEN, slice(5, 40), 48)
        return np.mean([simulate(kind, shown, other, n)[3].mean() for n in range(200)])

    assert mean_area("screen") == pytest.approx(mean_area("bona-fide"), rel=0.25)


@pytest.mark.parametrize("box", [slice(0), slice(1), slice(None), slice(28, None)])
@pytest.mark.parametrize("level", [0, 255])
def test_blank_scenes_and_odd_boxes_give_finite_pictures(box, level):
    odd = scene([level] * 3, box, 32)
    with np.errstate(all="raise", under="ignore"):
        assert all(simulate(kind, odd, odd).shape == odd.shape for kind in KINDS)


def test_a_rectangles_distance_is_euclidean():
    x, y = np.array([[0, 5, -1.5], [0, 7, 0]])
    assert rectangle(x, y, np.array([1, 2, 4, 3])) == pytest.approx([-1, 5, 0.5])


def test_wrong_inputs_are_named():
    with pytest.raises(PadError, match="paper-mask"):
        simulate("papermask", scene(RED), scene(GREEN))
    with pytest.raises(PadError, match=r"4 x H x W.*\(3, 96, 96\)"):
        simulate("print", scene(RED)[:3], scene(GREEN))
