"""Tables of Python values: DataFrames, dicts of columns, lists of rows, and JSON Lines."""

import json
import logging
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from mistakebound.data.files import BOM, Chunk, File
from mistakebound.data.options import Schema
from mistakebound.data.reader import Ranges, Spans, even_spans
from mistakebound.data.tables.batch import Batch, Column, Fault, RawTable
from mistakebound.data.tables.columns import Finder, check_width
from mistakebound.data.tables.delimited import LineTable
from mistakebound.errors import InputError, listed

Record = Mapping[Any, Any]
_TELLING_ROWS = 20  # A key that so many dicts all lack was more likely forgotten than a gap.
_LINE = re.compile(rb"(?m)^(?:" + BOM + rb")?[ \t\r]*(\S.*)")


def flat(record: Record, whole: Container[str] = ()) -> Record:
    """With the keys of nested dicts joined by dots, but for those that are to stay `whole`."""
    if dict not in map(type, record.values()):
        return record
    return dict(_leaves(record, "", whole))


def _leaves(record: Record, prefix: str, whole: Container[str]) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if type(value) is dict and f"{prefix}{key}" not in whole:
            yield from _leaves(value, f"{prefix}{key}.", whole)
        else:
            yield f"{prefix}{key}", value


class Keys:
    """Which column each key of a record is for. A key may respell a known name, as in a header."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names, self._finder = names, Finder(names)

    def name(self, key: Any) -> str:
        index = self._finder.get(text := str(key).strip())
        return text if index is None else self._names[index]

    def renamed(self, records: Sequence[Record]) -> Sequence[Record]:
        """Of two keys for one column, the one that is spelled as it counts."""
        names = {key: self.name(key) for key in dict.fromkeys(chain.from_iterable(records))}
        if all(key == name for key, name in names.items()):
            return records
        return [
            {names[key]: value for key, value in row.items() if names[key] == key or names[key] not in row}
            for row in records
        ]


def lacks_all(schema: Schema) -> str:
    return f"it has none of the training columns {listed(schema.inputs, 20)}."


def _keys_of(records: Sequence[Record], schema: Schema | None) -> tuple[str, ...]:
    """The first record's last key stays last, as it is the label unless another is named."""
    last = [*records[0]][-1:] if records else []
    keys = dict.fromkeys(chain(schema.inputs if schema else (), *records))
    return (*(key for key in keys if key not in last), *last)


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

    def __init__(self, data: Any, schema: Schema | None) -> None:
        self.name = "the table"
        self.header, columns = self._named_columns(data, schema)
        if self.header:
            self.header, columns = _with_dicts_flattened(self.header, columns, schema)
        self.width = len(columns)
        check_width(self.name, self.width)
        self.columns = [_column(column) for column in columns]
        if len(set(map(len, self.columns))) != 1:
            raise InputError("A table needs columns that all have one cell for each row.")
        self.stored_kinds = {index: column.kind for index, column in enumerate(self.columns) if column.kind}

    def _named_columns(self, data: Any, schema: Schema | None) -> tuple[tuple[str, ...] | None, list[Any]]:
        if isinstance(data, Mapping) and _is_one_row(data, schema):
            data = [data]
        if isinstance(data, list) and data and isinstance(data[0], Mapping):
            data = _by_column(data, schema)
        if isinstance(data, Mapping):
            return tuple(map(str, data)), [cells if _is_column(cells) else [cells] for cells in data.values()]
        if hasattr(type(data), "columns") and hasattr(data, "items"):  # pandas' columns may share a name.
            return tuple(map(str, data.columns)), [column for _, column in data.items()]
        if hasattr(type(data), "collect_schema") and hasattr(type(data), "collect"):  # Polars' LazyFrame.
            data = data.collect()
        if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
            import pyarrow as pa

            from mistakebound.data.tables.arrow import flattened, index_columns

            self.row_names = index_columns(table := flattened(pa.table(data)))
            return tuple(table.column_names), table.columns
        if hasattr(data, "columns"):
            return tuple(map(str, data.columns)), [data[name] for name in data.columns]
        if hasattr(data, "__arrow_c_stream__"):
            return None, [data]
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
        return Batch(count, 8 * self.width * count, _place, typed=self.columns.__getitem__)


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


def _by_column(records: Sequence[Record], schema: Schema | None) -> dict[str, list[Any]]:
    if strays := [row for row, record in enumerate(records) if not isinstance(record, Mapping)]:
        raise InputError(f"{_place(strays[0])}: it is not a dict, as the first row is.")
    records = Keys(schema.columns if schema else ()).renamed(
        [flat(record, schema.inputs if schema else ()) for record in records]
    )
    if schema and not schema.header and schema.inputs.keys().isdisjoint(records[0]):
        schema = None  # Training had no names, so the keys count by position.
    for row, record in enumerate(records if schema else ()):
        if schema and schema.inputs.keys().isdisjoint(record):
            raise InputError(f"{_place(row)}: {lacks_all(schema)} It has {listed(record, 20)}.")
    if schema and len(records) >= _TELLING_ROWS:
        keys = set().union(*records)
        if absent := [name for name in schema.inputs if name not in keys]:
            _warn_once_of_absent(listed(absent))
    return {name: [record.get(name) for record in records] for name in _keys_of(records, schema)}


@cache
def _warn_once_of_absent(columns: str) -> None:
    logging.getLogger(__name__).warning("No row has a key for %s, so each is read as a gap.", columns)


class JsonTable(LineTable):
    """An object on each line. The keys that the sample holds are the columns."""

    def __init__(self, file: File, schema: Schema | None) -> None:
        super().__init__(file)
        self._schema = schema if schema and schema.inputs else None
        self._keys = Keys(schema.columns if schema else ())
        records = self._records(self.sample_chunk())[0]
        self.header = _keys_of(records, self._schema)
        if not records and (faults := self._records(Chunk.of(file, file.text_head))[2]):
            raise InputError(": ".join(faults[0][1]()))
        self.header += tuple(
            name
            for name in (schema.columns if schema else ())
            if name not in self.header and (file.prompt or not self._schema)
        )
        self.width = len(self.header)
        check_width(self.name, self.width)
        listing = {key for record in records for key, value in record.items() if type(value) is list}
        self.stored_kinds = {index: "list" for index, name in enumerate(self.header) if name in listing}

    def _records(self, chunk: Chunk) -> tuple[Sequence[Record], list[int], list[tuple[int, Fault]]]:
        """The objects, where each begins, and the other lines."""
        records: list[Record] = []
        starts, faults = [], []
        for line in _LINE.finditer(chunk.text):
            try:
                if not isinstance(record := json.loads(line[1].decode()), dict):
                    raise ValueError("it is not in braces")
                record = flat(record)
                if self._schema and self._lacks_all(record, self._schema):
                    faults.append((len(records), _fault(chunk, line.start(), lacks_all(self._schema))))
                    continue
            except UnicodeDecodeError:
                raise chunk.not_utf8() from None
            except (ValueError, RecursionError) as error:
                cause = f"the line is not one JSON object: {getattr(error, 'msg', error)}."
                faults.append((len(records), _fault(chunk, line.start(), cause)))
            else:
                records.append(record)
                starts.append(line.start())
        return self._keys.renamed(records), starts, faults

    def _lacks_all(self, record: Record, schema: Schema) -> bool:
        columns = schema.inputs.keys()
        return columns.isdisjoint(record) and columns.isdisjoint(map(self._keys.name, record))

    def parse(self, chunk: Chunk) -> Batch:
        (records, starts, faults), names = self._records(chunk), self.header or ()
        columns = cache(lambda index: Column(_objects([record.get(names[index]) for record in records])))
        return Batch(
            len(records),
            chunk.size,
            lambda row: chunk.place(starts[row]),
            typed=columns,
            malformed=faults,
            records=records,
        )


def _fault(chunk: Chunk, position: int, cause: str) -> Fault:
    return lambda: (chunk.place(position), cause)
