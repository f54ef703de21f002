"""Teaching a trained DINO model a new camera, from a few captures."""

import math
from copy import copy, deepcopy

import numpy as np
import torch
from torch import Tensor

from bob_fas_cmfl.estimators.dino import DinoEstimator
from bob_fas_cmfl.networks.objectives import HeadObjective
from bob_fas_cmfl.simulation.views import Views
from bob_fas_cmfl.training.batches import Rows, embed_all
from bob_fas_cmfl.training.changes import as_changes
from bob_fas_cmfl.training.inference import InferenceCopies
from bob_fas_cmfl.training.loop import Schedule, train
from bob_fas_cmfl.training.runtime import Runtime
from bob_fas_cmfl.util.threads import torch_defaults

# The new faces are filmed again until there are this many of them.
_VIEWS = 200
# How far from the threshold each class should be. Raising bona fide faces any further
# would raise this camera's real attacks with them.
_ABOVE, _BELOW = 1.0, 3.0
_SCHEDULE = Schedule(30, 64, learning_rate=1e-4, weight_decay=0.5, cosine=True)


@torch_defaults()
def adapted(model: DinoEstimator, faces: Rows, labels: np.ndarray) -> DinoEstimator:
    """Return a copy whose head has also learned these faces, and attacks with them.

    The two classes are moved to their sides of the model's threshold, which stays.
    """
    new = copy(model)
    new.network_, new.inference_ = deepcopy(model.network_), InferenceCopies()
    network, seed = new.network_, model.random_state
    views = Views(faces, labels, model.channels, math.ceil(_VIEWS / len(faces)), seed)
    features = embed_all(network, views, model.runtime("training"), model.verbose)
    column = model.heads.index(model.deciding_head)
    threshold = model.thresholds_[model.deciding_head]["frame"]
    share = float(views.labels.mean())

    def loss(logits: Tensor, truth: Tensor) -> Tensor:
        weights = torch.where(truth == 1, 0.5 / share, 0.5 / (1 - share))
        margins = logits[:, column] - threshold
        short = torch.where(truth == 1, _ABOVE - margins, margins + _BELOW)
        return (weights * short.relu()).mean()

    runtime = Runtime.choose(model.device, "float32")
    with runtime.seeded(seed), as_changes(network):
        objective = HeadObjective(network, network.apply_heads, loss)
        train(objective, features, views.labels, _SCHEDULE, runtime, model.verbose)
    return new
