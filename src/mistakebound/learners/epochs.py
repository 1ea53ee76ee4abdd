"""Whole epochs over rows in memory, for one learner or for several that share the rows."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mistakebound.engine.loop import Examples
from mistakebound.errors import InputError
from mistakebound.learners.inputs import check_rows, check_sample_weight
from mistakebound.learners.labels import check_labels, class_indices, distinct, spelled
from mistakebound.learners.run import Run


def begin_fit(
    learners: Sequence[Any],
    X: Any,
    y: Any,
    sample_weight: Any = None,
    classes: Any = None,
    rows: np.ndarray | None = None,
) -> tuple[Any, list[Examples]]:
    """Check the input once, and give each learner its run and its examples: those in `rows`, or all."""
    first = learners[0]
    X = check_rows(first, X, reset=not _goes_on(first))
    y, sample_weight = check_labels(y, X.shape[0]), check_sample_weight(sample_weight, X.shape[0])
    rows = np.arange(len(y)) if rows is None else check_order(rows, len(y))
    if sample_weight is not None and not len(rows := rows[sample_weight[rows] > 0]):
        raise InputError("Every sample weight is zero, so there is nothing to learn from.")
    used = slice(None) if len(rows) == len(y) else rows
    present = distinct(y[used])
    classes = present if classes is None else distinct(np.concatenate([present, np.asarray(classes)]))
    indices = class_indices(y, classes).clip(0)

    examples = []
    for learner in learners:
        learner._check_parameters()
        X = learner._adapt_rows(X)
        if _goes_on(learner):
            run = copy.deepcopy(learner._run)  # An error must leave the old run whole.
            labels = run.admit(classes, None, X.shape[1])[indices]
        else:
            run, labels = Run.new(learner, classes, X.shape[1], X.dtype), indices
        if learner.class_weight == "balanced":
            weights = None if sample_weight is None else sample_weight[used]
            run.class_counts = np.bincount(labels[used], weights, len(run.classes)).astype(float).tolist()
        elif learner.class_weight:
            _check_weighted_labels(set(learner.class_weight), set(run.classes.tolist()))
        learner._run, learner.n_features_in_ = run, X.shape[1]
        examples.append(run.examples(learner.class_weight, labels, sample_weight, rows))
    return X, examples


def _goes_on(learner: Any) -> bool:
    return learner.warm_start and learner.__sklearn_is_fitted__()


def _check_weighted_labels(weighted: set, classes: set) -> None:
    # A fold may lack a weighted class. But a stray name beside an unweighted class is a misspelling.
    if weighted - classes and classes - weighted:
        stray, known = spelled(weighted - classes), spelled(sorted(classes))
        raise InputError(f"class_weight names {stray}, but the classes are {known}.")


def check_order(order: Any, n_rows: int) -> np.ndarray:
    order = np.array(order, np.intp)
    if len(order) and not 0 <= order.min() <= order.max() < n_rows:
        raise IndexError(f"the order names a row outside the {n_rows} that there are")
    return order


def run_epochs(learners: Sequence[Any], X: Any, examples: Sequence[Examples]) -> Iterator[int]:
    """Run each learner's `max_iter` epochs, yielding the number done after each."""
    for epoch in range(max(learner.max_iter for learner in learners)):
        for learner, its_examples in zip(learners, examples, strict=True):
            if epoch < learner.max_iter:
                run = learner._run
                order = run.epoch_order(its_examples.order, learner.shuffle)
                run.end_epoch(run.learn(learner, X, its_examples._replace(order=order)))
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
