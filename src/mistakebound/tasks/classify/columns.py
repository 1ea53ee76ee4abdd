"""What `predict` writes of a class: the label or the best few, with scores and probabilities."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mistakebound.data.labels import Classes
from mistakebound.errors import listed
from mistakebound.tasks.options import PredictOptions
from mistakebound.tasks.output import number_cells

OfScores = Callable[[np.ndarray], np.ndarray]
_NO_LABEL = -1


class LabelColumns:
    def __init__(
        self,
        classes: Classes,
        codes: OfScores,
        probabilities: OfScores,
        asked: PredictOptions,
        spell: Callable[[Any], str],
    ) -> None:
        names = classes.names
        self._codes, self._probabilities, self._asked = codes, probabilities, asked
        self._top = min(asked.top or 1, len(names))
        self._cells = np.array([*map(spell, names), ""], object)
        self.titles = [f"the {self._top} best labels" if self._top > 1 else "the label"]
        if asked.scores:
            scored = listed(names if len(names) > 2 else names[-1:], 20)
            self.titles.append(f"the score of {'each' if asked.top else scored}")
        if asked.proba:
            self.titles.append(f"the probability of {'each' if asked.top else listed(names, 20)}")
        self.explained = f"the score of {listed(names[1:]) if len(names) == 2 else 'the label'}"
        self.width = len(names) if (asked.scores or asked.proba) and not asked.top else self._top

    def of(self, scores: np.ndarray) -> list[Iterable[str]]:
        asked = self._asked
        chances = self._probabilities(scores) if asked.proba or asked.min_proba is not None else scores
        codes = labels = self._codes(scores)[:, None]
        if asked.top:
            by_class = scores if scores.ndim == 2 else np.column_stack([-scores, scores])
            codes = labels = ranked(by_class, codes, self._top)
        if asked.min_proba is not None:
            labels = np.where(np.take_along_axis(chances, codes, 1) < asked.min_proba, _NO_LABEL, codes)
        columns: list[Iterable[str]] = self._cells[labels].T.tolist()
        if asked.scores:
            columns.append(number_cells(np.take_along_axis(by_class, codes, 1) if asked.top else scores))
        if asked.proba:
            columns.append(number_cells(np.take_along_axis(chances, codes, 1) if asked.top else chances))
        return columns


def ranked(scores: np.ndarray, predicted: np.ndarray, count: int) -> np.ndarray:
    """The codes of each row's best classes. The predicted one leads, even where a threshold chose it."""
    behind = -scores
    np.put_along_axis(behind, predicted, -np.inf, 1)
    best = np.sort(np.argpartition(behind, count - 1, axis=1)[:, :count], axis=1)
    return np.take_along_axis(best, np.take_along_axis(behind, best, 1).argsort(axis=1, kind="stable"), 1)
