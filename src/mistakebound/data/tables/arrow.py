"""Arrow's columns, and Parquet files, which pyarrow decodes into them."""

import threading
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import accumulate, islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet, types

from mistakebound.data.files import File
from mistakebound.data.limits import MOST_PLACES, SAMPLE_BYTES
from mistakebound.data.reader import Ranges, Spans, even_spans, spread
from mistakebound.data.simd import padded
from mistakebound.data.tables.batch import Batch, Column, RawTable
from mistakebound.data.tables.columns import check_width
from mistakebound.data.written import Written
from mistakebound.errors import InputError

_DECODED_BYTES = 1 << 20  # at a time
_ONLY_IN_POLARS = ("Object", "Int128", "UInt128")  # Arrow would get addresses, or a type that it lacks.
_LONG_TEXT_BYTES = 256  # to a row


def flattened(table: pa.Table) -> pa.Table:
    """With the fields of structs as columns, their names joined by dots."""
    return flattened(table.flatten()) if any(map(types.is_struct, table.schema.types)) else table


def arrow_table(data: Any) -> tuple[tuple[str, ...] | None, list[Any], frozenset[int]]:
    """The names, columns and pandas' index of anything that offers Arrow's C stream. A column has no name."""
    if hasattr(data, "get_columns") and any(str(kind) in _ONLY_IN_POLARS for kind in data.dtypes):
        return _polars_table(data)
    try:
        table = pa.table(data) if hasattr(data, "schema") else pa.chunked_array(data)
    except pa.ArrowException as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"The table has a type that Arrow cannot read ({cause}). Cast or drop it.") from None
    if isinstance(table, pa.ChunkedArray):
        if not types.is_struct(table.type):
            return None, [table], frozenset()
        table = pa.Table.from_arrays(table.flatten(), [field.name for field in table.type])
    table = flattened(table)
    return tuple(table.column_names), table.columns, index_columns(table)


def _polars_table(frame: Any) -> tuple[tuple[str, ...], list[Any], frozenset[int]]:
    columns: dict[str, Any] = {}
    for series in frame.get_columns():
        if str(series.dtype) in _ONLY_IN_POLARS:
            columns[series.name] = series.to_list()
        else:
            names, arrays, _ = arrow_table(series.to_frame())
            columns.update(zip(names or (), arrays, strict=True))
    return tuple(columns), list(columns.values()), frozenset()


def index_columns(table: pa.Table) -> frozenset[int]:
    names = (table.schema.pandas_metadata or {}).get("index_columns", [])
    return frozenset(index for index, name in enumerate(table.column_names) if name in names)


def arrow_column(array: Any) -> Column:
    """Buffers are read as they lie, since pyarrow's own conversions would import pandas."""
    kind = array.type
    if isinstance(array, pa.ChunkedArray):
        array = array.cast(pa.large_string()) if types.is_string(kind) and array.nbytes >> 30 else array
        if types.is_dictionary(kind):  # The chunks' dictionaries together may outgrow a narrow index.
            array = array.cast(pa.dictionary(pa.int32(), kind.value_type))
        chunks = array.chunks or [pa.nulls(0, kind)]
        array = chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    if types.is_dictionary(kind):
        values, indices = arrow_column(array.dictionary), arrow_column(array.indices)
        codes: Any = indices.values if indices.codes is None else _coded(indices.codes, indices.values)
        codes = codes if values.codes is None else _coded(codes, values.codes)
        return replace(
            values, codes=codes if codes.dtype.kind == "i" else codes.astype(np.int64), kind="category"
        )
    codes = (
        np.where(_bits(array, 0), np.arange(len(array)), -1)
        if array.null_count and array.buffers()[0]
        else None
    )
    if types.is_integer(kind) or types.is_floating(kind):
        letter = "f" if types.is_floating(kind) else "i" if types.is_signed_integer(kind) else "u"
        return Column(_buffer(array, f"{letter}{kind.byte_width}"), codes, "number")
    if types.is_boolean(kind):
        return Column(_bits(array, 1), codes)
    if types.is_duration(kind):
        return Column(_buffer(array, f"m8[{kind.unit}]"), codes, "number")
    if types.is_timestamp(kind):
        zone = pa.lib.string_to_tzinfo(kind.tz) if kind.tz else None
        return Column(_buffer(array, f"M8[{kind.unit}]"), codes, zone=zone)
    if types.is_date32(kind):
        return Column(_buffer(array, "i4").astype("M8[D]"), codes)
    # Bytes are read as text, and refused only if they are used and are not UTF-8.
    is_binary = "binary" in str(kind).partition("<")[0]
    if is_binary or types.is_decimal(kind) or "string" in str(kind).partition("<")[0]:
        plain = types.is_string(array.type) or types.is_large_string(array.type)
        array = array if plain else array.cast(pa.large_binary() if is_binary else pa.large_string())
        bounds = _buffer(array, "i4" if types.is_string(array.type) else "i8", extra=1)
        text = padded(array.buffers()[2][bounds[0] : bounds[-1]] if len(array) else b"")
        cells = Written.between(text, bounds[:-1] - bounds[:1], bounds[1:] - bounds[:1]).packed()
        return Column(cells, codes, "number" if types.is_decimal(kind) else None)
    objects = _vectors(array) or array.to_pylist()
    return Column(np.fromiter(objects, object, len(array)), kind="list" if types.is_nested(kind) else None)


def _vectors(array: Any) -> list[list[float]] | None:
    """Lists of floats that have one length, which NumPy makes several times as fast as pyarrow does."""
    kind = array.type
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    if not (is_list and len(array) and types.is_floating(kind.value_type)) or array.null_count:
        return None
    numbers = array.flatten()
    if not types.is_fixed_size_list(kind):
        bounds = _buffer(array, "i4" if types.is_list(kind) else "i8", extra=1)
        if np.ptp(np.diff(bounds)):
            return None
    if numbers.null_count or not len(numbers):
        return None
    return _buffer(numbers, f"f{kind.value_type.byte_width}").reshape(len(array), -1).tolist()


def _coded(codes: np.ndarray, values: Any) -> np.ndarray:
    return np.append(values.astype(np.int64), -1)[codes]


def _buffer(array: Any, dtype: str, extra: int = 0) -> np.ndarray:
    if not len(array):
        return np.zeros(extra, dtype)
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array) + extra)[array.offset :]


def _bits(array: Any, buffer: int) -> np.ndarray:
    bits = np.unpackbits(np.frombuffer(array.buffers()[buffer] or b"", np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


@dataclass(eq=False)
class _Cursor:
    """A row group can be decoded only from its start, so a reader is kept where it stopped."""

    file: File
    group: int
    batches: Iterator[Any]
    row: int  # The first of `held`, in the file.
    held: Any

    def take(self, start: int, stop: int) -> Iterator[Any]:
        while True:
            if start < self.row + len(self.held):
                yield self.held[max(start - self.row, 0) : stop - self.row]
            if stop <= self.row + len(self.held):
                return
            self.row, self.held = self.row + len(self.held), next(self.batches)


_cursors: list[_Cursor] = []  # The last used comes last.
# One at a time, so that a block finds the cursors where the one before left them.
_decoding = threading.Lock()


@lru_cache(maxsize=MOST_PLACES)
def _opened(file: File) -> Any:
    """Text that the file stores as codes stays so."""
    metadata = parquet.read_metadata(file.path)
    group = metadata.row_group(0) if metadata.num_row_groups else None
    chunks = map(group.column, range(group.num_columns)) if group else ()
    coded = [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.physical_type == "BYTE_ARRAY" and chunk.total_uncompressed_size < 4 * chunk.num_values
    ]
    return parquet.ParquetFile(
        file.path, metadata=metadata, read_dictionary=coded, buffer_size=1 << 16, pre_buffer=False
    )


def _text_bytes(file: File) -> int:
    """About how much text a row holds. The file may store it once for many rows, but each is featurised."""
    metadata = _opened(file).metadata
    columns = map(metadata.schema.column, range(metadata.num_columns))
    texts = [each.path for each in columns if each.physical_type == "BYTE_ARRAY" and each.path == each.name]
    reader = parquet.ParquetFile(file.path, metadata=metadata, read_dictionary=texts, buffer_size=1 << 16)
    sizes = [0]
    for group in spread(range(metadata.num_row_groups), 8) if texts else ():
        for first in islice(reader.iter_batches(64, [group], texts, use_threads=False), 1):
            # The first rows bring the whole dictionary.
            entries = [array.dictionary for array in first.columns if types.is_dictionary(array.type)]
            sizes.append(sum(each.nbytes // max(len(each), 1) for each in entries))
    return max(sizes)


class ParquetTable(RawTable):
    """A cell counts as 8 bytes or more, so that a block fits in memory however well the file is packed."""

    def __init__(self, file: File) -> None:
        if file.path is None or file.size is None:
            raise InputError(
                f"{file.name}: Parquet can be read only from a plain file, not a pipe or archive."
            )
        self.file, self.name = file, file.name
        with self._reading():
            metadata = _opened(file).metadata
            empty = flattened(_no_rows(metadata.schema.to_arrow_schema()))
            groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        self.header, self.width = tuple(empty.column_names), empty.num_columns
        self.row_names = index_columns(empty)
        check_width(self.name, self.width)
        self.stored_kinds = {
            i: kind for i, array in enumerate(empty.columns) if (kind := arrow_column(array).kind)
        }
        self._starts = list(accumulate((group.num_rows for group in groups), initial=0))
        self._row_bytes = max(
            8 * self.width, sum(g.total_byte_size for g in groups) // max(self._starts[-1], 1)
        )
        with self._reading():
            text_bytes = _text_bytes(file) if self._starts[-1] * _LONG_TEXT_BYTES > SAMPLE_BYTES // 16 else 0
        if text_bytes > max(_LONG_TEXT_BYTES, 2 * self._row_bytes):
            self._row_bytes += text_bytes
        self.run_bytes = self._row_bytes * max((group.num_rows for group in groups), default=0)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        self.file.check_unchanged()
        try:
            yield
        except (pa.ArrowException, OSError, StopIteration) as error:
            self.file.check_unchanged()
            cause = str(error).partition("\n")[0][:200] or "it has fewer rows than it says."
            raise InputError(f"{self.name} cannot be read as Parquet: {cause}") from None

    def spans(self, size: int) -> Spans:
        return even_spans(self._starts[-1], self._row_bytes, size)

    def sample(self) -> Batch:
        """From the start of the row group where each piece lies, if that is far from it."""
        ranges = set()
        for start, stop in self.sample_ranges():
            behind = start - self._starts[self._group_of(start)]
            shift = behind if behind * self._row_bytes > SAMPLE_BYTES else 0
            ranges.add((start - shift, stop - shift))
        return self.batch(sorted(ranges))

    def batch(self, ranges: Ranges) -> Batch:
        with _decoding, self._reading():
            pieces = [piece for start, stop in ranges for piece in self._rows(start, stop)]
            table = flattened(
                pa.Table.from_batches(pieces) if pieces else _no_rows(_opened(self.file).schema_arrow)
            )

        def place(row: int) -> str:
            return f"{self.name}, row {np.concatenate([np.arange(*bounds) for bounds in ranges])[row] + 1}"

        columns = cache(lambda index: arrow_column(table.column(index)))
        return Batch(len(table), len(table) * self._row_bytes, place, typed=columns)

    def _group_of(self, row: int) -> int:
        return bisect_right(self._starts, row) - 1

    def _rows(self, start: int, stop: int) -> Iterator[Any]:
        while start < stop:
            group = self._group_of(start)
            end = min(stop, self._starts[group + 1])
            behind = [c for c in _cursors if c.file is self.file and c.group == group and c.row <= start]
            if cursor := max(behind, key=lambda cursor: cursor.row, default=None):
                _cursors.remove(cursor)
            else:
                rows = max(
                    _DECODED_BYTES // self._row_bytes, min(256, 32 * _DECODED_BYTES // self._row_bytes), 1
                )
                batches = _opened(self.file).iter_batches(rows, [group], use_threads=False)
                cursor = _Cursor(self.file, group, batches, self._starts[group], ())
            yield from cursor.take(start, end)
            if end < self._starts[group + 1]:
                _cursors[:] = [*_cursors, cursor][-MOST_PLACES:]
            start = end


def _no_rows(schema: pa.Schema) -> pa.Table:
    return pa.Table.from_batches([], schema)
