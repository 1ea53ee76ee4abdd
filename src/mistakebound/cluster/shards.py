"""Which rows each shard has, as blocks that any worker can read. No part of this depends on the workers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from mistakebound.data.block import Block, concatenate
from mistakebound.data.reader import Part
from mistakebound.data.source import Source
from mistakebound.engine.shuffle import shuffled
from mistakebound.errors import InputError
from mistakebound.keywords import notices
from mistakebound.training.feed import FEWEST_PIECES, MOST_PIECES, Feed, block_sizes, dealt

log = notices(__name__)
Numbered = Iterator[tuple[int, Block]]


class Shard(ABC):
    @abstractmethod
    def blocks(self, order: Sequence[int] | None = None) -> Numbered:
        """The blocks with their numbers in the shard: all in turn, or those of an `order`."""

    def order(self, seed: int, epoch: int) -> list[int] | None:
        """The order of the blocks in a shuffled epoch, or None if they can be read only in turn."""
        return None


@dataclass(frozen=True)
class Rows(Shard):
    """Rows that are in memory already."""

    block: Block

    def blocks(self, order: Sequence[int] | None = None) -> Numbered:
        return enumerate([self.block])


@dataclass(frozen=True)
class Ranges(Shard):
    """Byte ranges from all over the files, grouped into blocks."""

    source: Source
    groups: list[Sequence[Part]]

    def blocks(self, order: Sequence[int] | None = None) -> Numbered:
        numbers = range(len(self.groups)) if order is None else order
        return zip(numbers, self.source.blocks(self.groups[number] for number in numbers), strict=True)

    def order(self, seed: int, epoch: int) -> list[int]:
        return shuffled(np.arange(len(self.groups)), seed, epoch).tolist()


@dataclass(frozen=True)
class Files(Shard):
    """Whole files, of which the shard keeps one row in `step`, from the row `first` on."""

    files: list[Source]
    as_one_block: bool
    first: int = 0
    step: int = 1

    def blocks(self, order: Sequence[int] | None = None) -> Numbered:
        blocks = self._own_rows(chain.from_iterable(file.blocks() for file in self.files))
        return enumerate([concatenate(list(blocks))] if self.as_one_block else blocks)

    def _own_rows(self, blocks: Iterable[Block]) -> Iterator[Block]:
        passed = 0
        for block in blocks:
            own = np.arange((self.first - passed) % self.step, len(block), self.step)
            passed += len(block)
            # Of the shards that read a bad row, one counts it.
            yield replace(
                block.take(own) if self.step > 1 else block, skipped=block.skipped * (not self.first)
            )


def split(feed: Feed, count: int, *, shuffle: bool) -> list[Shard]:
    """`count` shards that hold every row once."""
    source, whole = feed.source, feed.whole
    if whole is not None and source.in_memory:
        return [Rows(whole.take(np.arange(first, len(whole), count))) for first in range(count)]
    block_bytes, piece_bytes = block_sizes(feed)
    pieces = count * (FEWEST_PIECES if whole is None else MOST_PIECES)
    parts = source.parts(max(1, min(piece_bytes, (feed.size or 0) // pieces)))
    if len(parts) < count * (1 if whole is None else FEWEST_PIECES):
        return _split_files(source, count, small=whole is not None)

    def in_blocks(own: Sequence[Part]) -> list[Sequence[Part]]:
        if whole is not None:
            return [own]
        return dealt(own, block_bytes) if shuffle else _in_turn(own, block_bytes // max(piece_bytes, 1))

    # A shard takes pieces from all over the input, so that it is a fair sample even if the rows are sorted.
    return [Ranges(source.files()[0], in_blocks(parts[first::count])) for first in range(count)]


def _in_turn(parts: Sequence[Part], step: int) -> list[Sequence[Part]]:
    return [parts[first : first + step] for first in range(0, len(parts), step)]


def _split_files(source: Source, count: int, *, small: bool) -> list[Shard]:
    files = source.files()
    if source.seekable:  # So small that it has too few ranges.
        return [Files(files, small, first, count) for first in range(count)]
    if len(files) >= count:
        return [Files(files[first::count], small) for first in range(count)]
    if not small:
        log.warning(
            "%s cannot be read in ranges, so each shard reads a whole file to find its rows. "
            "Plain UTF-8 files, or a file for each shard, are quicker.",
            source.name,
        )
    steps = [len(range(place, count, len(files))) for place in range(len(files))]
    sharing = zip(files, steps, strict=True)
    return [Files([file], small, first, step) for file, step in sharing for first in range(step)]


def file_sizes(paths: Iterable[Path]) -> dict[Path, int]:
    return {path.absolute(): path.stat().st_size for path in paths}


def check_same_files(sizes: dict[Path, int]) -> None:
    """On a worker: refuse to go on unless it has the files that the client saw."""
    for path, size in sizes.items():
        if not path.is_file() or path.stat().st_size != size:
            problem = "has another size on a worker" if path.is_file() else "is missing on a worker"
            raise InputError(f"{path} {problem}. Every machine needs the same files at the same paths.")
