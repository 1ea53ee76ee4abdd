"""One event in one compiled call: from a dict to its scores, or to the step of every learner.

A row with anything new in it stops the call before it has changed a thing, and takes the plain way. The
results are those of the plain way, bit for bit. No signal handler can run within the call.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mistakebound.data.known_cells import KnownCells
from mistakebound.data.row import RowReader
from mistakebound.data.table import column_seed, names_in
from mistakebound.data.tables.keys import OTHER_KEYS, Keys
from mistakebound.engine.jit import lean_kernel
from mistakebound.engine.joined import Bound, joined
from mistakebound.engine.loop import Examples
from mistakebound.features.running.block import Running
from mistakebound.features.running.reader import DictReader
from mistakebound.learners.bound import BoundScore, BoundStep, RowArrays, as_sparse_rows, can_bind
from mistakebound.learners.learner import Learner
from mistakebound.live.ensemble import Ensemble
from mistakebound.live.rows import SAFE_VALUE
from mistakebound.models.predictor import Predictor

MOST_CELLS = 1_000  # in a row of a model from nothing


class EventFeatures:
    """The calls from a dict to its features, while the model's encoding stays as it is."""

    def __init__(self, model: Predictor, room: int, known: KnownCells) -> None:
        self.encoding, self.known = model.encoding, known
        self.starts = np.zeros(2, np.int32)
        self.row = RowArrays(np.empty(room, model.encoding.dtype), np.empty(room, np.int32), self.starts[1:])

    def calls(self, *, to_learn: bool) -> Sequence[Any]:
        """They can be joined only if all are `Bound`."""
        raise NotImplementedError

    def study(self, row: dict[Any, Any]) -> None:
        """Remember what a row's values mean, after it has been read in the plain way."""
        raise NotImplementedError


class TableFeatures(EventFeatures):
    """Of a trained model."""

    def __init__(self, model: Predictor, known: KnownCells | None) -> None:
        """What is `known` of its columns' values outlasts an encoding."""
        schema = self._schema = model.schema
        super().__init__(model, model.encoding.room[0], known or KnownCells(len(schema.kinds) + 1))
        self._reader, self._keys = RowReader(schema), Keys([*schema.columns, *schema.kinds])
        numbers, categories = names_in(schema.kinds, "number"), names_in(schema.kinds, "category")
        self._places = {name: place for place, name in enumerate(numbers + categories)}
        self._gaps = np.array([column_seed(name) for name in categories], np.uint64)

    @staticmethod
    def suits(model: Predictor) -> bool:
        kinds = model.schema.kinds
        return model.schema.format == "table" and "text" not in kinds.values() and OTHER_KEYS not in kinds

    def calls(self, *, to_learn: bool) -> Sequence[Any]:
        table, known, blocks = self._reader.table, self.known, self.encoding.blocks
        fill = Bound(_fill_table, known.cells, known.starts, self._gaps, table.numbers, table.categories)
        writes = [call for block in blocks for call in block.bound(table, *self.row)]
        if not to_learn:
            return [known.call, fill, *writes]
        checks = [call for block in blocks for call in block.bound_checks(table)]
        return [known.call, fill, *checks, *writes, Bound(_is_wild, self.row.values, self.row.end)]

    def study(self, row: dict[Any, Any]) -> None:
        table = self._reader.read(row)
        numbers, categories = table.numbers[0].tolist(), table.categories[0].tolist()
        for key, value in row.items():
            if (place := self._places.get(key)) is None:
                if self._keys.name(key) not in self._schema.inputs:
                    self.known.ignore(key)
            elif key not in self._schema.inputs:  # It is named like one number of a vector.
                continue
            elif place >= len(numbers):
                self.known.remember(key, value, (place, math.nan, categories[place - len(numbers)]))
            elif self._schema.kinds[key] == "number" and type(value) in (float, int):
                self.known.take_numbers(key, place)
            else:
                self.known.remember(key, value, (place, numbers[place], 0))


class KeyedFeatures(EventFeatures):
    """Of a model that started from nothing."""

    def __init__(self, model: Predictor, block: Running) -> None:
        self._block = block
        n_cells = min(len(self._block.kinds), MOST_CELLS) + 1
        super().__init__(model, self._block.room_for(n_cells), KnownCells(n_cells))
        self._reader = DictReader(self._block, model.schema)

    def calls(self, *, to_learn: bool) -> Sequence[Any]:
        known = self.known
        return [known.call, *self._block.bound_cells(known.cells, known.starts, *self.row, observe=to_learn)]

    def study(self, row: dict[Any, Any]) -> None:
        self._reader.teach(self.known, row)


def event_features(model: Predictor, earlier: EventFeatures | None) -> EventFeatures | None:
    if block := model.running:
        return KeyedFeatures(model, block) if block.can_bind else None
    return TableFeatures(model, earlier.known if earlier else None) if TableFeatures.suits(model) else None


class EventScores:
    """`run((id(row), state.averaged, 0.0))` puts a row's `scores` in place, or else returns True."""

    def __init__(
        self, features: EventFeatures, calls: Sequence[Bound], learner: Learner, is_learning: bool
    ) -> None:
        score = BoundScore(learner, features.row, is_learning=is_learning)
        begin = Bound(_begin, _GIVEN, features.known.row, features.row.end, score.averaged, np.zeros(1))
        self.state, self._tables, self.scores = score.state, score.tables, score.scores
        self.run = joined([begin, *calls, score.call])

    @classmethod
    def of(cls, features: EventFeatures, learner: Learner, *, is_learning: bool) -> "EventScores | None":
        if is_learning and not (learner.linear and learner.linear.tables["weights"].flags.f_contiguous):
            return None  # The joined call reads weights feature by feature.
        calls = features.calls(to_learn=False)
        return cls(features, calls, learner, is_learning) if _can_join(calls, features, [learner]) else None

    def is_current(self) -> bool:
        return self.state.tables is self._tables


class EventSteps:
    """Every member of an ensemble learns the row, and the contest is played."""

    def __init__(self, features: EventFeatures, calls: Sequence[Bound], ensemble: Ensemble) -> None:
        row, example = features.row, Examples(np.zeros(1, np.int32), np.ones(1), np.zeros(1, np.intp))
        rows = as_sparse_rows(row, features.starts)
        self._steps = [BoundStep(member.learner, rows, row, example) for member in ensemble.members]
        begin = Bound(_begin, _GIVEN, features.known.row, row.end, example.labels, example.weights)
        steps = [call for step in self._steps for call in step.requests]
        steps += [call for step in self._steps for call in step.calls]
        after = ensemble.bound_after([step.scores for step in self._steps], example.labels)
        self._run = joined([begin, *calls, *steps, *after])
        self.ensemble, self.targets = ensemble, dict[Any, int]()  # The targets are by label.
        self._is_ahead = False  # of the model's own counts and leader

    @classmethod
    def of(cls, features: EventFeatures, ensemble: Ensemble) -> "EventSteps | None":
        rules, learners = ensemble.members[0].rules, [member.learner for member in ensemble.members]
        if (
            not rules.takes_many
            or rules.task.calibration is None
            or learners[0].params.class_weight is not None
        ):
            return None
        calls = features.calls(to_learn=True)
        return cls(features, calls, ensemble) if _can_join(calls, features, learners) else None

    def is_current(self) -> bool:
        return all(step.is_current() for step in self._steps)

    def learn(self, row: dict[Any, Any], target: int, weight: float) -> bool:
        """Whether it did. If not, the row needs the plain way."""
        try:
            self._is_ahead = True
            has_stopped = self._run((id(row), target, weight))
            self.settle()
        except BaseException:  # From a signal's handler.
            self.settle()
            raise
        if has_stopped:
            for step in self._steps:
                step.check()
        return not has_stopped

    def settle(self) -> None:
        """Bring the model up to date with the call. A handler that saves in between does it first."""
        if self._is_ahead:
            for step in self._steps:
                step.tell_learner()
            self.ensemble.follow_bound()
            self._is_ahead = False

    def catch_up(self) -> None:
        """After rows that were learnt in another way."""
        for step in self._steps:
            step.ask_learner()


def _can_join(calls: Sequence[Any], features: EventFeatures, learners: Sequence[Learner]) -> bool:
    dtype = features.row.values.dtype
    return all(isinstance(call, Bound) for call in calls) and all(can_bind(each, dtype) for each in learners)


_GIVEN = (0, 0, 0.0)


@lean_kernel
def _begin(given: tuple, row: np.ndarray, end: np.ndarray, whole: np.ndarray, number: np.ndarray) -> None:
    row[0], whole[0], number[0] = given
    end[0] = 0


@lean_kernel
def _fill_table(
    cells: np.ndarray, starts: np.ndarray, gaps: np.ndarray, numbers: np.ndarray, categories: np.ndarray
) -> bool:
    """A row with no cells stops the call, as it may have to be refused."""
    n = numbers.shape[1]
    for j in range(n):
        numbers[0, j] = np.nan
    for j in range(len(gaps)):
        categories[0, j] = gaps[j]
    for k in range(starts[1]):
        if cells[k].key < n:
            numbers[0, cells[k].key] = cells[k].number
        else:
            categories[0, cells[k].key - n] = cells[k].category
    return starts[1] == 0


@lean_kernel
def _is_wild(values: np.ndarray, end: np.ndarray) -> bool:
    total = 0.0
    for k in range(end[0]):
        total += abs(values[k])
    return not total < SAFE_VALUE
