"""Works on a copy of just the weights that one sparse row meets, whether they lie in tables or in `Lists`.

So one row costs nothing for the size of the model, the rules need not know of lists, and a step that
overflows can be left out.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from mistakebound.engine.jit import helper, kernel
from mistakebound.engine.lists import Lists, find, include
from mistakebound.engine.rows import INTERCEPT, DenseRow, Pass, SparseRow
from mistakebound.engine.rules import Clock, Weights, step, threshold
from mistakebound.engine.scorers import Moves, Verdict, judge, note_step
from mistakebound.engine.sparse_products import sparse_dot, sparse_dots
from mistakebound.engine.vectors import SPARE


class OnCopies(NamedTuple):
    """A rule that takes the step of another on copies, and keeps it only if they are still finite."""

    rule: Any  # Any table that it keeps is `copies[1]`.
    lists: Lists | None
    own: np.ndarray  # The table that this stands for, or an empty one.
    copies: np.ndarray  # Of the weights and of `own`: a row for each move, wider than any row of input.
    lag: np.ndarray  # Likewise, or empty.
    places: np.ndarray  # Where each copy came from.
    overflowed: np.ndarray

    def threshold(self, h: float) -> float:
        return threshold(self.rule, h)

    def step(self, weights: Weights, x: SparseRow, moves: Moves, gap: float, h: float, clock: Clock) -> None:
        tables, n = (weights.current, weights.lag, self.own), len(x.columns)
        _find_places(self.lists, x.columns, moves, tables, self.places)
        for m, (k, _) in enumerate(moves):
            _fetch(weights.current, k, self.places[m], self.copies[0], m, n)
            _fetch(weights.lag, k, self.places[m], self.lag, m, n)
            _fetch(self.own, k, self.places[m], self.copies[1], m, n)
        copied, row = Weights(self.copies[0], self.lag), DenseRow(x.values, x.has_intercept)
        if len(moves) == 1:
            step(self.rule, copied, row, ((0, moves[0][1]),), gap, h, clock)
        else:
            step(self.rule, copied, row, ((0, 1.0), (1, -1.0)), gap, h, clock)
        if not (_is_finite(copied.current, n) and _is_finite(self.lag, n) and _is_finite(self.copies[1], n)):
            self.overflowed[0] = True
            return
        for m, (k, _) in enumerate(moves):
            _store(weights.current, k, self.places[m], self.copies[0], m, n)
            _store(weights.lag, k, self.places[m], self.lag, m, n)
            _store(self.own, k, self.places[m], self.copies[1], m, n)


class Recorded(NamedTuple):
    """A scorer that keeps each row's scores, as they were before its step."""

    scorer: Any
    scores: np.ndarray

    def judge(self, work: Pass, position: int, label: Any, threshold: float) -> Verdict:
        verdict = judge(self.scorer, work, position, label, threshold)
        for k in range(self.scores.shape[1]):
            self.scores[position, k] = self.scorer.scores[0, k]
        return verdict

    def note_step(self, work: Pass, position: int, moves: Moves) -> None:
        note_step(self.scorer, work, position, moves)


@helper
def _find_places(lists: Any, columns: np.ndarray, moves: Moves, tables: Any, places: np.ndarray) -> None:
    if lists is None:
        for m in range(len(moves)):
            places[m, INTERCEPT] = INTERCEPT
            for own in range(np.uintp(len(columns))):
                places[m, own] = columns[own]
    else:
        for entry in range(-1, len(columns)):
            j = np.intp(columns[entry]) if entry >= 0 else INTERCEPT
            for k, _ in moves:
                include(lists, j, k, tables)
            for m in range(len(moves)):
                places[m, entry] = find(lists, j, moves[m][0])


@helper
def _fetch(table: np.ndarray, k: int, places: np.ndarray, copies: np.ndarray, m: int, n: int) -> None:
    if table.size:
        own, copy = table[min(k, len(table) - 1)], copies[m]
        copy[INTERCEPT] = own[places[INTERCEPT]]
        for entry in range(np.uintp(n)):
            copy[entry] = own[np.uintp(places[entry])]


@helper
def _store(table: np.ndarray, k: int, places: np.ndarray, copies: np.ndarray, m: int, n: int) -> None:
    if table.size:
        own, copy = table[min(k, len(table) - 1)], copies[m]
        own[places[INTERCEPT]] = copy[INTERCEPT]
        for entry in range(np.uintp(n)):
            own[np.uintp(places[entry])] = copy[entry]


@helper
def _is_finite(copies: np.ndarray, n: int) -> bool:
    is_finite = True
    for m in range(len(copies)):
        is_finite &= math.isfinite(copies[m, INTERCEPT])
        for entry in range(np.uintp(n)):
            is_finite &= math.isfinite(copies[m, entry])
    return is_finite


@kernel
def weights_at(lists: Any, current: np.ndarray, lag: np.ndarray, n: int, columns: np.ndarray) -> np.ndarray:
    """A table in Fortran order of the weights that predict: the mean of `n` if there is a lag."""
    return _weights_at(lists, current, lag, n, columns)


@kernel
def score_one(
    lists: Any, current: np.ndarray, lag: np.ndarray, n: int, values: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, bool]:
    """One row's scores, with the sums that it would get in a batch, and whether they are finite."""
    table, in_turn = _weights_at(lists, current, lag, n, columns), np.empty(len(columns), np.uint32)
    for entry in range(len(columns)):
        in_turn[entry] = entry
    scores, is_finite = np.empty(len(table) + SPARE, current.dtype), True
    if len(table) == 1:
        scores[0] = sparse_dot(values, in_turn, table, 0)
    else:
        sparse_dots(values, in_turn, table, scores)
    for k in range(len(table)):
        scores[k] += table[k, INTERCEPT]
        is_finite &= math.isfinite(scores[k])
    return scores[: len(table)], is_finite


@helper
def _weights_at(lists: Any, current: np.ndarray, lag: np.ndarray, n: int, columns: np.ndarray) -> np.ndarray:
    n_scores = len(current) if lists is None else lists.n_classes
    table = np.zeros((len(columns) + SPARE, n_scores), current.dtype).T
    for entry in range(-1, len(columns)):
        j = np.intp(columns[entry]) if entry >= 0 else INTERCEPT
        if lists is None:
            for k in range(n_scores):
                table[k, entry] = _mean(current, lag, n, k, j)
        else:
            for place in range(lists.spans[j, 0], lists.spans[j, 0] + lists.spans[j, 1]):
                table[lists.classes[place], entry] = _mean(current, lag, n, 0, place)
    return table


@helper
def _mean(current: np.ndarray, lag: np.ndarray, n: int, k: int, j: int) -> float:
    return mean_weight(current[k, j], lag[k, j], n) if lag.size and n else current[k, j]


@register_jitable(fastmath=False, error_model="numpy")  # It must round as NumPy does.
def mean_weight(weight: Any, lag: Any, n: int) -> Any:
    """Of numbers or of arrays. Dividing last keeps whole numbers exact."""
    return (np.float64(n) * weight - lag) / n
