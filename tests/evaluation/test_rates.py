from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from bob_fas_cmfl.evaluation.rates import (
    OperatingPoint,
    choose_threshold,
    settle_criterion,
)


def table(bona_fide, **attacks):
    rows = [
        (not pai, pai, s)
        for pai, scores in {"": bona_fide, **attacks}.items()
        for s in scores
    ]
    return pd.DataFrame(rows, columns=["is_bonafide", "pai", "score"])


def error_rates(scores, threshold):
    point = OperatingPoint({"eval": scores}, "eer")
    point.threshold = threshold
    return SimpleNamespace(**point.values("eval"))


def test_a_worked_example():
    scores = table(
        [0, 2, 3, 4, np.nan], mask=[2, 5], paper=[-1, -1, 0, 1, 1, np.nan, 1]
    )
    rates = error_rates(scores, threshold=2)
    assert rates.apcer_by_type == {"mask": 1, "paper": 0}
    assert (rates.apcer_worst, rates.apcer_pooled, rates.bpcer) == (1, 0.25, 0.25)
    assert (rates.acer_worst, rates.hter) == (0.625, 0.25)
    assert rates.auc == (2.5 + 6.5 + 7 + 7) / 32


def test_apcer100_rejects_one_bona_fide_frame_in_a_hundred():
    dev = table(range(200))
    rates = error_rates(dev, choose_threshold(dev, settle_criterion(None, False)))
    assert (rates.bpcer, rates.apcer_worst, rates.auc) == (0.01, None, None)


@pytest.mark.parametrize("criterion", ["bpcer10", "far=0.1"])
def test_criteria_on_attacks(criterion):
    dev = table(range(50, 150), paper=range(100))
    assert error_rates(dev, choose_threshold(dev, criterion)).apcer_worst == 0.1


def test_too_few_scores_give_no_threshold():
    assert choose_threshold(table([1, np.nan]), "apcer100") is None
    assert choose_threshold(table([1, 2], paper=[np.nan]), "eer") is None


@pytest.mark.parametrize(
    ("criterion", "message"), [("frr", "Unknown criterion"), ("eer", "needs attacks")]
)
def test_unusable_criteria_are_refused(criterion, message):
    with pytest.raises(ValueError, match=message):
        settle_criterion(criterion, dev_has_attacks=False)
