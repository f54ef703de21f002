import numpy as np
import pytest
import torch
from sklearn.base import clone

from bob_fas_cmfl import CMFL, MCCNNOCCLGMM, HypOC
from bob_fas_cmfl.networks.base import Objective
from bob_fas_cmfl.training import checkpoints
from bob_fas_cmfl.training.loop import Schedule, train
from bob_fas_cmfl.training.runtime import Runtime

from helpers import random_faces

CPU = Runtime.choose("cpu", "auto")


class Mean(Objective):
    """Learns the mean of its inputs, and notes what it was given."""

    def __init__(self):
        super().__init__()
        self.value = torch.nn.Parameter(torch.zeros(()))
        self.batches = []

    def forward(self, inputs, labels):
        self.batches.append(
            list(zip(inputs[:, 0].tolist(), labels.tolist(), strict=True))
        )
        return (inputs - self.value).square().mean()


def run(objective, epochs=2, batch_size=3, rows=None, held_out=()):
    rows = np.arange(7, dtype="f4")[:, None] if rows is None else rows
    with CPU.seeded(0):
        schedule = Schedule(epochs, batch_size, 0.1, 0, keeps_best=True)
        return train(
            objective, rows, np.arange(7) % 2, schedule, CPU, held_out=held_out
        )["loss"]


def test_each_epoch_shows_every_row_once_with_its_label_in_a_new_order(capsys):
    run(objective := Mean())
    first, second = (sum(objective.batches[i : i + 3], []) for i in (0, 3))  # noqa: RUF017
    assert sorted(first) == sorted(second) == [(row, row % 2) for row in range(7)]
    assert first != second
    assert "epoch 2/2" in capsys.readouterr().err


def test_it_minimises():
    history = run(objective := Mean(), epochs=200, batch_size=7)
    assert objective.value.item() == pytest.approx(3, abs=0.01)
    assert (history[0], history[-1]) == pytest.approx((13, 4), abs=0.01)


def test_held_out_rows_are_not_trained_on_and_choose_the_epoch():
    # On its way to the others' mean of 3.33, the value passes the held-out 1.
    history = run(objective := Mean(), epochs=60, batch_size=7, held_out=[1])
    assert history[0] == pytest.approx(np.mean(np.square([0, 2, 3, 4, 5, 6])))
    assert objective.value.item() == pytest.approx(1, abs=0.06)


def test_the_cosine_schedule():
    schedule = Schedule(50, 1, 2.0, 0, cosine=True)
    assert [schedule.rate(p) for p in (0, 1 / 3, 1)] == pytest.approx([2, 1.5, 0])


def test_frozen_layers_run_once_for_each_row():
    seen = []
    objective = Mean()
    objective.precompute = lambda rows: seen.append(len(rows)) or rows + 100
    run(objective, epochs=5)
    assert sum(seen) == 7
    assert min(objective.batches[-2])[0] >= 100


def test_a_diverging_loss_stops_training():
    with pytest.raises(ValueError, match="diverged in epoch 1"):
        run(Mean(), rows=np.full((7, 1), np.inf, "f4"))


def test_the_callers_random_state_is_untouched():
    before = torch.get_rng_state()
    run(Mean())
    assert torch.equal(before, torch.get_rng_state())


def test_a_gpu_that_is_not_there_is_refused():
    with pytest.raises(ValueError, match="cuda:99"):
        Runtime.choose("cuda:99", "auto")


@pytest.mark.parametrize(
    "estimator",
    [
        CMFL(backbone="test_resnet", validation_share=0.3),
        HypOC(layer_widths=(16, 8)),
        MCCNNOCCLGMM(components=1, learning_rate=1e-6),
    ],
)
def test_resuming_gives_the_undisturbed_weights(estimator, tmp_path, monkeypatch):
    estimator.set_params(weights=None, epochs=3, batch_size=4, verbose=False)
    X, y = random_faces(12)
    undisturbed = clone(estimator).fit(X, y)
    monkeypatch.setattr(checkpoints, "_MAX_SHARE_OF_TIME", np.inf)
    # This leaves the state of the last epoch but one.
    clone(estimator).fit(X, y, checkpoint=tmp_path / "state")
    monkeypatch.setattr(checkpoints.Checkpoint, "save", None)
    resumed = clone(estimator).fit(X, y, checkpoint=tmp_path / "state")
    assert resumed.history_ == undisturbed.history_
    assert np.array_equal(
        resumed.decision_function(X), undisturbed.decision_function(X)
    )
