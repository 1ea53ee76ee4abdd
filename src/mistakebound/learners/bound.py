"""A learner's work on one row as `Bound` calls, for a caller that fills the same arrays again and again.

They hold the learner's tables, so they serve only while `is_current`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mistakebound.engine import loop
from mistakebound.engine.copies import mean_weight, score_one
from mistakebound.engine.jit import helper, kernel, lean_kernel
from mistakebound.engine.joined import Bound, address_of, call_at
from mistakebound.engine.loop import Examples
from mistakebound.engine.rows import INTERCEPT, SparseRows, read_only
from mistakebound.engine.rules import Clock
from mistakebound.engine.sparse_products import sparse_dot, sparse_dots
from mistakebound.engine.vectors import SPARE, prefetch
from mistakebound.errors import InputError
from mistakebound.learners.learner import Learner
from mistakebound.learners.linear import NO_RIVALS
from mistakebound.learners.state import Counts
from mistakebound.learners.tabled import TabledState

_NO_LAG = np.zeros((0, 0))


class RowArrays(NamedTuple):
    """The row is the first `end[0]` of `values` and `columns`."""

    values: np.ndarray
    columns: np.ndarray
    end: np.ndarray


def can_bind(learner: Learner, dtype: Any) -> bool:
    return type(learner.state) is TabledState and learner.state.tables["weights"].dtype == dtype


class BoundScore:
    """`call` does `Learner.score_row` into `scores`, but returns True where that would raise."""

    def __init__(self, learner: Learner, row: RowArrays, *, is_learning: bool, averaged: Any = None) -> None:
        """Unless it `is_learning`, it holds the mean of averaged weights, which a step would outdate."""
        state: Any = learner.state
        self.state, self.tables = state, state.tables
        self.averaged = np.array([state.averaged]) if averaged is None else averaged  # Keep it up to date.
        weights = state.tables["weights"] if is_learning else state.predictor("F")
        lag = state.tables.get("lag", _NO_LAG) if is_learning else _NO_LAG
        padded = np.zeros(len(weights) + SPARE, weights.dtype)
        self.scores = padded[: len(weights)]
        self.call = Bound(_score, weights, lag, self.averaged, *row, padded)


class BoundStep:
    """`calls` do `Learner.learn_row`, and leave its result in `scores`. `tell_learner` must follow."""

    def __init__(self, learner: Learner, rows: SparseRows, row: RowArrays, examples: Examples) -> None:
        state: Any = learner.state
        rule, scorer, weights = state.step_parts(learner.params, len(row.values))
        self._learner, self._state, self._tables = learner, state, state.tables
        self._counts, self._overflowed = np.zeros(_HAS_FAILED + 1, np.int64), rule.overflowed
        self.ask_learner()
        self.scores, self.calls = scorer.scores[:1], []
        # Scattered weights are slow to come, so they are all asked for before any is needed.
        self.requests = [
            Bound(_request, table.ravel("K"), len(table), *row[1:]) for table in weights if table.size
        ]
        if "lag" in state.tables:
            score = BoundScore(learner, row, is_learning=True, averaged=self._counts[_AVERAGED:])
            self.calls.append(score.call)
            self.scores = score.scores[np.newaxis]
        fixed = rule, scorer, weights, bool(learner.params.fit_intercept), rows, examples
        address = address_of(loop.learn, *fixed, Clock(0, 0, 0, 0), NO_RIVALS)
        self.calls.append(Bound(_step, address, fixed, NO_RIVALS, rule.overflowed, self._counts))

    def is_current(self) -> bool:
        return self._state.tables is self._tables

    def ask_learner(self) -> None:
        """Take its counts as they stand."""
        self._counts[:] = *self._learner.total, self._learner.epochs, self._state.averaged, 0
        self._overflowed[0] = False

    def tell_learner(self) -> None:
        examples, mistakes, updates, _, averaged, _ = self._counts.tolist()
        self._learner.total = tuple.__new__(Counts, (examples, mistakes, updates))
        self._state.note_steps(averaged)

    def check(self) -> None:
        """After calls that stopped."""
        if self._counts[_HAS_FAILED]:
            self.ask_learner()
            raise InputError("The weights or scores overflowed. Scale the features, or take smaller steps.")


def as_sparse_rows(row: RowArrays, starts: np.ndarray) -> SparseRows:
    """`row.end` must be a view of the last of the two `starts`."""
    return SparseRows(*map(read_only, (row.values, row.columns.view(np.uint32), starts.view(np.uint32))))


_EXAMPLES, _MISTAKES, _UPDATES, _EPOCH, _AVERAGED, _HAS_FAILED = range(6)


@lean_kernel
def _request(table: np.ndarray, n_scores: int, columns: np.ndarray, end: np.ndarray) -> None:
    for entry in range(np.uint64(end[0])):
        prefetch(table, columns[entry] * n_scores)


@lean_kernel
def _step(address: int, fixed: tuple, rivals: np.ndarray, overflowed: np.ndarray, counts: np.ndarray) -> bool:
    clock = Clock(counts[_UPDATES], counts[_EXAMPLES], counts[_EPOCH], counts[_AVERAGED])
    none = np.int64(0)
    examples, mistakes, updates = call_at(address, fixed + (clock, rivals), (none, none, none))  # noqa: RUF005
    if not examples or overflowed[0]:
        counts[_HAS_FAILED] = 1
        return True
    counts[_EXAMPLES] += 1
    counts[_AVERAGED] += 1
    counts[_MISTAKES] += mistakes
    counts[_UPDATES] += updates
    return False


@kernel
def _score(
    weights: np.ndarray,
    lag: np.ndarray,
    averaged: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    end: np.ndarray,
    scores: np.ndarray,
) -> bool:
    values, columns = values[: end[0]], columns[: end[0]]
    if lag.size and averaged[0] and len(weights) == 1:
        scores[0] = _mean_score(weights, lag, averaged[0], values, columns)
    elif lag.size and averaged[0]:
        means = score_one(None, weights, lag, averaged[0], values, columns)[0]
        for k in range(len(weights)):
            scores[k] = means[k]
    else:
        if len(weights) == 1:
            scores[0] = sparse_dot(values, columns, weights, 0)
        else:
            sparse_dots(values, columns, weights, scores)
        for k in range(len(weights)):
            scores[k] += weights[k, INTERCEPT]
    are_finite = True
    for k in range(len(weights)):
        are_finite &= math.isfinite(scores[k])
    return not are_finite


@helper
def _mean_score(weights: np.ndarray, lag: np.ndarray, n: int, values: np.ndarray, columns: np.ndarray) -> Any:
    """`score_one` for one row of weights. They are gathered first, so that the means are taken in vectors."""
    count = np.uint64(len(columns))
    means, lags = np.empty((1, len(columns) + SPARE), weights.dtype), np.empty(len(columns))
    in_turn = np.empty(len(columns), np.uint32)
    for entry in range(count):
        j = np.uint64(columns[entry])
        means[0, entry], lags[entry] = weights[0, j], lag[0, j]
    for entry in range(count):
        means[0, entry], in_turn[entry] = mean_weight(means[0, entry], lags[entry], n), entry
    means[0, INTERCEPT] = mean_weight(weights[0, INTERCEPT], lag[0, INTERCEPT], n)
    return sparse_dot(values, in_turn, means, 0) + means[0, INTERCEPT]
