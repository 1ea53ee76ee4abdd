"""The three ways to begin a run: afresh, from an older model, or where one stopped.

`given` holds the settings that the user named, and `reading` the arguments of ReadOptions.
"""

import copy
import logging
from dataclasses import replace
from typing import Any

import numpy as np

from mistakebound.data.labels import Classes
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.source import Source, open_source
from mistakebound.data.table import Table
from mistakebound.errors import InputError, listed
from mistakebound.features.encoding import learn_encoding
from mistakebound.learners import stepwise
from mistakebound.learners.state import check_size
from mistakebound.models.bundle import Bundle, check_threshold
from mistakebound.training.arguments import is_finished
from mistakebound.training.calibrating import HELD_OUT_BLOCKS, check_enough_rows
from mistakebound.training.class_weights import suggest_balancing, weights_by_code
from mistakebound.training.describe import announce_input, point_out_ids
from mistakebound.training.feed import Feed
from mistakebound.training.fingerprint import fingerprint
from mistakebound.training.run import Position, Run
from mistakebound.training.settings import Settings, carried_over, check_same_columns, check_same_reading

log = logging.getLogger(__name__)
Options = dict[str, Any]


def fresh_run(data: Any, given: Options, reading: Options) -> Run:
    settings = Settings(**given)
    settings.estimator()  # A wrong name is refused before any reading.
    source = _open(data, reading)
    settings = _one_epoch_for_pipes(settings, given, source)
    feed = _feed(source, settings)
    sample, sampled = feed.sample, feed.whole is None and not source.sample_is_whole
    classes = Classes.of(sample.labels)
    codes = classes.encode(sample.labels)
    counts, totals = np.bincount(codes), np.bincount(codes, sample.weights)
    _check_classes(classes, counts, source.name, sampled)
    if settings.threshold is not None:
        check_threshold(settings.threshold, max(len(classes), 2))
    if not totals.any() and not sampled:
        raise InputError(f"Every row of {source.name} has weight 0, so there is nothing to learn from.")
    check_size(len(classes), sample.rows.shape[1])
    encoding = learn_encoding(sample.rows, scale=settings.scale, sampled=sampled)

    estimator = settings.estimator(weights_by_code(settings.class_weight, classes))
    dtype = np.float32 if encoding.transform(sample.rows[:1]).dtype == np.float32 else np.float64
    stepwise.start(estimator, np.arange(len(classes)), encoding.n_features, dtype=dtype, class_counts=totals)
    bundle = Bundle(estimator, encoding, classes, source.schema)
    announce_input(bundle, source.name, len(sample), sampled=sampled)
    if isinstance(sample.rows, Table):
        point_out_ids(sample.rows)
    if settings.class_weight is None and sample.weights is None:
        suggest_balancing(classes, counts)
    return Run(bundle, feed, settings, reading, fingerprint(feed))


def run_from(old: Bundle, name: str, data: Any, given: Options, reading: Options, keep_average: bool) -> Run:
    """Go on training `old`, which is left as it is, on new rows."""
    settings = carried_over(old, given, ("epochs", "seed", "shuffle", "calibrate", "threshold"), name)
    check_same_columns(ReadOptions(**reading), old.training.get("reading", {}), old.schema, name)
    if settings.threshold is not None:
        check_threshold(settings.threshold, len(old.classes))
    source = _open(data, reading, old.schema)
    settings = _one_epoch_for_pipes(settings, given, source)
    feed = _feed(source, settings)
    unseen = old.classes.unseen(feed.sample.labels)
    # A batch of one new label is a new class. Several with none known are more likely the wrong column.
    old.classes.check(
        [*unseen, old.classes.names[0]] if len(unseen) == 1 else feed.sample.labels, source.name
    )

    if old.schema.weight and feed.sample.weights is None:
        log.warning("%s lacks the weight column %r, so each row counts once.", source.name, old.schema.weight)

    estimator = copy.deepcopy(old.estimator).set_params(**settings.schedule)
    stepwise.renumber_classes(estimator)
    if not is_finished(old):
        stepwise.end_epoch(estimator)
    if not keep_average:
        stepwise.restart_average(estimator)
    if old.calibration and not settings.calibrate:
        log.info("The calibration of %s is dropped, with any threshold.", name)
    bundle = Bundle(estimator, old.encoding, old.classes, old.schema)
    return Run(bundle, feed, settings, reading, fingerprint(feed), inherited=True, old=old)


def resumed_run(saved: Bundle, name: str, data: Any, given: Options, reading: Options) -> Run:
    record = saved.training
    if record.get("fingerprint") is None:
        origin = "was trained from a pipe" if record else "was not made by train"
        raise InputError(f"{name} {origin}, so it cannot be resumed. Train it further with --from.")
    settings = carried_over(saved, given, ("epochs", "threshold"), name)
    position = Position(**record["position"])
    if settings.epochs < position.epoch + bool(position.block or position.row):
        raise InputError(f"{name} is already past --epochs {settings.epochs}.")
    check_same_columns(ReadOptions(**reading), record["reading"], saved.schema, name)
    check_same_reading(reading, record["reading"], name)
    reading = record["reading"] | reading
    feed = _feed(_open(data, reading, saved.schema if record["inherited"] else None), settings)
    if fingerprint(feed) != record["fingerprint"]:
        raise InputError(
            f"{feed.source.name} has changed, or is not the input that {name} was training on.\n"
            "Give that input, or use --from to go on with this one."
        )
    log.info("Resuming %s after %d of %d epochs.", name, position.epoch, settings.epochs)
    saved.estimator.set_params(**settings.schedule)
    bundle = replace(saved, calibration=None, threshold=None)
    kept = {name: record[name] for name in ("fingerprint", "inherited", "dev_fingerprint")}
    return Run(bundle, feed, settings, reading, position=position, shards=record.get("shards"), **kept)


def _open(data: Any, reading: Options, schema: Schema | None = None) -> Source:
    return open_source(data, ReadOptions(**reading), schema=schema)


def _feed(source: Source, settings: Settings) -> Feed:
    feed = Feed(source, shuffle=settings.shuffle, first_blocks=HELD_OUT_BLOCKS * settings.calibrate)
    if settings.calibrate:
        check_enough_rows(feed)
    return feed


def _one_epoch_for_pipes(settings: Settings, given: Options, source: Source) -> Settings:
    if source.repeatable:
        return settings
    if given.get("epochs", 1) > 1:
        raise InputError(f"{source.name} can be read only once, so it allows one epoch. Save it to a file.")
    return replace(settings, epochs=1)


def _check_classes(classes: Classes, counts: np.ndarray, name: str, sampled: bool) -> None:
    if len(classes) == 1 and not sampled:
        raise InputError(f"Every row of {name} has the label {listed(classes.names)}. Training needs two.")
    if len(classes) > max(50, counts.sum() // 4):
        log.warning(
            "There are %s labels in %s rows. Is the target continuous, or an ID? Name it with --target.",
            *(f"{count:,}" for count in (len(classes), counts.sum())),
        )
