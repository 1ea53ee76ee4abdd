"""`study theory`: a computed demonstration of each statement."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mistakebound.experiments import theory_games, theory_learners
from mistakebound.experiments.summary import versions
from mistakebound.experiments.theory_formulas import FORMULAS, answer_formula, census
from mistakebound.experiments.theory_results import TheoryStudy
from mistakebound.progress import Progress, quiet

_DEMONSTRATIONS: dict[str, Callable[[np.random.Generator], Any]] = {
    "formulas": lambda _: [answer_formula(formula) for formula in FORMULAS],
    "census": lambda _: census(),
    "perceptron": theory_learners.perceptron_bounds,
    "halving": theory_games.halving,
    "weighted_majority": theory_games.weighted_majority,
    "squares": theory_games.squares,
    "boundaries": lambda _: theory_learners.boundaries(),
    "passive_aggressive": theory_learners.passive_aggressive_steps,
    "importance": theory_learners.importance,
    "imbalance": theory_learners.imbalance,
    "disjunctions": theory_learners.disjunctions,
}


def study_theory(*, seed: int = 0, progress: Progress = quiet) -> TheoryStudy:
    parts = {}
    for done, (name, demonstrate) in enumerate(_DEMONSTRATIONS.items()):
        progress("theory", done, len(_DEMONSTRATIONS), name.replace("_", " "))
        parts[name] = demonstrate(np.random.default_rng([seed, done]))
    return TheoryStudy(**parts, seed=seed, versions=versions())
