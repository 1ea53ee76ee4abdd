"""Tables in text: where their rows end, so that any piece can be read alone."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import pairwise

import numpy as np

from mistakebound.data.files import BOM, HEAD_BYTES, Chunk, File
from mistakebound.data.limits import BLOCK_BYTES, MAX_LINE_BYTES, SAMPLE_PIECES
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.reader import Ranges, Spans, even_spans, spread_ranges
from mistakebound.data.simd import PADDING, padded
from mistakebound.data.splitter import EMPTY, QUOTED, STRAY_QUOTE, Records
from mistakebound.data.tables.batch import Batch, RawTable
from mistakebound.data.tables.columns import check_width
from mistakebound.data.tables.dialects import sniff_dialect
from mistakebound.data.tables.headers import Rows, completed_header, header_index, may_name_the_text
from mistakebound.data.written import Written
from mistakebound.errors import InputError, listed, quoted
from mistakebound.keywords import notices

GRAIN = 32 << 10  # The bytes between the row starts that are remembered.


class LineTable(RawTable):
    """A file whose every line is a row. `parse` makes a batch of some."""

    def __init__(self, file: File) -> None:
        self.file, self.name = file, file.name

    def parse(self, chunk: Chunk) -> Batch:
        raise NotImplementedError

    def spans(self, size: int) -> Spans | None:
        return even_spans(self.file.size or 0, 1, size) if self.file.seekable else None

    def batch(self, ranges: Ranges) -> Batch:
        return self.parse(self.file.lines(ranges))

    def stream(self) -> Iterator[Callable[[], Batch]]:
        return (partial(self.parse, chunk) for chunk in self.file.chunks())

    def sample_chunk(self) -> Chunk:
        if (spans := self.spans(GRAIN)) is None:
            return Chunk.of(self.file, self.file.text_head)
        return self.file.lines(spread_ranges(spans, SAMPLE_PIECES))

    @property
    def sample_is_whole(self) -> bool:
        if self.file.seekable:
            return (self.file.size or 0) <= GRAIN * SAMPLE_PIECES
        return self.file.head_is_whole

    def sample(self) -> Batch:
        return self.parse(self.sample_chunk())


class DelimitedTable(LineTable):
    """CSV and its kin, where quotes may hold line breaks."""

    def __init__(self, file: File, options: ReadOptions, schema: Schema | None) -> None:
        super().__init__(file)
        if len(file.head) == HEAD_BYTES and not re.search(rb"[\r\n]", file.head):
            raise InputError(
                f"{file.name}, line 1: a table's first line must be under {HEAD_BYTES >> 20} MB."
            )
        self._dialect = sniff_dialect(file, options.format, schema)
        self.width, self.separator = self._dialect.width, self._dialect.separator
        self.recorded = {"single_quotes": self._dialect.quote == "'"}
        check_width(self.name, self.width)
        self.header: tuple[str, ...] | None = None
        self._first = 0  # The bytes down to the first row.
        if options.header is not False:
            self._find_header(options, schema)

    def __getstate__(self) -> dict[str, object]:
        """A part that travels to another process knows its own bounds."""
        return {name: value for name, value in vars(self).items() if name != "_bounds"}

    def _find_header(self, options: ReadOptions, schema: Schema | None) -> None:
        chunk = Chunk.of(self.file, self.file.text_head)
        records, grid = self._dialect.split(chunk.codes, chunk.stops)
        starts, good = np.append(0, records.ends).tolist(), np.flatnonzero(_is_good(records, self.width))

        def strings(cells: Written) -> list[str]:
            try:
                return [cell.strip() for cell in cells.strings()]
            except UnicodeDecodeError:
                raise chunk.not_utf8() from None

        @cache
        def top(count: int = max(40, 20_000 // self.width)) -> Rows:
            if (clean := int((grid.spans[:count, -1, 1] <= chunk.utf8_size).sum())) > 1:
                count = clean  # Other text is refused when its row is reached.
            cells = strings(grid[:count])
            return [cells[start : start + self.width] for start in range(0, len(cells), self.width)]

        if not len(good):
            return
        if (index := header_index(top(30), top, options, schema)) is not None:
            self.header, record = tuple(top(30)[index]), good[index]
        elif (record := good[0] - 1) >= 0 and records.widths[record] == self.width - 1:
            line = self.file.text_head[starts[record] : starts[record + 1]]
            names = strings(replace(self._dialect, width=self.width - 1).split(padded(line), [len(line)])[1])
            self.header = completed_header(names, top, options, schema)
        may_have_one = not self.header and self.file.suffix in (".csv", ".tsv")
        if schema and may_have_one and may_name_the_text(top(30), schema):
            notices(__name__).warning(
                "%s: %s is read as a text. If it is a header, change it to %s.",
                *(chunk.place(starts[good[0]]), quoted(top(30)[0][0]), listed(schema.inputs)),
            )
        if self.header:
            self._first = starts[record + 1]
            if self.width > 1:
                line = self.file.text_head[starts[record] : self._first]
                self._dialect = replace(self._dialect, header=line.removesuffix(b"\n").removesuffix(b"\r"))
            if (records.states[:record] != EMPTY).any():
                notices(__name__).info("%s: taken as the header, below a title.", chunk.place(starts[record]))

    def parse(self, chunk: Chunk, skip: int = 0) -> Batch:
        """`skip` is the number of bytes above the first row."""
        records, grid = self._dialect.split(chunk.codes[skip:], [stop - skip for stop in chunk.stops])

        def place(record: int) -> str:
            return chunk.place(skip + int(records.ends[record - 1] if record else 0))

        def fault(record: int) -> tuple[str, str]:
            cause = f"expected {self.width} cells like other rows, found {records.widths[record]}."
            if records.states[record] == STRAY_QUOTE:
                doubled = 2 * self._dialect.quote
                cause = (
                    f"a quote opens a cell but does not close it. Inside quotes, write a quote as {doubled}."
                )
            return place(record), cause

        if len(grid) == len(records.ends):
            return Batch(len(grid), chunk.size, place, grid, chunk=chunk)
        good = np.flatnonzero(is_good := _is_good(records, self.width))
        bad = np.flatnonzero(~is_good & (records.states < EMPTY))
        before, faults = np.searchsorted(good, bad).tolist(), (partial(fault, row) for row in bad.tolist())
        return Batch(
            len(grid),
            chunk.size,
            lambda row: place(good[row]),
            grid,
            chunk=chunk,
            malformed=list(zip(before, faults, strict=True)),
            empty_rows=empty_rows(records, self.width),
        )

    def _whole_rows(self, text: bytes) -> int:
        stop = text.rfind(b"\n") + 1
        if self._dialect.quotes and self._dialect.quote.encode() in text:
            return int(self._dialect.row_ends(padded(text), stop).max(initial=0))
        return stop

    def stream(self) -> Iterator[Callable[[], Batch]]:
        above = self.file.text_head.count(b"\n", 0, self._first)
        for chunk in self.file.chunks(self._whole_rows):
            lines = above - chunk.first_line + 1  # Line ends may have been translated, so bytes cannot tell.
            ends = np.flatnonzero(chunk.codes == ord("\n"))[:lines] + 1 if lines > 0 else [0]
            yield partial(self.parse, chunk, int(ends[-1]))

    def sample(self) -> Batch:
        if self.file.seekable:
            return super().sample()
        head = self.file.text_head
        return self.parse(Chunk.of(self.file, head[: max(self._whole_rows(head), self._first)]), self._first)

    def spans(self, size: int) -> Spans | None:
        if not self.file.seekable:
            return None
        bounds = sorted({*_thinned(self._bounds, size).tolist(), int(self._bounds[-1])})
        return [(start, stop, stop - start) for start, stop in pairwise(bounds)]

    @cached_property
    def _bounds(self) -> np.ndarray:
        """Offsets between rows, about a GRAIN apart. Only a look at every quote can tell them."""
        size, offset = self.file.size or 0, len(BOM) * self.file.head.startswith(BOM) + self._first
        bounds, room = [[min(offset, size)]], bytearray()
        with self.file.open() as stream:
            for stop in range(BLOCK_BYTES, size + BLOCK_BYTES, BLOCK_BYTES):
                if (wanted := min(stop, size, offset + MAX_LINE_BYTES) - offset) <= 0:
                    continue
                if len(room) < wanted + PADDING:
                    room = bytearray(wanted + GRAIN)
                stream.seek(offset)
                ends = self._grain_ends(room, stream.readinto(memoryview(room)[:wanted]), offset)  # type: ignore[attr-defined]
                if wanted == MAX_LINE_BYTES and not len(ends):
                    raise self.file.too_long(self.file.line_at(offset))
                bounds.append(_thinned(offset + ends, GRAIN).tolist())
                offset += int(ends.max(initial=0))
        return np.unique(np.concatenate([*bounds, [size]]).astype(np.int64))

    def _grain_ends(self, room: bytearray, size: int, offset: int) -> np.ndarray:
        """Ends of whole rows: at least the first, the last, and the first in each GRAIN of the file."""
        stop = room.rfind(b"\n", 0, size) + 1
        if self._dialect.quotes and room.find(self._dialect.quote.encode(), 0, stop) >= 0:
            return self._dialect.row_ends(np.frombuffer(room, np.uint8), stop).astype(np.int64)
        starts = [0, *range(-(offset + 1) % GRAIN, stop, GRAIN), stop - 1] if stop else []
        return np.array([room.find(b"\n", start) + 1 for start in starts], np.int64)


def _thinned(offsets: np.ndarray, step: int) -> np.ndarray:
    """The first of the offsets in each stretch of `step` bytes."""
    stretches = offsets // step
    return np.concatenate([offsets[:1], offsets[1:][stretches[1:] > stretches[:-1]]])


def _is_good(records: Records, width: int) -> np.ndarray:
    return (records.widths == width) & (records.states <= QUOTED)


def empty_rows(records: Records, width: int) -> list[int]:
    """For each row of empty cells, the number of good rows before it."""
    is_empty = (records.states == EMPTY) & (records.widths == width)
    return np.cumsum(_is_good(records, width))[is_empty].tolist()
