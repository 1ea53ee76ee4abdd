"""Agrees the labels, width and encoding before the first epoch, from what each shard finds in its rows."""

import logging
from collections import Counter
from dataclasses import dataclass

import numpy as np

from mistakebound.cluster.holding import Holding
from mistakebound.data.labels import Classes, Labels
from mistakebound.features.encoding import Encoding, merged
from mistakebound.learners.state import check_size
from mistakebound.models.bundle import Bundle
from mistakebound.training.epochs import make_room
from mistakebound.training.run import Run
from mistakebound.training.watch import FirstEpoch, count_changes, count_correct

log = logging.getLogger(__name__)
# Shards are uneven if this share of the rows would have to move to give all the same mix of labels.
UNEVEN = 0.25
ENOUGH_ROWS = 20  # for each class and shard, to tell that from chance


@dataclass(frozen=True)
class Survey:
    """What some shards hold."""

    encoding: Encoding  # the sample's, extended by their rows
    labels: tuple[Counter, ...]  # for each shard, the number of rows of each label
    index_zero: bool
    tallies: Counter  # of rows that were skipped, that change the label, and that an old model got right


def survey(holding: Holding, encoding: Encoding, old: Bundle | None) -> Survey:
    labels: Counter = Counter()
    tallies: Counter = Counter()
    index_zero = False
    for _, block in holding.read():
        own = Labels.of(block.labels)
        labels.update(own.counts())
        tallies.update(
            skipped=block.skipped, changes=count_changes(own.codes), hits=count_correct(old, block)
        )
        encoding, index_zero = encoding.extended(block.rows), index_zero or block.uses_index_zero()
    return Survey(encoding, (labels,), index_zero, tallies)


def joined(first: Survey, second: Survey) -> Survey:
    return Survey(
        merged(first.encoding, second.encoding),
        first.labels + second.labels,
        first.index_zero or second.index_zero,
        first.tallies + second.tallies,
    )


def agree(run: Run, found: Survey) -> None:
    """Give the model a place for all that the shards hold, and say what one machine's first epoch would."""
    run.feed.source.report_skipped(found.tallies["skipped"])
    names = list(dict.fromkeys(name for labels in found.labels for name in labels))
    classes = run.bundle.classes.extended(np.fromiter(names, object, len(names)))
    check_size(len(classes), found.encoding.n_features)
    make_room(run, classes, merged(run.bundle.encoding, found.encoding), found.index_zero)

    counts = np.array([_by_class(labels, classes) for labels in found.labels])
    watch = FirstEpoch(run)
    watch.add(counts.sum(axis=0), found.tallies["changes"], found.tallies["hits"])
    watch.report()
    if _uneven(counts):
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
