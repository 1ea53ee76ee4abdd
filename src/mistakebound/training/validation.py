"""Scores each epoch on dev rows, and stops a run that no longer improves on them."""

import copy
import logging
from dataclasses import replace
from typing import Any

import numpy as np

from mistakebound.data.options import ReadOptions
from mistakebound.data.source import open_like
from mistakebound.errors import InputError
from mistakebound.learners import stepwise
from mistakebound.training.feed import Feed
from mistakebound.training.fingerprint import fingerprint
from mistakebound.training.run import Run


def attach_dev(run: Run, dev: Any, *, resumed: bool) -> None:
    if dev is not None:
        source = open_like(dev, replace(ReadOptions(**run.reading), labels=None), run.bundle.schema)
        if not source.repeatable:
            raise InputError(f"--dev is read after every epoch, so it cannot be {source.name}.")
        run.dev = Feed(source, shuffle=False)
        run.bundle.classes.check(run.dev.sample.labels, source.name)
    elif _patience(run) and not (run.inherited or resumed):
        raise InputError("n_iter_no_change stops when the dev accuracy does. Name the dev rows with --dev.")
    found = fingerprint(run.dev) if run.dev else None
    if resumed and found != run.dev_fingerprint:
        raise InputError("The run began with other --dev rows. Resume it with the same.")
    run.dev_fingerprint = found
    if resumed and run.dev and _patience(run) and run.position.epoch:  # It was saved at its best epoch.
        run.best = _kept(run)


def dev_accuracy(run: Run) -> float | None:
    if run.dev is None:
        return None
    bundle, correct, rows = run.bundle, 0, 0
    for _, block in run.dev.in_order():
        predicted = bundle.codes(bundle.scores(block.rows))
        correct += int(np.count_nonzero(predicted == bundle.classes.encode(block.labels)))
        rows += len(block)
    return correct / rows


def record(run: Run, accuracy: float) -> None:
    """Enter the accuracy of the epoch that has just ended. With `n_iter_no_change`, keep the best epoch."""
    stepwise.record_validation(run.bundle.estimator, accuracy)
    if not _patience(run):
        return
    if run.best is None or accuracy > run.best.bundle.estimator.history_["val_accuracy"][-1]:
        run.best = _kept(run)
    best_epoch = run.best.position.epoch
    run.stalled = run.position.epoch - best_epoch >= _patience(run)
    if not run.epochs_left:
        logging.getLogger(__name__).info("Keeping epoch %d, the best on the dev rows.", best_epoch)


def _kept(run: Run) -> Run:
    bundle = replace(run.bundle, estimator=copy.deepcopy(run.bundle.estimator))
    return replace(run, bundle=bundle, position=replace(run.position), best=None)


def _patience(run: Run) -> int:
    return getattr(run.bundle.estimator, "n_iter_no_change", None) or 0
