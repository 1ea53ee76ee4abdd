"""The training rows as numbered blocks: one block if they fit in memory, else a stream."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from mistakebound.data.block import Block, concatenate
from mistakebound.data.inputs import paths_in
from mistakebound.data.labels import Labels
from mistakebound.data.limits import UNCUT
from mistakebound.data.reader import Part
from mistakebound.data.source import Source
from mistakebound.data.table import Table
from mistakebound.engine.shuffle import shuffled
from mistakebound.errors import InputError

# Fixed sizes, not shares of this machine's memory, so that every machine learns the same model.
WHOLE_INPUT_BYTES = 128 << 20
WHOLE_MEMORY_BYTES = 200 << 20
BLOCK_BYTES = 8 << 20
BLOCK_MEMORY_BYTES = 24 << 20
# The places in the file that a block draws on. Each costs a seek and, in Parquet, part of a row group.
FEWEST_PIECES, MOST_PIECES = 16, 256


class Feed:
    """A block holds the same rows in every epoch. Only the order of blocks, and of their rows, changes."""

    def __init__(self, source: Source, *, shuffle: bool, first_blocks: int = 0) -> None:
        self.source = source
        self.whole = _read_if_small(source)
        self.sample = source.sample() if self.whole is None else self.whole
        self.is_sampled = self.whole is None and not source.sample_is_whole
        self.size = stream_size(source)
        self._groups = _mixed_groups(source) if shuffle and self.whole is None else []
        self.mixes = shuffle and (self.whole is not None or bool(self._groups))
        self._first_blocks = first_blocks
        self._from_pipe: list[Block] = []

    def blocks(self, seed: int, epoch: int, skip: int = 0) -> Iterator[tuple[int, Block]]:
        """One epoch's blocks with their numbers, but for the first `skip`."""
        if self._groups:
            return self._mixed(shuffled(np.arange(len(self._groups)), seed, epoch)[skip:].tolist())
        return islice(self.in_order(), skip, None)

    def first(self) -> list[tuple[int, Block]]:
        """The blocks with the lowest numbers, once more."""
        if not self.source.repeatable:
            return list(enumerate(self._from_pipe))
        blocks = self._mixed(range(len(self._groups))) if self._groups else self.in_order()
        return list(islice(blocks, self._first_blocks))

    def in_order(self) -> Iterator[tuple[int, Block]]:
        blocks = _gathered(self.source.blocks()) if self.whole is None else [self.whole]
        for number, block in enumerate(blocks):
            if not self.source.repeatable and number < self._first_blocks:
                self._from_pipe.append(block)
            yield number, block

    def _mixed(self, numbers: Sequence[int]) -> Iterator[tuple[int, Block]]:
        return zip(numbers, self.source.blocks(self._groups[number] for number in numbers), strict=True)


def _gathered(blocks: Iterable[Block]) -> Iterator[Block]:
    """Sparse blocks, joined until they hold a value for every two features.

    New features cost a copy of the model, which would else make a growing stream take quadratic time.
    """
    held: list[Block] = []
    values = 0
    for block in blocks:
        held.append(block)
        values += block.rows.size + len(block) if sparse.issparse(block.rows) else block.rows.shape[1]
        if 2 * values >= block.rows.shape[1]:
            joined, held, values = concatenate(held), [], 0
            yield joined
    if held:
        yield concatenate(held)


def stream_size(source: Source) -> int | None:
    """What the sizes of a pass's blocks add up to. For Parquet, that is more than the file's."""
    return sum(part.size for part in source.parts(UNCUT)) or None


def _mixed_groups(source: Source) -> list[Sequence[Part]]:
    block_bytes, piece_bytes = block_sizes(source)
    return dealt(source.parts(piece_bytes), block_bytes)


def block_sizes(source: Source) -> tuple[int, int]:
    """The bytes of input in a block, and in each of the pieces that it is made of."""
    sample = source.sample()
    block_bytes = 1 + min(BLOCK_BYTES, BLOCK_MEMORY_BYTES * sample.size // _memory(sample))
    return block_bytes, block_bytes // _pieces(Labels.of(sample.labels))


def _pieces(labels: Labels) -> int:
    """Few if the labels come mixed already. Else enough for the rarest to get several in each block."""
    shares = np.array(list(labels.counts().values())) / len(labels)
    if np.mean(np.diff(labels.codes, prepend=-1) != 0) > (1 - shares @ shares) / 2 > 0:
        return FEWEST_PIECES
    return int(np.clip(8 / shares.min(), FEWEST_PIECES, MOST_PIECES)) if len(shares) > 1 else MOST_PIECES


def dealt(parts: Sequence[Part], block_bytes: int) -> list[Sequence[Part]]:
    """The parts of each block. It draws evenly on them all, so a file sorted by label gives mixed blocks."""
    count = min(len(parts), -(-sum(part.size for part in parts) // block_bytes))
    return [parts[first::count] for first in range(count)]


def _read_if_small(source: Source) -> Block | None:
    if not source.repeatable:
        return None
    if source.in_memory:
        return source.read_all()
    sample = source.sample()
    if source.sample_is_whole:
        return sample
    if not source.paths or sum(path.stat().st_size for path in source.paths) > WHOLE_INPUT_BYTES:
        return None
    if source.size and source.size * _memory(sample) > WHOLE_MEMORY_BYTES * sample.size:
        return None
    blocks, room = [], WHOLE_MEMORY_BYTES  # Only reading tells how large a compressed file is.
    for block in source.blocks():
        blocks.append(block)
        if (room := room - _memory(block)) < 0:
            return None
    return source.joined(blocks, whole=True)


def _memory(block: Block) -> int:
    """About how many bytes the rows take once encoded."""
    rows = block.rows
    if isinstance(rows, Table):
        return rows.encoded_bytes
    return 12 * rows.nnz + 32 * len(block) if sparse.issparse(rows) else rows.size * max(rows.itemsize, 4)


def labelled(data: Any, y: Any, sample_weight: Any = None) -> Any:
    """The arguments of `train` or `evaluate`, as `open_source` takes them."""
    if y is None and sample_weight is None:
        return data
    if isinstance(y, str):
        raise InputError(f"y takes a label for each row. To name the label column, give target={y!r}.")
    if paths := paths_in(data):
        if not isinstance(data, list) or y is None or len(y) != len(paths):
            raise InputError("A file holds its own labels and weights. Name them with target and weight.")
        data = np.array(data, object)  # With a label each, these are texts.
    return data, y, sample_weight
