import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri
from scipy.stats import beta

from bob_fas_cmfl.evaluation.intervals import DRAWS
from bob_fas_cmfl.evaluation.trials import Trials

from score_sets import random_scores


def people(random, subjects, rate, correlation):
    """Return two runs' scores, with errors of ``rate`` and of 1.5 times it at 0."""
    frames = random.integers(20, 100, subjects * 3)
    cell = np.repeat(np.arange(subjects * 3), frames)
    subject, kind = np.divmod(cell, 3)
    own = random.normal(size=subjects * 3)
    others = 0.7 * own + np.sqrt(0.51) * random.normal(size=len(own))
    pai = pd.Categorical.from_codes(kind, ["", "mask", "print"])
    table = pd.DataFrame({"claimed_id": subject, "is_bonafide": kind == 0, "pai": pai})
    for column, share, effect in (("score", rate, own), ("other", 1.5 * rate, others)):
        noise = random.normal(0, np.sqrt(1 - correlation), len(cell))
        margin = np.sqrt(correlation) * effect[cell] + noise - ndtri(share)
        table[column] = np.where(kind, -margin, margin)
    return table


def coverage(subjects, rate, correlation, repeats):
    """Return how often each interval holds the truth, and its mean width."""
    random, found = np.random.default_rng(subjects), {}
    for _ in range(repeats):
        table = people(random, subjects, rate, correlation)
        first, second = (Trials(table, column, DRAWS) for column in ("score", "other"))
        rates = first.rates(0)
        truths = {
            **{name: (rates[name], rate) for name in ("bpcer", "apcer_worst", "hter")},
            "eer": (first.eer(), rate),
            "auc": (first.auc(), ndtr(-ndtri(rate) * np.sqrt(2))),
            "difference": (second.rates(0)["hter"].minus(rates["hter"]), rate / 2),
        }
        for name, (estimate, truth) in truths.items():
            low, high = estimate.interval()
            found.setdefault(name, []).append((low <= truth <= high, high - low))
    return {name: np.mean(results, axis=0) for name, results in found.items()}


@pytest.mark.parametrize("subjects", [3, 10, 30])
def test_intervals_cover_and_say_something(subjects):
    for name, (covered, width) in coverage(subjects, 0.1, 0.5, repeats=40).items():
        assert covered >= 0.9, name
        assert subjects < 30 or width < 0.25, name


@pytest.mark.slow
@pytest.mark.parametrize("subjects", [3, 10, 30])
def test_coverage_in_many_settings(subjects):
    """With -s, this prints the manual's table."""
    results = [
        coverage(subjects, rate, correlation, repeats=200)
        for rate in (0.02, 0.1, 0.3)
        for correlation in (0.1, 0.8)
    ]
    for name in results[0]:
        covered, width = np.transpose([result[name] for result in results])
        print(subjects, name, covered.min(), covered.mean(), width.mean())
        assert covered.min() >= 0.9


@pytest.mark.parametrize("errors", [0, 7])
def test_one_frame_for_each_subject_gives_a_beta_interval(errors):
    table = pd.DataFrame({"claimed_id": range(40), "is_bonafide": True, "pai": ""})
    table["score"] = np.arange(40) - errors + 0.5
    low, high = Trials(table, draws=DRAWS).rates(0)["bpcer"].interval()
    expected = beta.ppf(0.025, errors, 40.5 - errors) if errors else 0
    assert low == pytest.approx(expected, abs=0.01)
    assert high == pytest.approx(beta.ppf(0.975, errors + 0.5, 40 - errors), abs=0.012)


def test_more_frames_of_the_same_people_narrow_nothing():
    table = random_scores(0)
    few, many = (
        Trials(pd.concat([table] * copies), draws=DRAWS).rates(0)["hter"].interval()
        for copies in (1, 50)
    )
    assert many == pytest.approx(few)


def test_two_subjects_give_no_interval():
    table = random_scores(0)
    table = table[(table.pai != "mask") | (table.claimed_id < "002")]
    rates = Trials(table, draws=DRAWS).rates(0)
    lacking = {name for name, rate in rates.items() if rate.interval() is None}
    assert lacking == {"apcer/mask", "apcer_worst", "acer_worst"}


def test_pairing_goes_by_name_and_not_by_row():
    table = random_scores(0, subjects=30)
    first, second = (
        Trials(t, draws=DRAWS).rates(0)["hter"] for t in (table, table[::-1])
    )
    assert np.allclose(first.minus(second).values, 0)
