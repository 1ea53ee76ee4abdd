"""What `predict` writes of a row's labels: those above the threshold in one cell, or the best few."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mistakebound.data.label_sets import FASTTEXT_PREFIX
from mistakebound.errors import listed
from mistakebound.tasks.multilabel.sets import above, highest
from mistakebound.tasks.options import PredictOptions
from mistakebound.tasks.output import number_cells

if TYPE_CHECKING:
    from mistakebound.tasks.multilabel.task import Multilabel

_NO_LABEL = -1


def joiner(names: Sequence[str], separator: str | None) -> Callable[[list[str]], str]:
    """What writes labels as one cell that reads back: with the input's separator, a bar, or else as JSON."""
    for mark in (separator, "|"):
        if mark and mark != FASTTEXT_PREFIX and not any(mark in name for name in names):
            return mark.join
    return lambda labels: json.dumps(labels, ensure_ascii=False)


class LabelSetColumns:
    def __init__(
        self, task: "Multilabel", asked: PredictOptions, spell: Callable[[Any], str], separator: str | None
    ) -> None:
        names = [str(name) for name in task.classes.names]
        self._task, self._asked, self._spell, self._join = task, asked, spell, joiner(names, separator)
        self._names, self._cells = np.array(names, object), np.array([*map(spell, names), ""], object)
        self._least = -np.inf if asked.min_proba is None else task.counts().scores_at(asked.min_proba)
        top = min(asked.top or 0, len(names))
        self.titles = [{0: "the labels", 1: "the best label"}.get(top, f"the {top} best labels")]
        whose = "each" if top else listed(names, 20)
        if asked.scores:
            self.titles.append(f"the score of {whose}")
        if asked.proba:
            task.counts()  # Refuses a model that has no probabilities.
            self.titles.append(f"the probability of {whose}")
        self.explained = "the score of the likeliest label"
        self.width = top or (len(names) if asked.scores or asked.proba else 1)

    def of(self, scores: np.ndarray) -> list[Iterable[str]]:
        columns: list[Iterable[str]]
        if self._asked.top:
            codes = highest(scores, self._asked.top)
            scores = np.take_along_axis(scores, codes, 1)
            columns = self._cells[np.where(scores < self._least, _NO_LABEL, codes)].T.tolist()
        else:
            given = above(scores, max(self._task.cut, self._least), self._names)
            columns = [[self._spell(self._join(labels)) for labels in given]]
        if self._asked.scores:
            columns.append(number_cells(scores))
        if self._asked.proba:
            columns.append(number_cells(self._task.probabilities(scores)))
        return columns
