"""Raw cells, as every kind of table hands them over: written as text, or in typed columns."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from typing import Any, Protocol

import numpy as np

from mistakebound.data.cells import BAD, Notation, spelled
from mistakebound.data.files import Chunk
from mistakebound.data.limits import SAMPLE_BYTES
from mistakebound.data.lists import LIST_TYPES
from mistakebound.data.reader import Ranges, Spans, spread_ranges
from mistakebound.data.simd import PADDING
from mistakebound.data.written import Written
from mistakebound.errors import InputError

Fault = Callable[[], tuple[str, str]]  # Works out the place and the cause, if a message needs them.
_SHAPES = bytes.maketrans(b"23456789", b"1" * 8)


@dataclass(frozen=True, eq=False)
class Column:
    """Row i holds `values[codes[i]]`, or a gap where the code is -1. Without codes, it holds `values[i]`."""

    values: np.ndarray | Written
    codes: np.ndarray | None = None
    kind: str | None = None  # What its type says that it is: "number", "category" or "list".
    zone: tzinfo | None = None  # Of times, which are held in UTC.

    @classmethod
    def of(cls, values: np.ndarray) -> "Column":
        return cls(values, kind="number" if values.dtype.kind in "iufm" else None)

    def __len__(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    def __getitem__(self, rows: Any) -> "Column":
        if self.codes is None:
            return replace(self, values=self.values[rows])
        return replace(self, codes=self.codes[rows])

    def numbers(self, notation: Notation, dates: bool) -> np.ndarray:
        values = self.values
        if isinstance(values, Written):
            numbers = values.numbers(
                [0], Notation(form=notation.form) if self.kind == "number" else notation, dates
            )[:, 0]
        elif dates and values.dtype.kind == "M":
            micros = values.astype("M8[us]")
            numbers = np.where(np.isnat(micros), np.nan, micros.view(np.int64) / 1e6)
        elif not dates and values.dtype.kind in "biufm":
            numbers = (
                values / np.timedelta64(1, "s") / notation.unit_seconds if self.is_of_durations else values
            )
        elif values.dtype.kind in "iuf":
            numbers = _dates_of(values, notation)
        else:
            numbers = _numbers_of(list(values), notation, dates)
        return numbers if self.codes is None else np.append(numbers, np.nan)[self.codes]

    def cells(self) -> list[Any]:
        """Each row's value, as a Python object."""
        values = self.values.strings() if isinstance(self.values, Written) else list(self.values)
        return values if self.codes is None else [values[code] if code >= 0 else None for code in self.codes]

    @property
    def is_of_durations(self) -> bool:
        return isinstance(self.values, np.ndarray) and self.values.dtype.kind == "m"

    def holds(self, types: tuple[type, ...]) -> bool:
        """Whether any value is a Python object of those types."""
        if isinstance(self.values, Written) or self.values.dtype != object:
            return False
        return any(issubclass(found, types) for found in set(map(type, self.values)))

    def written(self, merge: bool) -> tuple[np.ndarray, Written]:
        """A code for each row, and the text of each code. With `merge`, equal cells share their code."""
        values, codes = self.values, None
        if isinstance(values, np.ndarray) and values.dtype.kind in "biufmM":
            values, codes = np.unique(values, return_inverse=True)
        cells = values if isinstance(values, Written) else Written.of(self._spelled(values))
        if merge and codes is None and len(cells) == len(self):
            merged, cells, _ = cells.distinct()
            codes = merged[:, 0]
        if self.codes is None:
            return np.arange(len(cells)) if codes is None else codes, cells
        if self.codes.min(initial=0) >= 0:
            return self.codes if codes is None else codes.take(self.codes), cells
        codes = np.append(np.arange(len(cells)) if codes is None else codes, len(cells))
        return codes.take(self.codes), Written.joined([cells, Written.of([""])])

    def _spelled(self, values: np.ndarray) -> list[str]:
        if self.zone:
            times = values.astype("M8[us]").tolist()
            return [str(time.replace(tzinfo=UTC).astimezone(self.zone)) if time else "" for time in times]
        cells = values.tolist() if values.dtype.kind in "iuOU" else values
        return [cell if type(cell) is str else spelled(cell) for cell in cells]


def _dates_of(numbers: np.ndarray, notation: Notation) -> np.ndarray:
    """Unix time, or days such as 20240825."""
    seconds = notation.unix_times(numbers) if notation.form.ticks else np.full(len(numbers), BAD)
    distinct, codes = np.unique(numbers[others := seconds == BAD], return_inverse=True)
    seconds[others] = np.array(list(map(notation.date, distinct.tolist())), float)[codes]
    return seconds


def _numbers_of(cells: list[Any], notation: Notation, dates: bool) -> np.ndarray:
    """Python values, in bulk if they are all text or all plain numbers."""
    types = set(map(type, cells)) - {type(None)}
    if types == {str}:
        return Written.of([cell or "" for cell in cells]).numbers([0], notation, dates)[:, 0]
    if types <= {int, float} and not dates:
        with suppress(OverflowError):
            return np.array(cells, float)
    return np.fromiter(map(notation.date if dates else notation.number, cells), float, len(cells))


@dataclass(frozen=True, eq=False)
class Batch:
    """Some well-formed rows. Their first columns may lie in a `grid`, and `typed` gives the others."""

    count: int
    size: int  # The bytes of input that they took.
    place: Callable[[int], str]  # Where a row is, for a message.
    grid: Written | None = None
    typed: Callable[[int], Column] = ().__getitem__
    chunk: Chunk | None = None
    # For each other row, the number of well-formed rows before it, and its fault.
    malformed: Sequence[tuple[int, Fault]] = field(default_factory=list)
    # For each row of the grid that had only empty cells and was left out, the number of rows before it.
    empty_rows: Sequence[int] = ()
    records: Sequence[Mapping[str, Any]] | None = None  # The rows as they came, if each has its own keys.

    def take(self, rows: np.ndarray) -> "Batch":
        """Some of the rows, in their order."""
        return replace(
            self,
            count=len(rows),
            place=lambda row: self.place(rows[row]),
            grid=None if self.grid is None else Written(self.grid.text, self.grid.spans[rows]),
            typed=lambda index: self.typed(index)[rows],
            records=None if self.records is None else [self.records[row] for row in rows.tolist()],
        )

    def with_empty_rows(self) -> "Batch":
        """Where each row gets an answer, they count as rows of gaps."""
        if self.grid is None or not len(self.empty_rows):
            return self
        spans = np.insert(self.grid.spans, self.empty_rows, len(self.grid.text) - PADDING, axis=0)
        rows = np.insert(np.arange(self.count), self.empty_rows, -1)
        return replace(
            self,
            count=len(rows),
            place=lambda row: self.place(rows[row]) if rows[row] >= 0 else "An empty row",
            grid=Written(self.grid.text, spans),
            malformed=[(at + bisect_right(self.empty_rows, at), fault) for at, fault in self.malformed],
            empty_rows=(),
        )

    def before_bad_text(self) -> "Batch | None":
        """The rows before the first that is not UTF-8, if there is one."""
        if self.chunk is None or self.grid is None or self.chunk.utf8_size == self.chunk.size:
            return None
        above = len(self.chunk.codes) - len(self.grid.text)  # The grid's text begins below any header.
        stops = above + self.grid.spans[:, :, 1].max(axis=1)
        is_later = (stops > self.chunk.utf8_size) & (stops < self.chunk.size)  # Empty rows lie past the end.
        count = int(np.append(is_later, True).argmax())
        earlier = [(at, fault) for at, fault in self.malformed if at <= count]
        return replace(self.take(np.arange(count)), malformed=earlier)

    def column(self, index: int) -> Column:
        if self.grid is not None and self._in_grid([index]):
            return Column(self.grid[:, index])
        return self.typed(index)

    def _in_grid(self, columns: Sequence[int]) -> bool:
        return self.grid is not None and max(columns, default=0) < self.grid.spans.shape[1]

    def numbers(self, columns: Sequence[int], notation: Notation, dates: bool = False) -> np.ndarray:
        if self.grid is not None and columns and self._in_grid(columns):
            return self.grid.numbers(columns, notation, dates)
        numbers = np.empty((self.count, len(columns)))
        for place, index in enumerate(columns):
            numbers[:, place] = self.column(index).numbers(notation, dates)
        return numbers

    def written(self, columns: Sequence[int], merge: bool = True) -> tuple[np.ndarray, Written, np.ndarray]:
        """A code for each cell of `columns`; and by code, the text and its place among `columns`."""
        if self.grid is not None and merge and self._in_grid(columns):
            return self.grid.distinct(columns)
        coded = [self.column(index).written(merge) for index in columns]
        codes, first = np.empty((self.count, len(columns)), np.int64), np.int64(0)
        for place, (its_codes, cells) in enumerate(coded):
            np.add(its_codes, first, out=codes[:, place])
            first += len(cells)
        texts = [cells.packed() if len(coded) > 1 else cells for _, cells in coded]
        return codes, Written.joined(texts), np.repeat(range(len(texts)), list(map(len, texts)))

    def strings(self, index: int) -> np.ndarray:
        codes, cells = self.column(index).written(merge=False)
        return np.array(cells.strings(), object)[codes]

    def cells(self, index: int) -> list[Any]:
        """As `strings`, but lists and arrays stay whole."""
        column = self.column(index)
        return column.cells() if column.holds(LIST_TYPES) else self.strings(index).tolist()

    def counts(self, columns: Sequence[int], shapes: bool = False) -> list[Counter[str]]:
        """How often each text occurs in each column. As `shapes`, numbers are few: all digits but 0 are 1."""
        counts: list[Counter[str]] = [Counter() for _ in columns]
        if not columns:
            return counts
        codes, cells, owners = self.written(columns)
        numbers = np.bincount(codes.ravel(), minlength=len(cells))
        if shapes:
            cells = cells.packed()
            cells = Written(np.frombuffer(bytearray(cells.text).translate(_SHAPES), np.uint8), cells.spans)
        merged, cells, _ = cells.distinct()
        pairs = owners * len(cells) + merged[:, 0]  # Of a column and a text.
        keys, firsts, inverse = np.unique(pairs, return_index=True, return_inverse=True)
        order = firsts.argsort()
        with self.decoding():
            texts = [text.strip() for text in cells.strings()]
        totals = np.bincount(inverse, numbers).tolist()
        for at, key in zip(order.tolist(), keys[order].tolist(), strict=True):
            if totals[at]:
                counts[key // len(texts)][texts[key % len(texts)]] += int(totals[at])
        return counts

    @contextmanager
    def decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:
            if self.chunk:
                raise self.chunk.not_utf8() from None
            advice = "If a column holds raw bytes, leave it out with --drop."
            raise InputError(f"{self.place(0)} and on: a cell is not UTF-8. {advice}") from None


class RawTable(Protocol):
    """A table before its columns are given roles and kinds."""

    name: str
    width: int
    header: tuple[str, ...] | None
    separator: str | None = None
    stored_kinds: Mapping[int, str] = {}  # The columns whose type says what they are.
    row_names: frozenset[int] = frozenset()  # The columns of a pandas index.
    run_bytes: int = 0  # The most that is decoded to reach a row.
    partitions: Mapping[str, str] = {}  # More columns after its own, which its folders give.
    recorded: Mapping[str, Any] = {}  # Fields of the schema that only its format can tell.

    def spans(self, size: int) -> Spans | None: ...

    def batch(self, ranges: Ranges) -> Batch: ...

    def sample_ranges(self) -> Ranges:
        return spread_ranges(self.spans(SAMPLE_BYTES // 64) or [], 16)

    def sample(self) -> Batch:
        return self.batch(self.sample_ranges())

    def stream(self) -> Iterator[Callable[[], Batch]]:
        """Where there are no spans: the rows in order, with the work left to any thread."""
        return iter(())
