"""How a row's gap is found, for classes or a number, and which rows of weights a step moves."""

from typing import Any, NamedTuple

import numpy as np

from mistakebound.engine.dense_products import TILE_CLASSES, TILE_ROWS, dots, put_scores, run_of
from mistakebound.engine.jit import helper, method
from mistakebound.engine.rows import INTERCEPT, Pass, ahead, dot, fetch, row_at, rows_ahead
from mistakebound.engine.sparse_products import sparse_dots
from mistakebound.engine.vectors import SPARE

# The rows of weights that a step moves, each with its direction.
Moves = tuple[tuple[int, float], ...]
# The gap, the rival class, and the moves that would widen the gap.
Verdict = tuple[float, int, Moves]

_CLASS_SLOTS = (0,) * TILE_CLASSES
_LARGEST_GAP = float(np.finfo(np.float64).max)
_signed: Any = np.intp


@method
def score_row(scorer: Any, work: Pass, position: int) -> Any:
    """Score the row at `position`, and say which row of `scorer.scores` has it. Positions come in turn."""


@method
def judge(scorer: Any, work: Pass, position: int, label: Any, threshold: float) -> Any:
    """The verdict on the row at `position`. Its gap is exact wherever that can change the step."""


@method
def note_step(scorer: Any, work: Pass, position: int, moves: Moves) -> Any:
    """Bring whatever was worked out in advance up to date with a step."""


@helper
def against_zero(score: float, label: int) -> Verdict:
    y = 2.0 * label - 1.0
    return y * score, 1 - label, ((0, y),)


@helper
def against_rival(scores: np.ndarray, label: int) -> Verdict:
    rival, best = 0, -np.inf
    for k in range(len(scores)):
        score = -np.inf if k == label else np.float64(scores[k])
        if score > best:
            rival, best = k, score
    return scores[label] - best, rival, ((_signed(label), 1.0), (rival, -1.0))


class TwoClasses(NamedTuple):
    """One row of weights, whose score is positive for class 1."""

    scores: np.ndarray

    def score_row(self, work: Pass, position: int) -> int:
        self.scores[0, 0] = dot(work.rows, work, position) + work.weights[0, INTERCEPT]
        return 0

    def judge(self, work: Pass, position: int, label: int, threshold: float) -> Verdict:
        return against_zero(self.scores[score_row(self, work, position), 0], label)

    def note_step(self, work: Pass, position: int, moves: Moves) -> None:
        pass


class OneNumber(NamedTuple):
    """One row of weights, whose score should be within `epsilon` of the target. Its gap is `ε − |error|`."""

    scores: np.ndarray
    epsilon: float

    def judge(self, work: Pass, position: int, label: float, threshold: float) -> Verdict:
        error = label - self.scores[score_row(TwoClasses(self.scores), work, position), 0]
        return self.epsilon - abs(error), 0, ((0, 1.0 if error > 0 else -1.0),)

    def note_step(self, work: Pass, position: int, moves: Moves) -> None:
        pass


class SparseClasses(NamedTuple):
    """A row of weights for each class, stored feature by feature, so that a value meets them all at once."""

    scores: np.ndarray

    def score_row(self, work: Pass, position: int) -> int:
        fetch(work.rows, work, position)
        row = row_at(work.rows, work.order[position], False)
        sparse_dots(row.values, row.columns, work.weights, self.scores)
        for k in range(len(work.weights)):
            self.scores[0, k] += work.weights[k, INTERCEPT]
        return 0

    def judge(self, work: Pass, position: int, label: int, threshold: float) -> Verdict:
        return against_rival(self.scores[score_row(self, work, position)], label)

    def note_step(self, work: Pass, position: int, moves: Moves) -> None:
        pass


class DenseClasses(NamedTuple):
    """A row of weights for each class. A tile of rows is scored at once, to share each read of a weight.

    After a step, the tile is scored again for the two classes that moved. So every row meets exactly the
    weights, and gets exactly the sums, that it would if rows came one at a time.
    """

    scores: np.ndarray

    def score_row(self, work: Pass, position: int) -> int:
        slot, n_classes = position % TILE_ROWS, len(work.weights)
        if slot == 0:
            tile, upcoming = _tile(work, position), _tile(work, position + TILE_ROWS + rows_ahead(work.rows))
            n_groups = -(-n_classes // TILE_CLASSES)
            for group in range(n_groups):
                classes = run_of(group * TILE_CLASSES, n_classes - 1, _CLASS_SLOTS)
                products = dots(work.rows.values, tile, work.weights, classes, upcoming, (group, n_groups))
                put_scores(self.scores, classes, products)
        for k in range(n_classes):
            self.scores[slot, k] += work.weights[k, INTERCEPT]
        return slot

    def judge(self, work: Pass, position: int, label: int, threshold: float) -> Verdict:
        return against_rival(self.scores[score_row(self, work, position)], label)

    def note_step(self, work: Pass, position: int, moves: Moves) -> None:
        if (position + 1) % TILE_ROWS:
            tile, classes = _tile(work, position - position % TILE_ROWS), (moves[0][0], moves[1][0])
            put_scores(self.scores, classes, dots(work.rows.values, tile, work.weights, classes, (), ()))


class SomeRivals(NamedTuple):
    """A scorer of more than two classes that draws rivals only from some. A row with none takes no step."""

    scorer: Any
    may_rival: np.ndarray

    def judge(self, work: Pass, position: int, label: int, threshold: float) -> Verdict:
        verdict = judge(self.scorer, work, position, label, threshold)
        if self.may_rival[verdict[1]] or not verdict[0] <= threshold:  # Fewer rivals only widen the gap.
            return verdict
        scores = self.scorer.scores[position % len(self.scorer.scores)]
        for k in range(len(scores)):
            if k != label and not self.may_rival[k]:
                scores[k] = -np.inf
        gap, rival, moves = against_rival(scores, label)
        return min(gap, _LARGEST_GAP), rival, moves

    def note_step(self, work: Pass, position: int, moves: Moves) -> None:
        note_step(self.scorer, work, position, moves)


@helper
def _tile(work: Pass, position: int) -> Any:
    four = (
        ahead(work, position),
        ahead(work, position + 1),
        ahead(work, position + 2),
        ahead(work, position + 3),
    )
    return four[:TILE_ROWS]


def new_scorer(weights: np.ndarray, sparse: bool) -> tuple:
    n_scores = len(weights)
    if n_scores == 1:
        return TwoClasses(np.empty((1, 1), weights.dtype))
    if sparse:
        return SparseClasses(np.empty(n_scores + SPARE, weights.dtype)[np.newaxis, :n_scores])
    return DenseClasses(np.empty((TILE_ROWS, n_scores), weights.dtype))
