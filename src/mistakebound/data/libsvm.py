"""LIBSVM text, as blocks or as one matrix."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any, Literal

import numpy as np
from scipy import sparse

from mistakebound.data.block import Block, sorted_csr
from mistakebound.data.files import BOM, Chunk, File
from mistakebound.data.labels import Labels, as_written
from mistakebound.data.limits import MAX_INDEX, SAMPLE_PIECES
from mistakebound.data.options import ReadOptions
from mistakebound.data.reader import (
    Faults,
    Job,
    Ranges,
    Spans,
    bad_row,
    even_spans,
    refuse_too_many,
    run_ahead,
    spread,
    spread_ranges,
)
from mistakebound.data.scanner import Rows, count_room, scan
from mistakebound.data.targets import SEVERAL_LABELS, Targets, distinct_cells, label_sets
from mistakebound.data.task_choice import TargetSample, choose_task
from mistakebound.data.written import Written
from mistakebound.errors import InputError, quoted
from mistakebound.keywords import notices

_LINE = re.compile(rb"(?:" + BOM + rb")?[ \t\r]*(?P<row>(?P<label>[^\s#:]*+(?!:)|)[^\n#]*).*\n")
_DECIMAL = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_PAIR = re.compile(r"(\d+|qid):(.*)", re.ASCII)
# What stands before the pairs of a line: one number, or a list such as 1,5,7.
_TARGET = re.compile(rb"\n[ \t]*+([-+.\d][-+.\deE]*+(?:, ?\d++(?!:))*+,?)(?=[\s#])")
_SAMPLE_PIECE_BYTES = 32 << 10
_PIECE_BYTES = 2 << 20


def load_libsvm(
    path: str | PathLike[str], n_features: int | None = None, zero_based: bool | Literal["auto"] = "auto"
) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Read a LIBSVM (SVMlight) file into a CSR matrix and its labels, both float64.

    `path` may end in `.gz`, `.bz2` or `.xz`, or be `"-"` for standard input. The columns are those that
    scikit-learn gives: with `zero_based="auto"`, indices count from 1 unless the file uses index 0.
    Give `n_features` and `zero_based` to line a test file up with its training file: the matrix is padded
    to that width, and features beyond it are left out.

    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "rows").write_text("+1 1:0.5 3:2\\n-1 2:1\\n")
    ...     X, y = load_libsvm(Path(folder, "rows"))
    >>> X.toarray().tolist(), y.tolist()
    ([[0.5, 0.0, 2.0], [0.0, 1.0, 0.0]], [1.0, -1.0])
    """
    if zero_based not in ("auto", True, False):
        raise InputError(f"zero_based takes True, False or 'auto', not {zero_based!r}.")
    if n_features is not None and not (isinstance(n_features, int | np.integer) and n_features > 0):
        raise InputError(f"n_features must be a whole number above 0, not {n_features!r}.")
    rows = _scan_file(File(path))
    lowest, highest = _index_range(rows)
    if lowest == 0 and not zero_based:
        raise InputError(f"{path} uses index 0, but zero_based is False.")
    shift = int(not zero_based or (zero_based == "auto" and lowest > 0))
    if shift:
        np.subtract(rows.indices, 1, out=rows.indices)
    X = _matrix(rows, max(highest + 1 - shift, n_features or 1))
    return X[:, :n_features] if n_features and n_features < X.shape[1] else X, rows.labels


def _scan_file(file: File) -> Rows:
    """Count each piece's rows and pairs, then scan every piece straight into its share of the result."""
    if file.seekable:
        spans = even_spans(file.size or 0, 1, _PIECE_BYTES)
        pieces: list[Any] = [partial(file.lines, [(start, stop)]) for start, stop, _ in spans]
    else:
        pieces = [partial(replace, chunk) for chunk in file.chunks()]

    def count(piece: Any) -> tuple[int, int]:
        return count_room(piece().codes)

    def fill(piece: Any, start: np.ndarray, stop: np.ndarray) -> Rows:
        rows, faults = _scan_chunk(piece(), room.view(slice(start[0], stop[0]), slice(start[1], stop[1])))
        refuse_too_many(faults, 0)
        return rows

    bounds = np.cumsum([(0, 0), *run_ahead(partial(count, piece) for piece in pieces)], axis=0)
    room = Rows.empty(*bounds[-1])
    row, pair = 0, 0
    for done in run_ahead(map(partial(partial, fill), pieces, bounds, bounds[1:])):
        # Blank lines and comments leave gaps to close. NumPy skips a copy of an array onto itself.
        share = room.view(slice(row, row + len(done.ends)), slice(pair, pair + len(done.values)))
        for target, source in zip(share, done, strict=True):
            target[:] = source
        share.ends[:] += pair
        row, pair = row + len(done.ends), pair + len(done.values)
    return room.view(slice(row), slice(pair))


def _scan_chunk(
    chunk: Chunk, out: Rows, max_index: int = MAX_INDEX, labelled: bool = True, skip_bad: int = 0
) -> tuple[Rows, Faults]:
    """The part of `out` that the chunk's rows fill, and the bad rows. It stops at the first one too many."""
    codes = chunk.codes[: chunk.size]
    position, row, faults = 0, 0, Faults()

    def error(position: int, cause: str) -> InputError:
        return bad_row(chunk.place(position), cause, skip_bad)

    while True:
        position, row = scan(codes, position, out, row, np.uint64(max_index), labelled)
        pair = out.ends[row - 1] if row else 0
        if position == len(codes):
            return out.view(slice(row), slice(pair)), faults
        line: Any = _LINE.match(codes.data, position)
        position = line.end()
        if not line["row"]:
            continue
        try:
            label, pairs = parse_line(bytes(line["row"]), max_index, labelled)
        except InputError as cause:
            faults.append((row, partial(error, line.start(), str(cause))))
            if len(faults) > skip_bad:
                position = len(codes)
        else:
            stop = pair + len(pairs)
            if row == len(out.ends) or stop > len(out.values):
                raise InputError(f"{chunk.file.name} changed while it was read.")
            out.labels[row], out.spans[row], out.ends[row] = label, line.span("label"), stop
            out.indices[pair:stop], out.values[pair:stop] = list(pairs), list(pairs.values())
            row += 1


def parse_line(line: bytes, max_index: int, labelled: bool) -> tuple[float, dict[int, float]]:
    """The label and pairs of a line that is not blank, for the scanner hands some back.

    An InputError gives the cause but not the place.
    """
    tokens = re.findall(r"[^ \t\r\n]+", line.partition(b"#")[0].decode(errors="replace"))
    label, pairs = math.nan, {}
    if re.fullmatch(r"\d+,[\d,]*", tokens[0]):
        raise InputError(f"{quoted(tokens[0])} is a list of labels. {SEVERAL_LABELS}")
    if ":" not in tokens[0]:
        label = _finite(tokens[0], f"the label {quoted(tokens.pop(0))}")
    elif labelled:
        raise InputError(f"the line begins with {quoted(tokens[0])}, not with a label.")
    for token in tokens:
        match = _PAIR.fullmatch(token)
        if not match:
            raise InputError(f"{quoted(token)} is not INDEX:VALUE with a whole INDEX of 0 or more.")
        value = _finite(match[2], f"the value in {quoted(token)}")
        if match[1] == "qid":
            continue
        index = int(match[1].lstrip("0")[:21] or 0)
        if index > max_index:
            fix = " Hash the indices with --hash-bits 22." if index < 2**64 else ""
            raise InputError(f"the index in {quoted(token)} is above the limit of {max_index:,}.{fix}")
        if index in pairs:
            raise InputError(f"{quoted(token)} repeats the index {index}.")
        pairs[index] = value
    return label, dict(sorted(pairs.items()))


def _finite(text: str, what: str) -> float:
    if not _DECIMAL.fullmatch(text) or math.isinf(float(text)):
        raise InputError(f"{what} is not a finite number.")
    return float(text)


def _index_range(rows: Rows) -> tuple[int, int]:
    """The lowest and highest index, found at the ends of the sorted rows."""
    ends = rows.ends[np.diff(rows.ends, prepend=0) > 0]
    if not len(ends):
        return 1, 0
    return int(rows.indices[ends[:-1]].min(initial=rows.indices[0])), int(rows.indices[ends - 1].max())


def _matrix(rows: Rows, width: int) -> sparse.csr_matrix:
    starts = np.zeros(len(rows.ends) + 1, np.int32 if len(rows.values) < 2**31 else np.int64)
    starts[1:] = rows.ends
    return sorted_csr(rows.values, rows.indices, starts, width)


def _hashed(rows: Rows, bits: int) -> sparse.csr_matrix:
    """Fibonacci hashing: the top bits of the index times 2⁶⁴/φ. Values that share a column are added."""
    columns = (rows.indices * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - bits)
    matrix = _matrix(rows._replace(indices=columns.astype(np.int32)), 1 << bits)
    matrix.has_canonical_format = matrix.has_sorted_indices = False
    matrix.sum_duplicates()
    return matrix


def _label_cells(labels: Written) -> Labels:
    codes, names, _ = labels.distinct()
    return Labels(as_written(names.strings()), codes[:, 0])


def libsvm_task(files: list[File], options: ReadOptions) -> str:
    """The task that the options name, or that the labels of these files call for."""
    if options.task:
        return options.task

    def targets(texts: Iterable[bytes]) -> Labels:
        cells = (cell.decode() for text in texts for cell in _TARGET.findall(b"\n" + text))
        return distinct_cells(np.fromiter((tuple(c.split(",")) if "," in c else c for c in cells), object))

    def whole() -> Labels:
        return Labels.joined([targets([chunk.text]) for file in files for chunk in file.chunks()])

    cells = targets(map(_sample_text, spread(files, 8)))
    name = f"The target of {files[0].name}"
    is_repeatable = all(file.repeatable for file in files)
    sample = TargetSample(name, cells, whole if is_repeatable else None, not files[0].seekable, decimal=".")
    return choose_task(sample, options)[0]


def _sample_text(file: File) -> bytes:
    if not file.seekable:
        return file.text_head
    return file.lines(spread_ranges(even_spans(file.size or 0, 1, _SAMPLE_PIECE_BYTES), SAMPLE_PIECES)).text


def _without_lists(chunk: Chunk) -> Chunk:
    """With zeros over each line's labels, which the scanner takes for one number of the same length."""
    codes = chunk.codes.copy()
    for match in _TARGET.finditer(b"\n" + chunk.text):
        if b"," in match[1]:
            codes[match.start(1) - 1 : match.end(1) - 1] = ord("0")
    return replace(chunk, codes=codes)


@dataclass
class LibsvmReader:
    """Blocks in which column j holds index j, whichever indices the other blocks and files use."""

    file: File
    labelled: bool
    skip_bad: int
    hash_bits: int | None
    live: bool = False  # Whether a row may lack its target.
    task: str = "classify"
    shift: int = 0  # 1 to give index 1 the first column, for a model that was trained on arrays.
    warn_of_zero: bool = False

    def spans(self, size: int) -> Spans | None:
        return even_spans(self.file.size or 0, 1, size) if self.file.seekable else None

    def read(self, ranges: Ranges) -> Block:
        return self._parse(self.file.lines(ranges))

    def stream(self) -> Iterator[Job]:
        return (partial(self._parse, chunk) for chunk in self.file.chunks())

    def first_rows(self) -> Block:
        """Without taking them from a pipe."""
        return self._parse(Chunk.of(self.file, self.file.text_head))

    def starts_at_zero(self) -> bool:
        """Whether the first lines use index 0."""
        return bool(re.search(rb"(?m)^([^#\n]*[ \t])?0+:", self.file.text_head))

    def _parse(self, chunk: Chunk) -> Block:
        index_type, max_index = (np.uint64, 2**64 - 1) if self.hash_bits else (np.int32, MAX_INDEX)
        lines, colons = count_room(chunk.codes)
        room = Rows.empty(lines, colons, index_type)
        has_lists = self.task == "multilabel"
        needs_label = self.labelled and not self.live and not has_lists
        scanned = _without_lists(chunk) if has_lists else chunk
        rows, faults = _scan_chunk(scanned, room, max_index, needs_label, self.skip_bad)
        if not self.live:
            refuse_too_many(faults, self.skip_bad)
        lowest, highest = _index_range(rows)
        if lowest == 0 and self.warn_of_zero:
            self.warn_of_zero = False
            notices(__name__).warning(
                "%s uses index 0, which training did not. If it counts from 0 where training counted from 1, "
                "every feature is misplaced.",
                self.file.name,
            )
        if lowest == 0 and self.shift:
            raise InputError(
                f"{self.file.name} uses index 0, so it does not count from 1. Give --first-index 0."
            )
        matrix = _hashed(rows, self.hash_bits) if self.hash_bits else _matrix(rows, highest + 1)
        matrix = matrix[:, self.shift :] if self.shift else matrix
        targets = self._targets(chunk, rows) if self.labelled else None
        return Block(
            matrix, targets, skipped=len(faults), size=chunk.size, faults=faults if self.live else ()
        )

    def _targets(self, chunk: Chunk, rows: Rows) -> Targets:
        if self.task == "regress":
            return np.where(rows.spans[:, 0, 0] < rows.spans[:, 0, 1], rows.labels, np.nan)
        cells = _label_cells(Written(chunk.codes, rows.spans))
        if self.task == "classify":
            return cells
        sets = label_sets(cells, ",", self.live)[0]
        return replace(sets, names=as_written(sets.names))
