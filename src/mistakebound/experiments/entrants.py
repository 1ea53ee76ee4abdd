"""The learners in an experiment, each with the parameters to try."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from mistakebound.errors import InputError, listed, quoted
from mistakebound.experiments.results import Params, Settings
from mistakebound.learners.parameters import Parameters, as_dict
from mistakebound.learners.recipes import RECIPES, parameters_of
from mistakebound.options import as_list

# The protocol decides how long a learner trains, and from what.
_RESERVED = {"max_iter", "random_state", "warm_start", "n_iter_no_change"}
# A report states these once for all learners, so only their own flags set them.
_FLAGS = {
    "shuffle": "--no-shuffle",
    "fit_intercept": "--no-intercept",
    "init_scale": "--init-scale",
    "class_weight": "--class-weight",
}


@dataclass(frozen=True, eq=False)
class Entrant:
    name: str
    candidates: tuple[Params, ...]
    shared: Params  # applies where the learner has the parameter

    def make(self, params: Params, epochs: int, seed: int) -> Parameters:
        shared = self.shared | {"max_iter": epochs, "random_state": seed}
        return parameters_of(self.name, params, shared=shared)

    def describe(self, params: Params, settings: Settings) -> dict[str, Any]:
        """What a result says of the learner. Class weights are named by label, not by class index."""
        everything = as_dict(self.make(params, settings.epochs, settings.seeds[0]))
        if isinstance(everything.get("class_weight"), dict):
            everything["class_weight"] = settings.class_weight
        return {"title": RECIPES[self.name].title, "estimator": RECIPES[self.name].kind, "params": everything}


def learner_names(learners: str | Iterable[str]) -> list[str]:
    names = [name.strip() for name in learners.split(",")] if isinstance(learners, str) else learners
    names = list(dict.fromkeys(name for name in names if name != ""))
    if not names:
        raise InputError(f"--learners names no learner. Choose from {', '.join(RECIPES)}.")
    for name in names:
        parameters_of(name)  # Refuses an unknown name.
    return names


def grids(names: Sequence[str], changes: Mapping[str, Any]) -> dict[str, tuple[Params, ...]]:
    """Every combination in each learner's grid, once `changes` have replaced or added parameters."""
    chosen = assigned(names, changes, "--grid")
    return {name: _combinations({**RECIPES[name].grid, **chosen[name]}) for name in names}


def assigned(names: Sequence[str], values: Mapping[str, Any], flag: str) -> dict[str, Params]:
    """Each learner's share of `values`, whose keys are PARAMETER or, with precedence, LEARNER.PARAMETER."""
    shares: dict[str, Params] = {name: {} for name in names}
    for key in sorted(values, key=lambda key: "." in key):
        learner, _, parameter = key.rpartition(".")
        if learner and learner not in names:
            raise InputError(f"{flag} names {quoted(learner)}, but the learners are {listed(names)}.")
        if isinstance(values[key], Mapping):
            raise InputError(f"{flag} is not nested: name one learner's parameter as '{key}.PARAMETER'.")
        for name in _owners(parameter, [learner] if learner else names, flag):
            shares[name][parameter] = values[key]
    return shares


def _owners(parameter: str, names: Sequence[str], flag: str) -> list[str]:
    """Those that tune the parameter, else all that have it: `margin` leaves the plain perceptron plain."""
    if parameter in _FLAGS:
        raise InputError(f"{flag} cannot set {quoted(parameter)}: all learners share {_FLAGS[parameter]}.")
    known = {name: as_dict(parameters_of(name)).keys() - _RESERVED - _FLAGS.keys() for name in names}
    tuning = [name for name in names if parameter in RECIPES[name].grid]
    if owners := tuning or [name for name in names if parameter in known[name]]:
        return owners
    choices = ", ".join(sorted(set().union(*known.values())))
    raise InputError(f"{flag} cannot set {quoted(parameter)} of {listed(names)}. Choose from {choices}.")


def _combinations(grid: Mapping[str, Any]) -> tuple[Params, ...]:
    axes = {parameter: list(dict.fromkeys(as_list(values))) for parameter, values in grid.items()}
    if empty := [parameter for parameter, values in axes.items() if not values]:
        raise InputError(f"--grid gives no value for {listed(empty)}.")
    return tuple(dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
