"""From what a user gives as one row to its features.

A row is a dict of raw values, or one of a block's rows. `FixedRows` serves a trained model, and `KeyedRows`
one that started from nothing.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mistakebound.data.arrays import as_matrix
from mistakebound.data.block import Block, sorted_csr
from mistakebound.data.options import Schema
from mistakebound.data.row import RowReader
from mistakebound.data.source import open_source
from mistakebound.data.table import Table
from mistakebound.data.tables.keys import Keys, flat, is_misspelt
from mistakebound.errors import InputError, listed, quoted
from mistakebound.features.encoding import Encoding
from mistakebound.features.matrix import WholeMatrix
from mistakebound.features.running.block import Running
from mistakebound.features.running.cells import Cells
from mistakebound.features.running.reader import Column, DictReader
from mistakebound.features.writer import Refilled
from mistakebound.keywords import notices
from mistakebound.learners.rows import Matrix
from mistakebound.models.predictor import Predictor

log = notices(__name__)
SAFE_VALUE = 1e15  # A larger feature might overflow single precision.
Features = tuple[np.ndarray, np.ndarray]  # one row's values and columns


def as_row(model: Predictor, row: Any) -> Any:
    """What a user gives for one row: a dict, a text, values in order, or a table or matrix of one row."""
    if isinstance(row, list) and len(row) == 1 and isinstance(row[0], Mapping):
        row = row[0]
    schema, is_matrix = model.schema, getattr(row, "ndim", 1) > 1
    if schema.format == "table" and hasattr(row, "keys") and not is_matrix:
        return dict(row)
    if isinstance(row, Mapping):
        return _by_index(row, schema)
    is_whole = is_matrix or np.ndim(row) or (isinstance(row, str) and reads_texts(schema))
    if schema.format == "table" and not (schema.kinds and is_whole):
        raise InputError(f"A row must be a dict of values by name, not {type(row).__name__}.")
    rows = row if is_matrix else np.array([row], object if schema.kinds else None)
    block = open_source(rows, schema=schema, labelled=False, as_dicts=model.reads_dicts).read_all()
    if len(block) != 1:
        raise InputError(f"Expected one row, not {len(block):,}.")
    return block.rows[0, 0] if model.reads_dicts else block.rows


def reads_texts(schema: Schema) -> bool:
    """Whether strings are rows and not file names, as there is but one column, of text."""
    return list(schema.kinds.values()) in (["text"], ["category"])


def each_row(block: Block) -> Iterator[tuple[Any, Any, float]]:
    """Each row with its label and weight."""
    table = block.rows
    rows: Any = (table[i : i + 1] for i in range(len(block)))
    if isinstance(table, Table):  # Slicing the table takes several times as long.
        arrays = (array[:, None] for array in (table.numbers, table.categories, table.spans))
        rows = map(Table, repeat(table.kinds), *arrays, repeat(table.text), repeat(table.spellings))
    elif not isinstance(table, Cells) and table.dtype == object:
        rows = table[:, 0]
    weights = repeat(1.0) if block.weights is None else block.weights.tolist()
    return zip(rows, np.asarray(block.labels).tolist(), weights, strict=False)


def _by_index(row: Mapping[Any, Any], schema: Schema) -> Any:
    """A dict of values by feature number, as a block's row."""
    if schema.hash_bits or not all(isinstance(j, int | np.integer) and 0 <= j < 2**31 - 1 for j in row):
        raise InputError(
            "This model was trained on numbered features. Give a sequence of values, a sparse row or, "
            "unless it hashes them, a dict by number."
        )
    values = as_matrix([[*row.values(), 0]])[0, :-1].astype(float)
    return sparse.csr_matrix((values, list(row), [0, len(row)]), (1, max(row, default=0) + 1))


class Examined(NamedTuple):
    """A row that can be learnt. Nothing has changed yet."""

    content: Any
    news: Any  # what it adds to the model's features, if anything


class FixedRows:
    """The encoding never changes: one that knows more takes its place."""

    def __init__(self, model: Predictor) -> None:
        self._model = model
        self._refilled: tuple[Encoding, Callable[[], Features]] | None = None

    @cached_property
    def reader(self) -> RowReader:
        return RowReader(self._model.schema)

    def features(self, row: Any) -> Features:
        if type(row) is not dict:
            return _features(self._model.encoding, row)
        self.reader.read(row)
        return self._of_last_dict()

    def _of_last_dict(self) -> Features:
        encoding = self._model.encoding
        if self._refilled is None or self._refilled[0] is not encoding:
            table = self.reader.table
            write = partial(_features, encoding, table) if encoding.room[1] else Refilled(encoding, table)
            self._refilled = encoding, write
        return self._refilled[1]()

    def examine(self, row: Any) -> Examined:
        cells = self.reader.read(row) if type(row) is dict else row
        if (encoding := self._model.encoding.extended(cells)) is not self._model.encoding:
            return Examined(_features(encoding, cells), encoding)
        return Examined(self._of_last_dict() if type(row) is dict else _features(encoding, cells), None)

    def may_overflow(self, row: Examined) -> bool:
        values = row.content[0]
        return values.dtype.kind == "f" and not np.vdot(values, values) < SAFE_VALUE**2

    def take_in(self, row: Examined) -> Features:
        if row.news:
            self._model.grow(self._model.task, row.news)
        self._note_index_zero(row.content[1])
        return row.content

    def take_in_many(self, rows: Any) -> Matrix | None:
        """CSR rows, or None unless they are all usual."""
        encoding = self._model.encoding
        if encoding.extended(rows) is not encoding:
            return None
        X = sorted_csr(*_arrays(encoding, rows), encoding.n_features)
        if np.abs(X.data).max(initial=0) > SAFE_VALUE:
            return None
        self._note_index_zero(X.indices)
        return X

    def _note_index_zero(self, columns: np.ndarray) -> None:
        if self._model.schema.first_index and 0 in columns:
            self._model.schema = replace(self._model.schema, first_index=0)

    def check(self, rows: Any) -> None:
        """Their reader has done so."""

    def overflow(self, features: Features, encoding: Encoding | None = None) -> InputError | None:
        """A learner's own error can give only the feature's number."""
        (values, columns), encoding = features, encoding or self._model.encoding
        if not encoding.kinds or np.abs(values).max(initial=0) <= SAFE_VALUE:
            return None
        name = quoted(encoding.feature_name(int(columns[np.abs(values).argmax()])))
        return InputError(f"The value of {name} is so large that the scores would overflow.")


def _arrays(encoding: Encoding, rows: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if not isinstance(encoding.blocks[0], WholeMatrix):
        return encoding.arrays(rows)
    X = sparse.csr_array(encoding.transform(rows))
    X.sum_duplicates()
    return X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)


def _features(encoding: Encoding, row: Any) -> Features:
    return _arrays(encoding, row)[:2]


class KeyedRows:
    """The block changes with each row. Its features are bounded, so none overflows."""

    def __init__(self, model: Predictor, block: Running) -> None:
        self._model, self.block, self._reader = model, block, DictReader(block, model.schema)

    def _cells(self, row: Any) -> Cells:
        return self._reader.read([row]) if type(row) is dict else self.block.cells_of(row)

    def features(self, row: Any) -> Features:
        return self.block.arrays(self._cells(row))[:2]

    def examine(self, row: Any) -> Examined:
        cells = self._cells(row)
        news = self._reader.news(row, {}) if type(row) is dict and self._reader.has_news else None
        return Examined(row if news else cells, news)

    def may_overflow(self, row: Examined) -> bool:
        return False

    def take_in(self, row: Examined) -> Features:
        model = self._model
        if row.news:
            self._reader.take_in(row.news)
            model.schema = self._reader.schema
            if self.block.stop != model.encoding.n_features:
                model.grow(model.task, replace(model.encoding))
        return self.block.arrays(self._cells(row.content), observe=True)[:2]

    def take_in_many(self, rows: Any) -> Matrix | None:
        if not isinstance(rows, Table | Cells):
            try:
                rows = self._reader.read(rows[:, 0])
            except InputError:
                return None
            if self._reader.has_news:
                return None
        return self.block.transform(rows, observe=True)

    def check(self, rows: Any) -> None:
        """Refuse a block's rows if any could not be learnt in its turn."""
        news: dict[str, Column] = {}
        for row in () if isinstance(rows, Table) else rows[:, 0]:
            news |= self._reader.news(row, news)

    def overflow(self, features: Features, encoding: Encoding | None = None) -> InputError | None:
        return None


class KeyWatch:
    """Warns once if row after row lacks a key of the model and has another, and once if one misspells it."""

    ROWS_BETWEEN_LOOKS, TELLING_ROWS = 31, 20

    def __init__(self, model: Predictor) -> None:
        self._model, self._absent, self._strange, self._run = model, set[str](), set[str](), 0
        self._looks_for_slips = not model.running  # One from nothing takes any key.

    def look(self, row: dict[Any, Any]) -> float:
        """Returns how many rows may pass before the next look."""
        schema = self._model.schema
        if len(schema.kinds) > 8 * len(row) or schema.inputs.keys() <= row.keys():
            self._run = 0
            return self.ROWS_BETWEEN_LOOKS
        known = [*schema.columns, *schema.inputs]
        given = set(map(Keys(list(dict.fromkeys(known))).name, flat(row, schema.inputs)))
        absent, strange = schema.inputs.keys() - given, given.difference(known)
        self._absent, self._strange = (
            (absent & self._absent, strange & self._strange) if self._run else (absent, strange)
        )
        self._run = self._run + 1 if self._absent and self._strange else 0
        absent_keys, strange_keys = sorted(self._absent), sorted(self._strange)
        is_a_slip = self._looks_for_slips and is_misspelt(absent_keys, strange_keys)
        if self._run < self.TELLING_ROWS and not is_a_slip:
            return 0 if self._run else self.ROWS_BETWEEN_LOOKS
        log.warning(
            "The last %s had no %s, which the model reads, but had %s, which it ignores. "
            "If a key was renamed, give it its old name.",
            *(f"{self._run} rows" if self._run > 1 else "row", listed(absent_keys), listed(strange_keys)),
        )
        if self._run >= self.TELLING_ROWS:
            return np.inf
        self._looks_for_slips, self._run = False, 0
        return self.ROWS_BETWEEN_LOOKS
