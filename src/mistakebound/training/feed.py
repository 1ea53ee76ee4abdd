"""The training rows as numbered blocks: one block if they fit in memory, else a stream."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np
from scipy import sparse

from mistakebound.data.block import Block, concatenate
from mistakebound.data.labels import Labels
from mistakebound.data.limits import MOST_PLACES, UNCUT
from mistakebound.data.reader import Job, Part, worked
from mistakebound.data.source import Source
from mistakebound.data.spool import Spool
from mistakebound.data.table import Table
from mistakebound.engine.shuffle import shuffled
from mistakebound.features.options import FeatureOptions
from mistakebound.keywords import notices
from mistakebound.models.atomic import in_temporary_folder
from mistakebound.tasks.registry import TASKS

# Fixed sizes, not shares of this machine's memory, so that every machine learns the same model.
WHOLE_INPUT_BYTES = 128 << 20
WHOLE_MEMORY_BYTES = 200 << 20
BLOCK_BYTES = 8 << 20
BLOCK_MEMORY_BYTES = 24 << 20
# The places in the file that a block draws on. Each costs a seek and, in Parquet, part of a row group.
FEWEST_PIECES, MOST_PIECES = 16, 256
FEWEST_PLACES = 2  # that are read forward
ENOUGH_CHANGES = 20  # of the target from row to row, to tell sorting from chance

log = notices(__name__)
PLAIN = FeatureOptions()
T = TypeVar("T")


class Feed:
    """A block holds the same rows in every epoch. Only the order of blocks, and of their rows, changes."""

    def __init__(
        self, source: Source, *, shuffle: bool, first_blocks: int = 0, features: FeatureOptions = PLAIN
    ) -> None:
        self.source, self.features = source, features
        held = _read_if_small(source)
        self.sample = source.sample() if held is None else held
        self.is_sampled = held is None and not source.sample_is_whole
        self.size = stream_size(source) if held is None else held.size
        self.whole: Block | None = None
        self.mixes = shuffle and (held is not None or source.seekable)
        self._jobs: Sequence[Job] = ()  # Of rows that are held, but would not fit in memory once encoded.
        self._groups, self._forward = (
            _mixed_groups(self) if self.mixes and held is None else ([], not shuffle)
        )
        if (
            held is not None
            and self._is_enlarged(held)
            and encoded_bytes(held, features) > WHOLE_MEMORY_BYTES
        ):
            self._jobs = self._cut(held, interleaved=shuffle)
        else:
            self.whole = held
        self._first_blocks = first_blocks
        self._from_pipe: list[Block] = []

    def groups(self, block: Block) -> Labels:
        """The rows' classes, or what stands for them in this task."""
        return TASKS[self.source.schema.task].groups(block.labels)

    def blocks(
        self, seed: int, epoch: int, work: Callable[[Block], T], skip: int = 0, bad_rows: int = 0
    ) -> Iterator[tuple[int, Block, T | None]]:
        """One epoch's blocks, but for the first `skip`, in which there were some `bad_rows`.

        Each comes with its number, and with what `work` made of it on a reading thread, if it did.
        """
        if not (count := len(self._groups or self._jobs)):
            return islice(self._in_order(work), skip, None)
        numbers = np.arange(count) if self._forward else shuffled(np.arange(count), seed, epoch)
        return self._chosen(numbers[skip:].tolist(), work, bad_rows)

    def first(self) -> list[tuple[int, Block]]:
        """The blocks with the lowest numbers, once more."""
        if not self.source.repeatable:
            return list(enumerate(self._from_pipe))
        count = len(self._groups or self._jobs)
        blocks = self._chosen(range(count), len) if count else self._in_order(len)
        return [(number, block) for number, block, _ in islice(blocks, self._first_blocks)]

    def in_order(self) -> Iterator[tuple[int, Block]]:
        return ((number, block) for number, block, _ in self._in_order(len))

    def _in_order(self, work: Callable[[Block], T]) -> Iterator[tuple[int, Block, T | None]]:
        blocks: Iterable[tuple[Block, T | None]]
        if self.whole is not None:
            blocks = [(self.whole, None)]
        elif self._is_enlarged(self.sample):
            blocks = worked((job for block in self.source.blocks() for job in self._cut(block)), work)
        else:
            blocks = _gathered(self.source.mapped(work))
        for number, (block, made) in enumerate(blocks):
            if not self.source.repeatable and number < self._first_blocks:
                self._from_pipe.append(block)
            yield number, block, made

    def _chosen(
        self, numbers: Sequence[int], work: Callable[[Block], T], bad_rows: int = 0
    ) -> Iterator[tuple[int, Block, T]]:
        if self._jobs:
            blocks = worked((self._jobs[number] for number in numbers), work)
        else:
            blocks = self.source.mapped(work, (self._groups[number] for number in numbers), bad_rows)
        return ((number, *pair) for number, pair in zip(numbers, blocks, strict=True))

    def _is_enlarged(self, block: Block) -> bool:
        return bool(self.features.tiles or (self.features.char_ngrams and isinstance(block.rows, Table)))

    def _cut(self, block: Block, interleaved: bool = False) -> list[Job]:
        """Into blocks that fit in memory once they are encoded."""
        count = min(len(block), 1 + encoded_bytes(block, self.features) // BLOCK_MEMORY_BYTES)

        def piece(k: int) -> Block:
            rows = (
                slice(k, None, count)
                if interleaved
                else slice(k * len(block) // count, (k + 1) * len(block) // count)
            )
            return replace(block.take(rows), size=block.size // count, skipped=0)

        return [partial(piece, k) for k in range(count)]


def looks_sorted(groups: Labels) -> bool:
    """Whether the target changes from row to row far less often than it would by chance."""
    by_chance = len(groups) - sum(count**2 for count in groups.counts().values()) / max(len(groups), 1)
    changes = int(np.count_nonzero(np.diff(groups.codes)))
    return by_chance >= ENOUGH_CHANGES and changes < by_chance / 10


def spooled_if_sorted(source: Source) -> Source:
    """Input that cannot seek is shuffled only within blocks, which is not enough if it is sorted."""
    if source.seekable or (source.repeatable and source.sample_is_whole):
        return source
    groups = TASKS[source.schema.task].groups(source.sample().labels)
    # The first label may fill the sample, or nearly.
    is_first_run = np.count_nonzero(np.diff(groups.codes)) < len(groups.counts())
    if not (looks_sorted(groups) or (is_first_run and len(groups) > ENOUGH_CHANGES)):
        return source
    log.info("The rows of %s look sorted by label, so they are mixed through a temporary file.", source.name)
    return spooled(source)


def spooled(source: Source) -> Spool:
    with in_temporary_folder():
        return Spool(source)


def _gathered(blocks: Iterable[tuple[Block, T]]) -> Iterator[tuple[Block, T | None]]:
    """Sparse blocks, joined until they hold a value for every two features.

    New features cost a copy of the model, which would else make a growing stream take quadratic time.
    """
    held: list[Block] = []
    values = 0
    for block, made in blocks:
        held.append(block)
        values += block.rows.size + len(block) if sparse.issparse(block.rows) else block.rows.shape[1]
        if 2 * values >= block.rows.shape[1]:
            joined, held, values = concatenate(held), [], 0
            yield joined, made if joined is block else None
    if held:
        yield concatenate(held), None


def stream_size(source: Source) -> int | None:
    """What the sizes of a pass's blocks add up to. For Parquet, that is more than the file's."""
    return sum(part.size for part in source.parts(UNCUT)) or None


def _mixed_groups(feed: Feed) -> tuple[list[Sequence[Part]], bool]:
    """The parts of each block, and whether the blocks must be taken in order.

    A large row group of Parquet can be decoded only from its start. So, if a few places in the file give a
    fair mix of labels, each block goes on from where the one before it stopped.
    """
    source, (block_bytes, piece_bytes) = feed.source, block_sizes(feed)
    places = max(FEWEST_PLACES, math.ceil(_places_for(feed.groups(feed.sample), 2)))
    forward = source.run_bytes > piece_bytes and places <= MOST_PLACES
    if forward:
        block_bytes //= 2  # The decoders take the other half of the memory.
        piece_bytes = block_bytes // places
    return dealt(source.parts(piece_bytes), block_bytes), forward


def block_sizes(feed: Feed) -> tuple[int, int]:
    """The bytes of input in a block, and in each of the pieces that it is made of."""
    sample = feed.source.sample()
    block_bytes = 1 + min(
        BLOCK_BYTES, BLOCK_MEMORY_BYTES * sample.size // encoded_bytes(sample, feed.features)
    )
    pieces = int(np.clip(_places_for(feed.groups(sample), 8), FEWEST_PIECES, MOST_PIECES))
    return block_bytes, block_bytes // pieces


def _places_for(labels: Labels, each: int) -> float:
    """How many places in the file give the rarest label `each`. None are needed if the labels come mixed."""
    shares = np.array(list(labels.counts().values())) / len(labels)
    if np.mean(np.diff(labels.codes, prepend=-1) != 0) > (1 - shares @ shares) / 2 > 0:
        return 0
    return each / shares.min() if len(shares) > 1 else MOST_PIECES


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
    if (
        source.size
        and (stream_size(source) or source.size) * encoded_bytes(sample) > WHOLE_MEMORY_BYTES * sample.size
    ):
        return None
    blocks, room = [], WHOLE_MEMORY_BYTES  # Only reading tells how large a compressed file is.
    for block in source.blocks():
        blocks.append(block)
        if (room := room - encoded_bytes(block)) < 0:
            return None
    return source.joined(blocks, whole=True)


def encoded_bytes(block: Block, features: FeatureOptions = PLAIN) -> int:
    """About how many bytes the rows take once encoded."""
    rows, tiles = block.rows, 8 * features.tiles * len(block)
    if isinstance(rows, Table):
        return (
            tiles + rows.encoded_bytes + (24 * int(np.diff(rows.spans).sum()) if features.char_ngrams else 0)
        )
    return tiles + (
        12 * rows.nnz + 32 * len(block) if sparse.issparse(rows) else rows.size * max(rows.itemsize, 4)
    )
