"""Whole epochs over rows in memory."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from mistakebound.engine.loop import Examples
from mistakebound.errors import InputError
from mistakebound.learners.inputs import check_rows, check_sample_weight, check_values
from mistakebound.learners.labels import check_labels, check_weighted_labels, class_indices, distinct, spelled
from mistakebound.learners.run import Run


def begin_fit(
    learner: Any, X: Any, y: Any, sample_weight: Any = None, classes: Any = None, rows: Any = None
) -> tuple[Any, Examples]:
    """Check the input, and give the learner its run. Its examples are those in `rows`, or all."""
    learner._check_parameters()
    goes_on = learner.warm_start and learner.__sklearn_is_fitted__()
    X = learner._adapt_rows(check_rows(learner, X, reset=not goes_on))
    y, sample_weight = check_labels(y, X.shape[0]), check_sample_weight(sample_weight, X.shape[0])
    if not learner._step_is_linear:
        check_values(X)
    rows = np.arange(len(y)) if rows is None else check_order(rows, len(y))
    if sample_weight is not None and not len(rows := rows[sample_weight[rows] > 0]):
        raise InputError("Every sample weight is zero, so there is nothing to learn from.")
    used = slice(None) if len(rows) == len(y) else rows
    classes = distinct(y[used] if classes is None else np.concatenate([y[used], classes]))
    if goes_on:
        run = copy.deepcopy(learner._run)  # An error must leave the old run whole.
        run.admit(classes, None, X.shape[1])
    else:
        run = Run.new(learner, classes, X.shape[1], X.dtype)
    labels = class_indices(y, run.classes).clip(0)
    if learner.class_weight == "balanced":
        weights = None if sample_weight is None else sample_weight[used]
        run.class_counts = np.bincount(labels[used], weights, len(run.classes)).astype(float).tolist()
    check_weighted_labels(learner.class_weight, run.classes)
    learner._run = run
    return X, run.examples(learner.class_weight, labels, sample_weight, rows)


def check_order(order: Any, n_rows: int) -> np.ndarray:
    order = np.array(order, np.intp)
    if len(order) and not 0 <= order.min() <= order.max() < n_rows:
        raise IndexError(f"the order names a row outside the {n_rows} that there are")
    return order


def run_epochs(learner: Any, X: Any, examples: Examples) -> Iterator[int]:
    """Run `max_iter` epochs, yielding the number done after each."""
    run = learner._run
    for epoch in range(learner.max_iter):
        order = run.epoch_order(examples.order, learner.shuffle)
        run.end_epoch(run.learn(learner, X, examples._replace(order=order)))
        yield epoch + 1


def validate_epochs(learner: Any, epochs: Iterator[int], X: Any, y: Any) -> None:
    """Record the accuracy after each epoch. With `n_iter_no_change`, stop early and keep the best epoch."""
    run, patience = learner._run, learner.n_iter_no_change
    X = check_rows(learner, X, reset=False)
    truth = class_indices(check_labels(y, X.shape[0]), run.classes)
    if (truth < 0).all():
        raise InputError(f"No label in y_val is among the classes {spelled(run.classes)}.")
    best_accuracy, best_epoch, best_state = -1.0, 0, run.state
    for epoch in epochs:
        accuracy = float(np.mean(winners(run.state.scores(X), len(run.classes)) == truth))
        run.record_validation(accuracy)
        if patience and accuracy > best_accuracy:
            best_accuracy, best_epoch, best_state = accuracy, epoch, copy.deepcopy(run.state)
        elif patience and epoch - best_epoch >= patience:
            break
    run.state = best_state


def winners(scores: np.ndarray, n_classes: int) -> np.ndarray:
    """The index of the class that each row of scores predicts."""
    if n_classes > 2:
        return scores.argmax(axis=1)
    return (scores[:, 0] > 0) * (n_classes - 1)
