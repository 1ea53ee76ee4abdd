"""Tables of Python values: DataFrames, dicts of columns and lists of rows."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from typing import Any

import numpy as np

from mistakebound.data.options import Request, Schema
from mistakebound.data.reader import Ranges, Spans, even_spans
from mistakebound.data.tables.batch import Batch, Column, RawTable
from mistakebound.data.tables.columns import check_width
from mistakebound.data.tables.keys import (
    OTHER_KEYS,
    TELLING_ROWS,
    Keys,
    Record,
    flat,
    is_misspelt,
    keys_for,
    lacks_all,
    training_columns,
    with_last_key_last,
)
from mistakebound.errors import InputError, listed
from mistakebound.keywords import notices


def _objects(cells: Iterable[Any]) -> np.ndarray:
    return np.fromiter(cells, object)


def _column(cells: Any) -> Column:
    dtype = getattr(cells, "dtype", None)
    if dtype is None and not hasattr(cells, "type"):
        return Column(_objects(cells))
    if str(dtype) == "category":
        return replace(
            _column(cells.dtype.categories),
            codes=np.asarray(getattr(cells, "cat", cells).codes, np.int64),
            kind="category",
        )
    is_pandas = hasattr(cells, "array")
    if not isinstance(dtype, np.dtype) and (not is_pandas or dtype.kind in "biufmM" or "str" in dtype.name):  # type: ignore[union-attr]
        import pyarrow as pa

        from mistakebound.data.tables.arrow import arrow_column

        with suppress(pa.ArrowException, TypeError, UnicodeError):
            return arrow_column(
                pa.array(cells) if is_pandas or isinstance(cells, pa.Array) else pa.chunked_array(cells)
            )
    if (values := np.asarray(cells)).ndim != 1:
        raise InputError("A table needs columns that all have one cell for each row.")
    return Column.of(values)


class MemoryTable(RawTable):
    """A DataFrame, anything that offers Arrow's C stream, a dict of columns, or rows with or without keys."""

    def __init__(self, data: Any, request: Request) -> None:
        self.name, schema = "the table", request.schema
        self._records: Sequence[Record] | None = None
        if isinstance(data, Mapping) and _is_one_row(data, schema):
            data = [data]
        if isinstance(data, list) and data and isinstance(data[0], Mapping):
            self._records, names = _keyed_rows(data, request)
            data = {name: [record.get(name) for record in self._records] for name in names}
        self.header, columns = self._named_columns(data)
        if self.header:
            self.header, columns = _with_dicts_flattened(self.header, columns, schema)
        self.width = len(columns)
        check_width(self.name, self.width)
        self.columns = [_column(column) for column in columns]
        if len(set(map(len, self.columns))) != 1:
            raise InputError("A table needs columns that all have one cell for each row.")
        self.stored_kinds = {index: column.kind for index, column in enumerate(self.columns) if column.kind}

    def _named_columns(self, data: Any) -> tuple[tuple[str, ...] | None, list[Any]]:
        if isinstance(data, Mapping):
            return tuple(map(str, data)), [cells if _is_column(cells) else [cells] for cells in data.values()]
        if hasattr(type(data), "columns") and hasattr(data, "items"):  # pandas' columns may share a name.
            return tuple(map(str, data.columns)), [column for _, column in data.items()]
        if hasattr(type(data), "collect_schema") and hasattr(type(data), "collect"):  # Polars' LazyFrame.
            data = data.collect()
        if hasattr(data, "__arrow_c_stream__"):
            if hasattr(type(data), "dtype"):  # A series.
                return None, [data]
            from mistakebound.data.tables.arrow import arrow_table

            names, columns, self.row_names = arrow_table(data)
            return names, columns
        if hasattr(data, "columns"):
            return tuple(map(str, data.columns)), [data[name] for name in data.columns]
        rows = data if isinstance(data, np.ndarray) else np.array(data, object)
        if rows.ndim not in (1, 2):
            raise InputError(
                "The training input was a table. Give a DataFrame, a list of dicts or a list of rows."
            )
        return None, list(rows.T) if rows.ndim == 2 else [rows]

    def spans(self, size: int) -> Spans:
        return even_spans(len(self.columns[0]), 8 * self.width, size)

    def batch(self, ranges: Ranges) -> Batch:
        rows = np.concatenate([np.arange(0), *(np.arange(start, stop) for start, stop in ranges)])
        return Batch(
            len(rows), 8 * self.width * len(rows), _place, typed=lambda index: self.columns[index][rows]
        )

    def whole(self) -> Batch:
        count = len(self.columns[0])
        return Batch(
            count, 8 * self.width * count, _place, typed=self.columns.__getitem__, records=self._records
        )


def _place(row: int) -> str:
    return f"The table, row {row} (from 0)"


def _is_column(cells: Any) -> bool:
    return isinstance(cells, Iterable) and not isinstance(cells, str | dict)


def _is_one_row(data: Record, schema: Schema | None) -> bool:
    """Not a dict of columns. A row's vector or bag is a list too, but holds no lists."""
    forms = schema.forms if schema else {}
    lists = {name for name, form in forms.items() if form.length or form.is_bag}
    return not any(
        _is_column(cells) and (name not in lists or any(item is None or _is_column(item) for item in cells))
        for name, cells in data.items()
    )


def _with_dicts_flattened(
    names: Sequence[str], columns: list[Any], schema: Schema | None
) -> tuple[tuple[str, ...], list[Any]]:
    """A column of dicts gives way to one for each key, as in a list of rows."""
    inputs = schema.inputs if schema else {}
    named: list[tuple[str, Any]] = []
    for name, cells in zip(names, columns, strict=True):
        may_nest = isinstance(cells, list | tuple) or str(getattr(cells, "dtype", "")) == "object"
        known = (
            [key for key in inputs if key.startswith(f"{name}.")] if may_nest and name not in inputs else []
        )
        if not may_nest or name in inputs or not (dict in map(type, cells) or set(known).difference(names)):
            named.append((name, cells))
            continue
        records = [flat({name: cell}, inputs) if type(cell) is dict else {} for cell in cells]
        keys = (key for key in dict.fromkeys(chain(*records, known)) if key not in names)
        named += [(key, [record.get(key) for record in records]) for key in keys]
    return tuple(name for name, _ in named), [cells for _, cells in named]


def _keyed_rows(rows: Sequence[Record], request: Request) -> tuple[Sequence[Record], tuple[str, ...]]:
    """Each dict with its keys spelled as their columns, and those columns."""
    if strays := [row for row, record in enumerate(rows) if not isinstance(record, Mapping)]:
        raise InputError(f"{_place(strays[0])}: it is not a dict, as the first row is.")
    schema, keys = request.schema, keys_for(request.schema, request)
    inputs = schema.inputs if schema else {}
    records = keys.renamed([flat(record, inputs) for record in rows])
    counts, first = Counter(chain.from_iterable(records)), records[0]
    named = [key for key in keys.names if key in counts]
    if request.as_dicts:
        return records, with_last_key_last([*inputs, *islice(counts, 2), *first, *named], first)
    if schema is None:
        names = training_columns(counts, len(records), first, request.options)
        return Keys(names).renamed(records) if OTHER_KEYS in names else records, names
    if not schema.header and inputs.keys().isdisjoint(first):  # Training had no names, so positions count.
        return records, with_last_key_last(counts, first)
    for row, record in enumerate(records):
        if inputs.keys().isdisjoint(record):
            raise InputError(f"{_place(row)}: {lacks_all(schema)} It has {listed(record, 20)}.")
    absent = [name for name in inputs if name not in counts and name not in schema.optional_keys]
    strange = (key for key in counts if key not in keys.names)
    if absent and (len(records) >= TELLING_ROWS or is_misspelt(absent, strange)):
        _warn_once_of_absent(listed(absent))
    return records, with_last_key_last([*inputs, *first, *named], first)


@cache
def _warn_once_of_absent(columns: str) -> None:
    notices(__name__).warning("No row has a key for %s, so each is read as a gap.", columns)
