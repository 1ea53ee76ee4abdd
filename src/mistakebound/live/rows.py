"""How a `Model` predicts and learns one row at a time, and grows to take in what is new in it.

Nothing here takes the model's turn: its callers do. A row is a dict of raw values, or one of a block's rows.
"""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import repeat
from typing import Any, cast

import numpy as np
from scipy import sparse

from mistakebound.data.arrays import annotated, as_matrix
from mistakebound.data.block import Block
from mistakebound.data.inputs import labelled
from mistakebound.data.labels import Labels, identity
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.row import RowReader
from mistakebound.data.source import open_source
from mistakebound.data.table import Table
from mistakebound.errors import InputError, quoted
from mistakebound.features.encoding import Encoding, unchanged
from mistakebound.features.matrix import WholeMatrix
from mistakebound.features.running import Running
from mistakebound.features.writer import Refilled
from mistakebound.interrupts import interrupts_deferred
from mistakebound.learners.learner import Learner
from mistakebound.learners.recipes import parameters_of
from mistakebound.live.ensemble import AUTO, contest, teach
from mistakebound.models.predictor import Challenger, Predictor
from mistakebound.tasks.classify.task import Classification

NUMBERS = (float, int, np.number, np.bool_)
_SAFE_VALUE = 1e6  # A larger feature might overflow, so a copy of the model tries it before growing.
_WILD_VALUE = 1e18  # Its square is about the most that single precision holds.

# Reading a row


class Workspace:
    """The arrays that one model fills again for each dict."""

    def __init__(self, model: Predictor) -> None:
        schema = replace(model.schema, kinds=model.encoding.kinds)
        self.reader = RowReader(schema, needs_a_column=not running_of(model))
        self._encoding = model.encoding

    def use(self, encoding: Encoding) -> None:
        """It must be of the same columns."""
        self._encoding = encoding
        vars(self).pop("features", None)

    @cached_property
    def features(self) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
        """Of the dict that was read last."""
        encoding, table = self._encoding, self.reader.table
        return partial(_features, encoding, table) if encoding.room[1] else Refilled(encoding, table)


def _workspace(model: Predictor) -> Workspace:
    if model.workspace is None:
        model.workspace = Workspace(model)
    return model.workspace


def _task(model: Predictor) -> Classification:
    return cast(Classification, model.task)


def as_row(model: Predictor, row: Any) -> Any:
    """What a user gives for one row: a dict, a text, values in order, or a table or matrix of one row."""
    if isinstance(row, list) and len(row) == 1 and isinstance(row[0], Mapping):
        row = row[0]
    schema, kinds, is_matrix = model.schema, model.encoding.kinds, getattr(row, "ndim", 1) > 1
    if schema.format == "table" and hasattr(row, "keys") and not is_matrix:
        return dict(row)
    if isinstance(row, Mapping):
        return _by_index(row, schema)
    is_whole = is_matrix or np.ndim(row) or (isinstance(row, str) and reads_texts(schema))
    if schema.format == "table" and not (kinds and is_whole):
        raise InputError(f"A row must be a dict of values by name, not {type(row).__name__}.")
    rows = row if is_matrix else np.array([row], object if kinds else None)
    block = open_source(rows, schema=schema, labelled=False).read_all()
    if len(block) != 1:
        raise InputError(f"Expected one row, not {len(block):,}.")
    return block.rows


def reads_texts(schema: Schema) -> bool:
    """Whether strings are rows and not file names, as there is but one column, of text."""
    return list(schema.kinds.values()) in (["text"], ["category"])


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


def _cells(model: Predictor, row: Any) -> Any:
    return _workspace(model).reader.read(row) if type(row) is dict else row


# Predicting and learning


def score_row(model: Predictor, row: Any) -> np.ndarray:
    if type(row) is dict:
        (space := _workspace(model)).reader.read(row)
        values, columns = space.features()
    else:
        values, columns = _features(model.encoding, row)
    try:
        return model.learner.score_row(values, columns)
    except InputError:
        _blame_a_wild_cell(model.encoding, values, columns)
        raise


def predict_row(model: Predictor, row: Any) -> Any:
    if not (names := _task(model).classes.names):
        return None
    scores = score_row(model, row)
    if model.task.threshold is not None:
        return names[_task(model).codes(scores)[0]]
    return names[scores.argmax()] if len(names) > 2 else names[-1 if scores.item() > 0 else 0]


def probabilities_of_row(model: Predictor, row: Any) -> dict[Any, float]:
    names = _task(model).classes.names
    if len(names) < 2:
        return dict.fromkeys(names, 1.0)
    scores = score_row(model, as_row(model, row))
    calibration: Any = _task(model).require_calibration()
    if len(names) > 2:
        return dict(zip(names, calibration.probabilities(scores[None])[0].tolist(), strict=True))
    # NumPy would take twice as long for these two numbers as all the rest does.
    p = 1 / (1 + math.exp(min(float(calibration.a[0]) * scores.item() + float(calibration.b[0]), 700)))
    return {names[0]: 1 - p, names[1]: p}


def learn_row(model: Predictor, row: Any, label: Any, weight: float) -> None:
    """All that can fail comes before any change."""
    cells, encoding = _read_to_learn(model, row)
    is_usual = type(row) is dict and encoding is model.encoding
    values, columns = _workspace(model).features() if is_usual else _features(encoding, cells)
    task, label = _task(model), as_class(model, label)
    classes = task.classes
    if (code := classes.index(label)) < 0:
        if model.task.threshold is not None and len(classes) >= 2:
            raise InputError(f"{label!r} would be a third class, but the model's threshold needs two.")
        task = task.extended([label])
        classes = task.classes
        code = classes.index(label)
    if not weight:
        return
    try:
        if task is not model.task or encoding is not model.encoding:
            if np.abs(values).max(initial=0) > _SAFE_VALUE:
                (trial := copy.deepcopy(model)).grow(task, encoding)
                teach(trial, values, columns, code, weight)
            with interrupts_deferred():
                model.grow(task, encoding)
        erred = teach(model, values, columns, code, weight)
    except InputError:
        _blame_a_wild_cell(encoding, values, columns)
        raise
    if model.challengers:
        contest(model, erred, model.challengers, values, columns, code, weight)
    if running := running_of(model):
        if (texts := running.observe(cells)) and row is not cells:
            model.reshape(_with_kinds(model, dict.fromkeys(texts, "text")))
    elif model.schema.first_index and 0 in columns:
        model.schema = replace(model.schema, first_index=0)


def learn_rows(model: Predictor, rows: Any, y: Any) -> None:
    """A stand-in reads each block first, so that a row that cannot be read stops it all."""
    schema, blocks = _open_to_learn(model, rows, y)
    for block in blocks:
        trial = replace(model)
        if schema and model.task.is_empty:
            trial.challengers = ()
            adopt(trial, schema)
        _task(trial).classes.extended([as_class(trial, label) for label in Labels.of(block.labels).counts()])
        for row, _, _ in each_row(block) if running_of(trial) else ():
            trial.reshape(_read_to_learn(trial, row)[1])
        if schema and model.task.is_empty:
            adopt(model, schema)
        for row, label, weight in each_row(block):
            learn_row(model, row, label, weight)


def as_class(model: Predictor, label: Any) -> Any:
    """The class that a raw label stands for."""
    if label == "" if isinstance(label, str) else not isinstance(label, NUMBERS) or label != label:
        raise InputError(f"A label must be text or a number, and not missing. This one is {label!r}.")
    if positive := model.schema.positive:
        return 1 if identity(label) in map(identity, positive) else -1
    return label


def _open_to_learn(model: Predictor, rows: Any, y: Any) -> tuple[Schema | None, Iterable[Block]]:
    """A model from nothing reads a table as dicts, as it may bring new keys and a schema."""
    if running_of(model):
        if y is not None and isinstance(rows, list) and all(isinstance(row, Mapping) for row in rows):
            return None, [annotated(Block(np.fromiter(map(dict, rows), object)[:, None]), y, None)]
        options = ReadOptions(target=model.schema.target if y is None else None)
        source = open_source(labelled(rows, y), options, as_dicts=True)
        if model.task.is_empty or (source.schema.format == "table" and source.schema.header):
            return source.schema, source.blocks()
    return None, open_source(labelled(rows, y), schema=replace(model.schema, positive=())).blocks()


def _read_to_learn(model: Predictor, row: Any) -> tuple[Any, Encoding]:
    """The row's cells, and an encoding with whatever is new in them."""
    if not (running := running_of(model)):
        cells = _cells(model, row)
        return cells, model.encoding.extended(cells)
    if type(row) is dict and not row.keys() <= running.keys:
        row = _workspace(model).reader.renamed(row)
        if kinds := running.new_kinds(row):
            (wider := replace(model)).reshape(_with_kinds(model, kinds))
            return _cells(wider, row), wider.encoding
    return _cells(model, row), model.encoding


def _blame_a_wild_cell(encoding: Encoding, values: np.ndarray, columns: np.ndarray) -> None:
    """A learner's own error can give only the feature's number."""
    if encoding.kinds and np.abs(values).max(initial=0) > _WILD_VALUE:
        name = quoted(encoding.feature_name(int(columns[np.abs(values).argmax()])))
        raise InputError(f"The value of {name} is so large that the scores would overflow.") from None


# Starting from nothing, and growing


def from_nothing(
    learner: str, params: Mapping[str, Any] | None, kinds: Mapping[str, str] | None, auto: bool
) -> Predictor:
    """A model with no class, and no column but `kinds`."""
    if auto and (learner != "pa" or params):
        raise InputError("auto chooses the learner and its parameters. Leave them out, or leave it out.")
    if params and params.get("class_weight") is not None:
        raise InputError("A model from nothing has no classes to weigh yet. Give each row a weight instead.")
    encoding, task = Encoding({}, (Running.empty(is_tiled=bool(auto)),), "standard"), Classification()
    first, *others = (
        Learner.new(parameters_of(*recipe), 0, encoding.n_features, sparse=True)
        for recipe in (AUTO if auto else [(learner, params)])
    )
    challengers = [Challenger(other, task) for other in others]
    model = Predictor(first, encoding, task, Schema(format="table"), challengers=challengers)
    model.grow(task, _with_kinds(model, dict(ReadOptions(kinds=kinds or {}).kinds), guessed=False))
    return model


def running_of(model: Predictor) -> Running | None:
    """The features of a model that started from nothing."""
    return block if type(block := model.encoding.blocks[0]) is Running else None


def adopt(model: Predictor, schema: Schema) -> None:
    """Let a model that has learnt nothing read rows as this input is read. Its kinds may be unknown."""
    if schema.format == "table":
        kinds = {name: kind for name, kind in schema.kinds.items() if kind} | model.encoding.kinds
        ignored = [name for name in schema.columns if name not in schema.kinds]
        encoding = _with_kinds(model, kinds, guessed=False, ignored=ignored)
    else:
        encoding = unchanged(math.prod(schema.shape), is_sparse=schema.format == "libsvm")
        schema = replace(schema, first_index=int(schema.format == "libsvm" and not schema.hash_bits))
    model.schema = schema
    model.grow(model.task, encoding)


def _with_kinds(model: Predictor, kinds: dict[str, str], **how: Any) -> Encoding:
    blocks = cast(Running, running_of(model)).with_kinds(kinds, **how)
    return replace(model.encoding, kinds=blocks[0].kinds, blocks=blocks)
