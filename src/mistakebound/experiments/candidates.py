"""The learners in an experiment, each with the parameters to try."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from mistakebound.errors import InputError, listed, quoted
from mistakebound.experiments.results import Params, Settings
from mistakebound.learners.parameters import Parameters, as_dict
from mistakebound.learners.recipes import Recipe, parameters_of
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


Recipes = Mapping[str, Recipe]  # a task's learners, by name


@dataclass(frozen=True, eq=False)
class LearnerGrid:
    recipe: Recipe
    candidates: tuple[Params, ...]
    shared: Params  # applies where the learner has the parameter

    @property
    def name(self) -> str:
        return self.recipe.name

    def parameters(self, params: Params, epochs: int, seed: int) -> Parameters:
        shared = self.shared | {"max_iter": epochs, "random_state": seed}
        return parameters_of(self.name, params, shared=shared, recipes={self.name: self.recipe})

    def describe(self, params: Params, settings: Settings) -> dict[str, Any]:
        """What a result says of the learner. Class weights are named by label, not by class index."""
        everything = as_dict(self.parameters(params, settings.epochs, settings.seeds[0]))
        if isinstance(everything.get("class_weight"), dict):
            everything["class_weight"] = settings.class_weight
        return {"title": self.recipe.title, "estimator": self.recipe.kind, "params": everything}


def named_recipes(learners: str | Iterable[str], recipes: Recipes) -> Recipes:
    names = [name.strip() for name in learners.split(",")] if isinstance(learners, str) else learners
    names = [name for name in names if name != ""]
    if not names:
        raise InputError(f"--learners names no learner. Choose from {', '.join(recipes)}.")
    for name in names:
        parameters_of(name, recipes=recipes)  # Refuses an unknown name.
    return {name: recipes[name] for name in names}


def grids(recipes: Recipes, changes: Mapping[str, Any], shared: Params) -> list[LearnerGrid]:
    """Every combination in each learner's grid, once `changes` have replaced or added parameters."""
    chosen = _assigned(recipes, changes, "--grid")
    return [
        LearnerGrid(recipe, _combinations({**recipe.grid, **chosen[name]}), shared)
        for name, recipe in recipes.items()
    ]


def untuned(recipes: Recipes, params: Mapping[str, Any], shared: Params) -> list[LearnerGrid]:
    """Each learner with one candidate: its share of `params`."""
    chosen = _assigned(recipes, params, "--param")
    if any(len(as_list(value)) != 1 for value in params.values()):
        raise InputError("--param takes one value for each parameter. To try several, use compare --grid.")
    return [LearnerGrid(recipe, (chosen[name],), shared) for name, recipe in recipes.items()]


def _assigned(recipes: Recipes, values: Mapping[str, Any], flag: str) -> dict[str, Params]:
    """Each learner's share of `values`, whose keys are PARAMETER or, with precedence, LEARNER.PARAMETER."""
    shares: dict[str, Params] = {name: {} for name in recipes}
    for key in sorted(values, key=lambda key: "." in key):
        learner, _, parameter = key.rpartition(".")
        if learner and learner not in recipes:
            raise InputError(f"{flag} names {quoted(learner)}, but the learners are {listed(recipes)}.")
        if isinstance(values[key], Mapping):
            raise InputError(f"{flag} is not nested: name one learner's parameter as '{key}.PARAMETER'.")
        for name in _owners(parameter, {learner: recipes[learner]} if learner else recipes, flag):
            shares[name][parameter] = values[key]
    return shares


def _owners(parameter: str, recipes: Recipes, flag: str) -> list[str]:
    """Those that tune the parameter, else all that have it: `margin` leaves the plain perceptron plain."""
    if parameter in _FLAGS:
        raise InputError(f"{flag} cannot set {quoted(parameter)}: all learners share {_FLAGS[parameter]}.")
    known = {
        name: as_dict(parameters_of(name, recipes=recipes)).keys() - _RESERVED - _FLAGS.keys()
        for name in recipes
    }
    tuning = [name for name, recipe in recipes.items() if parameter in recipe.grid]
    if owners := tuning or [name for name in recipes if parameter in known[name]]:
        return owners
    choices = ", ".join(sorted(set().union(*known.values())))
    raise InputError(f"{flag} cannot set {quoted(parameter)} of {listed(recipes)}. Choose from {choices}.")


def _combinations(grid: Mapping[str, Any]) -> tuple[Params, ...]:
    axes = {parameter: list(dict.fromkeys(as_list(values))) for parameter, values in grid.items()}
    if empty := [parameter for parameter, values in axes.items() if not values]:
        raise InputError(f"--grid gives no value for {listed(empty)}.")
    return tuple(dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
