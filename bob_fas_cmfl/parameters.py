"""Estimators' parameters: rules for their values, and which ones a user gave."""

import math
from collections.abc import Callable, Mapping
from inspect import signature
from numbers import Integral, Real
from typing import Any, NamedTuple

from bob_fas_cmfl.errors import PadError


class Rule(NamedTuple):
    """A test of a value, and the words for what passes it."""

    accepts: Callable[[Any], bool]
    expectation: str


def _is_number(value: Any) -> bool:
    return (
        isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    )


def whole(minimum: int) -> Rule:
    """Accept integers from ``minimum`` up."""
    return Rule(
        lambda value: (
            _is_number(value) and isinstance(value, Integral) and int(value) >= minimum
        ),
        f"a whole number of at least {minimum}",
    )


def one_of(*choices: str) -> Rule:
    """Accept the given names."""
    return Rule(lambda value: value in choices, " or ".join(map(repr, choices)))


def optional(rule: Rule) -> Rule:
    """Accept ``None`` too."""
    return Rule(
        lambda value: value is None or rule.accepts(value),
        f"{rule.expectation}, or None",
    )


def several(rule: Rule) -> Rule:
    """Accept a tuple or list of values that each pass ``rule``."""
    return Rule(
        lambda values: (
            isinstance(values, tuple | list)
            and len(values) > 0
            and all(map(rule.accepts, values))
        ),
        f"a list of values, each {rule.expectation}",
    )


POSITIVE = Rule(lambda value: _is_number(value) and value > 0, "a number above 0")
NOT_NEGATIVE = Rule(lambda value: _is_number(value) and value >= 0, "0 or more")
FRACTION = Rule(lambda value: _is_number(value) and 0 <= value <= 1, "from 0 to 1")
FLAG = Rule(lambda value: isinstance(value, bool), "True or False")


def enforce(rules: Mapping[str, Rule], estimator: object) -> None:
    """Raise for the first parameter of ``estimator`` that breaks its rule."""
    for name, rule in rules.items():
        value = getattr(estimator, name)
        if not rule.accepts(value):
            raise PadError(
                f"{type(estimator).__name__}: {name} must be {rule.expectation}, "
                f"not {value!r}."
            )


class TracksGivenParameters:
    """Remembers which parameters were passed or set, also through ``clone``.

    A database's settings leave those alone, even where they equal the default.
    """

    _given: frozenset[str]

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        """Note the constructor's arguments."""
        estimator = super().__new__(cls)
        positional = list(signature(cls.__init__).parameters)[1:] if arguments else []
        estimator._given = frozenset([*positional[: len(arguments)], *keywords])
        return estimator

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) and "_" not in (name[0], name[-1]):
            self._given |= {name}
        super().__setattr__(name, value)

    def __sklearn_clone__(self) -> Any:
        cloned = super().__sklearn_clone__()  # type: ignore[misc]
        cloned._given = self._given
        return cloned


def given_parameters(estimator: object) -> frozenset[str]:
    """Return the names of the parameters that a user is known to have given."""
    return getattr(estimator, "_given", frozenset())


def set_defaults(estimator: Any, **values: Any) -> None:
    """Set parameters without marking them as given."""
    given = given_parameters(estimator)
    estimator.set_params(**values)
    if isinstance(estimator, TracksGivenParameters):
        estimator._given = given


def copy_fit(source: Any, target: Any) -> Any:
    """Give ``target`` all that ``source`` has learned, but none of its parameters."""
    own = {"_given", *source.get_params(deep=False)}
    vars(target).update({k: v for k, v in vars(source).items() if k not in own})
    return target
