"""CSV and TSV files, cut into batches of whole rows."""

import glob
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np

from mistakebound.data.files import BOM, HEAD_BYTES, Chunk, File
from mistakebound.data.limits import SAMPLE_PIECES
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.reader import Ranges, Spans, spread
from mistakebound.data.tables.batch import Batch, Cells, Fault, cursor, fetch, first_line, literal
from mistakebound.data.tables.cells import text_sql
from mistakebound.data.tables.dialect import Dialect, find_header, sniff_dialect
from mistakebound.data.tables.layout import check_width
from mistakebound.data.tables.records import EMPTY, STRAY_QUOTE, find_records
from mistakebound.errors import InputError

_GRAIN = 32 << 10  # The bytes between the row starts that are remembered.


class TextBatch(Batch):
    """DuckDB is given only the well-formed rows, so that each row of its result has a known line."""

    def __init__(self, chunk: Chunk, dialect: Dialect, skip: int = 0) -> None:
        self._chunk, self._dialect = chunk, dialect
        self.records = find_records(chunk.text, dialect.separator, dialect.quotes)
        self._blank = (self.records.states == EMPTY) & (self.records.widths == dialect.width)
        self._blank[:skip], self.records.states[:skip] = False, EMPTY
        if dialect.header:
            starts = [match.start() for match in re.finditer(re.escape(dialect.header), chunk.text)]
            self.records.states[np.isin(self.records.starts, starts)] = EMPTY
        self.good = self.records.well_formed(dialect.width)

    @property
    def size(self) -> int:
        return len(self._chunk.text)

    def select(self, expressions: Sequence[str]) -> list[np.ndarray]:
        text, quote = self._clean_text(), '"' * self._dialect.quotes
        columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(self._dialect.width))
        with TemporaryDirectory(prefix="mistakebound-") as folder, cursor() as connection:
            (path := Path(folder, "rows")).write_bytes(text)
            rows = (
                f"read_csv({literal(glob.escape(str(path)))}, auto_detect = false, header = false, "
                f"columns = {{{columns}}}, delim = '{self._dialect.separator}', quote = '{quote}', "
                f"escape = '{quote}', new_line = '\\n', strict_mode = false, hive_partitioning = false, "
                f"max_line_size = {len(text) + 64}, buffer_size = {len(text) + 128})"
            )
            try:
                arrays = fetch(connection, expressions, rows)
            except duckdb.InvalidInputException as error:
                raise self._misread(first_line(error)) from None
        if len(arrays[0]) != self.good.sum():
            raise self._misread("their quotes do not pair up")
        return arrays

    def _misread(self, cause: str) -> InputError:
        return InputError(f"{self.place(0)}: the rows from here on cannot be read: {cause}.")

    def _clean_text(self) -> bytes:
        text = self._chunk.text
        try:
            text.isascii() or text.decode()
        except UnicodeDecodeError as error:
            raise InputError(
                f"{self._chunk.place(error.start)}: the text is not UTF-8. "
                "Name its encoding, such as --encoding cp1252 for a file from Windows."
            ) from None
        if not self.good.all():
            keep = np.repeat(self.good, self.records.ends - self.records.starts)
            text = np.frombuffer(text, np.uint8)[keep].tobytes()
        # DuckDB would end a row at a lone return. Another kind of white space takes its place.
        return text.replace(b"\r\n", b"\n").replace(b"\r", b"\v") if b"\r" in text else text

    def place(self, row: int) -> str:
        return self._chunk.place(self.records.starts[self.good][row])

    def malformed(self) -> list[tuple[int, Fault]]:
        bad = np.flatnonzero(~self.good & (self.records.states != EMPTY))
        before = np.cumsum(self.good)
        return [(before[key], partial(self._fault, key)) for key in bad.tolist()]

    def empty_row(self) -> str | None:
        keys = np.flatnonzero(self._blank[: np.flatnonzero(self.good).max(initial=0)])
        return self._chunk.place(self.records.starts[keys[0]]) if len(keys) else None

    def _fault(self, key: int) -> tuple[str, str]:
        cause = f"expected {self._dialect.width} cells like other rows, found {self.records.widths[key]}."
        if self.records.states[key] == STRAY_QUOTE:
            cause = 'a quote opens a cell but does not close it. Inside quotes, write a quote as "".'
        return self._chunk.place(self.records.starts[key]), cause


class DelimitedCells(Cells):
    def __init__(self, file: File, options: ReadOptions, schema: Schema | None) -> None:
        self._file, self.name, self.stored_kinds = file, file.name, {}
        if len(file.head) == HEAD_BYTES and not re.search(rb"[\r\n]", file.head):
            raise InputError(
                f"{file.name}, line 1: a table's first line must be under {HEAD_BYTES >> 20} MB."
            )
        self._dialect = sniff_dialect(file.text_head, file.suffix, options.format, schema)
        self.width, self.separator = self._dialect.width, self._dialect.separator
        check_width(self.name, self.width)
        self._skip, self.header = 0, None  # The rows down to the header.

        top = self._head(rows=max(40, 20_000 // self.width))
        columns = top.select([text_sql(index) for index in range(self.width)])
        rows = [[cell.strip() for cell in row] for row in zip(*columns, strict=True)]
        if (index := find_header(rows, options, schema)) is not None:
            self._skip, self.header = int(np.flatnonzero(top.good)[index]) + 1, tuple(rows[index])
            if self.width > 1:
                line = slice(top.records.starts[self._skip - 1], top.records.ends[self._skip - 1])
                self._dialect = replace(self._dialect, header=file.text_head[line])
            if (top.records.states[: self._skip - 1] != EMPTY).any():
                logging.getLogger(__name__).info("%s: taken as the header, below a title.", top.place(index))

    def __getstate__(self) -> dict[str, object]:
        """A part that travels to another process knows its own bounds."""
        return {name: value for name, value in vars(self).items() if name != "_bounds"}

    def _head(self, rows: int) -> TextBatch:
        head = self._file.text_head
        ends = self._row_ends(head)[:rows]
        return TextBatch(Chunk(self._file, head[: ends.max(initial=0)]), self._dialect, self._skip)

    def _row_ends(self, text: bytes, final: bool = True) -> np.ndarray:
        return find_records(text, self._dialect.separator, self._dialect.quotes, final=final).ends

    def _chunks(self) -> Iterator[Chunk]:
        return self._file.chunks(lambda text: self._row_ends(text, final=False).max(initial=0))

    def stream(self) -> Iterator[Batch]:
        for index, chunk in enumerate(self._chunks()):
            yield TextBatch(chunk, self._dialect, 0 if index else self._skip)

    @cached_property
    def _bounds(self) -> np.ndarray:
        """Offsets between the rows. Finding them takes a whole pass, as quotes may hold line breaks."""
        offset = len(BOM) * self._file.head.startswith(BOM)
        first = offset + self._row_ends(self._file.text_head)[: self._skip].max(initial=0)
        bounds = [np.array([first])]

        def note_rows(text: bytes) -> int:
            nonlocal offset
            ends = self._row_ends(text, final=False)
            bounds.append(_thinned(offset + ends[offset + ends > first], _GRAIN))
            offset += ends.max(initial=0)
            return ends.max(initial=0)

        for _ in self._file.chunks(note_rows):
            pass
        return np.unique(np.concatenate([*bounds, [self._file.size or 0]]))

    def spans(self, size: int) -> Spans | None:
        if not self._file.seekable:
            return None
        bounds = np.union1d(_thinned(self._bounds, size), self._bounds[-1:]).tolist()
        return [(start, stop, stop - start) for start, stop in pairwise(bounds)]

    def batch(self, ranges: Ranges) -> Batch:
        return TextBatch(self._file.lines(ranges), self._dialect)

    def sample(self) -> Batch:
        if (spans := self.spans(_GRAIN)) is None:
            return self._head(rows=len(self._file.text_head))
        return self.batch([(start, stop) for start, stop, _ in spread(spans, SAMPLE_PIECES)])


def _thinned(offsets: np.ndarray, step: int) -> np.ndarray:
    """The first of the offsets in each stretch of `step` bytes."""
    return offsets[np.diff(offsets // step, prepend=-1) > 0]
