"""scikit-learn's checks feed tables, so these subclasses draw each row as a face."""

from importlib.metadata import entry_points

import numpy as np
import pytest
from sklearn.utils import estimator_checks as checks

from bob_fas_cmfl import CMFL, HypOC, transformer


class OnTables:
    def _faces(self, X, channels):
        X = np.asarray(X)
        if X.ndim == 2:
            X = np.array(
                [np.resize(row * 40 % 256, (4, 32, 32)) for row in X], np.uint8
            )
        return super()._faces(X, channels)

    def _labels(self, y, count):
        return super()._labels(np.asarray(y) > np.min(y), count)


class TabularCMFL(OnTables, CMFL):
    pass


class TabularHypOC(OnTables, HypOC):
    pass


SMALL = {"weights": None, "epochs": 0, "verbose": False}


@pytest.mark.parametrize(
    "check",
    [
        checks.check_no_attributes_set_in_init,
        checks.check_parameters_default_constructible,
        checks.check_get_params_invariance,
        checks.check_set_params,
        checks.check_estimator_get_tags_default_keys,
    ],
)
@pytest.mark.parametrize(
    "name", sorted(entry_points(group="bob.pad.transformer").names)
)
def test_the_interface(name, check):
    check(name, transformer(name))


@pytest.mark.parametrize(
    "check",
    [
        checks.check_estimators_fit_returns_self,
        checks.check_estimators_overwrite_params,
        checks.check_estimators_pickle,
        checks.check_estimators_unfitted,
        checks.check_dont_overwrite_parameters,
        checks.check_dict_unchanged,
        checks.check_fit_score_takes_y,
        checks.check_fit_idempotent,
        checks.check_fit_check_is_fitted,
        checks.check_methods_sample_order_invariance,
        checks.check_decision_proba_consistency,
        checks.check_pipeline_consistency,
    ],
)
@pytest.mark.parametrize(
    "estimator",
    [TabularCMFL(**SMALL), TabularHypOC(layer_widths=(16, 8), **SMALL)],
    ids=["cmfl", "hyp-oc"],
)
def test_the_behaviour(estimator, check):
    check(type(estimator).__name__, estimator)
