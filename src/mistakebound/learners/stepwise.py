"""Drives any learner an epoch or a block at a time, for experiments, streams and clusters."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mistakebound.learners.epochs import begin_fit, check_order, run_epochs
from mistakebound.learners.inputs import check_block, check_sample_weight, check_values
from mistakebound.learners.labels import check_labels, class_indices, distinct
from mistakebound.learners.run import Run
from mistakebound.learners.saving import export_state, import_state
from mistakebound.learners.state import Counts, check_size

__all__ = ["Counts", "export_state", "import_state"]


def fit_epochs(
    learner: Any, X: Any, y: Any, sample_weight: Any = None, *, classes: Any = None, rows: Any = None
) -> Iterator[int]:
    """`fit`, yielding the number of each epoch when the learner is ready to predict.

    Only the given `rows` are learnt, if any are given. They may hold one class, or lack some of `classes`.
    """
    return run_epochs(learner, *begin_fit(learner, X, y, sample_weight, classes, rows))


def start(
    learner: Any, classes: Any, n_features: int, *, dtype: Any = np.float64, class_counts: Any = None
) -> None:
    """Make `learner` a fitted model that has seen no example.

    `class_counts`, by label or in the order of `classes`, is what `class_weight="balanced"` evens out.
    """
    learner._check_parameters()
    classes = np.asarray(classes)
    learner._run, learner.n_features_in_ = Run.new(learner, distinct(classes), n_features, dtype), n_features
    if class_counts is not None:
        if isinstance(class_counts, Mapping):
            class_counts = [class_counts.get(label, 0) for label in classes.tolist()]
        places = class_indices(classes, learner.classes_)
        learner._run.class_counts = np.bincount(places, class_counts).tolist()


def learn_block(learner: Any, X: Any, y: Any, sample_weight: Any = None, *, order: Any = None) -> Counts:
    """One pass over the rows in `order`, or all, within the current epoch. They may bring new features."""
    learner._check_parameters()
    run, X = learner._run, learner._adapt_rows(check_block(X))
    n_rows = X.shape[0]
    y, sample_weight = check_labels(y, n_rows), check_sample_weight(sample_weight, n_rows)
    check_values(X)
    widen(learner, X.shape[1])
    labels = run.admit(y, sample_weight, learner.n_features_in_)
    order = np.arange(n_rows) if order is None else check_order(order, n_rows)
    counts = run.learn(learner, X, run.examples(learner.class_weight, labels, sample_weight, order))
    run.this_epoch = run.this_epoch.plus(counts)
    return counts


def epoch_order(learner: Any, n_rows: int) -> np.ndarray:
    """The order in which `fit` would take `n_rows` rows in the current epoch."""
    return learner._run.epoch_order(np.arange(n_rows), learner.shuffle)


def end_epoch(learner: Any) -> None:
    """Enter the blocks since the last call into `history_`, and move the epoch clock."""
    learner._run.end_epoch(learner._run.this_epoch)


def widen(learner: Any, n_features: int) -> None:
    if n_features > learner.n_features_in_:
        check_size(len(learner.classes_), n_features)
        learner._run.state.widen(n_features)
        learner.n_features_in_ = n_features


def restart_average(learner: Any) -> None:
    learner._run.state.restart_average()


def add_classes(learner: Any, labels: np.ndarray) -> None:
    """Make room for new `labels`, which the caller announces."""
    if len(labels):
        learner._run.add_classes(labels, learner.n_features_in_)


def renumber_classes(learner: Any) -> None:
    """Make the classes 0, 1, ... and the columns nameless, for a `Model` that keeps the labels itself."""
    run = learner._run
    if isinstance(learner.class_weight, Mapping):
        weights = (learner.class_weight.get(label, 1.0) for label in run.classes.tolist())
        learner.class_weight = dict(enumerate(weights))
    run.classes, run.declared = np.arange(len(run.classes)), False
    vars(learner).pop("feature_names_in_", None)


def record_validation(learner: Any, accuracy: float) -> None:
    """Enter the accuracy after the epoch that has just ended into `history_`."""
    learner._run.record_validation(accuracy)
