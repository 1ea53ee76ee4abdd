"""A tagger's settings, and the learner's parameters that they stand for."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Real
from typing import Any

from mistakebound.errors import InputError
from mistakebound.learners.learner import seed_of
from mistakebound.learners.parameters import Parameters, as_dict
from mistakebound.learners.recipes import parameters_of
from mistakebound.tasks.options import SET_BY, Settings

# The learners, each with the cost that suits the size of its steps.
COSTS = {"averaged": 30.0, "perceptron": 30.0, "pa": 1.0, "arow": 1.0}
_NOT_OWN = {*SET_BY, "init_scale"}  # These are options of the run, or of no use to a tagger.
_LARGEST = 1e6  # With the limit on a feature's value, this keeps the weights from overflowing.


@dataclass(eq=False)
class TaggerSettings:
    learner: str = "averaged"
    max_iter: int = 10
    random_state: Any = 0
    _: KW_ONLY
    cost: float | None = None
    params: Mapping[str, Any] | None = None
    shuffle: bool = True


def as_keywords(settings: TaggerSettings) -> dict[str, Any]:
    return {field.name: getattr(settings, field.name) for field in fields(TaggerSettings)}


def checked(settings: TaggerSettings) -> tuple[Parameters, float]:
    """The parameters and the cost."""
    learner = settings.learner
    if learner not in COSTS:
        raise InputError(f"A tagger has no learner {learner!r}. Choose from {', '.join(COSTS)}.")
    given, own = dict(settings.params or {}), _own_parameters(parameters_of(learner))
    if unknown := sorted(given.keys() - own.keys()):
        raise InputError(
            f"A tagger with {learner!r} has no parameter {unknown[0]!r}. It has {', '.join(own)}."
        )
    shared = {name: getattr(settings, name) for name in ("max_iter", "random_state", "shuffle")}
    params = parameters_of(learner, given, shared=shared | {"average": learner != "perceptron"})
    cost = COSTS[learner] if settings.cost is None else settings.cost
    sizes = {"cost": cost} | {name: given[name] for name in ("eta0", "margin") if name in given}
    for name, value in sizes.items():
        if not isinstance(value, Real) or not 0 <= float(value) <= _LARGEST:
            raise InputError(f"A tagger's {name} must be a number from 0 to {_LARGEST:,.0f}, not {value!r}.")
    return params, float(cost)


def as_options(settings: TaggerSettings) -> dict[str, Any]:
    """As `train` takes them, with every parameter."""
    params, cost = checked(settings)
    schedule = {"epochs": settings.max_iter, "seed": seed_of(params), "shuffle": settings.shuffle}
    return {"learner": settings.learner, "params": _own_parameters(params) | {"cost": cost}} | schedule


def from_options(options: Settings) -> TaggerSettings:
    params = dict(options.params)
    cost = params.pop("cost", None)
    return TaggerSettings(
        options.learner, options.epochs, options.seed, cost=cost, params=params, shuffle=options.shuffle
    )


def _own_parameters(params: Parameters) -> dict[str, Any]:
    return {name: value for name, value in as_dict(params).items() if name not in _NOT_OWN}
