"""Agrees the labels, width and encoding before the first epoch, from what each shard finds in its rows."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from mistakebound.cluster.shard_cache import ShardCache
from mistakebound.data.labels import identity
from mistakebound.features.encoding import Encoding
from mistakebound.keywords import notices
from mistakebound.models.predictor import Predictor
from mistakebound.tasks.task import Task
from mistakebound.training.rows import Credit, RowCourse

log = notices(__name__)
# Shards are uneven if this share of the rows would have to move to give all the same mix of labels.
UNEVEN = 0.25
ENOUGH_ROWS = 20  # for each class and shard, to tell that from chance


@dataclass(frozen=True)
class Survey:
    """What some shards hold."""

    task: Task  # the sample's, extended by their rows
    encoding: Encoding  # likewise
    groups: tuple[Counter, ...]  # the rows of each class, shard by shard
    old_credit: Credit
    index_zero: bool
    skipped: int


def survey(cache: ShardCache, task: Task, encoding: Encoding, old: Predictor | None) -> Survey:
    groups, credit, index_zero, skipped = Counter[object](), Credit(), False, 0
    for _, block in cache.read():
        skipped += block.skipped
        if not len(block):
            continue
        for name, count in task.groups(block.labels).counts().items():
            groups[identity(name)] += count
        if old:
            credit += Credit.of(old, block)
        task, encoding = task.extended(block.labels), encoding.extended(block.rows)
        index_zero = index_zero or block.uses_index_zero()
    return Survey(task, encoding, (groups,), credit, index_zero, skipped)


def joined(first: Survey, second: Survey) -> Survey:
    return Survey(
        first.task.merged(second.task),
        first.encoding.merged(second.encoding),
        first.groups + second.groups,
        first.old_credit + second.old_credit,
        first.index_zero or second.index_zero,
        first.skipped + second.skipped,
    )


def agree(course: RowCourse, found: Survey) -> None:
    """Give the model a place for all that the shards hold, and say what one machine's first epoch would."""
    course.feed.source.report_skipped(found.skipped)
    model, course.old_credit = course.model, found.old_credit
    course.make_room(model.task.merged(found.task), model.encoding.merged(found.encoding), found.index_zero)
    names = list(sum(found.groups, Counter()))
    if _uneven(np.array([[shard[name] for name in names] for shard in found.groups])):
        log.warning(
            "The shards hold very different shares of the labels, which slows learning. "
            "Spread each label over the files or chunks, or give plain text files."
        )


def _uneven(counts: np.ndarray) -> bool:
    total = counts.sum()
    even = np.outer(counts.sum(axis=1), counts.sum(axis=0) / total)
    return bool(total >= ENOUGH_ROWS * counts.size and np.abs(counts - even).sum() / 2 >= UNEVEN * total)
