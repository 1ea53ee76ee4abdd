"""A shard on its worker: read once, kept if it fits, and learnt from in each epoch."""

import copy
import threading
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from dask.sizeof import sizeof
from distributed import get_worker

from mistakebound.cluster.shards import Numbered, Shard, check_same_files
from mistakebound.data.block import Block, Table
from mistakebound.data.labels import Classes
from mistakebound.learners import stepwise
from mistakebound.learners.mixing import Share, share_of
from mistakebound.models.encoding import Encoding
from mistakebound.training.calibrating import HELD_OUT_BLOCKS, held_out_rows
from mistakebound.training.epochs import row_order
from mistakebound.training.settings import Settings

# Of a worker's memory limit, for all its shards together. Dask starts to spill at 0.6.
KEPT_SHARE = 0.4
_LABEL_BYTES = 16  # a row's code and weight
_holdings: "weakref.WeakSet[Holding]" = weakref.WeakSet()
_lock = threading.Lock()


@dataclass(frozen=True)
class Terms:
    """What all shards have agreed on."""

    classes: Classes
    encoding: Encoding
    settings: Settings


class Encoded(NamedTuple):
    rows: Any
    codes: np.ndarray
    weights: np.ndarray | None


class Holding:
    """The result of a task, so Dask frees it when the run ends, however it ends.

    What it keeps only saves reading: a task gives the same result with it or without.
    """

    def __init__(self, shard: Shard, place: int, n_shards: int, files: dict[Path, int]) -> None:
        self._shard, self._place, self._n_shards, self._files = shard, place, n_shards, files
        self._kept: dict[int, Block | Encoded] | None = None
        self._bytes = 0
        self._busy = threading.Lock()  # The task of an abandoned round may still be running.
        with _lock:
            _holdings.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Kept rows are never sent or spilled. Reading them again costs no more."""
        return Holding, (self._shard, self._place, self._n_shards, self._files)

    def read(self) -> Iterator[Block]:
        """The raw blocks, which the first epoch will then find in memory."""
        with self._busy:
            yield from (block for _, block in self._keeping(self._read()))

    def learn(self, start: Any, terms: Terms) -> Share:
        """One epoch from the common `start`."""
        learner, settings, epoch = copy.deepcopy(start), terms.settings, start.n_iter_
        order = self._shard.order(settings.seed + self._place, epoch) if settings.shuffle else None
        with self._busy:
            for number, (rows, codes, weights) in self._encoded(order, terms):
                if len(visits := row_order(settings, codes, self._in_run(number), epoch)):
                    stepwise.learn_block(learner, rows, codes, weights, order=visits)
        return share_of(learner)

    def held_out(self, terms: Terms) -> list[Block]:
        """The rows that the epochs have left for calibration."""
        blocks = []
        for number, block in self._read():
            if self._in_run(number) >= HELD_OUT_BLOCKS:
                break
            blocks.append((self._in_run(number), block))
        return list(held_out_rows(blocks, terms.classes, terms.settings.seed))

    def _in_run(self, number: int) -> int:
        """A number for a block that no block of another shard has."""
        return number * self._n_shards + self._place

    def _read(self, order: Sequence[int] | None = None) -> Numbered:
        check_same_files(self._files)
        return self._shard.blocks(order)

    def _encoded(self, order: Sequence[int] | None, terms: Terms) -> Iterator[tuple[int, Encoded]]:
        if (kept := self._kept) is None:
            blocks: Any = self._read(order)
        else:  # Each raw block makes way for its encoded form.
            blocks = ((number, kept.pop(number)) for number in order or sorted(kept))
        return self._keeping((number, _encode(block, terms)) for number, block in blocks)

    def _keeping(self, blocks: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
        kept: dict[int, Any] | None = {}
        self._kept, self._bytes = None, 0
        for number, block in blocks:
            if kept is not None and self._claim(_memory(block.rows) + _LABEL_BYTES * block.rows.shape[0]):
                kept[number] = block
            else:
                kept = None
            yield number, block
        self._kept = kept

    def _claim(self, size: int) -> bool:
        """Take `size` more bytes of the worker's share or, if it has none to spare, give all back."""
        limit = get_worker().memory_manager.memory_limit or np.inf
        with _lock:
            fits = size + sum(holding._bytes for holding in _holdings) <= KEPT_SHARE * limit
            self._bytes = self._bytes + size if fits else 0
        return fits


def _encode(block: Block | Encoded, terms: Terms) -> Encoded:
    if isinstance(block, Encoded):
        return block
    return Encoded(terms.encoding.transform(block.rows), terms.classes.encode(block.labels), block.weights)


def _memory(rows: Any) -> int:
    if isinstance(rows, Table):
        return sum(
            column.nbytes + (sizeof(column.tolist()) if column.dtype == object else 0)
            for column in rows.columns.values()
        )
    return rows.nbytes if isinstance(rows, np.ndarray) else rows.data.nbytes + rows.indices.nbytes
