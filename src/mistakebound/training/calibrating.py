"""Holds rows out of training, and fits the calibration on them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.labels import Classes, Labels
from mistakebound.engine.shuffle import shuffled
from mistakebound.errors import InputError
from mistakebound.models.bundle import Bundle
from mistakebound.models.calibration import fit_calibration
from mistakebound.training.feed import Feed
from mistakebound.training.settings import Settings

HELD_OUT_BLOCKS = 4
ONE_ROW_IN = 5
MOST_ROWS = 10_000  # of one block; plenty for two numbers a class
_NO_EPOCH = 2**40  # a shuffle that no epoch uses


def held_out(codes: np.ndarray, block_number: int, seed: int) -> np.ndarray:
    """A random fifth of each class's rows in the first few blocks, the same in every epoch."""
    if block_number >= HELD_OUT_BLOCKS:
        return np.arange(0)
    order = shuffled(np.arange(len(codes)), seed, _NO_EPOCH + block_number)
    step = max(ONE_ROW_IN, len(codes) // MOST_ROWS)
    return np.sort(order[np.argsort(codes[order], kind="stable")][step - 1 :: step])


def check_enough_rows(feed: Feed) -> None:
    """Refuse now what the calibration would refuse after all the training."""
    if sum(count >= ONE_ROW_IN for count in Labels.of(feed.sample.labels).counts().values()) < 2:
        where = feed.source.name if feed.whole else f"the sample of {feed.source.name}"
        raise InputError(f"--calibrate needs {ONE_ROW_IN} rows each of two classes, which {where} lacks.")


def held_out_rows(blocks: Iterable[tuple[int, Block]], classes: Classes, seed: int) -> Iterator[Block]:
    return (block.take(held_out(classes.encode(block.labels), number, seed)) for number, block in blocks)


def calibrated(bundle: Bundle, unlearnt: Iterable[Block], settings: Settings) -> Bundle:
    scores, truth = [], []
    for block in unlearnt:
        scores.append(bundle.scores(block.rows))
        truth.append(bundle.classes.encode(block.labels))
    calibration = fit_calibration(np.concatenate(scores), np.concatenate(truth), bundle.classes)
    return replace(bundle, calibration=calibration, threshold=settings.threshold)
