"""Runs epochs in short steps, after each of which the run can be saved."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.labels import Classes
from mistakebound.engine.shuffle import shuffled
from mistakebound.errors import listed
from mistakebound.features.encoding import Encoding
from mistakebound.interrupts import interrupts_deferred
from mistakebound.learners import stepwise
from mistakebound.learners.state import check_size
from mistakebound.models.bundle import check_threshold
from mistakebound.progress import Progress, quiet
from mistakebound.training import validation
from mistakebound.training.calibrating import held_out
from mistakebound.training.run import Position, Run
from mistakebound.training.settings import Settings
from mistakebound.training.watch import FirstEpoch

log = logging.getLogger(__name__)
# Ctrl-C waits for a step, so one takes about a second at most.
STEP_PRODUCTS = 2**32
STEP_ROWS = 4096  # for a learner whose cost grows with what it has learnt


def run_epochs(run: Run, progress: Progress = quiet) -> Iterator[None]:
    """Train until the run has had all its epochs, pausing wherever it may be saved."""
    kept = None
    while run.epochs_left:
        watch = FirstEpoch(run)
        blocks = run.feed.blocks(run.settings.seed, run.bundle.estimator.n_iter_, run.position.block)
        for number, block in blocks:
            if not len(block):
                _end_block(run, block)
                continue
            X, codes = kept or _encode(run, block)
            kept = None if run.feed.whole is None else (X, codes)
            watch.see(block, codes)
            for done in _learn(run, X, codes, block, number):
                _show(run, block, done, progress)
                yield
            _end_block(run, block)
        watch.report()
        end_epoch(run)


def _encode(run: Run, block: Block) -> tuple[Any, np.ndarray]:
    # The first epoch meets every feature and label, unless the sample has already.
    if run.position.epoch == 0 and (run.inherited or run.feed.whole is None):
        classes = run.bundle.classes.extended(block.labels)
        check_size(len(classes), block.rows.shape[1])
        make_room(run, classes, run.bundle.encoding.extended(block.rows), block.uses_index_zero())
    return run.bundle.encoding.transform(block.rows), run.bundle.classes.encode(block.labels)


def make_room(run: Run, classes: Classes, encoding: Encoding, index_zero: bool) -> None:
    """Grow the model to the `classes` and `encoding` that more rows have called for."""
    old, schema = run.bundle, run.bundle.schema
    if run.settings.threshold is not None:
        check_threshold(run.settings.threshold, max(len(classes), 2))
    if new := classes.names[len(old.classes) :]:
        log.warning("New label%s from %s: %s.", "s" * (len(new) > 1), run.feed.source.name, listed(new))
        if run.settings.class_weight == "balanced":
            log.warning("Balanced weights are fixed before training, so a new label's rows count once.")
    if schema.first_index and index_zero:
        schema = replace(schema, first_index=0)
    with interrupts_deferred():
        stepwise.widen(old.estimator, encoding.n_features)
        stepwise.add_classes(old.estimator, np.arange(len(old.classes), len(classes)))
        run.bundle = replace(old, encoding=encoding, classes=classes, schema=schema)


def _learn(run: Run, X: Any, codes: np.ndarray, block: Block, number: int) -> Iterator[float]:
    """Learn the rest of a block, yielding the share of it that is done after each step."""
    position, order = run.position, row_order(run.settings, codes, number, run.bundle.estimator.n_iter_)
    estimator, weights = run.bundle.estimator, block.weights
    step = _step_rows(run, X)
    for start in range(position.row, len(order), step):
        rows = order[start : start + step]
        with interrupts_deferred():
            if len(rows) == len(order):
                counts = stepwise.learn_block(estimator, X, codes, weights, order=rows)
            else:  # Each call checks all the rows that it is given.
                some_weights = None if weights is None else weights[rows]
                counts = stepwise.learn_block(estimator, X[rows], codes[rows], some_weights)
            position.row += len(rows)
            position.examples += counts.examples
            position.mistakes += counts.mistakes
        yield position.row / len(order)


def _end_block(run: Run, block: Block) -> None:
    position = run.position
    run.position = replace(position, block=position.block + 1, row=0, size=position.size + block.size)


def _step_rows(run: Run, X: Any) -> int:
    if not hasattr(type(run.bundle.estimator), "coef_"):
        return STEP_ROWS
    return 1 + STEP_PRODUCTS * X.shape[0] // (1 + X.size * len(run.bundle.classes))


def row_order(settings: Settings, codes: np.ndarray, number: int, epoch: int) -> np.ndarray:
    """The rows to learn from the block with this `number`, in their order for `epoch`."""
    rows = np.arange(len(codes))
    if settings.calibrate:
        rows = np.delete(rows, held_out(codes, number, settings.seed))
    if not settings.shuffle:
        return rows
    return shuffled(rows, settings.seed + (number << 32), epoch)


def _show(run: Run, block: Block, done: float, progress: Progress) -> None:
    position, stage = run.position, f"Epoch {run.position.epoch + 1}/{run.settings.epochs}"
    if run.feed.whole is None:
        progress(stage, position.size + done * block.size, run.feed.size, _mistake_rate(position))
    else:
        progress(stage, done, 1, _mistake_rate(position))


def _mistake_rate(position: Position) -> str:
    return f"{position.examples:,} rows, mistake rate {position.mistakes / max(position.examples, 1):.2%}"


def end_epoch(run: Run) -> None:
    done, epochs = run.position.epoch + 1, run.settings.epochs
    accuracy = validation.dev_accuracy(run)
    if done in (1, epochs) or done % max(1, epochs // 10) == 0:
        on_dev = "" if accuracy is None else f", dev accuracy {accuracy:.4f}"
        log.info("Epoch %d/%d: %s%s", done, epochs, _mistake_rate(run.position), on_dev)
    with interrupts_deferred():
        stepwise.end_epoch(run.bundle.estimator)
        run.last_mistake_rate = run.position.mistakes / max(run.position.examples, 1)
        run.position = Position(epoch=done)
        if accuracy is not None:
            validation.record(run, accuracy)
