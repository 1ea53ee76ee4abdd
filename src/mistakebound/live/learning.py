"""`LiveModel`: how a model predicts and learns row by row, and grows to take in what is new in the rows.

It takes no lock: its callers do.
"""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.inputs import labelled
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.source import open_source
from mistakebound.data.table import Table
from mistakebound.data.targets import given_targets
from mistakebound.errors import InputError
from mistakebound.interrupts import interrupts_deferred
from mistakebound.live import start
from mistakebound.live.binding import Events
from mistakebound.live.ensemble import Ensemble
from mistakebound.live.rows import Examined, FixedRows, KeyedRows, KeyWatch, as_row, each_row
from mistakebound.models.predictor import Predictor, are_dicts, as_dicts
from mistakebound.tasks.live import LiveRules
from mistakebound.tasks.registry import live_rules

# Signals wait for a step of so many rows. The first are few, as they bring the labels and keys.
FIRST_ROWS, ROWS_AT_ONCE = 32, 1024
FEWEST_AT_ONCE = 16  # Fewer, as from a slow pipe, are quicker one by one.


class Forecasts(NamedTuple):
    """Of rows that were learnt at once."""

    forecasts: np.ndarray
    targets: np.ndarray


class LiveModel:
    def __init__(self, model: Predictor) -> None:
        self.model, self._rules = model, live_rules(model.task)
        self.rows = KeyedRows(model, block) if (block := model.running) else FixedRows(model)
        self._ensemble: Ensemble | None = None
        self._watch, self._rows_to_next_look = KeyWatch(model), 0.0
        self._events = Events(model)

    @classmethod
    def of(cls, model: Predictor) -> "LiveModel":
        if model.workspace is None:
            model.workspace = cls(model)
        return model.workspace

    @property
    def rules(self) -> LiveRules:
        if self._rules.task is not self.model.task:
            self._rules = live_rules(self.model.task)
        return self._rules

    @property
    def ensemble(self) -> Ensemble:
        ensemble = self._ensemble
        if ensemble is None or ensemble.task is not self.model.task:
            ensemble = self._ensemble = Ensemble(self.model)
            self._events.scorers.clear()
        return ensemble

    def become(self, other: Predictor) -> None:
        """Give an empty model the parts of another."""
        for field in fields(other):
            if field.init:
                setattr(self.model, field.name, getattr(other, field.name))
        LiveModel.__init__(self, self.model)

    # Predicting

    def scores(self, row: Any) -> np.ndarray | None:
        """None until it has learnt a row. The next call may replace them."""
        model = self.model
        if type(row) is dict:
            self._rows_to_next_look -= 1
            if self._rows_to_next_look < 0:
                self._rows_to_next_look = self._watch.look(row)
            event = self._events.scorers.get(model.learner)
            if event and not event.run((id(row), event.state.averaged, 0.0)):
                return event.scores
        if model.task.is_empty:
            return None
        features = self.rows.features(row)
        try:
            scores = model.learner.score_row(*features)
        except InputError as error:
            raise self.rows.overflow(features) or error from None
        if type(row) is dict:
            self._events.predicted(row, is_learning=self._ensemble is not None)
        return scores

    def predict_one(self, row: Any) -> Any:
        model, rules = self.model, self._rules
        scores = self.scores(
            row if type(row) is dict and model.schema.format == "table" else as_row(model, row)
        )
        return None if scores is None else (rules if rules.task is model.task else self.rules).answer(scores)

    def predict_proba_one(self, row: Any) -> dict[Any, float]:
        scores = self.scores(self._as_row(row))
        return {} if scores is None else self.rules.probabilities(scores)

    def _as_row(self, row: Any) -> Any:
        return row if type(row) is dict and self.model.schema.format == "table" else as_row(self.model, row)

    # Learning

    def learn_one(self, row: Any, label: Any, weight: float) -> None:
        steps = self._events.steps
        if steps and type(row) is dict and weight and self.model.task is steps.ensemble.task:
            target = steps.targets.get(label) if label.__hash__ and type(label) is not tuple else None
            if target is not None and steps.learn(row, target, float(weight)):
                return
        with interrupts_deferred(only_handled=True):
            self._learn_plainly(self._as_row(row), label, weight)

    def settle(self) -> None:
        """Call it before using the model's parts, if a signal handler may be the caller."""
        if self._events.steps:
            self._events.steps.settle()

    def _learn_plainly(self, row: Any, label: Any, weight: float) -> None:
        model = self.model
        if model.live.recipe is not None and model.task.is_empty:
            trial = LiveModel(copy.deepcopy(start.with_task(model, _task_of(label))))
            trial.learn(row, trial.rules.read(label, model.schema), weight)
            if weight:
                self.become(trial.model)
        else:
            self.learn(row, read := self.rules.read(label, model.schema), weight)
            if weight and type(row) is dict and self.rules.takes_many:
                self._events.learnt(row, label, self.rules.target(read), self.ensemble)

    def learn(self, row: Any, label: Any, weight: float) -> None:
        """With a label that the rules have `read`. All that can fail comes before any change."""
        model, examined, task = self.model, self.rows.examine(row), self.rules.extended(label)
        if task is not model.task and model.live.recipe is not None:
            live_rules(task).check_told()
        if not weight:
            return
        try:
            if self.rows.may_overflow(examined):  # Only a copy can try it without harm.
                LiveModel(copy.deepcopy(model))._step(examined, task, label, weight)
            self._step(examined, task, label, weight)
        except InputError as error:
            raise self.rows.overflow(*examined) or error from None
        finally:
            self._events.review(self._ensemble)

    def _step(self, row: Examined, task: Any, label: Any, weight: float) -> None:
        model = self.model
        if task is not model.task:
            n_outputs = model.task.n_outputs
            model.grow(task, model.encoding)
            if model.contest and task.n_outputs > n_outputs:  # Only a quick learner takes up a new class.
                model.contest.handicaps[:] = 0
        features, ensemble = self.rows.take_in(row), self.ensemble
        rules = ensemble.members[ensemble.leader].rules
        ensemble.learn(*features, rules.target(label), weight)
        if isinstance(self.rows, KeyedRows) and model.contest:
            self.rows.block.carry(rules.remembered(label, self.rows.block.carried))

    def steps(self, block: Block) -> Iterator[Block]:
        """A block's rows in order, some at a time."""
        if isinstance(self.rows, KeyedRows) and isinstance(block.rows, Table):
            block = replace(block, rows=self.rows.block.cells_of(block.rows))
        for first, stop in pairwise([0, *range(FIRST_ROWS, len(block), ROWS_AT_ONCE), len(block)]):
            yield block.take(slice(first, stop))

    def runs(self, block: Block) -> Iterator[tuple[Block, Forecasts | None]]:
        """Learn the runs of rows that can be learnt at once. The caller must learn the others in turn."""
        can_take_many = self.rules.takes_many and block.weights is None and len(block) >= FEWEST_AT_ONCE
        if can_take_many and (learnt := self._learn_many(block)):
            yield block, learnt
        elif can_take_many and (size := len(block) // 4) >= 2 * FEWEST_AT_ONCE:
            for first in range(0, len(block), size):
                yield from self.runs(block.take(slice(first, first + size)))
        else:
            yield block, None

    def _learn_many(self, block: Block) -> Forecasts | None:
        """What row after row would give, if the rows bring nothing new, in a few calls of compiled code."""
        targets = self.rules.known_targets(block.labels, self.model.schema)
        if targets is None or (X := self.rows.take_in_many(block.rows)) is None:
            return None
        try:
            return Forecasts(self.ensemble.learn_many(X, targets), targets)
        finally:
            self._events.review(self._ensemble)

    def partial_fit(self, rows: Any, y: Any) -> None:
        """Each block is checked whole before any of it is learnt."""
        schema, blocks = self._open(rows, y)
        for block in blocks:
            is_first = schema is not None and self.model.task.is_empty
            checker = LiveModel(start.with_input(self.model, schema)) if schema and is_first else self
            checker._check(block)
            with interrupts_deferred(only_handled=True):
                if is_first:
                    self.become(checker.model)
            for step in self.steps(block):
                with interrupts_deferred(only_handled=True):
                    for run, learnt in self.runs(step):
                        for row, label, weight in () if learnt else each_row(run):
                            self.learn(row, self.rules.read(label, self.model.schema), weight)

    def _check(self, block: Block) -> None:
        rules = self.rules
        for label in np.asarray(block.labels).tolist():
            if (task := rules.extended(rules.read(label, self.model.schema))) is not rules.task:
                rules = live_rules(task)
                if self.model.live.recipe is not None:
                    rules.check_told()
        self.rows.check(block.rows)

    def _open(self, rows: Any, y: Any) -> tuple[Schema | None, Iterable[Block]]:
        """A model from nothing reads a table as dicts, as it may bring new keys and a schema."""
        model, task = self.model, start.named_task(self.model)
        if model.running:
            if y is not None and are_dicts(rows):
                return _labelled_dicts(as_dicts(rows), y, model.schema, task)
            options = ReadOptions(target=model.schema.target if y is None else None, task=task)
            source = open_source(labelled(rows, y), options, as_dicts=True)
            if model.task.is_empty or (source.schema.format == "table" and source.schema.header):
                return source.schema, source.blocks()
        return None, open_source(labelled(rows, y), schema=replace(model.schema, positive=())).blocks()


def _task_of(label: Any) -> str:
    labels = np.empty(1, object)
    labels[0] = label
    return given_targets(labels, ReadOptions())[1]


def _labelled_dicts(
    dicts: np.ndarray, y: Any, schema: Schema, task: str | None
) -> tuple[Schema, list[Block]]:
    targets, task, separator = given_targets(
        y, ReadOptions(task=task, label_separator=schema.label_separator)
    )
    if len(targets) != len(dicts):
        raise InputError(f"There are {len(dicts):,} rows, but {len(targets):,} labels.")
    return replace(schema, task=task, label_separator=separator), [Block(dicts, targets)]
