"""Agrees the labels, width and encoding before the first epoch, from what each shard finds in its rows."""

import logging
from collections import Counter
from dataclasses import dataclass

import numpy as np

from mistakebound.cluster.holding import Holding
from mistakebound.data.labels import Classes
from mistakebound.features.encoding import Encoding
from mistakebound.models.model import Model
from mistakebound.training.advice import Seen
from mistakebound.training.run import Run

log = logging.getLogger(__name__)
# Shards are uneven if this share of the rows would have to move to give all the same mix of labels.
UNEVEN = 0.25
ENOUGH_ROWS = 20  # for each class and shard, to tell that from chance


@dataclass(frozen=True)
class Survey:
    """What some shards hold."""

    encoding: Encoding  # the sample's, extended by their rows
    shards: tuple[Seen, ...]
    index_zero: bool
    skipped: int


def survey(holding: Holding, encoding: Encoding, old: Model | None) -> Survey:
    seen, index_zero, skipped = Seen(), False, 0
    for _, block in holding.read():
        seen, skipped = seen + Seen.of(block, old), skipped + block.skipped
        encoding, index_zero = encoding.extended(block.rows), index_zero or block.uses_index_zero()
    return Survey(encoding, (seen,), index_zero, skipped)


def joined(first: Survey, second: Survey) -> Survey:
    return Survey(
        first.encoding.merged(second.encoding),
        first.shards + second.shards,
        first.index_zero or second.index_zero,
        first.skipped + second.skipped,
    )


def agree(run: Run, found: Survey) -> None:
    """Give the model a place for all that the shards hold, and say what one machine's first epoch would."""
    run.feed.source.report_skipped(found.skipped)
    seen = sum(found.shards, Seen())
    classes = run.model.classes.extended(np.fromiter(seen.labels, object, len(seen.labels)))
    run.make_room(classes, run.model.encoding.merged(found.encoding), found.index_zero)
    run.see(seen)
    if _uneven(np.array([_by_class(shard.labels, classes) for shard in found.shards])):
        log.warning(
            "The shards hold very different shares of the labels, which slows learning. "
            "Spread each label over the files or chunks, or give plain text files."
        )


def _by_class(labels: Counter, classes: Classes) -> np.ndarray:
    counts = np.zeros(len(classes), np.int64)
    for name, count in labels.items():
        counts[classes.index(name)] += count
    return counts


def _uneven(counts: np.ndarray) -> bool:
    total = counts.sum()
    even = np.outer(counts.sum(axis=1), counts.sum(axis=0) / total)
    return bool(total >= ENOUGH_ROWS * counts.size and np.abs(counts - even).sum() / 2 >= UNEVEN * total)
