"""Trains a run's epochs on a Dask cluster, mixing the shards' weights after each."""

import operator
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from numbers import Integral
from typing import Any

from mistakebound.cluster.agreement import agree, joined, survey
from mistakebound.cluster.arrays import is_chunked, open_chunks
from mistakebound.cluster.connection import connected
from mistakebound.cluster.scheduler import ShardScheduler
from mistakebound.cluster.shard_cache import RunSpec, ShardCache
from mistakebound.cluster.shards import file_sizes, split
from mistakebound.data.block import Block
from mistakebound.data.files import File
from mistakebound.data.inputs import paths_in
from mistakebound.errors import InputError
from mistakebound.interrupts import interrupts_deferred
from mistakebound.keywords import notices
from mistakebound.learners.mixing import check_mixable, common_start, mixed, take_in
from mistakebound.models.predictor import Predictor
from mistakebound.progress import Progress
from mistakebound.training.options import RunOptions
from mistakebound.training.rows import RowCourse
from mistakebound.training.run import Run

log = notices(__name__)
Begin = Callable[[Any], Run[RowCourse]]
MAX_SHARDS = 4096
USUAL_SHARDS = 4  # of one file
MOST_UNASKED = 64


def train_on_cluster(data: Any, begin: Begin, options: RunOptions, progress: Progress) -> Predictor:
    """Train the run that `begin(data)` prepares."""
    shards = options.shards
    if shards is not None and not (isinstance(shards, Integral) and 1 <= shards <= MAX_SHARDS):
        raise InputError(f"--shards must be a whole number from 1 to {MAX_SHARDS:,}, not {shards!r}.")
    count = int(shards or _usual_shards(data))
    for file in map(File, paths_in(data)):
        if not file.repeatable:
            raise InputError(f"Workers cannot read {file.name}, which is a pipe. Save it to a file.")
    with connected(options.cluster, most_workers=count) as client:
        chunks = open_chunks(data, client) if is_chunked(data) else None
        run = begin(chunks.inputs if chunks else data)
        course = run.course
        course.model.task.check_cluster()
        check_mixable(course.settings.learner)
        count = _resumed_shards(course.record.shards, shards) if options.resume else count
        course.record = replace(course.record, shards=count)
        if chunks:
            pieces = chunks.split(count, course.model.schema)
        else:
            pieces = split(course.feed, count, shuffle=course.settings.shuffle)
        log.info("Training in %d shard%s.", count, "s" * (count > 1))
        with closing(ShardScheduler(client, pieces, file_sizes(course.feed.source.paths))) as scheduler:
            course.held_out = _held_out(course, scheduler, progress)
            return run.finish(_epochs(run, scheduler, progress))


def _usual_shards(data: Any) -> int:
    """One for each file or chunk. The workers have no say, as the model depends on this number."""
    if is_chunked(data):
        count = (data[0] if isinstance(data, tuple) else data).numblocks[0]
    else:
        count = len(paths_in(data))
    return min(count, MOST_UNASKED) if count > 1 else USUAL_SHARDS


def _resumed_shards(began_with: int | None, asked: int | None) -> int:
    if began_with is None:
        raise InputError("That run began on one machine. Resume it without --cluster, or go on with --from.")
    if asked not in (None, began_with):
        raise InputError(f"--shards is {asked} here, but the run began with {began_with}. Leave it out.")
    return began_with


def _epochs(run: Run[RowCourse], scheduler: ShardScheduler, progress: Progress) -> Iterator[None]:
    course = run.course
    if course.position.epoch == 0:
        show = _shown(progress, "Reading the shards")
        agree(
            course,
            scheduler.reduce(survey, joined, course.model.task, course.model.encoding, course.old, show=show),
        )
    spec = _spec(course)
    while run.epochs_left:
        show = _shown(progress, course.stage)
        share = scheduler.reduce(ShardCache.learn, mixed, common_start(course.model.learner), spec, show=show)
        with interrupts_deferred():
            take_in(course.model.learner, share)
            course.position = replace(
                course.position, examples=share.counts.examples, mistakes=share.counts.mistakes
            )
            run.end_epoch()
        yield


def _held_out(course: RowCourse, scheduler: ShardScheduler, progress: Progress) -> Iterator[Block]:
    yield from scheduler.reduce(
        ShardCache.held_out, operator.add, _spec(course), show=_shown(progress, "Calibrating")
    )


def _spec(course: RowCourse) -> RunSpec:
    return RunSpec(course.model.task, course.model.encoding, course.settings)


def _shown(progress: Progress, stage: str) -> Callable[[float], None]:
    return lambda done: progress(stage, done, 1)
