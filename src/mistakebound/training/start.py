"""The three ways to begin a run on rows: afresh, from an older model, or where one stopped.

`chosen` holds the settings that the user named, and `reading` the arguments of ReadOptions.
"""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mistakebound.data.options import ReadOptions
from mistakebound.data.source import Source, open_source
from mistakebound.data.spool import Spool
from mistakebound.errors import InputError
from mistakebound.features.encoding import learn_encoding
from mistakebound.keywords import notices
from mistakebound.learners.learner import Learner
from mistakebound.learners.parameters import checked
from mistakebound.models.predictor import Predictor
from mistakebound.tasks.course import Start
from mistakebound.tasks.options import Settings
from mistakebound.tasks.record import Position, Record
from mistakebound.tasks.registry import TASKS
from mistakebound.tasks.task import Task, rows_that_count
from mistakebound.training.advice import announce_input
from mistakebound.training.calibrating import HELD_OUT_BLOCKS, check_enough_rows, held_out
from mistakebound.training.feed import Feed, looks_sorted, spooled_if_sorted
from mistakebound.training.fingerprint import fingerprint
from mistakebound.training.options import RunOptions
from mistakebound.training.rows import RowCourse
from mistakebound.training.run import Run, begin_run
from mistakebound.training.settings import carried_over, check_same_columns, check_same_reading, trained_with

log = notices(__name__)
Named = dict[str, Any]
# With --from, so many new rows count as much as the old weights. These count at most so many times as much.
EVEN_ROWS, MOST_ODDS = 300, 4


def begin(data: Any, chosen: Named, reading: Named, options: RunOptions) -> Run[RowCourse]:
    """Check all that can be checked before training, and settle the encoding and the task."""
    return begin_run(_RowStart(data, chosen, reading, options), options)


@dataclass
class _RowStart(Start[RowCourse]):
    data: Any
    chosen: Named
    reading: Named
    options: RunOptions

    model_type, noun = Predictor, "model of rows"

    def fresh(self) -> RowCourse:
        return _fresh(self.data, self.chosen, self.reading, self.options.cluster is not None)

    def further(self, old: Predictor, name: str) -> RowCourse:
        return _from(old, name, self.data, self.chosen, self.reading, self.options)

    def resumed(self, saved: Predictor, name: str) -> RowCourse:
        return _resumed(saved, name, self.data, self.chosen, self.reading)


def _fresh(data: Any, chosen: Named, reading: Named, on_cluster: bool) -> RowCourse:
    source = data if isinstance(data, Source) else open_source(data, ReadOptions(**reading))
    task_type = TASKS[source.schema.task]
    settings = Settings(**(chosen if "learner" in chosen else {**task_type.plain_settings, **chosen}))
    task_type().parameters(settings)  # A wrong name is refused before much reading.
    feed, settings = _feed(source, settings, chosen, may_spool=not on_cluster)
    source, sample = feed.source, feed.sample
    task = task_type.of_rows(sample)
    if settings.calibrate:
        check_enough_rows(task, feed)
    task.check_training_rows(sample, settings, source.name, is_whole=not feed.is_sampled)
    targets = task.encode(sample.labels)
    weights, is_one_block = sample.weights, feed.whole is not None and not on_cluster
    if settings.calibrate and is_one_block:  # Features that drew on these rows' labels would flatter them.
        weights = np.ones(len(sample)) if weights is None else weights.copy()
        weights[held_out(task.strata(targets), 0, settings.seed)] = 0
    encoding = learn_encoding(
        sample.rows,
        scale=settings.scale,
        sampled=feed.is_sampled,
        options=settings,
        hash_bits=source.schema.hash_bits,
        codes=task.strata(targets),
        targets=task.numbers(targets),
        weights=weights,
        hides_held_out=settings.calibrate and not is_one_block,
        seed=settings.seed,
    )
    learner = task.new_learner(task.parameters(settings), encoding.compact(sample.rows[:1]))
    task.begin_training(learner, targets, sample.weights)
    model = Predictor(learner, encoding, task, source.schema)
    announce_input(model, feed)
    return RowCourse(model, feed, _record(feed, settings, reading))


def _from(
    old: Predictor, name: str, data: Any, chosen: Named, reading: Named, options: RunOptions
) -> RowCourse:
    old.require_training()
    settings = carried_over(old, chosen, ("epochs", "seed", "shuffle", "calibrate", "threshold"), name)
    check_same_columns(ReadOptions(**reading), old.record.reading if old.record else {}, old.schema, name)
    old.task.check_settings(settings)
    new_rows = open_source(data, ReadOptions(**reading), schema=old.schema)
    feed, settings = _feed(new_rows, settings, chosen, may_spool=options.cluster is None)
    sample, source = rows_that_count(feed.sample), feed.source.name
    old.task.check_further_rows(sample, source, is_whole=not feed.is_sampled)
    if old.schema.weight and sample.weights is None:
        log.warning("%s lacks the weight column %r, so each row counts once.", source, old.schema.weight)

    learner = copy.deepcopy(old.learner)
    learner.params = checked(learner.params, **settings.schedule)
    if not old.is_finished:
        learner.end_epoch()
    if not options.keep_average:
        has_new_labels = not old.task.is_known(old.task.encode(sample.labels)).all()
        _restart_average(learner, None if has_new_labels or feed.is_sampled else len(sample), settings.epochs)
    old.task.begin_further_training(learner, sample.labels)
    task = _uncalibrated(old.task)
    is_calibrated, by_many_rows = old.task.calibration is not None, not trained_with(old).calibrate
    if is_calibrated and not settings.calibrate:
        log.info("The calibration of %s is dropped, with any threshold.", name)
    elif (
        is_calibrated
        and "calibrate" not in chosen
        and not task.can_recalibrate(sample.labels, replacing_many=by_many_rows)
    ):
        log.info("The calibration of %s is kept, as %s has too few rows to refit it.", name, source)
        task = old.task.with_threshold(settings.threshold)
        settings = replace(settings, calibrate=False, threshold=None)
    elif settings.calibrate:
        check_enough_rows(task, feed)
    was_chosen = old.record is not None and old.record.learner_was_chosen
    record = replace(_record(feed, settings, reading), inherited=True, learner_was_chosen=was_chosen)
    return RowCourse(Predictor(learner, old.encoding, task, old.schema), feed, record, old=old)


def _restart_average(learner: Learner, n_rows: int | None, epochs: int) -> None:
    """Go on from the mean weights. A long average would bury the new rows, so it starts again.

    But the mean over a few rows is mostly their noise, so it then starts with some examples of the old
    weights. AROW needs none, as its variances keep its steps small.
    """
    linear = learner.linear
    before = linear.averaged if linear and "lag" in linear.tables and "sigma" not in linear.tables else 0
    learner.state.restart_from_mean()
    if linear and before and n_rows:
        odds = min(MOST_ODDS, (EVEN_ROWS / n_rows) ** 2)
        linear.start_average(min(before, int(odds * n_rows * epochs)))


def _resumed(saved: Predictor, name: str, data: Any, chosen: Named, reading: Named) -> RowCourse:
    record = saved.record
    assert record
    assert record.position
    chosen, choice, position, task = dict(chosen), record.choice, record.position, _uncalibrated(saved.task)
    # These two kinds of run hold no rows out, so their threshold is not among their settings.
    if choice:
        chosen.pop("calibrate", None)
        kept = choice.threshold if saved.task.calibration is None else saved.task.threshold
        choice = replace(choice, threshold=chosen.pop("threshold", kept))
        task.check_settings(Settings(calibrate=True, threshold=choice.threshold))
    elif record.inherited and saved.task.calibration is not None and not record.settings.calibrate:
        task = saved.task.with_threshold(chosen.pop("threshold", saved.task.threshold))
    settings = carried_over(saved, chosen, ("epochs", "threshold"), name, record.settings)
    check_same_columns(ReadOptions(**reading), record.reading, saved.schema, name)
    if choice:
        reading = {name: value for name, value in choice.added_to(reading).items() if name in reading}
    check_same_reading(reading, record.reading, name)
    reading = record.reading | reading
    is_settled = record.inherited or saved.schema.format == "table"  # Kinds must not be decided anew.
    options = ReadOptions(**reading)
    if not is_settled:
        options = replace(options, task=saved.schema.task)
    source = open_source(data, options, schema=saved.schema if is_settled else None)
    feed, _ = _feed(source, settings, {}, may_spool=record.is_spooled)
    if fingerprint(feed) != record.fingerprint:
        raise InputError(
            f"{feed.source.name} has changed, or is not the input that {name} was training on.\n"
            "Give that input, or use --from to go on with this one."
        )
    is_within_blocks = position.block or (position.row and feed.whole is None)
    if is_within_blocks and feed.source.run_bytes and record.has_format_1_blocks:
        log.warning("An older release cut Parquet into other blocks, so the unfinished epoch starts again.")
        position = Position(epoch=position.epoch)
    saved.learner.params = checked(saved.learner.params, **settings.schedule)
    if record.inherited and record.finished:
        task.begin_further_training(saved.learner, rows_that_count(feed.sample).labels)
    record = replace(
        record,
        settings=settings,
        reading=reading,
        choice=choice,
        importance=None,
        telltales=[],
        has_format_1_blocks=False,
    )
    return RowCourse(replace(saved, task=task), feed, record, position)


def _record(feed: Feed, settings: Settings, reading: Named) -> Record:
    is_spooled = isinstance(feed.source, Spool)
    return Record(settings=settings, reading=reading, fingerprint=fingerprint(feed), is_spooled=is_spooled)


def _uncalibrated(task: Task) -> Task:
    return replace(task, calibration=None, threshold=None)


def _feed(source: Source, settings: Settings, chosen: Named, *, may_spool: bool) -> tuple[Feed, Settings]:
    """The rows, and the settings that they allow."""
    if not source.repeatable:
        if chosen.get("epochs", 1) > 1:
            raise InputError(
                f"{source.name} can be read only once, so it allows one epoch. Save it to a file."
            )
        settings = replace(settings, epochs=1)
    if settings.shuffle and may_spool:
        source = spooled_if_sorted(source)
    first_blocks = HELD_OUT_BLOCKS if settings.calibrate else 0
    feed = Feed(source, shuffle=settings.shuffle, first_blocks=first_blocks, features=settings)
    if not settings.shuffle and looks_sorted(feed.groups(feed.sample)):
        log.warning(
            "The rows of %s look sorted by label, which favours the last label. Leave out --no-shuffle.",
            source.name,
        )
    return feed, settings
