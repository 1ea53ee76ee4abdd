"""Agrees the labels, width and encoding before the first epoch, from what each shard finds in its rows."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mistakebound.cluster.holding import Holding
from mistakebound.data.block import Table
from mistakebound.data.labels import Classes, Labels
from mistakebound.learners.state import check_size
from mistakebound.models.bundle import Bundle
from mistakebound.models.encoding import Encoding
from mistakebound.models.table_encoding import TableEncoding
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
        _union(first.encoding, second.encoding),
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
    make_room(run, classes, _union(run.bundle.encoding, found.encoding), found.index_zero)

    counts = np.array([_by_class(labels, classes) for labels in found.labels])
    watch = FirstEpoch(run)
    watch.add(counts.sum(axis=0), found.tallies["changes"], found.tallies["hits"])
    watch.report()
    if _uneven(counts):
        log.warning(
            "The shards hold very different shares of the labels, which slows learning. "
            "Spread each label over the files or chunks, or give plain text files."
        )


def _union(first: Any, second: Any) -> Encoding:
    """Two extensions of one encoding as one. A scale that both chose is the larger of the two."""
    if first.scaling:
        spreads = first.scaling.spread, second.scaling.spread
        width = max(map(len, spreads))
        spread = np.maximum(*(np.pad(spread, (0, width - len(spread))) for spread in spreads))
        first = replace(first, scaling=replace(first.scaling, spread=spread))
    if isinstance(first, TableEncoding):
        return first.extended(_every_value(second))
    return replace(first, n_features=max(first.n_features, second.n_features))


def _every_value(encoding: TableEncoding) -> Table:
    """Columns that hold each category and gap that `encoding` has an indicator for, and no other number."""
    columns = {
        name: np.array([np.nan if values else 0.0])
        if name in encoding.numbers
        else np.array([*values], object)
        for name, values in encoding.places.items()
    }
    return Table(columns, encoding.kinds)


def _by_class(labels: Counter, classes: Classes) -> np.ndarray:
    counts = np.zeros(len(classes), np.int64)
    for name, count in labels.items():
        counts[classes.index(name)] += count
    return counts


def _uneven(counts: np.ndarray) -> bool:
    total = counts.sum()
    even = np.outer(counts.sum(axis=1), counts.sum(axis=0) / total)
    return bool(total >= ENOUGH_ROWS * counts.size and np.abs(counts - even).sum() / 2 >= UNEVEN * total)
