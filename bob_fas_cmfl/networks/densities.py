"""What scikit-learn fitted, as tensors, to be saved like a layer and not pickled."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class Density(nn.Module):
    """Scores features, N x D -> N x 1, from buffers whose shapes the data decides."""

    names: tuple[str, ...]

    def __init__(self) -> None:
        super().__init__()
        for name in self.names:
            self.register_buffer(name, torch.empty(0))

    def set_fitted(self, **fitted: np.ndarray | float) -> None:
        """Keep the fitted values."""
        for name, values in fitted.items():
            setattr(self, name, torch.tensor(np.asarray(values), dtype=torch.float32))

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        for name in self.names:
            setattr(self, name, torch.empty_like(state[prefix + name]))
        super()._load_from_state_dict(state, prefix, *rest)


class KernelSum(Density):
    """The logarithm of an RBF machine's kernel sum over its threshold.

    It has the sign and the order of scikit-learn's decision function, but still tells
    points apart where every kernel value rounds to zero.
    """

    names = ("support", "log_weights", "gamma")
    support: Tensor
    log_weights: Tensor
    gamma: Tensor

    def forward(self, features: Tensor) -> Tensor:
        points, support = features.double(), self.support.double()
        # Spelled out, since ONNX has no cdist.
        lengths = points.square().sum(dim=1, keepdim=True) + support.square().sum(dim=1)
        squares = lengths - 2 * points @ support.T
        exponents = self.log_weights - self.gamma * squares
        return exponents.logsumexp(dim=1, keepdim=True)


class Gaussians(Density):
    """A Gaussian mixture's log-likelihood, for each dimension."""

    names = ("means", "whiteners", "weights")
    means: Tensor
    #: Triangular factors of the precision matrices, as in scikit-learn.
    whiteners: Tensor
    weights: Tensor

    def squared_distances(self, features: Tensor) -> Tensor:
        """Return components x N squared Mahalanobis distances."""
        whitened = (features - self.means[:, None]) @ self.whiteners
        return whitened.double().square().sum(dim=2)

    def forward(self, features: Tensor) -> Tensor:
        width = features.shape[1]
        scales = self.whiteners.diagonal(dim1=1, dim2=2).double().log().sum(dim=1)
        peaks = self.weights.log() + scales - width / 2 * math.log(2 * math.pi)
        logs = peaks[:, None] - self.squared_distances(features) / 2
        return logs.logsumexp(dim=0)[:, None] / width


class Nearness(Gaussians):
    """Minus the Mahalanobis distance, over the root of the number of dimensions."""

    def forward(self, features: Tensor) -> Tensor:
        return -(self.squared_distances(features).T / features.shape[1]).sqrt()
