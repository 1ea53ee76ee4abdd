"""Which of a block's rows are learnt, and which are held out to fit probabilities on."""

from collections.abc import Iterable, Iterator

import numpy as np

from mistakebound.data.block import Block, concatenate
from mistakebound.engine.shuffle import shuffled
from mistakebound.errors import InputError
from mistakebound.models.predictor import Predictor
from mistakebound.tasks.options import Settings
from mistakebound.tasks.task import Targets, Task, rows_that_count
from mistakebound.training.feed import Feed

HELD_OUT_BLOCKS = 4
ONE_ROW_IN = 5
MOST_ROWS = 10_000  # of one block; plenty for two numbers a class
_NO_EPOCH = 2**40  # a shuffle that no epoch uses


def held_out(strata: np.ndarray, block_number: int, seed: int) -> np.ndarray:
    """A random fifth of each stratum's rows in the first few blocks, the same in every epoch."""
    if block_number >= HELD_OUT_BLOCKS:
        return np.arange(0)
    order = shuffled(np.arange(len(strata)), seed, _NO_EPOCH + block_number)
    step = max(ONE_ROW_IN, len(strata) // MOST_ROWS)
    return np.sort(order[np.argsort(strata[order], kind="stable")][step - 1 :: step])


def check_enough_rows(task: Task, feed: Feed) -> None:
    """Refuse now what the calibration would refuse after all the training."""
    if not task.can_calibrate(rows_that_count(feed.sample).labels):
        where = feed.source.name if feed.whole is not None else f"the sample of {feed.source.name}"
        raise InputError(f"--calibrate needs {task.rows_to_calibrate}, which {where} lacks.")


def held_out_rows(blocks: Iterable[tuple[int, Block]], task: Task, seed: int) -> Iterator[Block]:
    for number, block in blocks:
        yield block.take(held_out(task.strata(task.encode(block.labels)), number, seed))


def scores_and_targets(blocks: Iterable[Block], model: Predictor) -> tuple[np.ndarray, Targets]:
    rows = rows_that_count(concatenate(list(blocks)))
    return model.scores(rows.rows), model.task.encode(rows.labels)


def row_order(settings: Settings, strata: np.ndarray, number: int, epoch: int) -> np.ndarray:
    """The rows to learn from the block with this `number`, in their order for `epoch`."""
    rows = np.arange(len(strata))
    if settings.calibrate:
        rows = np.delete(rows, held_out(strata, number, settings.seed))
    return shuffled(rows, settings.seed + (number << 32), epoch) if settings.shuffle else rows
