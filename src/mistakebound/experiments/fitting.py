"""Fits and scores learners on an experiment's examples."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mistakebound.experiments.examples import Examples
from mistakebound.experiments.pool import Tick
from mistakebound.learners.stepwise import fit_epochs, score_together


def epochs_of(
    models: Sequence[Any], train: Examples, tick: Tick, rows: np.ndarray | None = None
) -> Iterator[int]:
    """Fit `models` together on all rows or the given ones, yielding each epoch's number as it ends."""
    classes = np.arange(train.n_classes)  # A fold or a sample may lack some.
    for epoch in fit_epochs(models, train.rows, train.y, train.weights, classes=classes, rows=rows):
        tick(len(models) * len(train if rows is None else rows))
        yield epoch


def fit(models: Sequence[Any], train: Examples, tick: Tick, rows: np.ndarray) -> None:
    list(epochs_of(models, train, tick, rows))


def scores_of(models: Sequence[Any], examples: Examples) -> list[np.ndarray]:
    return [_for_all_classes(scores, examples.n_classes) for scores in score_together(models, examples.rows)]


def _for_all_classes(scores: np.ndarray, n_classes: int) -> np.ndarray:
    """Give the lowest score to the classes that training never saw."""
    if n_classes == (2 if scores.ndim == 1 else scores.shape[1]):
        return scores
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    return np.pad(scores, [(0, 0), (0, n_classes - scores.shape[1])], constant_values=-np.inf)
