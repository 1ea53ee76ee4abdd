"""Tables in text: how a file separates and quotes its cells, where its header is, and where its rows end."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import pairwise

import numpy as np

from mistakebound.data.cells import NUMBER_GAPS, looks_like_number
from mistakebound.data.files import BOM, HEAD_BYTES, Chunk, File
from mistakebound.data.label_sets import FASTTEXT_PREFIX
from mistakebound.data.limits import BLOCK_BYTES, MAX_LINE_BYTES, SAMPLE_PIECES
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.reader import Ranges, Spans, even_spans, spread_ranges
from mistakebound.data.simd import PADDING, padded
from mistakebound.data.splitter import EMPTY, QUOTED, STRAY_QUOTE, Dialect, Records
from mistakebound.data.tables.batch import Batch, RawTable
from mistakebound.data.tables.columns import check_width, folded
from mistakebound.data.written import Written
from mistakebound.errors import InputError

SEPARATORS = "\t;|,"
NO_SEPARATOR = "\x1f"
GRAIN = 32 << 10  # The bytes between the row starts that are remembered.
_ROWS_JUDGED = 1000
_LABEL = rb"__label__(?:[^\s\xc2]++|\xc2(?!\xa0))+"  # A no-break space ends it too.
_LABELS = re.compile(_LABEL + rb"(?:(?:[ \t,]|\xc2\xa0)++" + _LABEL + rb")*")
Rows = list[list[str]]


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


class FastTextTable(LineTable):
    """Lines of text that begin or end with some `__label__NAME`, as the columns text and label.

    A label cell runs from the first name to the last, so it holds the prefixes between them.
    """

    def __init__(self, file: File, schema: Schema | None) -> None:
        super().__init__(file)
        fits = schema and len(schema.inputs) == 1 and schema.target
        self.header = (*schema.inputs, str(schema.target)) if schema and fits else ("text", "label")
        self.width, self.stored_kinds = 2, {0: "text"}

    def parse(self, chunk: Chunk) -> Batch:
        records, cells = Dialect("\n", False, 1).split(chunk.codes, chunk.stops)
        lines = cells.spans[:, 0].astype(np.int64)
        found = [match.span() for match in _LABELS.finditer(chunk.codes.data)]
        labels = np.array(found, np.int64).reshape(-1, 2)
        before = chunk.codes[labels[:, 0] - 1]  # Before the first byte comes the padding at the end.
        labels = labels[(before <= ord(" ")) | (before == 0xA0)]  # my__label__x is a word.
        rows = np.searchsorted(lines[:, 1], labels[:, 0])
        spans = np.stack([lines, lines[:, [0, 0]]], axis=1)
        spans[rows, 1] = labels + np.array([len(FASTTEXT_PREFIX), 0])
        leads = labels[:, 0] - lines[rows, 0] <= lines[rows, 1] - labels[:, 1]
        spans[rows[leads], 0, 0], spans[rows[~leads], 0, 1] = labels[leads, 1], labels[~leads, 0]

        is_good = np.bincount(rows, minlength=len(lines)) <= 1
        starts, stops = np.where(leads, (lines[rows, 0], labels[:, 0]), (labels[:, 1], lines[rows, 1]))
        for at in np.flatnonzero(starts < stops).tolist():
            is_good[rows[at]] &= not chunk.text[starts[at] : stops[at]].strip()
        good = np.flatnonzero(is_good)

        def fault(line: int) -> tuple[str, str]:
            return chunk.place(
                lines[line, 0]
            ), "it has a label in mid-text. Put the labels all first or last."

        return Batch(
            len(good),
            chunk.size,
            lambda row: chunk.place(lines[good[row], 0]),
            Written(chunk.codes, spans[good].astype(np.uint32)),
            chunk=chunk,
            malformed=[(line - n, partial(fault, line)) for n, line in enumerate(np.flatnonzero(~is_good))],
            empty_rows=np.searchsorted(good, _empty_rows(records, 1)).tolist(),
        )


class DelimitedTable(LineTable):
    """CSV and its kin, where quotes may hold line breaks."""

    def __init__(self, file: File, options: ReadOptions, schema: Schema | None) -> None:
        super().__init__(file)
        if len(file.head) == HEAD_BYTES and not re.search(rb"[\r\n]", file.head):
            raise InputError(
                f"{file.name}, line 1: a table's first line must be under {HEAD_BYTES >> 20} MB."
            )
        self._dialect = _sniff_dialect(file, options.format, schema)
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
        if (index := _header_index(top(30), top, options, schema)) is not None:
            self.header, record = tuple(top(30)[index]), good[index]
        elif (record := good[0] - 1) >= 0 and records.widths[record] == self.width - 1:
            line = self.file.text_head[starts[record] : starts[record + 1]]
            names = strings(replace(self._dialect, width=self.width - 1).split(padded(line), [len(line)])[1])
            self.header = _completed_header(names, top, options, schema)
        if self.header:
            self._first = starts[record + 1]
            if self.width > 1:
                line = self.file.text_head[starts[record] : self._first]
                self._dialect = replace(self._dialect, header=line.removesuffix(b"\n").removesuffix(b"\r"))
            if (records.states[:record] != EMPTY).any():
                logging.getLogger(__name__).info(
                    "%s: taken as the header, below a title.", chunk.place(starts[record])
                )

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
            empty_rows=_empty_rows(records, self.width),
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


def _empty_rows(records: Records, width: int) -> list[int]:
    """For each row of empty cells, the number of good rows before it."""
    is_empty = (records.states == EMPTY) & (records.widths == width)
    return np.cumsum(_is_good(records, width))[is_empty].tolist()


def _sniff_dialect(file: File, forced: str | None, schema: Schema | None) -> Dialect:
    """The separator that gives the most rows one width."""
    head, is_csv = file.text_head, file.suffix == ".csv" or bool(schema and schema.separator == ",")
    if file.is_workbook:
        return Dialect(",", True, _agreement(head, Dialect(",", True))[1])
    whole_lines = cache(lambda: _fit(head, NO_SEPARATOR, is_csv)[1])
    separators = {"tsv": "\t", "csv": SEPARATORS[1:]}.get(forced or "", SEPARATORS)
    fits = [_fit(head, separator, is_csv) for separator in separators if separator.encode() in head]
    fits = [_with_single_quotes(head, *fit, schema) for fit in fits] if b"'" in head else fits
    share = max((share for share, _ in fits), default=0.0)
    best = _first_of_tied(head, [dialect for fit, dialect in fits if fit == share] or [whole_lines()], schema)
    one_text = schema and list(schema.inputs.values()) in (["text"], ["category"], ["date"])
    if one_text and file.suffix not in (".csv", ".tsv"):
        # For a model of text alone, plain lines are rows, whatever punctuation they hold.
        prose = best.separator != "\t" and not re.search(re.escape(best.separator).encode() + rb"\S", head)
        if prose or (share < 0.9 and best.separator != "\t"):
            share = 0
    was_spaced = schema and schema.separator == " "
    if was_spaced or (share < 0.4 and not forced and not (schema and len(schema.inputs) == 1)):
        spaced_share, spaced = _fit(head, " ", is_csv)
        if spaced_share > share and spaced_share >= (0.4 if was_spaced else 0.75):
            return spaced
    return best if share >= 0.4 else whole_lines()


def _first_of_tied(head: bytes, tied: list[Dialect], schema: Schema | None) -> Dialect:
    """Commas yield to another separator only where they may be in its cells: in numbers or in prose."""
    first, last = tied[0], tied[-1]
    if trained := [each for each in tied if schema and each.separator == schema.separator]:
        return trained[0]
    if first is last or last.separator != "," or first.separator == "\t":
        return first
    if first.separator == ";" and first.width > last.width:
        return first
    cells = re.split(f"[{first.separator}\n]", head[:GRAIN].decode(errors="replace"))[:-1]
    in_cells = [", " in cell or looks_like_number(cell.strip()) for cell in cells if "," in cell]
    is_quoted = any(
        cell.strip().startswith('"') and cell.strip().endswith('"') for cell in cells if "," in cell
    )
    return first if is_quoted or 2 * sum(in_cells) > len(in_cells) else last


def _with_single_quotes(
    head: bytes, share: float, dialect: Dialect, schema: Schema | None
) -> tuple[float, Dialect]:
    """Weka and MySQL quote so. An apostrophe at the start of a cell must not pass for it."""
    if not re.search(rb"(?m)(?:^|[,;|\t]) ?'", head):
        return share, dialect
    for backslashes in (False, True):
        single = Dialect(dialect.separator, True, backslashes=backslashes, quote="'")
        single_share, width, states = _agreement(head, single)
        is_usual = 2 * (states == QUOTED).sum() >= len(states) and not re.search(
            rb'(?m)(?:^|[,;|\t]) ?"', head
        )
        wins_tie = schema.single_quotes if schema and schema.kinds else is_usual
        if STRAY_QUOTE not in states and (single_share > share or (single_share == share > 0 and wins_tie)):
            return single_share, replace(single, width=width)
    return share, dialect


def _fit(head: bytes, separator: str, is_csv: bool) -> tuple[float, Dialect]:
    """Quotes are syntax unless the file makes better sense with them as plain characters."""
    free_text = separator in ("\t", NO_SEPARATOR)  # Such files are often written with no quoting at all.
    share, width, states = _agreement(head, Dialect(separator, True))
    if not states.any():
        return share, Dialect(separator, is_csv or not free_text, width)
    plain_share, plain_width, lines = _agreement(head, Dialect(separator, False))
    swallows_lines = len(states) < len(lines) and (width > 1 or not is_csv)
    stray = swallows_lines or (states == STRAY_QUOTE).any()
    if STRAY_QUOTE in states and b'\\"' in head:
        escaped_share, escaped_width, escaped = _agreement(head, Dialect(separator, True, backslashes=True))
        if STRAY_QUOTE not in escaped and escaped_share >= share:
            return escaped_share, Dialect(separator, True, escaped_width, backslashes=True)
    if stray and plain_share >= share and (states == QUOTED).sum() <= (len(lines) / 2 if free_text else 0):
        return plain_share, Dialect(separator, False, plain_width)
    return share, Dialect(separator, True, width)


def _agreement(head: bytes, dialect: Dialect) -> tuple[float, int, np.ndarray]:
    """The share of rows with the commonest width, that width, and the state of each row."""
    records = dialect.split(padded(head), [len(head)])[0]
    filled = records.states != EMPTY
    widths, states = records.widths[filled], records.states[filled]
    usable = (states != STRAY_QUOTE) & ((widths > 1) | (dialect.separator == NO_SEPARATOR))
    width, count = max(
        Counter(widths[usable][:_ROWS_JUDGED].tolist()).items(), key=lambda pair: pair[::-1], default=(1, 0)
    )
    return float((widths[usable] == width).sum() / len(widths)) if count else 0.0, width, states


def _header_index(
    rows: Rows, more: Callable[[], Rows], options: ReadOptions, schema: Schema | None
) -> int | None:
    """Which of the first rows names the columns. A title above it is a comment, or at least half empty."""
    full = [i for i, row in enumerate(rows) if 2 * sum(map(bool, row)) > len(row)]
    uncommented = [i for i in full if not rows[i][0].startswith("# ")]
    for index in dict.fromkeys([*uncommented[:1], *full[:1], 0]):
        if _names_groups(index, rows, more, options, schema):
            return index + 1
        if _has_names(rows[index], options, schema) or _is_header(rows[index], more()[index + 1 :], schema):
            return index
    return 0 if options.header else None


def _names_groups(
    index: int, rows: Rows, more: Callable[[], Rows], options: ReadOptions, schema: Schema | None
) -> bool:
    """Whether a row only groups the columns, with gaps where cells were merged, and the next names them."""
    groups, names = [*rows[index : index + 2], []][:2]
    if (
        all(groups[1:])
        or not all(map(_is_word, names[1:]))
        or sum(map(bool, names)) <= sum(map(bool, groups))
    ):
        return False
    if schema and schema.header:
        return _has_names(names, options, schema) and not _has_names(groups, options, schema)
    below = more()[index + 2 :]
    return any(map(_mostly_numbers, zip(*below, strict=True))) and _is_header(names, below, schema)


def _completed_header(
    names: list[str], more: Callable[[], Rows], options: ReadOptions, schema: Schema | None
) -> tuple[str, ...] | None:
    """A header that is a cell short: R writes none above row names, and rows may end with a separator."""
    rows = more()
    firsts = [row[0] for row in rows]
    if len(names) < 2 or not all(map(_is_word, names)):
        return None
    if not any(row[-1] for row in rows):
        header = [*names, ""]
    elif len(set(firsts)) == len(firsts) and (all(map(str.isdecimal, firsts)) or all(map(_is_word, firsts))):
        header = ["", *names]
    else:
        return None
    return tuple(header) if _has_names(header, options, schema) or _is_header(header, rows, schema) else None


def _has_names(row: list[str], options: ReadOptions, schema: Schema | None) -> bool:
    known = [*schema.columns] if schema else [options.target, options.weight, *options.kinds, *options.drop]
    names = {folded(str(name)) for name in [*known, options.id] if name is not None}
    cells = {folded(cell) for cell in row}
    return bool(schema and schema.header and names <= cells) or any(map(_is_word, names & cells))


def _is_header(row: list[str], below: Rows, schema: Schema | None) -> bool:
    if len(row) > 2 and row[:-1] == [str(i) for i in range(len(row) - 1)]:  # pandas' default names.
        return not any(other[:-1] == row[:-1] for other in below)
    if schema and schema.header and schema.inputs and set(schema.inputs) <= set(row):  # Years, perhaps.
        return not any(set(schema.inputs) <= set(other) for other in below)
    columns = list(zip(row, zip(*below, strict=True), strict=False))
    over_numbers = [cell for cell, column in columns if _mostly_numbers(column) and cell]
    words = sum(map(_is_word, over_numbers))
    if words < 2 and any(_is_sentence(cell) and any(map(_is_sentence, column)) for cell, column in columns):
        return False  # A row of text whose label is missing or bad.
    if over_numbers:
        if 2 * words >= len(over_numbers):
            return True
        # Years may name columns, while one word among numbers may be a bad cell.
        return words > 0 and not schema and _looks_like_names(row, below)
    return not schema and _looks_like_names(row, below) and not any(map(looks_like_number, row))


def _is_word(cell: str) -> bool:
    return cell.lower() not in NUMBER_GAPS and not looks_like_number(cell)


def _is_sentence(cell: str) -> bool:
    return len(cell.split()) >= 5


def _mostly_numbers(column: Sequence[str]) -> bool:
    return (
        sum(count * (looks_like_number(cell) - _is_word(cell)) for cell, count in Counter(column).items()) > 0
    )


def _looks_like_names(row: list[str], below: Rows) -> bool:
    """Names differ from each other and do not come again in their columns, as labels do."""
    names = [cell for cell in row if cell]
    if 10 * below.count(row) < len(below):  # Files that were joined repeat their header, now and then.
        below = [other for other in below if other != row]
    recurs = any(a and a == b for other in below for a, b in zip(row, other, strict=True))
    return not recurs and len(set(names)) == len(names) and all(len(cell) <= 200 for cell in row)
