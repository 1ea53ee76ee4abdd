"""`Model`: a learner with all that it takes to read raw rows and to name its answers."""

import copy
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from importlib import import_module
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import numpy as np
from scipy import sparse

from mistakebound.data.arrays import annotated, as_matrix
from mistakebound.data.block import Block
from mistakebound.data.inputs import labelled
from mistakebound.data.labels import Classes, Labels, identity
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.row import RowReader
from mistakebound.data.source import Source, open_source
from mistakebound.data.table import Table
from mistakebound.errors import InputError
from mistakebound.features.encoding import Encoding, unchanged
from mistakebound.features.matrix import WholeMatrix
from mistakebound.features.running import Running
from mistakebound.features.writer import Refilled
from mistakebound.interrupts import interrupts_deferred
from mistakebound.learners.learner import Learner, by_code
from mistakebound.learners.parameters import Parameters, kind_of
from mistakebound.learners.recipes import parameters_of
from mistakebound.models.calibration import Calibration
from mistakebound.models.explain import explanation
from mistakebound.models.pupils import AUTO, Pupil, Rival, add_classes, contest, teach
from mistakebound.options import check_threshold
from mistakebound.sharing import Shared, reads, reads_row, writes

if TYPE_CHECKING:
    from mistakebound.estimators.base import OnlineClassifier

log = logging.getLogger(__name__)
_NUMBERS = (float, int, np.number, np.bool_)
_SAFE_VALUE = (
    1e6  # A row with a larger feature might overflow, so a copy of the model tries it before growing.
)
SCORES_AT_ONCE = 2**20
_SPACE = ("_reader", "_dict_features")  # what each model needs its own of, to work on single rows
_NO_CODES = np.empty(0, np.intp)


class Model(Shared):
    """A learner with the encoding of its input. `train` and `load` make these, or it starts from nothing.

    Its methods take raw rows: a path, a list of paths, an array, a sparse matrix or a DataFrame. A table's
    columns may come in any order, and the label need not be among them. Threads may share a model.

    >>> from mistakebound import train
    >>> model = train({"legs": [4, 2, 2], "coat": ["fur", "down", ""]}, ["cat", "hen", "hen"])
    >>> model.predict([{"coat": "scales", "legs": 2}]).tolist()
    ['hen']

    `Model()` learns from its first row on. It takes a `learner`'s name and its `params`, and the `kinds` of
    any keys whose first value would mislead. With `auto` it adds tiles, and follows whichever of three
    learners has lately erred least, so that it needs no tuning for drift.

    >>> model = Model()
    >>> model.learn_one({"legs": 4, "coat": "fur"}, "cat")
    >>> model.learn_one({"legs": 2, "coat": "down", "call": "cluck"}, "hen")
    >>> model.predict_one({"coat": "down"})
    'hen'
    """

    # None of these parts is public.
    learner: Learner  # Its code k stands for `classes.names[k]`.
    encoding: Encoding
    classes: Classes
    schema: Schema
    calibration: Calibration | None = None
    training: dict[str, Any]  # The run's own JSON, kept as it is.
    rivals: Sequence[Rival] = ()  # Of a model that started from nothing with `auto`.
    _warned_of: frozenset[str] = frozenset()

    def __init__(
        self,
        learner: str = "pa",
        params: Mapping[str, Any] | None = None,
        kinds: Mapping[str, str] | None = None,
        auto: bool = False,
    ) -> None:
        if auto and (learner != "pa" or params):
            raise InputError("auto chooses the learner and its parameters. Leave them out, or leave it out.")
        if params and params.get("class_weight") is not None:
            raise InputError(
                "A model from nothing has no classes to weigh yet. Give each row a weight instead."
            )
        self.classes, self.schema, self.training = Classes(), Schema(format="table"), {}
        self.encoding = Encoding({}, (Running.empty(is_tiled=bool(auto)),), "standard")
        self._reshape(self._with_kinds(dict(ReadOptions(kinds=kinds or {}).kinds), guessed=False))
        self._begin([parameters_of(*recipe) for recipe in (AUTO if auto else [(learner, params)])])

    @property
    @reads
    def estimator(self) -> "OnlineClassifier":
        """The learner as a fitted estimator. Its rows are encoded, its classes places in `classes_`."""
        codes = Classes.by_value(np.arange(len(self.classes)))
        estimator = Bare(self.learner, self.learner.params, codes, False, None).as_estimator()
        estimator._turns, estimator._owner = self._turns, self
        return estimator

    @property
    def classes_(self) -> np.ndarray:
        """The labels, spelled as in the training input."""
        return self.classes.decode(slice(None)).copy()

    @property
    def threshold(self) -> float | None:
        """The probability from which `predict` answers `classes_[1]`. A calibrated model may be given one."""
        return vars(self).get("threshold")

    @threshold.setter
    def threshold(self, value: float | None) -> None:
        self._set_threshold(value)

    @writes
    def _set_threshold(self, value: float | None) -> None:
        if value is not None:
            self.require_calibration()
            check_threshold(value := float(value), len(self.classes))
        vars(self)["threshold"] = value
        if (settings := self.training.get("settings")) and settings["calibrate"]:
            self.training = self.training | {"settings": settings | {"threshold": value}}

    @reads
    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each row, that of `classes_[1]`; with more than two classes, one for each class."""
        scores = [self.scores(rows) for rows in self._raw(X)]
        return np.concatenate(scores) if scores else self.scores(np.empty((0, 0)))

    @reads
    def predict(self, X: Any) -> np.ndarray:
        """A label for each row."""
        return self.classes.decode(np.concatenate([_NO_CODES, *map(self.predicted, self._raw(X))]))

    @reads
    def predict_proba(self, X: Any) -> np.ndarray:
        """For each row, the probability of each of `classes_`. Only a calibrated model has them."""
        return self.require_calibration().probabilities(self.decision_function(X))

    @reads
    def explain(self, row: Any, top: int = 10) -> list[tuple[str, float]]:
        """The `top` columns and words that weigh most in one row's score, then "(the rest)" of it.

        The contributions add up to the score: that of `classes_[1]` or, of more classes, the predicted one's.
        `row` is a dict, a text, a vector, or anything of one row that `predict` takes.

        >>> from mistakebound import train
        >>> model = train({"coat": ["fur", "down"]}, ["cat", "hen"], learner="pa", fit_intercept=False)
        >>> model.explain({"coat": "down"})
        [('coat=down', 1.0)]
        """
        if top < 1:
            raise InputError(f"top must be 1 or more, not {top}.")
        if getattr(row, "ndim", None) == 1 and self.schema.format == "table" and hasattr(row, "items"):
            row = dict(row.items())  # of a DataFrame
        is_text = isinstance(row, str) and self._reads_texts
        is_bare = (
            is_text
            or isinstance(row, Mapping)
            or (np.ndim(row) == 1 and not any(isinstance(cell, Mapping) for cell in row))
        )
        blocks = list(self._raw([row] if is_bare else row))
        if (count := sum(rows.shape[0] for rows in blocks)) != 1:
            raise InputError(f"explain takes one row, not {count:,}.")
        return explanation(self.learner, self.encoding, max(blocks, key=lambda rows: rows.shape[0]), top)

    @reads
    def score(self, rows: Any, y: Any = None) -> float:
        """The share of the rows whose label is predicted. Without `y`, the labels are among the rows."""
        hits = total = 0
        for block in self.open(labelled(rows, y)).blocks():
            hits += int((self.predicted(block.rows) == self.classes.encode(block.labels)).sum())
            total += len(block)
        if not total:
            raise InputError("There are no rows to score.")
        return hits / total

    @reads_row
    def predict_one(self, row: Any) -> Any:
        """The label for a dict of raw values, or None until a label has been seen. A missing key is a gap."""
        return self.predict_row(row if type(row) is dict and self.encoding.kinds else self._one(row))

    @reads_row
    def predict_proba_one(self, row: Any) -> dict[Any, float]:
        """Each label's probability. A model has them if it was calibrated, or once it has learnt live."""
        names = self.classes.names
        if len(names) < 2:
            return dict.fromkeys(names, 1.0)
        scores = self._scores_of(self._one(row))
        calibration = self.require_calibration()
        if len(names) > 2:
            return dict(zip(names, calibration.probabilities(scores[None])[0].tolist(), strict=True))
        # NumPy would take twice as long for these two numbers as all the rest does.
        p = 1 / (1 + math.exp(min(float(calibration.a[0]) * scores.item() + float(calibration.b[0]), 700)))
        return {names[0]: 1 - p, names[1]: p}

    @writes
    def learn_one(self, row: Any, label: Any, weight: float = 1.0) -> None:
        """Learn a dict of raw values, with any new category or label. A bad row changes nothing."""
        if not (isinstance(weight, _NUMBERS) and 0 <= weight < math.inf):
            raise InputError(f"A weight must be a finite number of 0 or more, not {weight!r}.")
        self.learn_row(row if type(row) is dict and self.encoding.kinds else self._one(row), label, weight)

    @writes
    def partial_fit(self, rows: Any, y: Any = None) -> Self:
        """`learn_one` for each row in turn. Without `y`, the labels are among the rows.

        If a row in memory cannot be read, none is learnt. A file is checked a block at a time.
        """
        schema, blocks = self._to_learn(rows, y)
        for block in blocks:
            trial = self.but()
            if schema and not self.classes:
                trial.adopt(schema)
            trial.classes.extended([trial.as_class(label) for label in Labels.of(block.labels).counts()])
            for row, _, _ in each_row(block) if trial.running else ():
                trial._reshape(trial._read_to_learn(row)[1])
            if schema and not self.classes:
                self.adopt(schema)
            for row, label, weight in each_row(block):
                self.learn_row(row, label, weight)
        return self

    @reads
    def __getstate__(self) -> dict[str, Any]:
        return Shared.__getstate__(self.but())

    def __repr__(self) -> str:
        size = f"{self.encoding.n_features:,} features and {len(self.classes):,} classes"
        return f"<Model of {size}: {kind_of(self.learner.params)}>"

    # The rest serves this package, and takes no turn: its callers do.

    @classmethod
    def of(cls, learner: Learner, encoding: Encoding, classes: Classes, schema: Schema) -> Self:
        model = cls.__new__(cls)
        model.learner, model.encoding, model.classes, model.schema = learner, encoding, classes, schema
        model.training = {}
        return model

    def but(self, **parts: Any) -> Self:
        """A model with these parts, which shares all others with this one."""
        model = type(self).__new__(type(self))
        vars(model).update(
            {name: part for name, part in vars(self).copy().items() if name not in _SPACE}, **parts
        )
        if model.threshold is not None:
            check_threshold(model.threshold, len(model.classes), calibrated=model.calibration is not None)
        return model

    def grow(self, classes: Classes, encoding: Encoding) -> None:
        """Take on more `classes`, and an `encoding` that was extended from the present one."""
        old = self.classes
        pupils: list[Pupil] = [self, *self.rivals]
        for pupil in pupils if len(classes) > len(old) > 0 else ():
            add_classes(pupil, classes.places(old), len(classes))  # A learner may refuse, so this is first.
        self.classes = classes
        for pupil in pupils:
            pupil.learner.widen(encoding.n_features)
        self._reshape(encoding)
        if not old:
            self._begin([pupil.learner.params for pupil in pupils])

    def adopt(self, schema: Schema) -> None:
        """Let a model that has learnt nothing read rows as this input is read. Its kinds may be unknown."""
        if schema.format == "table":
            kinds = {name: kind for name, kind in schema.kinds.items() if kind} | self.encoding.kinds
            ignored = [name for name in schema.columns if name not in schema.kinds]
            encoding = self._with_kinds(kinds, guessed=False, ignored=ignored)
        else:
            encoding = unchanged(math.prod(schema.shape), is_sparse=schema.format == "libsvm")
            schema = replace(schema, first_index=int(schema.format == "libsvm" and not schema.hash_bits))
        self.schema = schema
        self.grow(self.classes, encoding)

    def predict_row(self, row: Any) -> Any:
        """Of a dict, or of one of a block's rows."""
        if not (names := self.classes.names):
            return None
        scores = self._scores_of(row)
        if self.calibration and self.threshold is not None:
            return names[self.codes(scores)[0]]
        return names[scores.argmax()] if len(names) > 2 else names[-1 if scores.item() > 0 else 0]

    def learn_row(self, row: Any, label: Any, weight: float) -> None:
        """All that can fail comes before any change."""
        cells, encoding = self._read_to_learn(row)
        is_usual = type(row) is dict and encoding is self.encoding
        values, columns = self._dict_features() if is_usual else _features(encoding, cells)
        classes, label = self.classes, self.as_class(label)
        if (code := classes.index(label)) < 0:
            classes = classes.extended([label])
            code = classes.index(label)
        if not weight:
            return
        if classes is not self.classes or encoding is not self.encoding:
            if self.threshold is not None and len(classes) > 2:
                raise InputError(f"{label!r} would be a third class, but the model's threshold needs two.")
            if np.abs(values).max(initial=0) > _SAFE_VALUE:
                (trial := copy.copy(self)).grow(classes, encoding)
                teach(trial, values, columns, code, weight)
            with interrupts_deferred():
                self.grow(classes, encoding)
        erred = teach(self, values, columns, code, weight)
        if self.rivals:
            contest(self, erred, self.rivals, values, columns, code, weight)
        if running := self.running:
            if (texts := running.observe(cells)) and row is not cells:
                self._reshape(self._with_kinds(dict.fromkeys(texts, "text")))
        elif self.schema.first_index and 0 in columns:
            self.schema = replace(self.schema, first_index=0)

    def as_class(self, label: Any) -> Any:
        """The class that a raw label stands for."""
        if label == "" if isinstance(label, str) else not isinstance(label, _NUMBERS) or label != label:
            raise InputError(f"A label must be text or a number, and not missing. This one is {label!r}.")
        if positive := self.schema.positive:
            return 1 if identity(label) in map(identity, positive) else -1
        return label

    @property
    def running(self) -> Running | None:
        """The features of a model that started from nothing."""
        return block if type(block := self.encoding.blocks[0]) is Running else None

    @cached_property
    def _reader(self) -> RowReader:
        return RowReader(replace(self.schema, kinds=self.encoding.kinds), needs_a_column=not self.running)

    @cached_property
    def _dict_features(self) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
        """Of the dict that was read last."""
        encoding, table = self.encoding, self._reader.table
        return partial(_features, encoding, table) if encoding.room[1] else Refilled(encoding, table)

    def _scores_of(self, row: Any) -> np.ndarray:
        if type(row) is not dict:
            return self.learner.score_row(*_features(self.encoding, row))
        self._reader.read(row)
        values, columns = self._dict_features()
        return self.learner.score_row(values, columns)

    def _one(self, row: Any) -> Any:
        """A user's row as `learn_row` takes it. Other than a dict, it is a text or values in order."""
        is_matrix = getattr(row, "ndim", 1) == 2
        if self.schema.format == "table" and hasattr(row, "keys") and not is_matrix:
            return dict(row)
        is_whole = is_matrix or np.ndim(row) or (isinstance(row, str) and self._reads_texts)
        if self.schema.format == "table" and not (self.encoding.kinds and is_whole):
            raise InputError(f"A row must be a dict of values by name, not {type(row).__name__}.")
        if isinstance(row, Mapping):
            return _by_index(row, self.schema)
        rows = row if is_matrix else np.array([row], object if self.encoding.kinds else None)
        block = open_source(rows, schema=self.schema, labelled=False).read_all()
        if len(block) != 1:
            raise InputError(f"Expected one row, not {len(block):,}.")
        return block.rows

    def _to_learn(self, rows: Any, y: Any) -> tuple[Schema | None, Iterable[Block]]:
        """A model from nothing reads a table as dicts, as it may bring new keys and a schema."""
        if self.running:
            if y is not None and isinstance(rows, list) and all(isinstance(row, Mapping) for row in rows):
                return None, [annotated(Block(np.fromiter(map(dict, rows), object)[:, None]), y, None)]
            options = ReadOptions(target=self.schema.target if y is None else None)
            source = open_source(labelled(rows, y), options, as_dicts=True)
            if not self.classes or (source.schema.format == "table" and source.schema.header):
                return source.schema, source.blocks()
        return None, open_source(labelled(rows, y), schema=replace(self.schema, positive=())).blocks()

    def _cells(self, row: Any) -> Any:
        return self._reader.read(row) if type(row) is dict else row

    def _read_to_learn(self, row: Any) -> tuple[Any, Encoding]:
        """The row's cells, and an encoding with whatever is new in them."""
        if not (running := self.running):
            cells = self._cells(row)
            return cells, self.encoding.extended(cells)
        if type(row) is dict and not row.keys() <= running.keys:
            row = self._reader.renamed(row)
            if kinds := running.new_kinds(row):
                (wider := self.but())._reshape(self._with_kinds(kinds))
                return wider._cells(row), wider.encoding
        return self._cells(row), self.encoding

    def _with_kinds(self, kinds: dict[str, str], **how: Any) -> Encoding:
        blocks = cast(Running, self.running).with_kinds(kinds, **how)
        return replace(self.encoding, kinds=blocks[0].kinds, blocks=blocks)

    def _reshape(self, encoding: Encoding) -> None:
        if encoding.kinds is not self.encoding.kinds and isinstance(encoding.blocks[0], Running):
            columns = tuple(dict.fromkeys([*self.schema.columns, *encoding.kinds]))
            self.schema = replace(self.schema, kinds=encoding.kinds, columns=columns)
            vars(self).pop("_reader", None)
        vars(self).pop("_dict_features", None)
        self.encoding = encoding

    def _begin(self, params: Sequence[Parameters]) -> None:
        size = len(self.classes), self.encoding.n_features
        self.learner, *others = (Learner.new(each, *size, sparse=True) for each in params)
        self.rivals = [Rival(other) for other in others]

    @property
    def is_finished(self) -> bool:
        return self.training.get("finished", True)

    @property
    def n_features(self) -> int:
        """As users count them: without the empty column 0 of LIBSVM input that counts from 1."""
        return self.encoding.n_features - self.schema.first_index

    def columns(self) -> dict[str, str]:
        """How each column is read, in words. Input that is no table has the one entry "features"."""
        schema, described = self.schema, self.encoding.describe()
        if schema.format != "table":
            counts = (f"{count:,}" for count in (self.encoding.n_features, self.n_features))
            return described | {"features": described["features"].replace(next(counts), next(counts), 1)}
        return schema.roles(described)

    def open(self, data: Any, options: ReadOptions | None = None, *, labelled: bool = True) -> Source:
        """`data`, read as the training input was."""
        self.require_classes()
        return open_source(data, options or ReadOptions(), schema=self.schema, labelled=labelled)

    @property
    def _reads_texts(self) -> bool:
        """Whether strings are rows and not file names, as the model has but one column, of text."""
        return list(self.schema.kinds.values()) in (["text"], ["category"])

    def _raw(self, X: Any) -> Iterator[Any]:
        if self._reads_texts and isinstance(X, list) and all(isinstance(x, str) for x in X):
            X = np.array(X, object)
        return (block.rows for block in self.open(X, labelled=False).blocks())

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
        width = len(self.classes)
        if isinstance(rows, Table):
            width += self.encoding.room[0] + self.encoding.room[1] * int(np.diff(rows.spans).sum()) // count
        for some, part in in_pieces(rows, width):
            yield some, self.learner.scores(self.encoding.transform(part))

    def predicted(self, rows: Any) -> np.ndarray:
        """The code of each raw row's predicted class."""
        return np.concatenate([_NO_CODES, *(self.codes(scores) for _, scores in self.scored(rows))])

    def codes(self, scores: np.ndarray) -> np.ndarray:
        """The code of each row's predicted class."""
        if self.threshold is not None:
            return (self.require_calibration().probabilities(scores)[:, 1] >= self.threshold).astype(np.intp)
        return self.learner.winners(scores)

    def require_classes(self) -> None:
        if not self.classes:
            raise InputError("This model has learnt nothing yet. Give it a row with learn_one, or stream.")

    def require_calibration(self) -> Calibration:
        if self.calibration is None:
            raise InputError(
                "This model gives scores, not probabilities. Train it with --calibrate, adding --from MODEL "
                "if the rows are new:\n  mistakebound train FILE --calibrate --model MODEL"
            )
        return self.calibration


def in_pieces(rows: Any, width: int) -> Iterator[tuple[slice, Any]]:
    """Runs of `rows` with their places, short enough to keep `width` numbers for each row."""
    count, step = rows.shape[0], 1 + SCORES_AT_ONCE // width
    for start in range(0, count, step):
        yield (some := slice(start, start + step)), rows if count <= step else rows[some]


def each_row(block: Block) -> Iterator[tuple[Any, Any, float]]:
    """Each row as `Model.learn_row` takes it, with its label and weight."""
    table = block.rows
    rows: Any = (table[i : i + 1] for i in range(len(block)))
    if isinstance(table, Table):  # Slicing the table takes several times as long.
        arrays = (array[:, None] for array in (table.numbers, table.categories, table.spans))
        rows = map(Table, repeat(table.kinds), *arrays, repeat(table.text), repeat(table.spellings))
    elif table.dtype == object:
        rows = table[:, 0]
    weights = repeat(1.0) if block.weights is None else block.weights.tolist()
    return zip(rows, np.asarray(block.labels).tolist(), weights, strict=False)


def _features(encoding: Encoding, cells: Any) -> tuple[np.ndarray, np.ndarray]:
    """The values and columns of one row."""
    if not isinstance(encoding.blocks[0], WholeMatrix):
        return encoding.arrays(cells)[:2]
    row = sparse.csr_array(encoding.transform(cells))
    row.sum_duplicates()
    return row.data, row.indices.astype(np.int32)


def _by_index(row: Mapping[Any, Any], schema: Schema) -> Any:
    """A dict of values by feature number, as a block's row."""
    if schema.hash_bits or not all(isinstance(j, int | np.integer) and 0 <= j < 2**31 - 1 for j in row):
        raise InputError(
            "This model was trained on numbered features. Give a sequence of values, a sparse row or, "
            "unless it hashes them, a dict by number."
        )
    values = as_matrix([[*row.values(), 0]])[0, :-1].astype(float)
    return sparse.csr_matrix((values, list(row), [0, len(row)]), (1, max(row, default=0) + 1))


class Bare(NamedTuple):
    """An estimator's parts, with which the commands can work without scikit-learn."""

    learner: Learner
    params: Parameters  # Its class weights are by label.
    classes: Classes
    declared: bool
    feature_names: Sequence[str] | None

    def as_estimator(self) -> "OnlineClassifier":
        return getattr(import_module("mistakebound.estimators.learners"), kind_of(self.params))._of(self)

    def as_model(self) -> Model:
        """A model whose encoding changes nothing. It finds a table's columns by any names that it has."""
        width, names = self.learner.n_features, self.feature_names
        schema = Schema(shape=(width,))
        if names is not None:
            schema = Schema(format="table", columns=tuple(names), kinds=dict.fromkeys(names, "number"))
        learner = replace(self.learner, params=by_code(self.params, self.classes.names))
        return Model.of(learner, unchanged(width, names), Classes(self.classes.names), schema)
