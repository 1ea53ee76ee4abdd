"""Joins what several feature blocks write into whole rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mistakebound.data.limits import MAX_LINE_BYTES
from mistakebound.data.table import Table
from mistakebound.engine.jit import lean_kernel
from mistakebound.engine.vectors import move
from mistakebound.errors import InputError
from mistakebound.features.block import FeatureBlock

CHUNK_ENTRIES = 2**17  # rows are written so many entries at a time, which stay in the processor's cache
_INT = np.dtype(np.int32)


@dataclass(frozen=True, eq=False)
class Writer:
    """Its methods trust a table to have these `kinds`."""

    kinds: dict[str, str]  # of a table's columns; a matrix has none
    blocks: tuple[FeatureBlock, ...]

    @cached_property
    def dtype(self) -> np.dtype:
        return min(np.dtype(block.dtype) for block in self.blocks)

    @cached_property
    def room(self) -> tuple[int, int]:
        """The most entries that `write` needs: for a row, and for each byte of the row's text."""
        return sum(block.room[0] for block in self.blocks), sum(block.room[1] for block in self.blocks)

    def write(self, rows: Table, values: np.ndarray, columns: np.ndarray, ends: np.ndarray) -> None:
        """As `FeatureBlock.write`. Nothing checks that each row has its `room`."""
        for block in self.blocks:
            block.write(rows, values, columns, ends)

    def arrays(self, rows: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values, columns and starts of CSR rows."""
        if len(rows.numbers) != 1:
            return self._many(rows)
        room, per_byte = self.room
        if per_byte:
            room += per_byte * within_limit(sum([stop - start for start, stop in rows.spans[0].tolist()]))
        values, columns, starts = np.empty(room, self.dtype), np.empty(room, _INT), np.zeros(2, _INT)
        self.write(rows, values, columns, starts[1:])
        end = starts.item(1)
        return values[:end], columns[:end], starts

    def dense(self, rows: Table, width: int) -> np.ndarray:
        X = np.zeros((len(rows), width), self.dtype)
        for chunk, rooms in self._chunks(rows):
            values, columns, ends = np.empty(rooms[-1], X.dtype), np.empty(rooms[-1], _INT), rooms[:-1].copy()
            self.write(rows[chunk], values, columns, ends)
            _scatter(values, columns, rooms, ends, X[chunk])
        return X

    def _many(self, rows: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row is written with room to spare, and then moved up to the one before."""
        values, columns = np.empty(0, self.dtype), np.empty(0, _INT)
        starts = np.zeros(len(rows) + 1, np.int64)
        for chunk, rooms in self._chunks(rows):
            end = starts[chunk.start]
            if end + rooms[-1] > len(values):  # The rows so far tell how much all will take.
                size = int(1.25 * end * len(rows) / max(chunk.start, 1)) + max(rooms[-1], CHUNK_ENTRIES)
                values, columns = _enlarged(values[:end], size), _enlarged(columns[:end], size)
            ends = rooms[:-1].copy()
            self.write(rows[chunk], values[end:], columns[end:], ends)
            close_up(values[end:], columns[end:], rooms, ends)
            starts[1:][chunk] = end + ends
        index = _INT if starts[-1] < 2**31 else np.int64
        return values[: starts[-1]], columns[: starts[-1]].astype(index, copy=False), starts.astype(index)

    def _chunks(self, rows: Table) -> Iterator[tuple[slice, np.ndarray]]:
        """Runs of rows, each with where its rows' rooms start and where the last one stops."""
        rooms, sizes = np.zeros(len(rows) + 1, np.int64), text_bytes(rows)
        within_limit(sizes.max(initial=0))
        np.cumsum(self.room[0] + self.room[1] * sizes, out=rooms[1:])
        start = 0
        while start < len(rows):
            stop = max(start + 1, int(rooms.searchsorted(rooms[start] + CHUNK_ENTRIES, "right")) - 1)
            yield slice(start, stop), (rooms[start : stop + 1] - rooms[start]).astype(_INT)
            start = stop


class Refilled:
    """Writes a row without text, from a table that is filled again and again, into arrays that are too."""

    def __init__(self, writer: Writer, row: Table) -> None:
        room = writer.room[0]
        self._into = np.empty(room, writer.dtype), np.empty(room, _INT), np.zeros(1, _INT)
        self._calls = [call for block in writer.blocks for call in block.bound(row, *self._into)]
        self._end = self._into[2].data
        self._by_length: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def __call__(self) -> tuple[np.ndarray, np.ndarray]:
        """The values and columns of what the table now holds."""
        self._end[0] = 0
        for call in self._calls:
            call()
        if (end := self._end[0]) not in self._by_length:
            self._by_length[end] = self._into[0][:end], self._into[1][:end]
        return self._by_length[end]


def text_bytes(rows: Table) -> np.ndarray:
    return (rows.spans[:, :, 1] - rows.spans[:, :, 0]).sum(axis=1)


def within_limit(size: int) -> int:
    """A row's room must fit in 32 bits. Only rows in memory can come here with more than a file allows."""
    if size > MAX_LINE_BYTES:
        raise InputError(f"A row has {size:,} bytes of text, past the limit of {MAX_LINE_BYTES >> 20} MB.")
    return size


def _enlarged(array: np.ndarray, size: int) -> np.ndarray:
    larger = np.empty(size, array.dtype)
    larger[: len(array)] = array
    return larger


@lean_kernel
def close_up(values: np.ndarray, columns: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
    at = 0
    for i in range(len(ends)):
        count = ends[i] - starts[i]
        if at != starts[i]:
            move(values, starts[i], at, count)
            move(columns, starts[i], at, count)
        at += count
        ends[i] = at


@lean_kernel
def _scatter(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, ends: np.ndarray, X: np.ndarray
) -> None:
    for i in range(len(ends)):
        for entry in range(np.uint64(starts[i]), np.uint64(ends[i])):
            X[i, np.uint64(columns[entry])] = values[entry]
