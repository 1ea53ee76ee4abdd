"""`study theory`: a computed demonstration of each statement."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mistakebound.experiments.summary import versions
from mistakebound.experiments.theory import games, learners
from mistakebound.experiments.theory.formulas import FORMULAS, answer_formula, census
from mistakebound.experiments.theory.results import TheoryStudy
from mistakebound.progress import Progress, quiet

_DEMONSTRATIONS: dict[str, Callable[[np.random.Generator], Any]] = {
    "formulas": lambda _: [answer_formula(formula) for formula in FORMULAS],
    "census": lambda _: census(),
    "perceptron": learners.perceptron_bounds,
    "halving": games.halving,
    "weighted_majority": games.weighted_majority,
    "squares": games.squares,
    "boundaries": lambda _: learners.boundaries(),
    "passive_aggressive": learners.passive_aggressive_steps,
    "importance": learners.importance,
    "imbalance": learners.imbalance,
    "disjunctions": learners.disjunctions,
}


def study_theory(*, seed: int = 0, progress: Progress = quiet) -> TheoryStudy:
    parts = {}
    for done, (name, demonstrate) in enumerate(_DEMONSTRATIONS.items()):
        progress("theory", done, len(_DEMONSTRATIONS), name.replace("_", " "))
        parts[name] = demonstrate(np.random.default_rng([seed, done]))
    return TheoryStudy(**parts, seed=seed, versions=versions())
