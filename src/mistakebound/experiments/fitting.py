"""Fits and scores a learner on an experiment's examples."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mistakebound.experiments.examples import Examples
from mistakebound.experiments.pool import Tick
from mistakebound.learners.stepwise import fit_epochs


def epochs_of(model: Any, train: Examples, tick: Tick, rows: np.ndarray | None = None) -> Iterator[int]:
    """Fit `model` on all rows or the given ones, yielding each epoch's number as it ends."""
    classes = np.arange(train.n_classes)  # A fold or a sample may lack some.
    for epoch in fit_epochs(model, train.rows, train.y, train.weights, classes=classes, rows=rows):
        tick(len(train if rows is None else rows))
        yield epoch


def fit(model: Any, train: Examples, tick: Tick, rows: np.ndarray) -> None:
    list(epochs_of(model, train, tick, rows))


def scores_of(model: Any, examples: Examples) -> np.ndarray:
    """The model's scores, with the lowest for any class that training never saw."""
    scores = model.decision_function(examples.rows)
    if examples.n_classes == (2 if scores.ndim == 1 else scores.shape[1]):
        return scores
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    return np.pad(scores, [(0, 0), (0, examples.n_classes - scores.shape[1])], constant_values=-np.inf)
