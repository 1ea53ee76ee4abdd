"""Which of a block's rows are learnt, and which are held out to fit probabilities on."""

from collections.abc import Iterable, Iterator

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.labels import Classes, Labels
from mistakebound.engine.shuffle import shuffled
from mistakebound.errors import InputError
from mistakebound.models.calibration import Calibration, fit_calibration
from mistakebound.models.model import Model
from mistakebound.training.feed import Feed
from mistakebound.training.options import Settings
from mistakebound.training.settings import trained_with

HELD_OUT_BLOCKS = 4
ONE_ROW_IN = 5
MOST_ROWS = 10_000  # of one block; plenty for two numbers a class
ROWS_TO_REFIT = 50  # of each class, before a fit on a fifth of them replaces one on many rows
_NO_EPOCH = 2**40  # a shuffle that no epoch uses


def held_out(codes: np.ndarray, block_number: int, seed: int) -> np.ndarray:
    """A random fifth of each class's rows in the first few blocks, the same in every epoch."""
    if block_number >= HELD_OUT_BLOCKS:
        return np.arange(0)
    order = shuffled(np.arange(len(codes)), seed, _NO_EPOCH + block_number)
    step = max(ONE_ROW_IN, len(codes) // MOST_ROWS)
    return np.sort(order[np.argsort(codes[order], kind="stable")][step - 1 :: step])


def can_refit(old: Model, feed: Feed) -> bool:
    """Whether to fit an old model's probabilities anew. Those of `--calibrate` are, wherever it can work."""
    if trained_with(old).calibrate:
        return _classes_with(ONE_ROW_IN, feed) >= 2
    return _classes_with(ROWS_TO_REFIT, feed) >= len(old.classes)


def _classes_with(rows: int, feed: Feed) -> int:
    return sum(count >= rows for count in Labels.of(feed.sample.labels).counts().values())


def check_enough_rows(feed: Feed) -> None:
    """Refuse now what the calibration would refuse after all the training."""
    if _classes_with(ONE_ROW_IN, feed) < 2:
        where = feed.source.name if feed.whole else f"the sample of {feed.source.name}"
        raise InputError(f"--calibrate needs {ONE_ROW_IN} rows each of two classes, which {where} lacks.")


def held_out_rows(blocks: Iterable[tuple[int, Block]], classes: Classes, seed: int) -> Iterator[Block]:
    return (block.take(held_out(classes.encode(block.labels), number, seed)) for number, block in blocks)


def calibration_on(unlearnt: Iterable[Block], model: Model) -> Calibration:
    scores, truth = [], []
    for block in unlearnt:
        scores.append(model.scores(block.rows))
        truth.append(model.classes.encode(block.labels))
    return fit_calibration(np.concatenate(scores), np.concatenate(truth), model.classes)


def row_order(settings: Settings, codes: np.ndarray, number: int, epoch: int) -> np.ndarray:
    """The rows to learn from the block with this `number`, in their order for `epoch`."""
    rows = np.arange(len(codes))
    if settings.calibrate:
        rows = np.delete(rows, held_out(codes, number, settings.seed))
    return shuffled(rows, settings.seed + (number << 32), epoch) if settings.shuffle else rows
