"""The learners by name, for `--learner`, `--learners` and `results.json`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mistakebound.errors import InputError
from mistakebound.learners.parameters import KINDS, Parameters, as_dict, checked


@dataclass(frozen=True)
class Recipe:
    """A kind of learner with some parameters fixed, and the values of others that are worth trying."""

    name: str
    title: str
    kind: str  # in `parameters.KINDS`
    params: dict[str, Any] = field(default_factory=dict)
    grid: dict[str, tuple] = field(default_factory=dict)


_STEPS = (1.0, 0.1, 0.01)

RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe("perceptron", "Simple perceptron", "Perceptron", {}, {"eta0": _STEPS}),
        Recipe(
            "dynamic", "Perceptron with a decaying rate", "Perceptron", {"decay": "update"}, {"eta0": _STEPS}
        ),
        Recipe(
            "margin",
            "Margin perceptron",
            "Perceptron",
            {"decay": "update", "margin": 1.0},
            {"eta0": _STEPS, "margin": _STEPS},
        ),
        Recipe("averaged", "Averaged perceptron", "Perceptron", {"average": True}, {"eta0": _STEPS}),
        Recipe(
            "aggressive", "Aggressive perceptron", "PassiveAggressive", {"C": math.inf}, {"margin": _STEPS}
        ),
        Recipe("pa", "Passive-Aggressive", "PassiveAggressive", {}, {"C": _STEPS}),
        Recipe(
            "pa-on-mistakes",
            "Passive-Aggressive, on mistakes",
            "PassiveAggressive",
            {"C": math.inf, "update_on": "mistake"},
            {"margin": _STEPS},
        ),
        Recipe("voted", "Voted perceptron", "VotedPerceptron"),
        Recipe("arow", "AROW", "AROW", {}, {"r": (100.0, 10.0, 1.0, 0.1)}),
        Recipe("kernel", "Kernel perceptron", "KernelPerceptron", {}, {"margin": (0.0, 0.5, 1.5)}),
        Recipe("winnow", "Winnow", "Winnow", {}, {"eta0": (0.5, 0.1, 0.01)}),
    )
}

# Their targets are standardised. Both average, as the last weights follow the noise of the last few rows.
# Nearly every row calls for a step, so without a floor AROW's variances would be spent too soon.
REGRESSION_RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe(
            "pa",
            "Passive-Aggressive",
            "PassiveAggressiveRegressor",
            {"variant": "pa2", "epsilon": 0.0, "average": True},
            {"C": (*_STEPS, 0.001)},
        ),
        Recipe(
            "arow",
            "AROW",
            "AROWRegressor",
            {"min_variance": 0.3, "average": True},
            {"r": (300.0, 30.0, 3.0, 0.3)},
        ),
    )
}

# With variances that stay at 1, AROW's step is PA-II's for C = 1 / (2r).
LABEL_SET_RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe("arow", "AROW", "LabelSet", {}, {"r": (10.0, 3.0, 1.0)}),
        Recipe("pa", "Passive-Aggressive", "LabelSet", {"min_variance": 1.0}, {"r": (10.0, 3.0, 1.0)}),
    )
}


def parameters_of(
    name: str,
    params: Mapping[str, Any] | None = None,
    *,
    shared: Mapping[str, Any] | None = None,
    recipes: Mapping[str, Recipe] = RECIPES,
) -> Parameters:
    """The named learner's parameters: `params`, and those of the `shared` settings that it has."""
    if name not in recipes:
        where = " for this task" if name in RECIPES else ""
        raise InputError(f"There is no learner {name!r}{where}. Choose from {', '.join(recipes)}.")
    recipe, params = recipes[name], params or {}
    known = as_dict(defaults := KINDS[recipe.kind]())
    if unknown := [parameter for parameter in params if parameter not in known]:
        raise InputError(f"The learner {name!r} has no parameter {unknown[0]!r}. It has {', '.join(known)}.")
    applicable = {parameter: value for parameter, value in (shared or {}).items() if parameter in known}
    return checked(defaults, **(applicable | recipe.params | dict(params)))
