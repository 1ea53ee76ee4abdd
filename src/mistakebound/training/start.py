"""The three ways to begin a run: afresh, from an older model, or where one stopped.

`chosen` holds the settings that the user named, and `reading` the arguments of ReadOptions.
"""

import copy
import logging
import os
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from mistakebound.data.block import Block
from mistakebound.data.labels import Classes
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.source import Source, open_like, open_source
from mistakebound.errors import InputError, listed
from mistakebound.features.encoding import learn_encoding
from mistakebound.learners.learner import Learner
from mistakebound.learners.parameters import checked
from mistakebound.models.file import opened_any
from mistakebound.models.model import Model
from mistakebound.options import check_threshold
from mistakebound.training.advice import announce_input, warn_of_absent_classes
from mistakebound.training.calibrating import HELD_OUT_BLOCKS, can_refit, check_enough_rows, held_out
from mistakebound.training.checkpoints import started
from mistakebound.training.feed import Feed
from mistakebound.training.fingerprint import fingerprint
from mistakebound.training.options import RunOptions, Settings
from mistakebound.training.run import Choice, Position, Run
from mistakebound.training.settings import (
    carried_over,
    check_same_columns,
    check_same_reading,
    parameters_for,
    trained_with,
    weights_by_code,
)

log = logging.getLogger(__name__)
Named = dict[str, Any]


def begin(data: Any, chosen: Named, reading: Named, options: RunOptions) -> Run:
    """Check all that can be checked before training, and settle the encoding and classes."""

    def anew() -> Run:
        if options.from_ is None:
            return _with_dev(_fresh(data, chosen, reading, options.cluster is not None), options)
        name = str(options.from_) if isinstance(options.from_, str | os.PathLike) else "the old model"
        old = own_copy(options.from_)
        return _with_dev(_from(old, name, data, chosen, reading, options.keep_average), options)

    run, checkpoints = started(
        options, anew, lambda saved, name: _with_dev(_resumed(saved, name, data, chosen, reading), options)
    )
    run.checkpoints = checkpoints
    return run


def _fresh(data: Any, chosen: Named, reading: Named, on_cluster: bool) -> Run:
    parameters_for(Settings(**chosen))  # A wrong name is refused before any reading.
    feed, settings = _open(data, reading, None, Settings(**chosen), chosen)
    if settings.calibrate:
        check_enough_rows(feed)
    sample, name = feed.sample, feed.source.name
    classes = Classes.of(sample.labels)
    if len(classes) == 1 and not feed.is_sampled:
        raise InputError(f"Every row of {name} has the label {listed(classes.names)}. Training needs two.")
    if settings.threshold is not None:
        check_threshold(settings.threshold, max(len(classes), 2))
    if sample.weights is not None and not feed.is_sampled:
        _check_weighted_rows(classes, sample, settings, name)
    codes = classes.encode(sample.labels)
    weights, is_one_block = sample.weights, feed.whole is not None and not on_cluster
    if settings.calibrate and is_one_block:  # Features that drew on these rows' labels would flatter them.
        weights = np.ones(len(sample)) if weights is None else weights.copy()
        weights[held_out(codes, 0, settings.seed)] = 0
    encoding = learn_encoding(
        sample.rows,
        scale=settings.scale,
        sampled=feed.is_sampled,
        options=settings,
        hash_bits=feed.source.schema.hash_bits,
        codes=codes,
        weights=weights,
        hides_held_out=settings.calibrate and not is_one_block,
        seed=settings.seed,
    )
    row, params = encoding.transform(sample.rows[:1]), parameters_for(settings, classes)
    learner = Learner.new(params, len(classes), encoding.n_features, row.dtype, sparse=issparse(row))
    learner.count_classes(codes, sample.weights)
    model = Model.of(learner, encoding, classes, feed.source.schema)
    announce_input(model, feed, settings)
    return Run(model, feed, settings, reading, fingerprint(feed))


def _check_weighted_rows(classes: Classes, rows: Block, settings: Settings, name: str) -> None:
    """As for `fit`, a row of weight 0 is as if absent."""
    codes = np.flatnonzero(np.bincount(classes.encode(rows.labels), rows.weights)).tolist()
    of_class = weights_by_code(settings.class_weight, classes)
    if not any(of_class.get(code, 1) if isinstance(of_class, dict) else 1 for code in codes):
        raise InputError(f"Every row of {name} has weight 0, so there is nothing to learn from.")
    if len(codes) == 1:
        label = listed(classes.decode(codes).tolist())
        raise InputError(f"Every row of {name} with any weight has the label {label}. Training needs two.")


def _from(old: Model, name: str, data: Any, chosen: Named, reading: Named, keep_average: bool) -> Run:
    old.require_classes()
    settings = carried_over(old, chosen, ("epochs", "seed", "shuffle", "calibrate", "threshold"), name)
    check_same_columns(ReadOptions(**reading), old.training.get("reading", {}), old.schema, name)
    if settings.threshold is not None:
        check_threshold(settings.threshold, len(old.classes))
    feed, settings = _open(data, reading, old.schema, settings, chosen)
    sample, source = feed.sample, feed.source.name
    unseen = old.classes.unseen(sample.labels)
    # A batch of one new label is a new class. Several with none known are more likely the wrong column.
    old.classes.check([*unseen, old.classes.names[0]] if len(unseen) == 1 else sample.labels, source)
    warn_of_absent_classes(old.classes, feed)
    if old.schema.weight and sample.weights is None:
        log.warning("%s lacks the weight column %r, so each row counts once.", source, old.schema.weight)

    learner = copy.deepcopy(old.learner)
    learner.params = checked(learner.params, **settings.schedule)
    if not old.is_finished:
        learner.end_epoch()
    if not keep_average:
        learner.state.restart_average()
    model = Model.of(learner, old.encoding, old.classes, old.schema)
    if old.calibration and not settings.calibrate:
        log.info("The calibration of %s is dropped, with any threshold.", name)
    elif old.calibration and "calibrate" not in chosen and not can_refit(old, feed):
        log.info("The calibration of %s is kept, as %s has too few rows to refit it.", name, source)
        model = model.but(calibration=old.calibration, threshold=settings.threshold)
        settings = replace(settings, calibrate=False, threshold=None)
    elif settings.calibrate:
        check_enough_rows(feed)
    return Run(model, feed, settings, reading, fingerprint(feed), inherited=True, old=old)


def _resumed(saved: Model, name: str, data: Any, chosen: Named, reading: Named) -> Run:
    record = saved.training
    if record.get("fingerprint") is None:
        origin = "was trained from a pipe" if "fingerprint" in record else "was not made by train"
        raise InputError(f"{name} {origin}, so it cannot be resumed. Train it further with --from.")
    settings, chosen = trained_with(saved), dict(chosen)
    choice = Choice(**record["auto"]) if "auto" in record else None
    model = saved.but(calibration=None, threshold=None)
    # Such runs hold no rows out, so their threshold is not among their settings.
    if choice and choice.sigmoid:
        threshold = chosen.pop("threshold", saved.threshold if saved.calibration else choice.threshold)
        if threshold is not None:
            check_threshold(threshold, len(saved.classes))
        choice = replace(choice, threshold=threshold)
    elif record["inherited"] and saved.calibration and not settings.calibrate:
        model = saved.but(threshold=chosen.pop("threshold", saved.threshold))
    settings = carried_over(saved, chosen, ("epochs", "threshold"), name, settings)
    position = Position(**record["position"])
    if settings.epochs < position.epoch + bool(position.block or position.row):
        raise InputError(f"{name} is already past --epochs {settings.epochs}.")
    check_same_columns(ReadOptions(**reading), record["reading"], saved.schema, name)
    if choice:
        reading = {name: value for name, value in choice.added_to(reading).items() if name in reading}
    check_same_reading(reading, record["reading"], name)
    reading = record["reading"] | reading
    keeps_schema = (
        record["inherited"] or saved.schema.format == "table"
    )  # Its kinds must not be decided anew.
    feed, _ = _open(data, reading, saved.schema if keeps_schema else None, settings, {})
    if fingerprint(feed) != record["fingerprint"]:
        raise InputError(
            f"{feed.source.name} has changed, or is not the input that {name} was training on.\n"
            "Give that input, or use --from to go on with this one."
        )
    is_within_blocks = position.block or (position.row and feed.whole is None)
    if is_within_blocks and feed.source.run_bytes and "bad_rows" not in record["position"]:
        log.warning("An older release cut Parquet into other blocks, so the unfinished epoch starts again.")
        position = Position(epoch=position.epoch)
    log.info("Resuming %s after %d of %d epochs.", name, position.epoch, settings.epochs)
    saved.learner.params = checked(saved.learner.params, **settings.schedule)
    kept = {name: record[name] for name in ("fingerprint", "inherited", "dev_fingerprint")}
    return Run(
        model, feed, settings, reading, position=position, shards=record.get("shards"), choice=choice, **kept
    )


def own_copy(model: Any) -> Any:
    """Of a file, or of a model that its owner may go on changing."""
    with opened_any(model, warn=False) as found:
        return found if isinstance(model, str | os.PathLike) else copy.copy(found)


def _open(
    data: Any, reading: Named, schema: Schema | None, settings: Settings, chosen: Named
) -> tuple[Feed, Settings]:
    """The rows, and the settings that they allow."""
    source = data if isinstance(data, Source) else open_source(data, ReadOptions(**reading), schema=schema)
    if not source.repeatable:
        if chosen.get("epochs", 1) > 1:
            raise InputError(
                f"{source.name} can be read only once, so it allows one epoch. Save it to a file."
            )
        settings = replace(settings, epochs=1)
    feed = Feed(
        source, shuffle=settings.shuffle, first_blocks=HELD_OUT_BLOCKS * settings.calibrate, features=settings
    )
    return feed, settings


def open_dev(dev: Any, options: ReadOptions, schema: Schema, classes: Classes) -> Source:
    source = open_like(dev, replace(options, labels=None), schema)
    if not source.repeatable:
        raise InputError(f"--dev is read after every epoch, so it cannot be {source.name}.")
    classes.check(source.sample().labels, source.name)
    return source


def _with_dev(run: Run, options: RunOptions) -> Run:
    dev, resumed = options.dev, options.resume
    if dev is not None:
        run.dev = Feed(
            open_dev(dev, ReadOptions(**run.reading), run.model.schema, run.model.classes), shuffle=False
        )
    elif run.model.learner.params.n_iter_no_change and not (run.inherited or resumed):
        raise InputError("n_iter_no_change stops when the dev accuracy does. Name the dev rows with --dev.")
    found = fingerprint(run.dev) if run.dev else None
    if resumed and found != run.dev_fingerprint:
        raise InputError("The run began with other --dev rows. Resume it with the same.")
    run.dev_fingerprint = found
    if resumed and run.dev and run.position.epoch:  # If it is to stop early, it was saved at its best epoch.
        run.keep_if_best()
    return run
