"""Begins a run with the options that the search found best, and keeps a record of why."""

import logging
import math
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from mistakebound.auto.columns import recast
from mistakebound.auto.search import Search, with_smaller_steps
from mistakebound.auto.trials import FEWEST_ROWS, Candidate, Named, Outcome, Trials
from mistakebound.data.options import ReadOptions
from mistakebound.data.source import Source, open_source
from mistakebound.data.spool import Spool
from mistakebound.keywords import notices
from mistakebound.options import as_flags
from mistakebound.progress import Progress
from mistakebound.tasks.options import Settings
from mistakebound.tasks.record import Choice
from mistakebound.tasks.registry import TASKS
from mistakebound.tasks.task import Task
from mistakebound.training import advice
from mistakebound.training.checkpoints import Checkpoints
from mistakebound.training.feed import spooled, spooled_if_sorted
from mistakebound.training.options import RunOptions
from mistakebound.training.pool import Pool
from mistakebound.training.rows import RowCourse
from mistakebound.training.run import Run
from mistakebound.training.start import begin

log = notices(__name__)


def begin_auto(
    data: Any, chosen: Named, reading: Named, options: RunOptions, progress: Progress
) -> Run[RowCourse]:
    """As `start.begin`. The run learns from all rows, since its probabilities come from the trials."""
    if options.resume:  # The checkpoint holds the choice.
        return begin(data, chosen, reading, options)
    asked = Settings(**dict[str, Any](calibrate=True) | chosen)
    fixed = {name: value for name, value in chosen.items() if name not in ("calibrate", "threshold")}
    if options.model is not None:
        Checkpoints(options.model, 0)  # Refuses now a path that could not be saved to.
    source = _opened(data, reading, asked, options)
    if not source.repeatable:
        fixed.setdefault("epochs", 1)
    sample = source.sample()
    with _without_repeated_warnings():  # The run gives them.
        task = TASKS[source.schema.task].of_rows(sample)
        task.check_training_rows(sample, asked, source.name, is_whole=source.sample_is_whole)
    if options.cluster is not None:
        task.check_cluster()
    if _is_too_small(task, source):
        return _begin_without_search(source, task, fixed, asked, reading, options)

    trials = Trials(data, source, task, ReadOptions(**reading), options, asked.seed, Pool(progress=progress))
    task = trials.task
    search = Search(trials, Candidate(fixed), on_cluster=options.cluster is not None)
    best = search.run()
    choice = _choice(best, search, trials, fixed, asked)
    shows_skill = task.shows_skill(trials.truth, best.scores)
    if best.candidate.kinds:
        source = _read_otherwise(source, data, choice.added_to(reading), best.candidate)
    del search, trials, sample  # Their rows make room for the run's.
    run = begin(source, choice.settings, choice.added_to(reading), options)
    if choice.calibration:
        choice = replace(choice, calibration=run.course.model.task.calibration_from(task, choice.calibration))
    run.course.record = replace(
        run.course.record, choice=choice, learner_was_chosen=_leaves_learner_open(fixed)
    )
    if not shows_skill and "target" not in reading and advice.may_be_the_wrong_target(run.course.feed):
        advice.doubt_the_target(source.schema.target)
    return run


def _opened(data: Any, reading: Named, asked: Settings, options: RunOptions) -> Source:
    source = open_source(data, ReadOptions(**reading))
    if not source.repeatable and source.sample_is_whole:  # A short pipe can be learnt as a file is.
        return spooled(source)
    return spooled_if_sorted(source) if asked.shuffle and options.cluster is None else source


def _read_otherwise(source: Source, data: Any, reading: Named, best: Candidate) -> Source:
    if isinstance(source, Spool) and not source.can_reopen:
        schema = replace(source.schema, kinds=source.schema.kinds | best.kinds)
        return source.converted(schema, lambda rows: recast(rows, best.kinds))
    with _without_repeated_warnings():
        return open_source(data, replace(ReadOptions(**reading), task=source.schema.task))


def _is_too_small(task: Task, source: Source) -> bool:
    sample = source.sample()
    count = len(sample) if sample.weights is None else int((sample.weights > 0).sum())
    return count < FEWEST_ROWS or len(task.groups(sample.labels).counts()) < 2


def _begin_without_search(
    source: Source, task: Task, fixed: Named, asked: Settings, reading: Named, options: RunOptions
) -> Run[RowCourse]:
    metric = task.metric(options.metric, task.encode(source.sample().labels), source.schema)
    log.info("%s has too few rows to choose on, so it gets the usual learner.", source.name)
    run = begin(source, fixed, reading, options)
    run.course.record = replace(run.course.record, learner_was_chosen=_leaves_learner_open(fixed))
    if asked.calibrate:
        choice = Choice(
            settings=fixed, metric=metric.name, metric_title=metric.title, threshold=asked.threshold
        )
        run.course.record = replace(run.course.record, choice=choice)
    return run


def _choice(best: Outcome, search: Search, trials: Trials, fixed: Named, asked: Settings) -> Choice:
    settings, task = _settings_for_all_rows(best, trials, fixed), trials.task
    if asked.calibrate:
        with_threshold = Settings(**settings, calibrate=True, threshold=asked.threshold)
        task = task.calibrated_by_trial(best.scores, trials.truth, with_threshold)
    choice = Choice(
        settings=settings,
        reading={"kinds": best.candidate.kinds} if best.candidate.kinds else {},
        metric=trials.metric.name,
        metric_title=trials.metric.title,
        rows=len(trials.truth),
        held_out=trials.held_out_title,
        time=trials.time_column,
        score=best.score,
        baseline=trials.baseline(),
        remarks=task.remarks(trials.truth, best.scores, trials.metric.name),
        trials=[{"options": _options_of(each, fixed), "score": each.score} for each in search.outcomes],
        calibration=None if task.calibration is None else task.calibration.to_json(),
        threshold=task.threshold,
    )
    log.debug("Trials, by %s on %s %s rows:", choice.metric_title, f"{choice.rows:,}", choice.held_out)
    for trial in choice.trials:
        log.debug("  %.4f  %s", trial["score"], trial["options"])
    return choice


def _settings_for_all_rows(best: Outcome, trials: Trials, fixed: Named) -> Named:
    # More rows than the sample's give as many steps in fewer epochs.
    epochs = fixed.get("epochs", math.ceil(best.epochs * trials.share**0.5))
    settings = best.candidate.settings | {"epochs": epochs}
    # Copies of the sample's rows are like more epochs, and would overfit. So each step gets smaller.
    parameter, ladder = trials.task.ladders.get(settings["learner"], ("", ()))
    is_tuned = parameter in settings.get("params", {}) and parameter not in fixed.get("params", {})
    if is_tuned and (excess := trials.repeats() * epochs / best.epochs) >= 2:
        value = with_smaller_steps(settings["params"][parameter], ladder, excess)
        settings["params"] = settings["params"] | {parameter: value}
    return settings


def _leaves_learner_open(fixed: Named) -> bool:
    return "learner" not in fixed and not fixed.get("params")


def _options_of(outcome: Outcome, fixed: Named) -> str:
    settings = outcome.candidate.settings | {"epochs": outcome.epochs}
    own = {name: value for name, value in settings.items() if fixed.get(name) != value}
    return shlex.join(as_flags(own)) + (", codes as categories" if outcome.candidate.kinds else "")


@contextmanager
def _without_repeated_warnings() -> Iterator[None]:
    loggers = [logging.getLogger(f"mistakebound.{name}") for name in ("data", "tasks")]
    levels = [each.level for each in loggers]
    for each in loggers:
        each.setLevel(logging.ERROR)
    try:
        yield
    finally:
        for each, level in zip(loggers, levels, strict=True):
            each.setLevel(level)
