"""Each learner's parameters, the rule that they give, and what each may be.

The estimators inherit their constructors from these classes, and their docstrings say what the parameters
mean. A name means the same in every learner that has it.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from mistakebound.engine.rules import (
    AROWRegressionRule,
    AROWRule,
    PassiveAggressiveRegressionRule,
    PassiveAggressiveRule,
    PerceptronRule,
    WinnowRule,
)
from mistakebound.engine.scorers import OneNumber
from mistakebound.errors import InputError


@dataclass(eq=False, repr=False, kw_only=True)
class Parameters:
    max_iter: int = 10
    fit_intercept: bool = True
    shuffle: bool = True
    class_weight: Mapping[Any, float] | str | None = None
    n_iter_no_change: int | None = None
    warm_start: bool = False
    random_state: int | np.random.RandomState | None = 0

    # Then a repeated column does no harm, and any bad value shows in a score, so fit checks for neither.
    _step_is_linear: ClassVar[bool] = False
    _own_tables: ClassVar[tuple[str, ...]] = ()  # What the rule keeps for each weight.
    _target_type: ClassVar[type] = np.int32  # Of a row's target, as the judge takes it.

    def _judge(self, scorer: Any) -> tuple:
        """What finds each row's gap, given the scorer that would find it for classes."""
        return scorer

    def _rule(self, *own: np.ndarray) -> tuple:
        """The rule from `engine.rules`, given the arrays that it keeps."""
        raise NotImplementedError


@dataclass(eq=False, repr=False, kw_only=True)
class _Additive(Parameters):
    average: bool = False
    init_scale: float = 0.0


@dataclass(eq=False, repr=False)
class PerceptronParameters(_Additive):
    eta0: float = 1.0
    decay: str | None = None
    margin: float = 0.0

    _step_is_linear: ClassVar[bool] = True

    def _rule(self, *own: np.ndarray) -> PerceptronRule:
        eta0, margin, decay = float(self.eta0), float(self.margin), self.decay
        return PerceptronRule(eta0, margin, decay == "update", decay == "example", decay == "epoch")


@dataclass(eq=False, repr=False)
class PassiveAggressiveParameters(_Additive):
    margin: float = 1.0
    C: float = 1.0
    variant: str = "pa1"
    update_on: str = "margin"

    def _rule(self, *own: np.ndarray) -> PassiveAggressiveRule:
        cap, softness = _cap_and_softness(float(self.C), self.variant)
        return PassiveAggressiveRule(float(self.margin), cap, softness, self.update_on == "mistake")


def _cap_and_softness(C: float, variant: str) -> tuple[float, float]:
    return (C, 0.0) if variant == "pa1" else (math.inf, 1 / (2 * C))


@dataclass(eq=False, repr=False)
class AROWParameters(_Additive):
    r: float = 1.0
    _: KW_ONLY
    min_variance: float = 0.0

    _own_tables: ClassVar = ("sigma",)

    def _rule(self, *own: np.ndarray) -> AROWRule:
        return AROWRule(float(self.r), own[0], float(self.min_variance))


@dataclass(eq=False, repr=False)
class WinnowParameters(Parameters):
    eta0: float = 0.5

    _own_tables: ClassVar = ("theta",)

    def _rule(self, *own: np.ndarray) -> WinnowRule:
        return WinnowRule(float(self.eta0), *own)


@dataclass(eq=False, repr=False)
class VotedPerceptronParameters(Parameters):
    def _rule(self, *own: np.ndarray) -> PerceptronRule:
        return PerceptronRule(eta0=1.0, margin=0.0)


@dataclass(eq=False, repr=False)
class KernelPerceptronParameters(Parameters):
    kernel: str = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    budget: int | None = None
    margin: float = 0.0
    _: KW_ONLY
    average: bool = True


@dataclass(eq=False, repr=False, kw_only=True)
class RegressorParameters(_Additive):
    class_weight: ClassVar[None] = None  # type: ignore[misc]  # So it is no parameter.

    _target_type: ClassVar[type] = np.float64


@dataclass(eq=False, repr=False)
class PassiveAggressiveRegressorParameters(RegressorParameters):
    C: float = 1.0
    epsilon: float = 0.1
    variant: str = "pa1"

    def _judge(self, scorer: Any) -> OneNumber:
        return OneNumber(scorer.scores, float(self.epsilon))

    def _rule(self, *own: np.ndarray) -> PassiveAggressiveRegressionRule:
        return PassiveAggressiveRegressionRule(*_cap_and_softness(float(self.C), self.variant))


@dataclass(eq=False, repr=False)
class AROWRegressorParameters(RegressorParameters):
    r: float = 1.0
    epsilon: float = 0.0
    _: KW_ONLY
    min_variance: float = 0.0

    _own_tables: ClassVar = ("sigma",)

    def _judge(self, scorer: Any) -> OneNumber:
        return OneNumber(scorer.scores, float(self.epsilon))

    def _rule(self, *own: np.ndarray) -> AROWRegressionRule:
        return AROWRegressionRule(float(self.r), own[0], float(self.min_variance))


@dataclass(eq=False, repr=False)
class LabelSetParameters(Parameters):
    """Of `label_sets.LabelSetLearner`. `engine/label_sets.py` has the rule."""

    r: float = 3.0
    _: KW_ONLY
    max_wrong: int = 4
    min_push: float = 1.0
    min_variance: float = 0.0
    class_weight: ClassVar[None] = None  # type: ignore[misc]  # So it is no parameter.

    _own_tables: ClassVar = ("sigma",)


# By the name of their estimator, as in a model file.
KINDS: dict[str, type[Parameters]] = {
    kind.__name__.removesuffix("Parameters"): kind
    for kind in (
        PerceptronParameters,
        PassiveAggressiveParameters,
        AROWParameters,
        WinnowParameters,
        VotedPerceptronParameters,
        KernelPerceptronParameters,
        PassiveAggressiveRegressorParameters,
        AROWRegressorParameters,
        LabelSetParameters,
    )
}


def kind_of(params: Parameters) -> str:
    return next(name for name, kind in KINDS.items() if isinstance(params, kind))


def as_dict(params: Parameters) -> dict[str, Any]:
    """In scikit-learn's order."""
    names = sorted(
        field.name for field in fields(params) if field.name in NAMES
    )  # An estimator may have more.
    return {name: getattr(params, name) for name in names}


def checked(params: Parameters, **changes: Any) -> Parameters:
    """A plain copy with these `changes`, if every value is allowed."""
    values = as_dict(params) | changes
    for name, value in values.items():
        is_allowed, wanted = _CHECKS[name]
        if not is_allowed(value):
            raise InputError(f"The {name!r} parameter of {kind_of(params)} must be {wanted}, not {value!r}.")
    return KINDS[kind_of(params)](**values)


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
    "epsilon": _SIZE,
    "eta0": _POSITIVE,
    "fit_intercept": _FLAG,
    "gamma": (lambda value: _POSITIVE[0](value) or _one_of("scale")[0](value), f"'scale' or {_POSITIVE[1]}"),
    "init_scale": _SIZE,
    "kernel": _one_of("rbf", "poly"),
    "margin": _SIZE,
    "max_iter": _COUNT,
    "max_wrong": _COUNT,
    "min_push": _SIZE,
    "min_variance": (lambda value: _is_size(value) and value <= 1, "a number from 0 to 1"),
    "n_iter_no_change": _OPTIONAL_COUNT,
    "r": _POSITIVE,
    "random_state": (_is_seed, "a whole number from 0 to 2**32 - 1, a RandomState or None"),
    "shuffle": _FLAG,
    "update_on": _one_of("margin", "mistake"),
    "variant": _one_of("pa1", "pa2"),
    "warm_start": _FLAG,
}
NAMES = frozenset(_CHECKS)
