"""What each parameter may be. A name means the same in every learner that has it."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from mistakebound.errors import InputError

Check = tuple[Callable[[Any], bool], str]


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1


def _is_size(value: Any) -> bool:
    return _is_number(value) and 0 <= value < math.inf


def _is_class_weight(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(map(_is_size, value.values()))
    return value is None or (isinstance(value, str) and value == "balanced")


def _is_seed(value: Any) -> bool:
    if isinstance(value, Integral):
        return 0 <= int(value) < 2**32
    return value is None or isinstance(value, np.random.RandomState)


def _one_of(*choices: str | None) -> Check:
    return (
        lambda value: isinstance(value, str | None) and value in choices,
        "one of " + ", ".join(map(repr, choices)),
    )


_POSITIVE: Check = (lambda value: _is_size(value) and value > 0, "a finite number above 0")
_SIZE: Check = (_is_size, "a finite number, 0 or more")
_COUNT: Check = (_is_count, "a whole number, 1 or more")
_OPTIONAL_COUNT: Check = (lambda value: value is None or _is_count(value), f"None or {_COUNT[1]}")
_FLAG: Check = (lambda value: isinstance(value, bool | np.bool_), "True or False")

_CHECKS: dict[str, Check] = {
    "C": (lambda value: _is_number(value) and value > 0, "a number above 0, or inf"),
    "average": _FLAG,
    "budget": _OPTIONAL_COUNT,
    "class_weight": (_is_class_weight, "None, 'balanced' or a dict of finite weights, 0 or more"),
    "decay": _one_of(None, "update", "example", "epoch"),
    "degree": _COUNT,
    "eta0": _POSITIVE,
    "fit_intercept": _FLAG,
    "gamma": (lambda value: _POSITIVE[0](value) or _one_of("scale")[0](value), f"'scale' or {_POSITIVE[1]}"),
    "init_scale": _SIZE,
    "kernel": _one_of("rbf", "poly"),
    "margin": _SIZE,
    "max_iter": _COUNT,
    "n_iter_no_change": _OPTIONAL_COUNT,
    "r": _POSITIVE,
    "random_state": (_is_seed, "a whole number from 0 to 2**32 - 1, a RandomState or None"),
    "shuffle": _FLAG,
    "update_on": _one_of("margin", "mistake"),
    "variant": _one_of("pa1", "pa2"),
    "warm_start": _FLAG,
}
NAMES = frozenset(_CHECKS)


def check_parameters(learner: Any) -> None:
    for name, value in vars(learner).items():
        if name in _CHECKS and not _CHECKS[name][0](value):
            owner, wanted = type(learner).__name__, _CHECKS[name][1]
            raise InputError(f"The {name!r} parameter of {owner} must be {wanted}, not {value!r}.")
