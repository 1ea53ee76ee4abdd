"""Fits and scores a learner on an experiment's examples."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import issparse

from mistakebound.data.block import Block
from mistakebound.errors import InputError
from mistakebound.learners.learner import Learner
from mistakebound.learners.parameters import Parameters
from mistakebound.training.pool import Tick


def epochs_of(
    params: Parameters, train: Block, tick: Tick, rows: np.ndarray | None = None
) -> Iterator[Learner]:
    """Fit a learner on all rows or the given ones, which may lack some classes. Yield it after each epoch."""
    if train.weights is not None and not train.weights[slice(None) if rows is None else rows].any():
        raise InputError("Every sample weight is zero, so there is nothing to learn from.")
    learner = Learner.new(
        params, train.n_classes, train.rows.shape[1], train.rows.dtype, sparse=issparse(train.rows)
    )
    for _ in learner.fit_epochs(train.rows, train.y, train.weights, rows):
        tick(len(train if rows is None else rows))
        yield learner


def fit(params: Parameters, train: Block, tick: Tick, rows: np.ndarray) -> Learner:
    return list(epochs_of(params, train, tick, rows))[-1]


def scores_of(learner: Learner, examples: Block) -> np.ndarray:
    """The learner's scores, with the lowest for any class that training never saw."""
    scores = learner.scores(examples.rows)
    if examples.n_classes == (2 if scores.ndim == 1 else scores.shape[1]):
        return scores
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    return np.pad(scores, [(0, 0), (0, examples.n_classes - scores.shape[1])], constant_values=-np.inf)
