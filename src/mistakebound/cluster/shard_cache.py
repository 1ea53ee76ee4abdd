"""A shard on its worker: read once, kept if it fits, and learnt from in each epoch."""

import copy
import threading
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from distributed import get_worker

from mistakebound.cluster.shards import Numbered, Shard, check_same_files
from mistakebound.data.block import Block
from mistakebound.features.encoding import Encoding
from mistakebound.learners.learner import Learner
from mistakebound.learners.mixing import Share, share_of
from mistakebound.tasks.options import Settings
from mistakebound.tasks.task import Task
from mistakebound.training.calibrating import HELD_OUT_BLOCKS, held_out_rows, row_order

T = TypeVar("T")
# Of its memory limit, up to which a worker keeps shards. Dask starts to spill at 0.7, and pauses at 0.8.
KEPT_SHARE = 0.6


@dataclass(frozen=True)
class RunSpec:
    """What all shards have agreed on."""

    task: Task
    encoding: Encoding
    settings: Settings


class ShardCache:
    """The result of a task, so Dask frees it when the run ends, however it ends.

    What it keeps only saves reading: a task gives the same result with it or without.
    """

    def __init__(self, shard: Shard, place: int, n_shards: int, files: dict[Path, int]) -> None:
        self._shard, self._place, self._n_shards, self._files = shard, place, n_shards, files
        self._raw: dict[int, Block] = {}
        self._encoded: dict[int, Block] = {}
        self._busy = threading.Lock()  # The task of an abandoned round may still be running.

    def __reduce__(self) -> tuple[Any, ...]:
        """Kept rows are never sent or spilled. Reading them again costs no more."""
        return ShardCache, (self._shard, self._place, self._n_shards, self._files)

    def read(self) -> Numbered:
        """The raw blocks, which the first epoch will then find in memory."""
        with self._busy:
            self._raw = yield from _keeping(iter(self._raw.items()) if self._raw else self._read())

    def learn(self, start: Learner, spec: RunSpec) -> Share:
        """One epoch from the common `start`."""
        learner, settings, epoch = copy.deepcopy(start), spec.settings, start.epochs
        order = self._shard.order(settings.seed + self._place, epoch) if settings.shuffle else None
        with self._busy:
            for number, block in self._blocks(order, spec, learner):
                strata = spec.task.strata(block.labels)
                if len(visits := row_order(settings, strata, self._in_run(number), epoch)):
                    learner.learn(block.rows, block.labels, block.weights, visits)
        return share_of(learner)

    def held_out(self, spec: RunSpec) -> list[Block]:
        """The rows that the epochs have left for calibration."""
        blocks = []
        for number, block in self._read():
            if self._in_run(number) >= HELD_OUT_BLOCKS:
                break
            blocks.append((self._in_run(number), block))
        return list(held_out_rows(blocks, spec.task, spec.settings.seed))

    def _in_run(self, number: int) -> int:
        """A number for a block that no block of another shard has."""
        return number * self._n_shards + self._place

    def _read(self, order: Sequence[int] | None = None) -> Numbered:
        check_same_files(self._files)
        return self._shard.blocks(order)

    def _blocks(self, order: Sequence[int] | None, spec: RunSpec, learner: Learner) -> Numbered:
        if self._encoded:
            yield from ((number, self._encoded[number]) for number in order or sorted(self._encoded))
            return
        raw, self._raw = self._raw, {}
        # Each raw block makes way for its encoded form.
        blocks = ((number, raw.pop(number)) for number in order or sorted(raw)) if raw else self._read(order)
        self._encoded = yield from _keeping(
            (number, _encode(block, spec, learner)) for number, block in blocks
        )


def _keeping(blocks: Iterator[tuple[int, T]]) -> Generator[tuple[int, T], None, dict[int, T]]:
    """Pass `blocks` on. Then return them all or, if the worker ran short of memory, none."""
    worker, kept, fits = get_worker(), {}, True
    most = KEPT_SHARE * (worker.memory_manager.memory_limit or np.inf)
    for number, block in blocks:
        kept[number] = block
        if not (fits := fits and worker.monitor.get_process_memory() <= most):
            kept.clear()
        yield number, block
    return kept


def _encode(block: Block, spec: RunSpec, learner: Learner) -> Block:
    rows = learner.prepare(spec.encoding.compact(block.rows)) if len(block) else block.rows
    return replace(block, rows=rows, labels=spec.task.encode(block.labels))
