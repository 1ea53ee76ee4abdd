"""Tables whose columns have types: Parquet files and DataFrames."""

import glob
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np

from mistakebound.data.arrays import is_missing
from mistakebound.data.files import File
from mistakebound.data.limits import SAMPLE_BYTES
from mistakebound.data.reader import Ranges, Spans, even_spans, spread
from mistakebound.data.tables.batch import Batch, Cells, cursor, fetch, first_line, literal
from mistakebound.data.tables.layout import check_width
from mistakebound.errors import InputError

_NUMBER_TYPES = ("int", "float", "double", "decimal")


def _row_numbers(ranges: Ranges) -> np.ndarray:
    return np.concatenate([np.arange(0), *(np.arange(start, stop) for start, stop in ranges)])


class _StoredCells(Cells):
    def sample(self) -> Batch:
        spans = spread(self.spans(SAMPLE_BYTES // 64) or [], 16)
        return self.batch([(start, stop) for start, stop, _ in spans])


class ParquetCells(_StoredCells):
    """Sizes count 8 bytes for a cell, so that a block fits in memory however well the file is compressed."""

    def __init__(self, file: File) -> None:
        if file.path is None or file.size is None:
            raise InputError(
                f"{file.name}: Parquet can be read only from a plain file, not a pipe or archive."
            )
        self.name, self.path = file.name, literal(glob.escape(str(file.path)))
        names, types = self.query(["column_name", "column_type"], f"(DESCRIBE FROM {self.rows()})")
        self.header, self.width = tuple(names), len(names)
        check_width(self.name, self.width)
        numeric = (duckdb.sqltype(name).id.endswith((*_NUMBER_TYPES, "integer")) for name in types)
        self.stored_kinds = {index: "number" for index, is_number in enumerate(numeric) if is_number}
        self._count = int(self.query(["count(*)"], self.rows())[0][0])

    def rows(self, options: str = "") -> str:
        return f"read_parquet({self.path}, hive_partitioning = false{options})"

    def query(self, expressions: Sequence[str], rows: str) -> list[np.ndarray]:
        try:
            with cursor() as connection:
                return fetch(connection, expressions, rows)
        except duckdb.Error as error:
            raise InputError(f"{self.name} cannot be read as Parquet: {first_line(error)}") from None

    def spans(self, size: int) -> Spans:
        return even_spans(self._count, 8 * self.width, size)

    def batch(self, ranges: Ranges) -> Batch:
        return _ParquetBatch(self, ranges)


@dataclass(frozen=True)
class _ParquetBatch(Batch):
    cells: ParquetCells
    ranges: Ranges

    @property
    def size(self) -> int:
        return 8 * self.cells.width * sum(stop - start for start, stop in self.ranges)

    def select(self, expressions: Sequence[str]) -> list[np.ndarray]:
        names = ", ".join(f"c{index}" for index in range(self.cells.width))
        numbered = f"{self.cells.rows(', file_row_number = true')} AS _({names}, n)"
        pieces = [
            f"FROM {numbered} WHERE n >= {start} AND n < {stop}" for start, stop in self.ranges or [(0, 0)]
        ]
        return self.cells.query(expressions, f"({' UNION ALL '.join(pieces)})")

    def place(self, row: int) -> str:
        return f"{self.cells.name}, row {_row_numbers(self.ranges)[row] + 1}"


class FrameCells(_StoredCells):
    """A DataFrame, a dict of columns, a list of dicts, or rows without names."""

    def __init__(self, data: Any) -> None:
        self.name = "the table"
        self.header, columns = _named_columns(data)
        self.width = len(columns)
        check_width(self.name, self.width)
        self.originals = columns
        self.columns = [_plain_column(column) for column in columns]
        if len({column.shape for column in self.columns}) != 1 or self.columns[0].ndim != 1:
            raise InputError("A table needs columns that all have one cell for each row.")
        self.stored_kinds = {i: "number" for i, column in enumerate(self.columns) if column.dtype != object}
        self.stored_kinds |= {
            i: "category" for i, c in enumerate(columns) if str(getattr(c, "dtype", "")) == "category"
        }

    def spans(self, size: int) -> Spans:
        return even_spans(len(self.columns[0]), 8 * self.width, size)

    def batch(self, ranges: Ranges) -> Batch:
        rows = _row_numbers(ranges)
        return _FrameBatch([column[rows] for column in self.columns])

    def whole(self) -> Batch:
        return _FrameBatch(self.columns)


def _named_columns(data: Any) -> tuple[tuple[str, ...] | None, list[Any]]:
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        data = {name: [row.get(name) for row in data] for name in {name: 0 for row in data for name in row}}
    if isinstance(data, Mapping):
        return tuple(map(str, data)), [
            cell if isinstance(cell, Iterable) and not isinstance(cell, str) else [cell]
            for cell in data.values()
        ]
    if hasattr(data, "columns") and hasattr(data, "items"):  # In pandas, two columns may share a name.
        return tuple(map(str, data.columns)), [column for _, column in data.items()]
    if hasattr(data, "columns"):
        return tuple(map(str, data.columns)), [data[name] for name in data.columns]
    rows = data if isinstance(data, np.ndarray) else np.array(data, object)
    if rows.ndim not in (1, 2):
        raise InputError(
            "The training input was a table. Give a DataFrame, a list of dicts or a list of rows."
        )
    return None, list(rows.T) if rows.ndim == 2 else [rows]


def _plain_column(column: Any) -> np.ndarray:
    """Numbers as they are, and anything else as text."""
    values = np.asarray(column) if hasattr(column, "dtype") else np.fromiter(column, object)
    if values.dtype.kind in "iuf":
        return np.ascontiguousarray(values, np.float64 if values.dtype.kind == "f" else values.dtype.name)
    texts = ("" if is_missing(cell) else str(cell).encode(errors="replace").decode() for cell in values)
    return np.fromiter(texts, object, len(values))


@dataclass(frozen=True)
class _FrameBatch(Batch):
    columns: list[np.ndarray]

    @property
    def size(self) -> int:
        return sum(column.nbytes for column in self.columns)

    def select(self, expressions: Sequence[str]) -> list[np.ndarray]:
        with cursor() as connection:
            connection.register("cells", {f"c{index}": column for index, column in enumerate(self.columns)})
            return fetch(connection, expressions, "cells")

    def place(self, row: int) -> str:
        return f"The table, row {row} (from 0)"
