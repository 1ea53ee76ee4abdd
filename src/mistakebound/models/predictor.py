"""`Predictor`: the parts of a model, which the whole package works on. `Model` is its public face."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from mistakebound.data.labels import Classes
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.source import Source, open_source
from mistakebound.data.table import Table
from mistakebound.errors import InputError
from mistakebound.features.encoding import Encoding, unchanged
from mistakebound.features.running.block import Running
from mistakebound.features.running.cells import Cells
from mistakebound.features.running.reader import DictReader
from mistakebound.keywords import notices
from mistakebound.learners.learner import Learner, by_code
from mistakebound.learners.parameters import Parameters, RegressorParameters
from mistakebound.tasks.classify.task import Classification
from mistakebound.tasks.record import Record
from mistakebound.tasks.regress.task import Regression
from mistakebound.tasks.task import Task

log = notices(__name__)
SCORES_AT_ONCE = 2**20


@dataclass(eq=False)
class Challenger:
    """It learns live beside a model's own learner, and takes its place once it has lately erred less."""

    learner: Learner
    task: Any  # the model's, with a calibration of its own


@dataclass(eq=False)
class Contest:
    """Among the challengers, in their order, and the model's own learner, whose place is `leader`."""

    leader: int
    losses: np.ndarray  # of each, lately
    handicaps: np.ndarray  # which are added to the losses, to find the leader
    kept: float  # of the losses so far, at each row


@dataclass(eq=False)
class LiveRecord:
    rows: int = 0  # that `stream` has answered and learnt
    # If nobody named the task of a model from nothing, how to make its learners for the task that it meets.
    recipe: dict[str, Any] | None = None


@dataclass(eq=False)
class Predictor:
    """It takes no lock: its `Model` does. `dataclasses.replace` gives one that shares the other parts."""

    learner: Learner
    encoding: Encoding
    task: Task
    schema: Schema
    record: Record | None = None
    challengers: Sequence[Challenger] = ()
    contest: Contest | None = None
    live: LiveRecord = field(default_factory=LiveRecord)
    workspace: Any = field(default=None, init=False, repr=False)  # `live` keeps arrays here from row to row
    _warned_of: frozenset[str] = field(default=frozenset(), init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        self.settle()
        return vars(self) | {"workspace": None}

    def settle(self) -> None:
        """A signal handler may find the counts a row behind the weights."""
        if self.workspace is not None:
            self.workspace.settle()

    @property
    def is_finished(self) -> bool:
        return self.record is None or self.record.finished

    @property
    def n_features(self) -> int:
        """As users count them: without the empty column 0 of LIBSVM input that counts from 1."""
        return self.encoding.n_features - self.schema.first_index

    @property
    def running(self) -> Running | None:
        """The features of a model that started from nothing."""
        return block if type(block := self.encoding.blocks[0]) is Running else None

    @property
    def reads_dicts(self) -> bool:
        """Whether its rows may have any keys, so that no table can hold them."""
        return self.running is not None and self.running.takes_any_keys

    def columns(self) -> dict[str, str]:
        """How each column is read, in words. Input that is no table has the one entry "features"."""
        described = self.encoding.describe()
        if self.schema.format == "table":
            return self.schema.roles(described)
        words = described["features"].replace(f"{self.encoding.n_features:,}", f"{self.n_features:,}", 1)
        return described | {"features": words}

    def require_training(self) -> None:
        if self.task.is_empty:
            raise InputError("This model has learnt nothing yet. Give it a row with learn_one, or stream.")

    def open(self, data: Any, options: ReadOptions | None = None, *, labelled: bool = True) -> Source:
        """`data`, read as the training input was."""
        self.require_training()
        options, schema = options or ReadOptions(), self.schema
        if self.reads_dicts and are_dicts(data[0] if isinstance(data, tuple) and data else data):
            schema = replace(
                schema, kinds=dict(islice(schema.kinds.items(), 1))
            )  # Spare a column for each key.
        return open_source(data, options, schema=schema, labelled=labelled, as_dicts=self.reads_dicts)

    def cells(self, rows: Any) -> Any:
        """Raw rows as the encoding takes them."""
        if (block := self.running) is None:
            return rows
        return (
            DictReader(block, self.schema).read(rows[:, 0])
            if isinstance(rows, np.ndarray)
            else block.cells_of(rows)
        )

    def scores(self, rows: Any) -> np.ndarray:
        """The learner's scores for a block's raw rows."""
        if rows.shape[0] == 0:
            return self.learner.scores(rows)
        return np.concatenate([scores for _, scores in self.scored(rows)])

    def scored(self, rows: Any) -> Iterator[tuple[slice, np.ndarray]]:
        """The same for some rows at a time, so that neither their features nor their scores fill memory."""
        if not (count := rows.shape[0]):
            return
        rows = self.cells(rows)
        for column, sign in self.encoding.misfits(rows):
            if column not in self._warned_of:
                self._warned_of |= {column}
                log.warning("Column %r has %s. Unseen categories count for nothing.", column, sign)
        width = self.task.n_outputs
        if isinstance(rows, Table):
            width += self.encoding.room[0] + self.encoding.room[1] * int(np.diff(rows.spans).sum()) // count
        elif isinstance(rows, Cells):
            width += rows.room // count
        for some, part in in_pieces(rows, width):
            yield some, self.learner.scores(self.encoding.compact(part))

    def credit(self, rows: Any, labels: Any) -> float:
        """The sum of the task's credits for raw rows."""
        task, targets = self.task, self.task.encode_for_scoring(labels)
        return float(sum(task.credits(targets[some], scores).sum() for some, scores in self.scored(rows)))

    def grow(self, task: Task, encoding: Encoding) -> None:
        """Take on a task and an encoding that were extended from the present ones."""
        members: list[Predictor | Challenger] = [self, *self.challengers]
        for member in members:
            grown = task if member is self else member.task.merged(task)
            if member.task.is_empty:
                params = member.learner.params
                member.learner = task.learner_type.new(
                    params, task.n_outputs, encoding.n_features, sparse=True
                )
            else:
                grown.make_room(member.learner, member.task)  # A learner may refuse, so this is first.
                member.learner.widen(encoding.n_features)
            member.task = grown
        self.encoding = encoding


def are_dicts(rows: Any) -> bool:
    return isinstance(rows, list) and all(isinstance(row, Mapping) for row in rows)


def as_dicts(rows: Sequence[Mapping[Any, Any]]) -> np.ndarray:
    """As a block holds them."""
    return np.fromiter(map(dict, rows), object, len(rows))[:, None]


def in_pieces(rows: Any, width: int) -> Iterator[tuple[slice, Any]]:
    """Runs of `rows` with their places, short enough to keep `width` numbers for each row."""
    count, step = rows.shape[0], 1 + SCORES_AT_ONCE // width
    for start in range(0, count, step):
        yield (some := slice(start, start + step)), rows if count <= step else rows[some]


class Bare(NamedTuple):
    """An estimator's parts, with which the commands can work without scikit-learn."""

    learner: Learner
    params: Parameters  # Its class weights are by label.
    classes: Classes | None  # A regressor has none.
    declared: bool
    feature_names: Sequence[str] | None

    @classmethod
    def of(cls, learner: Learner) -> "Bare":
        """Any classes are the learner's codes."""
        is_regressor = isinstance(learner.params, RegressorParameters)
        classes = None if is_regressor else Classes.by_value(np.arange(learner.n_classes))
        return cls(learner, learner.params, classes, False, None)

    def as_predictor(self) -> Predictor:
        """One whose encoding changes nothing. It finds a table's columns by any names that it has."""
        width, names = self.learner.n_features, self.feature_names
        schema = Schema(shape=(width,))
        if names is not None:
            schema = Schema(format="table", columns=tuple(names), kinds=dict.fromkeys(names, "number"))
        labels = () if self.classes is None else self.classes.names
        task = Regression.unscaled() if self.classes is None else Classification(classes=Classes(labels))
        learner = replace(self.learner, params=by_code(self.params, labels))
        return Predictor(learner, unchanged(width, names), task, replace(schema, task=task.name))
