"""Numbers, one row at a time."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from mistakebound.data.cells import Notation
from mistakebound.data.options import Schema
from mistakebound.errors import InputError
from mistakebound.learners.parameters import Parameters
from mistakebound.learners.recipes import REGRESSION_RECIPES, parameters_of
from mistakebound.tasks.live import Entrant, LiveRules, LiveTally
from mistakebound.tasks.regress.intervals import Intervals
from mistakebound.tasks.regress.tally import ErrorSums
from mistakebound.tasks.regress.task import Regression
from mistakebound.words import figure

# The units of a new model come from a few rows, so its learners must not depend on the target's scale.
_DEFAULTS: Mapping[str, Mapping[str, Any]] = {"pa": {"C": 0.05}}
_LAST = "(last target)"
_SUMMED_AT_ONCE = 1024
_number = Notation(own_marks=True).number


class LiveNumbers(LiveRules[Regression]):
    river_estimator = "Regressor"
    auto_learners = (
        Entrant("arow", {"r": 0.3, "min_variance": 0.001}),
        Entrant("arow", {"r": 2.0, "min_variance": 0.05}),
        Entrant("pa", {"C": 50.0}),
    )
    challengers = (
        Entrant("arow", {"r": 3.0, "min_variance": 0.01}, handicap=1),
        Entrant("arow", {"r": 0.1, "min_variance": 0.1}, handicap=3),
    )

    @staticmethod
    def parameters(learner: str, params: Mapping[str, Any] | None, shared: Mapping[str, Any]) -> Parameters:
        own = {"average": False, **_DEFAULTS.get(learner, {}), **(params or {})}
        return parameters_of(learner, own, shared=shared, recipes=REGRESSION_RECIPES)

    @staticmethod
    def read(label: Any, schema: Schema) -> float:
        number = label if type(label) is float else _number(label)
        if not math.isfinite(number):
            raise InputError(f"A target must be a finite number, and not missing. This one is {label!r}.")
        return number

    def extended(self, label: float) -> Regression:
        scale = self.task.scale
        if scale.spread and scale.low <= label <= scale.high:
            return self.task
        return self.task.extended(np.array([label]))

    def target(self, label: float) -> float:
        return self.task.target_of(label)

    def answer(self, scores: np.ndarray) -> float:
        return self.task.number_of(scores.item())

    def movable(self) -> Regression:
        return replace(self.task, calibration=Intervals()) if self.task.calibration is None else self.task

    def keep_up(self, scores: np.ndarray, target: float) -> float:
        if math.isnan(target):
            return 0.0
        self.task.with_outcome(score := scores.item(), target)
        return abs(score - target)

    def remembered(self, label: float, before: Mapping[str, float]) -> dict[str, float]:
        """Most series stay near their last value, or go on as they were going. A wild target is left out."""
        if self.task.scale.spread and math.isnan(self.target(label)):
            return {}
        earlier = before.get(_LAST, label)
        return {
            _LAST: label,
            "(target before last)": earlier,
            "(last change of target)": label / 2 - earlier / 2,
        }

    @staticmethod
    def tally(schema: Schema) -> LiveTally:
        return NumbersTally()


class NumbersTally(LiveTally):
    measure, measure_title, is_share = "mae", "Mean absolute error", False
    guesses: ClassVar = {"repeat_last": "Repeat the last value"}

    def __init__(self) -> None:
        self._sums, self._pairs = ErrorSums(), list[tuple[float, float]]()

    def add(self, answer: float | None, forecast: None, label: float, last: Any) -> tuple[float, float]:
        """A row that got no answer counts as answered with 0."""
        answer = answer or 0.0
        self._pairs.append((label, answer))
        if len(self._pairs) == _SUMMED_AT_ONCE:
            self._sum_up()
        return abs(answer - label), abs((last or 0.0) - label)

    def _sum_up(self) -> None:
        self._sums.add(*np.reshape(self._pairs, (-1, 2)).T)
        self._pairs.clear()

    def result(self) -> dict[str, Any]:
        self._sum_up()
        return self._sums.summary()

    @staticmethod
    def figures(result: Mapping[str, Any]) -> list[tuple[str, str]]:
        titles = {
            "mae": "MAE",
            "repeat_last": "MAE of the last value",
            "rmse": "RMSE",
            "baseline": "RMSE of the mean",
            "r2": "R²",
        }
        return [(title, figure(result[key])) for key, title in titles.items()]
