"""Hyp-OC's baselines that scikit-learn fits on the frozen encoder's features."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from scipy.linalg import cholesky, solve_triangular
from sklearn.covariance import LedoitWolf
from sklearn.mixture import GaussianMixture
from sklearn.svm import OneClassSVM

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.estimators.inputs import Memory, TrainingSet
from bob_fas_cmfl.estimators.one_class import OneClassEstimator
from bob_fas_cmfl.networks.base import SingleHeadNetwork
from bob_fas_cmfl.networks.densities import (
    Density,
    Gaussians,
    KernelSum,
    Nearness,
)
from bob_fas_cmfl.networks.tensor_files import WithoutRandomStart
from bob_fas_cmfl.parameters import POSITIVE, Rule, whole
from bob_fas_cmfl.training.batches import Rows, embed_all
from bob_fas_cmfl.training.loop import Losses
from bob_fas_cmfl.training.runtime import USE_THE_CPU

_MIN_VARIANCE = 1e-12
_GAMMA = Rule(lambda g: g == "scale" or POSITIVE.accepts(g), "above 0, or 'scale'")


@dataclass(kw_only=True, repr=False, eq=False)
class ShallowEstimator(OneClassEstimator):
    """A density of the features, which such methods share through a run's cache."""

    density: ClassVar[type[Density]]

    @abstractmethod
    def fit_density(self, density: Any, features: np.ndarray) -> None:
        """Fit scikit-learn's estimator, and give ``density`` the result."""

    def build_network(self, size: tuple[int, int]) -> SingleHeadNetwork:
        # Drawing weights that a file replaces would take a third of a grid's time.
        with WithoutRandomStart() if self.weights else nullcontext():
            return SingleHeadNetwork(self.build_encoder(size), self.density())

    def learn(self, network: Any, data: TrainingSet) -> Losses:
        runtime = self.runtime()
        features = data.memory(
            lambda faces: embed_all(network, faces, runtime, self.verbose), data.faces
        )
        if len(features) < 2:
            raise PadError(f"{type(self).__name__} needs two bona fide faces or more.")
        self.fit_density(network.head, features.astype(np.float64))
        network.boundary = density_boundary(network.head, features)
        return {}

    def _score_faces(
        self, X: Rows, channels: Sequence[str], memory: Memory
    ) -> dict[str, np.ndarray]:
        features = torch.from_numpy(memory(self.transform, X))
        device = self.runtime().device
        with self.runtime().working(USE_THE_CPU):
            density = self.network_.head.to(device)
            scores = torch.cat([density(p.to(device)) for p in features.split(256)])
        return {self.head: scores[:, 0].cpu().numpy()}


def density_boundary(density: Density, features: np.ndarray) -> float:
    """Return the score that 1% of these features fall below. An SVM's own is 0."""
    if isinstance(density, KernelSum):
        return 0.0
    parts = torch.from_numpy(features).split(256)
    return float(
        np.quantile(torch.cat([density(p) for p in parts]), 0.01, method="lower")
    )


def _fit_kernel_sum(
    density: KernelSum, features: np.ndarray, nu: float, gamma: float | str
) -> None:
    if gamma == "scale":
        gamma = 1 / (features.shape[1] * max(features.var(), _MIN_VARIANCE))
    # The weights sum to nu * N, which can be near 1: the usual tolerance is too coarse.
    machine = OneClassSVM(nu=nu, gamma=gamma, tol=1e-6).fit(features)
    density.set_fitted(
        support=machine.support_vectors_,
        log_weights=np.log(machine.dual_coef_[0] / machine.offset_),
        gamma=float(gamma),
    )


@dataclass(kw_only=True, repr=False, eq=False)
class OCSVM(ShallowEstimator):
    """A one-class SVM with an RBF kernel (Schölkopf et al., 2001).

    Parameters
    ----------
    nu, gamma
        As in scikit-learn's ``OneClassSVM``.

    Notes
    -----
    With the support vectors *s*, their weights *a* and the offset *ρ*, the score is::

        log(Σ a exp(-γ |x - s|²) / ρ)

    Examples
    --------
    >>> import numpy as np
    >>> from bob_fas_cmfl import OCSVM
    >>> X = np.random.default_rng(0).integers(0, 256, (8, 3, 32, 32), np.uint8)
    >>> OCSVM(weights=None, verbose=False).fit(X).transform(X).shape
    (8, 4096)
    """

    nu: float = 0.1
    gamma: float | str = "scale"

    density = KernelSum
    rules = {
        **ShallowEstimator.rules,
        "nu": Rule(lambda nu: POSITIVE.accepts(nu) and nu < 1, "between 0 and 1"),
        "gamma": _GAMMA,
    }

    def fit_density(self, density: KernelSum, features: np.ndarray) -> None:
        _fit_kernel_sum(density, features, self.nu, self.gamma)


@dataclass(kw_only=True, repr=False, eq=False)
class SVDD(ShallowEstimator):
    """Support vector data description with an RBF kernel (Tax and Duin, 2004).

    Its dual is that of a one-class SVM with ν = 1 / (N C).

    Parameters
    ----------
    C, gamma
        The limit on each face's weight, and the kernel's coefficient.

    Examples
    --------
    >>> import numpy as np
    >>> from bob_fas_cmfl import SVDD
    >>> X = np.random.default_rng(0).integers(0, 256, (8, 3, 32, 32), np.uint8)
    >>> SVDD(C=0.5, weights=None, verbose=False).fit(X).decision_function(X).shape
    (8,)
    """

    C: float = 0.9
    gamma: float | str = 0.3

    density = KernelSum
    rules = {**ShallowEstimator.rules, "C": POSITIVE, "gamma": _GAMMA}

    def fit_density(self, density: KernelSum, features: np.ndarray) -> None:
        if len(features) * self.C <= 1:
            raise PadError(
                f"SVDD has no solution for {len(features)} faces with C={self.C}. "
                f"Raise C above 1/{len(features)}."
            )
        _fit_kernel_sum(density, features, 1 / (len(features) * self.C), self.gamma)


def fit_gaussians(
    density: Gaussians, features: np.ndarray, components: int, ridge: float, seed: int
) -> None:
    """Fit a mixture, adding ``ridge`` times the mean variance to every variance."""
    if len(features) < max(2, components):
        raise PadError(
            f"{len(features)} bona fide faces are too few for {components} Gaussians. "
            "Add some, or lower classifier__components."
        )
    added = ridge * max(features.var(axis=0).mean(), _MIN_VARIANCE)
    mixture = GaussianMixture(components, reg_covar=added, random_state=seed)
    mixture.fit(features)
    density.set_fitted(
        means=mixture.means_,
        whiteners=mixture.precisions_cholesky_,
        weights=mixture.weights_,
    )


@dataclass(kw_only=True, repr=False, eq=False)
class OCGMM(ShallowEstimator):
    """A Gaussian mixture with full covariances.

    Parameters
    ----------
    components
        The number of Gaussians.
    ridge
        The share of the mean variance that is added to every variance. With fewer
        faces than features, the covariance is singular without it.

    Examples
    --------
    >>> import numpy as np
    >>> from bob_fas_cmfl import OCGMM
    >>> X = np.random.default_rng(0).integers(0, 256, (8, 3, 32, 32), np.uint8)
    >>> model = OCGMM(backbone="test_resnet", weights=None, verbose=False)
    >>> model.fit(X).predict_proba(X).shape
    (8, 2)
    """

    components: int = 1
    ridge: float = 0.01

    density = Gaussians
    rules = {**ShallowEstimator.rules, "components": whole(1), "ridge": POSITIVE}

    def fit_density(self, density: Gaussians, features: np.ndarray) -> None:
        fit_gaussians(density, features, self.components, self.ridge, self.random_state)


@dataclass(kw_only=True, repr=False, eq=False)
class Mahalanobis(ShallowEstimator):
    """The Mahalanobis distance, under Ledoit and Wolf's shrunk covariance.

    With fewer faces than features, the plain covariance is singular, and its
    pseudo-inverse ignores every direction that training did not span.

    Notes
    -----
    With the mean *m* and the covariance *S* of *D* features, the score is::

        -√((x - m)ᵀ S⁻¹ (x - m) / D)

    Examples
    --------
    >>> import numpy as np
    >>> from bob_fas_cmfl import Mahalanobis
    >>> X = np.random.default_rng(0).integers(0, 256, (8, 3, 32, 32), np.uint8)
    >>> model = Mahalanobis(backbone="test_resnet", weights=None, verbose=False)
    >>> bool((model.fit(X).decision_function(X) < 0).all())
    True
    """

    density = Nearness

    def fit_density(self, density: Nearness, features: np.ndarray) -> None:
        fitted = LedoitWolf(store_precision=False).fit(features)
        identity = np.eye(features.shape[1])
        # The rule does not shrink at all for two faces, or for identical ones.
        floor = max(1e-6 * fitted.covariance_.diagonal().mean(), _MIN_VARIANCE)
        factor = cholesky(fitted.covariance_ + floor * identity, lower=True)
        whitener = solve_triangular(factor, identity, lower=True).T
        density.set_fitted(
            means=fitted.location_[None], whiteners=whitener[None], weights=np.ones(1)
        )
