"""Several labels, one row at a time."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mistakebound.data.label_sets import FASTTEXT_PREFIX, labels_in
from mistakebound.data.options import Schema
from mistakebound.errors import InputError
from mistakebound.learners.parameters import Parameters
from mistakebound.learners.recipes import LABEL_SET_RECIPES, parameters_of
from mistakebound.tasks.live import Entrant, LiveRules, LiveTally
from mistakebound.tasks.multilabel.calibration import ScoreCounts
from mistakebound.tasks.multilabel.columns import joiner
from mistakebound.tasks.multilabel.sets import highest
from mistakebound.tasks.multilabel.tally import RECALLED, TITLES, LabelCounts
from mistakebound.tasks.multilabel.task import Multilabel

MEMORY = 3_000  # The probabilities follow about so many of the latest rows.


class Forecast(NamedTuple):
    """Labels by their names in the model."""

    own: list[str]
    given: list[str]
    best: list[str]


class LiveLabelSets(LiveRules[Multilabel]):
    river_estimator = "MultiLabelClassifier"
    # One learner is enough: it does not average, so new rows move it. A floor keeps its variances open.
    auto_learners = (Entrant("arow", {"min_variance": 0.1}),)
    # A trained learner's variances are spent, so one with fresh variances learns beside it.
    challengers = (Entrant("arow", {"r": 3.0, "min_variance": 0.1}, handicap=3),)

    def __init__(self, task: Multilabel) -> None:
        super().__init__(task)
        self._values, self._names = task.classes.values, [str(name) for name in task.classes.names]

    @staticmethod
    def parameters(learner: str, params: Mapping[str, Any] | None, shared: Mapping[str, Any]) -> Parameters:
        return parameters_of(learner, params, shared=shared, recipes=LABEL_SET_RECIPES)

    @staticmethod
    def read(label: Any, schema: Schema) -> list[Any]:
        is_fasttext = isinstance(label, str) and label.lstrip().startswith(FASTTEXT_PREFIX)
        if (labels := labels_in(label, FASTTEXT_PREFIX if is_fasttext else schema.label_separator)) is None:
            raise InputError(f"A row's labels must be a list, which may be empty. These are {label!r}.")
        return [each.removeprefix(FASTTEXT_PREFIX) if isinstance(each, str) else each for each in labels]

    def extended(self, label: list[Any]) -> Multilabel:
        classes = self.task.classes
        new = [each for each in label if classes.index(each) < 0]
        for each in new:
            parts = [part.strip() for part in re.split("[|,;]", str(each))]
            if len(parts) > 1 and all(classes.index(part) >= 0 for part in parts):
                raise InputError(f"{each!r} seems to be several labels. Give them as a list: {parts!r}.")
        return self.task.extended([label]) if new else self.task

    def target(self, label: list[Any]) -> list[int]:
        return list(dict.fromkeys(map(self.task.classes.index, label)))

    def answer(self, scores: np.ndarray) -> list[Any]:
        return [self._values[code] for code in self._given(scores)]

    def spelled(self, answer: list[Any], schema: Schema) -> str:
        names = [self._names[self.task.classes.index(label)] for label in answer]
        return joiner(self._names, schema.label_separator)(names)

    def _given(self, scores: np.ndarray) -> list[int]:
        codes = np.flatnonzero(scores >= np.float64(self.task.cut))
        return codes[np.argsort(-scores[codes], kind="stable")].tolist()

    def probabilities(self, scores: np.ndarray) -> dict[Any, float]:
        return dict(zip(self._values, self.task.probabilities(scores).tolist(), strict=True))

    def forecast(self, scores: np.ndarray, label: list[Any]) -> Forecast:
        names, codes = self._names, map(self.task.classes.index, label)
        own = [names[code] if code >= 0 else str(each) for each, code in zip(label, codes, strict=True)]
        best = [names[code] for code in highest(scores[None], RECALLED)[0]]
        return Forecast(list(dict.fromkeys(own)), [names[code] for code in self._given(scores)], best)

    def movable(self) -> Multilabel:
        counts = self.task.calibration
        if counts is not None and counts.is_live:
            return self.task
        return replace(self.task, calibration=replace(counts or ScoreCounts.none(), is_live=True))

    def keep_up(self, scores: np.ndarray, target: list[int]) -> float:
        """The loss is the share of wrong and missed labels, which is 1 less the row's F1."""
        given = set(self._given(scores))
        self.task.counts().follow(scores, scores[target], 1 - 1 / MEMORY)
        return len(given.symmetric_difference(target)) / max(len(given) + len(target), 1)

    @staticmethod
    def tally(schema: Schema) -> LiveTally:
        return LabelSetsTally()


class LabelSetsTally(LiveTally):
    measure, measure_title = "precision_at_1", TITLES["precision_at_1"]
    guesses: ClassVar = {"baseline": "The commonest label", "repeat_last": "The last row's first label"}

    def __init__(self) -> None:
        self._labels = LabelCounts()

    def add(self, answer: Any, forecast: Forecast | None, label: list[Any], last: Any) -> tuple[float, float]:
        counts, (own, given, best) = self._labels, forecast or Forecast(list(map(str, label)), [], [])
        is_right = bool(best) and best[0] in own
        counts.examples += 1
        counts.hits_at_1 += is_right
        counts.hits_at_5 += sum(name in own for name in best)
        counts.rows.update(own)
        counts.given.update(given)
        counts.hits.update(name for name in given if name in own)
        return int(is_right), int(bool(last) and last[0] in label)

    def result(self) -> dict[str, Any]:
        counts = self._labels
        if not counts.examples:
            return dict.fromkeys((*TITLES, "baseline", "classes"))
        return counts.result(dict.fromkeys([*counts.rows, *counts.given]))

    @staticmethod
    def figures(result: Mapping[str, Any]) -> list[tuple[str, str]]:
        titles = {"precision_at_1": "This model", **LabelSetsTally.guesses}
        titles |= {key: title for key, title in TITLES.items() if key not in titles}
        return [(title, f"{result[key]:.4f}") for key, title in titles.items() if result[key] is not None]
