"""Keeps the rows of a pipe or a compressed file in a temporary file, where they can be read in any order."""

import copy
import pickle
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from tempfile import TemporaryFile

import numpy as np

from mistakebound.data.block import Block, concatenate
from mistakebound.data.inputs import Inputs
from mistakebound.data.options import Schema
from mistakebound.data.reader import Part, Ranges, Reader, Spans
from mistakebound.data.source import Source
from mistakebound.data.table import Spellings, Table
from mistakebound.data.written import Written

PIECE_BYTES = 32 << 10  # of the input


class Spool(Source):
    """All of another source, which it reads through once."""

    def __init__(self, source: Source) -> None:
        reader = _Pieces()
        for block in [source.sample()] if source.sample_is_whole else source.blocks():
            reader.add(block)
        paths = source.paths if source.can_reopen else []  # To open a named pipe again would wait for ever.
        inputs = Inputs(source.name, [reader], source.schema, sum(reader.sizes), paths, repeatable=True)
        super().__init__(inputs, source.schema, source._skip_bad, training=source._training)
        self.can_reopen = source.can_reopen
        self._convert: Callable[[Table], Table] | None = None

    def read(self, parts: Sequence[Part]) -> Block:
        block = self._readers[0].read([(part.start, part.stop) for part in parts])
        return replace(block, rows=self._convert(block.rows)) if self._convert else block

    def converted(self, schema: Schema, convert: Callable[[Table], Table]) -> "Spool":
        """The same rows with other kinds of column, as a pipe cannot be opened again."""
        other = copy.copy(self)
        other.schema, other._convert, other._sample = schema, convert, None
        return other


class _Pieces(Reader):
    """Its spans count pieces. Only this process can open the file, so the pickles are its own."""

    def __init__(self) -> None:
        self._file, self._lock = TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets, self.sizes = [0], list[int]()

    def add(self, block: Block) -> None:
        count = min(len(block), 1 + block.size // PIECE_BYTES)
        for k in range(count):
            piece = block.take(slice(k * len(block) // count, (k + 1) * len(block) // count))
            rows = _packed(piece.rows) if isinstance(piece.rows, Table) else piece.rows
            self.sizes.append(max(1, block.size // count))
            pickle.dump(replace(piece, rows=rows, size=self.sizes[-1], skipped=0), self._file)
            self._offsets.append(self._file.tell())

    def spans(self, size: int) -> Spans:
        before = [0, *accumulate(self.sizes)]
        step = max(1, size * len(self.sizes) // before[-1])
        bounds = [*range(0, len(self.sizes), step), len(self.sizes)]
        return [(start, stop, before[stop] - before[start]) for start, stop in pairwise(bounds)]

    def read(self, ranges: Ranges) -> Block:
        return concatenate([self._piece(k) for start, stop in ranges for k in range(start, stop)])

    def _piece(self, number: int) -> Block:
        with self._lock:
            self._file.seek(self._offsets[number])
            return pickle.load(self._file)


def _packed(rows: Table) -> Table:
    """Without the text and the spellings of the rest of its block."""
    spellings = Spellings.of(rows.spellings)
    used = np.flatnonzero(np.isin(spellings.hashes, rows.categories))
    cells = Written.between(rows.text, *rows.spans.reshape(-1, 2).T).packed()
    return replace(
        rows,
        text=cells.text,
        spans=cells.spans.astype(np.int64).reshape(rows.spans.shape),
        spellings=Spellings(spellings.hashes[used], spellings.cells[used].packed()),
    )
