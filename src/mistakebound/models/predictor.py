"""`Predictor`: the parts of a model, which the whole package works on. `Model` is its public face."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from mistakebound.data.labels import Classes
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.source import Source, open_source
from mistakebound.data.table import Table
from mistakebound.errors import InputError
from mistakebound.features.encoding import Encoding, unchanged
from mistakebound.features.running import Running
from mistakebound.learners.learner import Learner, by_code
from mistakebound.learners.parameters import Parameters, RegressorParameters
from mistakebound.tasks.classify.task import Classification
from mistakebound.tasks.record import Record
from mistakebound.tasks.regress.task import Regression
from mistakebound.tasks.task import Task

log = logging.getLogger(__name__)
SCORES_AT_ONCE = 2**20


@dataclass(eq=False)
class Challenger:
    """It learns live beside a model's own learner, and takes its place once it has lately erred less."""

    learner: Learner
    task: Any  # the model's, with a calibration of its own
    behind: float = 0.0  # in mistakes


@dataclass(eq=False)
class Predictor:
    """It takes no lock: its `Model` does. `dataclasses.replace` gives one that shares the other parts."""

    learner: Learner
    encoding: Encoding
    task: Task
    schema: Schema
    record: Record | None = None
    challengers: Sequence[Challenger] = ()
    workspace: Any = field(default=None, init=False, repr=False)  # `live` keeps arrays here from row to row
    _warned_of: frozenset[str] = field(default=frozenset(), init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"workspace": None}

    @property
    def is_finished(self) -> bool:
        return self.record is None or self.record.finished

    @property
    def n_features(self) -> int:
        """As users count them: without the empty column 0 of LIBSVM input that counts from 1."""
        return self.encoding.n_features - self.schema.first_index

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
        return open_source(data, options or ReadOptions(), schema=self.schema, labelled=labelled)

    def scores(self, rows: Any) -> np.ndarray:
        """The learner's scores for a block's raw rows."""
        if rows.shape[0] == 0:
            return self.learner.scores(rows)
        return np.concatenate([scores for _, scores in self.scored(rows)])

    def scored(self, rows: Any) -> Iterator[tuple[slice, np.ndarray]]:
        """The same for some rows at a time, so that neither their features nor their scores fill memory."""
        if not (count := rows.shape[0]):
            return
        for column, sign in self.encoding.misfits(rows):
            if column not in self._warned_of:
                self._warned_of |= {column}
                log.warning("Column %r has %s. Unseen categories count for nothing.", column, sign)
        width = self.task.n_outputs
        if isinstance(rows, Table):
            width += self.encoding.room[0] + self.encoding.room[1] * int(np.diff(rows.spans).sum()) // count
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
                member.learner = Learner.new(params, task.n_outputs, encoding.n_features, sparse=True)
            else:
                grown.make_room(member.learner, member.task)  # A learner may refuse, so this is first.
                member.learner.widen(encoding.n_features)
            member.task = grown
        self.reshape(encoding)

    def reshape(self, encoding: Encoding) -> None:
        """Change the encoding and, if it has new columns, the schema. The learners stay as they are."""
        if encoding.kinds is not self.encoding.kinds and isinstance(encoding.blocks[0], Running):
            columns = tuple(dict.fromkeys([*self.schema.columns, *encoding.kinds]))
            self.schema = replace(self.schema, kinds=encoding.kinds, columns=columns)
            self.workspace = None
        elif self.workspace is not None:
            self.workspace.use(encoding)
        self.encoding = encoding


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
