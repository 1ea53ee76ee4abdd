"""How a row's gap is found, with two classes or more, and which rows of weights a step moves."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem

from mistakebound.engine.jit import helper, method
from mistakebound.engine.rows import INTERCEPT, ahead, dot, fetch_upcoming, row_at
from mistakebound.engine.simd import SPARE, TILE_CLASSES, TILE_ROWS, dots, sparse_dots

# The rows of weights that a step moves, each with its direction.
Moves = tuple[tuple[int, float], ...]

_ROW_SLOTS, _CLASS_SLOTS = (0,) * TILE_ROWS, (0,) * TILE_CLASSES


class TwoClasses(NamedTuple):
    """One row of weights, whose score is positive for class 1."""

    scores: np.ndarray

    def score_row(self, rows: Any, order: np.ndarray, position: int, weights: np.ndarray) -> int:
        self.scores[0, 0] = dot(rows, order, position, weights) + weights[0, INTERCEPT]
        return 0

    def judge(self, scores: Any, label: int) -> tuple[float, int, Moves]:
        y = 2.0 * label - 1.0
        return y * scores[0], 1 - label, ((0, y),)

    def rescore(self, rows: Any, order: np.ndarray, position: int, weights: np.ndarray, moves: Any) -> None:
        pass


class SparseClasses(NamedTuple):
    """A row of weights for each class, stored feature by feature, so that a value meets them all at once."""

    scores: np.ndarray

    def score_row(self, rows: Any, order: np.ndarray, position: int, weights: np.ndarray) -> int:
        fetch_upcoming(rows, order, position)
        row = row_at(rows, order[position], False)
        sparse_dots(row.values, row.columns, weights, self.scores)
        for k in range(len(weights)):
            self.scores[0, k] += weights[k, INTERCEPT]
        return 0

    def judge(self, scores: Any, label: int) -> tuple[float, int, Moves]:
        return against_rival(scores, label)

    def rescore(self, rows: Any, order: np.ndarray, position: int, weights: np.ndarray, moves: Any) -> None:
        pass


class DenseClasses(NamedTuple):
    """A row of weights for each class. A tile of rows is scored at once, to share each read of a weight.

    After a step, the tile is scored again for the two classes that moved. So every row meets exactly the
    weights, and gets exactly the sums, that it would if rows came one at a time.
    """

    scores: np.ndarray

    def score_row(self, rows: Any, order: np.ndarray, position: int, weights: np.ndarray) -> int:
        if position % TILE_ROWS == 0:
            tile, upcoming = _tile(order, position), _tile(order, position + TILE_ROWS)
            for first in range(0, len(weights), TILE_CLASSES):
                classes = _CLASS_SLOTS
                for slot in range(TILE_CLASSES):
                    classes = tuple_setitem(classes, slot, min(first + slot, len(weights) - 1))
                _score_tile(self.scores, rows.values, tile, weights, classes, upcoming)
        return position % TILE_ROWS

    def judge(self, scores: Any, label: int) -> tuple[float, int, Moves]:
        return against_rival(scores, label)

    def rescore(self, rows: Any, order: np.ndarray, position: int, weights: np.ndarray, moves: Any) -> None:
        if (position + 1) % TILE_ROWS:
            tile = _tile(order, position - position % TILE_ROWS)
            _score_tile(self.scores, rows.values, tile, weights, (moves[0][0], moves[1][0]), ())


Scorer = TwoClasses | SparseClasses | DenseClasses


def new_scorer(weights: np.ndarray, sparse: bool) -> Scorer:
    n_scores = len(weights)
    if n_scores == 1:
        return TwoClasses(np.empty((1, 1), weights.dtype))
    if sparse:
        return SparseClasses(np.empty(n_scores + SPARE, weights.dtype)[np.newaxis, :n_scores])
    return DenseClasses(np.empty((TILE_ROWS, n_scores), weights.dtype))


@method
def score_row(scorer: Scorer, rows: Any, order: np.ndarray, position: int, weights: np.ndarray) -> Any:
    """Score row `order[position]`, and say which row of `scorer.scores` has it. Positions come in turn."""


@method
def judge(scorer: Scorer, scores: Any, label: int) -> Any:
    """The gap, the rival class, and the moves that would widen the gap."""


@method
def rescore(scorer: Scorer, rows: Any, order: np.ndarray, position: int, weights: Any, moves: Any) -> Any:
    """Bring any scores computed in advance up to date with a step."""


@helper
def against_rival(scores: np.ndarray, label: int) -> tuple[float, int, Moves]:
    rival, best = 0, -np.inf
    for k in range(len(scores)):
        score = -np.inf if k == label else np.float64(scores[k])
        if score > best:
            rival, best = k, score
    return scores[label] - best, rival, ((label, 1.0), (rival, -1.0))


@helper
def _tile(order: np.ndarray, position: int) -> Any:
    tile = _ROW_SLOTS
    for slot in range(TILE_ROWS):
        tile = tuple_setitem(tile, slot, ahead(order, position + slot))
    return tile


@helper
def _score_tile(scores: Any, X: Any, tile: Any, weights: Any, classes: Any, upcoming: Any) -> None:
    products = dots(X, tile, weights, classes, upcoming)
    for r in range(len(tile)):
        for c, k in enumerate(classes):
            scores[r, k] = products[r][c] + weights[k, INTERCEPT]
