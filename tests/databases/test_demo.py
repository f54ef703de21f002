import numpy as np
import pytest

from bob_fas_cmfl.databases.base import count_classes
from bob_fas_cmfl.databases.demo import Demo

from helpers import draw


@pytest.mark.parametrize("protocol", Demo.protocols)
def test_counts_and_disjoint_subjects(protocol):
    demo = Demo(protocol)
    assert count_classes(demo.records) == Demo.protocols[protocol].counts
    assert not demo.overlaps


def test_leaving_one_out_pools_the_types_and_keeps_the_real_ones():
    demo = Demo("loo_photo")
    for group, types in (("dev", {"makeup", "replay"}), ("eval", {"photo"})):
        attacks = [s for s in demo.predict_samples(group) if not s.is_bonafide]
        assert {sample.pai for sample in attacks} == types
        assert {sample.attack_type for sample in attacks} == {"attack"}
    assert Demo().predict_samples("dev")[3].attack_type == "makeup"


def test_each_one_channel_attack_leaves_the_other_channel_alone():
    colour, depth = draw()
    assert np.array_equal(draw(flat=True)[0], colour)
    assert np.median(draw(flat=True)[1][50:70, 46:66] - depth[50:70, 46:66]) > 50
    assert np.array_equal(draw(painted=True)[1], depth)
    assert not np.array_equal(draw(painted=True)[0], colour)
