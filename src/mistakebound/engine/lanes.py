"""Many two-class learners in lockstep on the same sparse rows, each in one lane of the processor's vectors.

A grid search fits many small models, and one at a time they wait mostly on reading rows and on branches.
"""

from typing import NamedTuple

import numpy as np

from mistakebound.engine.jit import helper, lean_kernel
from mistakebound.engine.loop import Examples
from mistakebound.engine.rows import (
    INTERCEPT,
    Pass,
    SparseRow,
    SparseRows,
    fetch,
    row_at,
    squared_norm,
)
from mistakebound.engine.rules import (
    Clock,
    PassiveAggressiveRule,
    PerceptronRule,
    Weights,
    step_size,
    threshold,
)
from mistakebound.engine.sparse_products import add_sparse_rows, sparse_dots


class Lanes(NamedTuple):
    """The fields of both kinds of rule, as rows with a column for each lane, and which kind each lane has."""

    perceptrons: np.ndarray
    aggressives: np.ndarray
    is_perceptron: np.ndarray
    updates: np.ndarray
    scores: np.ndarray
    steps: np.ndarray
    n_averaged: int  # These come first, and only they have a lag.


@lean_kernel
def learn_in_lanes(
    lanes: Lanes, weights: Weights, has_intercept: bool, rows: SparseRows, examples: Examples, epoch: int
) -> None:
    """One epoch. Row `m` of the weights, which are in Fortran order, is lane `m`'s."""
    work, n_lanes = Pass(rows, examples.order, weights.current), len(lanes.updates)
    scores, steps = lanes.scores, lanes.steps
    intercepts, lag_intercepts = weights.current.T[INTERCEPT], weights.lag.T[INTERCEPT]
    for position, i in enumerate(examples.order):
        fetch(rows, work, position)
        x, y = row_at(rows, i, has_intercept), 2.0 * examples.labels[i] - 1.0
        h = examples.weights[i] if examples.weights.size else 1.0
        seen, q = epoch * len(examples.order) + position, squared_norm(x)
        sparse_dots(x.values, x.columns, weights.current, scores)
        any_step = any_lag = False
        for m in range(n_lanes):
            gap, clock = y * (scores[m] + intercepts[m]), Clock(lanes.updates[m], seen, epoch, seen)
            is_due, tau = _step(lanes, m, gap, h, q, clock)
            steps[m] = y * tau if is_due else 0.0
            lanes.updates[m] += is_due
            any_step |= is_due
            any_lag |= is_due & (m < lanes.n_averaged)
        if any_step:
            _add(weights.current, intercepts, steps, 1.0, x)
        if any_lag:
            _add(weights.lag, lag_intercepts, steps, seen, x)


@helper
def _step(lanes: Lanes, m: int, gap: float, h: float, q: float, clock: Clock) -> tuple[bool, float]:
    """Whether lane `m` steps, and how far. Both rules are worked out, as vectors cannot branch."""
    p, a = lanes.perceptrons, lanes.aggressives
    perceptron = PerceptronRule(p[0, m], p[1, m], p[2, m] > 0, p[3, m] > 0, p[4, m] > 0)
    aggressive = PassiveAggressiveRule(a[0, m], a[1, m], a[2, m], a[3, m] > 0)
    first = gap <= threshold(perceptron, h), step_size(perceptron, gap, h, q, clock)
    second = gap <= threshold(aggressive, h), step_size(aggressive, gap, h, q, clock)
    return first if lanes.is_perceptron[m] else second


@helper
def _add(table: np.ndarray, intercepts: np.ndarray, steps: np.ndarray, factor: float, x: SparseRow) -> None:
    add_sparse_rows(x.values, x.columns, table, steps, factor)
    if x.has_intercept:
        for m in range(len(intercepts)):
            intercepts[m] += factor * steps[m]
