"""Classes, one row at a time."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mistakebound.data.labels import Labels, identity, is_among, loose_identity, plain
from mistakebound.data.options import Schema
from mistakebound.data.quantities import are_quantities
from mistakebound.errors import InputError, listed, quoted
from mistakebound.learners.parameters import Parameters
from mistakebound.learners.recipes import parameters_of
from mistakebound.learners.state import n_scores
from mistakebound.tasks.classify import online
from mistakebound.tasks.classify.calibration import Sigmoids
from mistakebound.tasks.classify.task import Classification
from mistakebound.tasks.live import FORECAST_WIDTH, Entrant, LiveRules, LiveTally

_NUMBERS = (float, int, np.number, np.bool_)
_TELLING_CLASSES = 20  # More numbers than this may be quantities.
_LEAST_PROBABILITY = 1e-15


class LiveClasses(LiveRules[Classification]):
    river_estimator = "Classifier"
    # For a stream that stays as it is, one that drifts, and one in which the last few rows tell the most.
    auto_learners = (
        Entrant("arow", {}),
        Entrant("pa", {"C": 0.3, "fit_intercept": False}),
        Entrant("pa", {"C": 10.0}),
    )
    # A floor on the variances keeps them learning. Without handicaps, luck would unseat a good model.
    challengers = (
        Entrant("arow", {"r": 10.0, "min_variance": 0.01}, handicap=3),
        Entrant("arow", {"r": 0.3, "min_variance": 0.1}, handicap=9),
    )
    takes_many = True

    def __init__(self, task: Classification) -> None:
        super().__init__(task)
        self._names, self._threshold = (
            task.classes.names,
            math.nan if task.threshold is None else task.threshold,
        )
        self._values = task.classes.values
        self._is_by_sign = len(self._names) == 2 and task.threshold is None
        self._target, self._forecast = np.zeros(1, np.int32), np.zeros((1, FORECAST_WIDTH))

    @staticmethod
    def parameters(learner: str, params: Mapping[str, Any] | None, shared: Mapping[str, Any]) -> Parameters:
        return parameters_of(learner, params, shared=shared)

    @staticmethod
    def read(label: Any, schema: Schema) -> Any:
        is_label = label != "" if isinstance(label, str) else isinstance(label, _NUMBERS) and label == label
        if not is_label:
            raise InputError(f"A label must be text or a number, and not missing. This one is {label!r}.")
        if schema.positive:
            return 1 if is_among(label, schema.positive) else -1
        return label

    def extended(self, label: Any) -> Classification:
        if self.task.classes.index(label) >= 0:
            return self.task
        if isinstance(label, bool | np.bool_) and len(self._names) >= 2:
            raise InputError(
                f"The label {label} is none of the classes {listed(self._names)}. Give one of them."
            )
        if self.task.threshold is not None and len(self._names) >= 2:
            raise InputError(f"{label!r} would be a third class, but the model's threshold needs two.")
        return self.task.extended([label])

    def check_told(self) -> None:
        if len(self._names) != _TELLING_CLASSES + 1:
            return
        try:
            numbers = np.array(self._names, float)
        except ValueError:
            return
        if are_quantities(numbers):
            raise InputError(
                f"The labels, such as {listed(self._names[:3])}, look like quantities, but the first was "
                "taken for a class. Start again with --task regress, or with --task classify if they are "
                "classes."
            )

    def target(self, label: Any) -> int:
        return self.task.classes.index(label)

    def answer(self, scores: np.ndarray) -> Any:
        if self._is_by_sign:
            return self._values[scores.item() > 0]
        return self._values[self._code(scores)]

    def _code(self, scores: np.ndarray) -> int:
        if len(scores) > 1:
            return int(scores.argmax())
        if self.task.threshold is not None:
            return self._second_probability(scores) >= self._threshold
        return len(self._names) - 1 if scores.item() > 0 else 0

    def spelled(self, answer: Any, schema: Schema) -> str:
        return str(self._names[self.target(answer)])

    def probabilities(self, scores: np.ndarray) -> dict[Any, float]:
        return dict(zip(self._values, self._chances(scores), strict=True))

    def _chances(self, scores: np.ndarray) -> list[float]:
        if len(self._names) == 1:
            return [1.0]
        if len(self._names) > 2:
            return self.task.probabilities(scores[None])[0].tolist()
        p = self._second_probability(scores)
        return [1 - p, p]

    def forecast(self, scores: np.ndarray, label: Any) -> "_Forecast":
        answer, code = self._names[self._code(scores)], self.target(label)
        if code < 0:
            return _Forecast(label, answer, None)
        chance = None if self.task.calibration is None else self._chances(scores)[code]
        return _Forecast(self._names[code], answer, chance)

    def _second_probability(self, scores: np.ndarray) -> float:
        """NumPy would take longer for this one number than all the rest of the row does."""
        sigmoid: Any = self.task.require_calibration()
        return 1 / (1 + math.exp(min(float(sigmoid.a[0]) * scores.item() + float(sigmoid.b[0]), 700)))

    def movable(self) -> Classification:
        calibration, count = self.task.calibration, n_scores(len(self._names))
        if len(self._names) < 2 or (calibration is not None and calibration.is_movable):
            return self.task
        unknown = Sigmoids(np.zeros(count), np.zeros(count), np.zeros((count, 5)))
        return replace(self.task, calibration=(calibration or unknown).movable(count))

    def keep_up(self, scores: np.ndarray, target: int) -> float:
        if self.task.calibration is None:
            return 0.0
        self._target[0] = target
        keep_up, *arguments = self.keeping_up(scores[np.newaxis], self._target, self._forecast)
        keep_up(*arguments)
        return self._forecast.item(online.LOSS)

    @staticmethod
    def tally(schema: Schema) -> LiveTally:
        return ClassesTally(bool(schema.positive))

    def known_targets(self, labels: Any, schema: Schema) -> np.ndarray | None:
        labels = Labels.of(labels)
        known = [-1 if name == "" else self.target(self.read(name, schema)) for name in labels.names.tolist()]
        codes = np.array(known, np.int32)[labels.codes]
        return codes if len(self._names) > 1 and codes.min() >= 0 else None

    def keeping_up(self, scores: np.ndarray, targets: np.ndarray, forecasts: np.ndarray) -> tuple:
        calibration = self.task.require_calibration().arrays()
        return online.keep_up, *calibration, self._threshold, scores, targets, forecasts

    def answers(self, forecasts: np.ndarray) -> list[Any]:
        return [self._values[code] for code in forecasts[:, online.PREDICTED].astype(int).tolist()]


class _Forecast(NamedTuple):
    """With both classes spelled as the model has them."""

    truth: Any
    answer: Any
    chance: float | None  # that the truth had, if it had one


class ClassesTally(LiveTally):
    measure, measure_title = "accuracy", "Accuracy"
    guesses: ClassVar = {"baseline": "The commonest label", "repeat_last": "Repeat the last label"}

    def __init__(self, has_positive: bool) -> None:
        self._has_positive = has_positive
        self._names: dict[Hashable, Any] = {}
        self._truths, self._answers, self._hits = (
            Counter[Hashable](),
            Counter[Hashable](),
            Counter[Hashable](),
        )
        self._log_loss, self._n_forecasts = 0.0, 0

    def add(self, answer: Any, forecast: _Forecast | None, label: Any, last: Any) -> tuple[float, float]:
        truth, answer, chance = forecast or (label, None, None)
        key, said = identity(truth), None if answer is None else identity(answer)
        if chance is not None:
            self._log_loss -= math.log(max(chance, _LEAST_PROBABILITY))
            self._n_forecasts += 1
        self._names.setdefault(key, truth)
        self._truths[key] += 1
        self._answers[said] += 1
        self._hits[key] += said == key
        return int(said == key), int(last is not None and loose_identity(last) == loose_identity(label))

    def add_many(
        self, rules: LiveClasses, forecasts: np.ndarray, targets: np.ndarray, last: Any
    ) -> tuple[Any, Any]:
        names, predicted = rules.task.classes.names, forecasts[:, online.PREDICTED].astype(int)
        keys, hits = list(map(identity, names)), predicted == targets
        self._names = dict(zip(keys, names, strict=True)) | self._names
        for counter, codes in (
            (self._truths, targets),
            (self._answers, predicted),
            (self._hits, targets[hits]),
        ):
            counter += Counter(dict(zip(keys, np.bincount(codes).tolist(), strict=False)))
        self._log_loss -= float(np.log(forecasts[:, online.CHANCE].clip(_LEAST_PROBABILITY)).sum())
        self._n_forecasts += len(targets)
        return hits, np.diff(targets, prepend=-1 if last is None else rules.target(last)) == 0

    def result(self) -> dict[str, Any]:
        """A row with no answer counts as wrong. The log loss is of those whose label had a probability."""
        if not (n := self._truths.total()):
            return dict.fromkeys(("accuracy", "baseline", "log_loss", "rare_class", "precision", "recall"))
        rare = min(self._truths, key=lambda key: (self._truths[key], str(key)))
        if self._has_positive and 1 in self._truths:
            rare = 1
        return {
            "accuracy": self._hits.total() / n,
            "baseline": max(self._truths.values()) / n,
            "log_loss": self._log_loss / self._n_forecasts if self._n_forecasts else None,
            "rare_class": str(plain(self._names[rare])),
            "precision": self._hits[rare] / self._answers[rare] if self._answers[rare] else 0.0,
            "recall": self._hits[rare] / self._truths[rare],
        }

    @staticmethod
    def figures(result: Mapping[str, Any]) -> list[tuple[str, str]]:
        rare = quoted(result["rare_class"])
        titles = {"accuracy": "Accuracy", **ClassesTally.guesses, "log_loss": "Log loss"}
        titles |= {"precision": f"Precision of {rare}", "recall": f"Recall of {rare}"}
        return [(title, f"{result[key]:.4f}") for key, title in titles.items() if result[key] is not None]
