"""What the first epoch reveals besides the model: sorted rows, and how an older model does on them."""

import logging

import numpy as np

from mistakebound.data.block import Block
from mistakebound.models.bundle import Bundle
from mistakebound.training.run import Run

log = logging.getLogger(__name__)
ENOUGH_CHANGES = 20


def count_changes(codes: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(codes)))


def count_correct(old: Bundle | None, block: Block) -> int:
    if old is None:
        return 0
    return int(np.count_nonzero(old.codes(old.scores(block.rows)) == old.classes.encode(block.labels)))


class FirstEpoch:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._may_be_sorted = run.position.epoch == 0 and not run.feed.mixes
        self._counts = np.zeros(0, np.int64)
        self._changes = self._rows = self._old_correct = 0

    def see(self, block: Block, codes: np.ndarray) -> None:
        if self._run.old or self._may_be_sorted:
            self.add(np.bincount(codes), count_changes(codes), count_correct(self._run.old, block))

    def add(self, counts: np.ndarray, changes: int, old_correct: int) -> None:
        """Take in more rows: how many of each class, their changes of label, and the old model's hits."""
        self._counts = np.pad(self._counts, (0, max(0, len(counts) - len(self._counts))))
        self._counts[: len(counts)] += counts
        self._rows += int(counts.sum())
        self._changes += changes
        self._old_correct += old_correct
        if self._may_be_sorted and self._looks_sorted():
            self._may_be_sorted = False
            self._warn()

    def report(self) -> None:
        if self._run.old:
            score, rows = self._old_correct / self._rows, f"{self._rows:,}"
            log.info("The old model's accuracy on the %s new rows is %.4f.", rows, score)
            self._run.old = None

    def _looks_sorted(self) -> bool:
        """Whether the label has changed from row to row far less often than it would by chance."""
        by_chance = self._rows - np.square(self._counts, dtype=float).sum() / max(self._rows, 1)
        return bool(by_chance >= ENOUGH_CHANGES and self._changes < by_chance / 10)

    def _warn(self) -> None:
        if self._run.settings.shuffle:
            advice = (
                "It can be shuffled only within blocks. Shuffle it first, or train from an uncompressed file."
            )
        else:
            advice = "Leave out --no-shuffle."
        name = self._run.feed.source.name
        log.warning("The rows of %s look sorted by label, which favours the last label. %s", name, advice)
