"""One event in one compiled call: from a dict's cells to its scores, and from its features to every step.

Binding the calls takes as long as some tens of rows do, so it waits until the model has `SETTLED`.
The results are those of the plain way, bit for bit.
"""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from mistakebound.data.row import RowReader
from mistakebound.engine.joined import Bound, joined
from mistakebound.engine.loop import Examples
from mistakebound.features.writer import Refilled
from mistakebound.learners.bound import BoundScore, BoundStep, RowArrays, as_sparse_rows, can_bind
from mistakebound.learners.learner import Learner
from mistakebound.models.predictor import Predictor

SETTLED = 250  # rows in which its arrays stayed in place


class EventScores:
    """For a trained model of a table without text."""

    def __init__(self, model: Predictor, reader: RowReader, *, is_learning: bool) -> None:
        features = Refilled(model.encoding, reader.table)
        score = BoundScore(model.learner, RowArrays(*features.into), is_learning=is_learning)
        self._encoding, self._state, self._tables = model.encoding, score.state, score.tables
        self._read, self._calls, self._scores = (
            reader.read,
            _fewest([*features.calls, score.call]),
            score.scores,
        )
        self._end, self._averaged = features.into[2].data, score.averaged.data

    @staticmethod
    def suits(model: Predictor) -> bool:
        encoding = model.encoding
        is_table = model.schema.format == "table" and not model.running
        return is_table and not encoding.room[1] and can_bind(model.learner, encoding.dtype)

    def scores(self, model: Predictor, row: dict[Any, Any]) -> np.ndarray | None:
        """The next row replaces them. None if the model has changed, or the row overflows."""
        if model.encoding is not self._encoding or self._state.tables is not self._tables:
            return None
        self._read(row)
        self._end[0], self._averaged[0] = 0, self._state.averaged
        for call in self._calls:
            call()
        first = self._scores.item(0)
        return self._scores if first == first else None


def _fewest(calls: Sequence[Callable[[], None]]) -> list[Callable[[], None]]:
    runs = groupby(calls, lambda call: isinstance(call, Bound))
    return [call for are_bound, run in runs for call in ([joined(list(run))] if are_bound else run)]  # type: ignore[arg-type]


class EventSteps:
    """Each learner takes its step. Then come the calls that `after` makes of their scores."""

    def __init__(self, learners: Sequence[Learner], room: int, after: Callable[..., list[Bound]]) -> None:
        self.room, starts = room, np.zeros(2, np.int32)
        dtype = learners[0].linear.tables["weights"].dtype  # type: ignore[union-attr]
        row = RowArrays(np.empty(room, dtype), np.empty(room, np.int32), starts[1:])
        example = Examples(np.zeros(1, np.int32), np.ones(1), np.zeros(1, np.intp))
        self._steps = [BoundStep(learner, as_sparse_rows(row, starts), row, example) for learner in learners]
        calls = [call for step in self._steps for call in step.calls]
        self._run = joined(calls + after([step.scores for step in self._steps], example.labels))
        self._values, self._columns = row.values, row.columns
        self._end, self._target, self._weight = row.end.data, example.labels.data, example.weights.data

    @staticmethod
    def suits(learners: Sequence[Learner]) -> bool:
        dtype = learners[0].linear and learners[0].linear.tables["weights"].dtype
        return all(can_bind(each, dtype) and each.params.class_weight is None for each in learners)

    def is_current(self) -> bool:
        return all(map(BoundStep.is_current, self._steps))

    def learn(self, values: np.ndarray, columns: np.ndarray, target: int, weight: float) -> bool:
        """Whether every learner could."""
        n = self._end[0] = len(values)
        self._values[:n], self._columns[:n] = values, columns
        self._target[0], self._weight[0] = target, float(weight)
        self._run()
        return all(list(map(BoundStep.count, self._steps)))
