"""Several labels for a row. Each label has its own AROW weights, which lie in `Lists`.

Every score starts at −1, so a label that a row says nothing about needs no step, and gets no weights.
A row steps for each of its own labels that scores under 1, and for the few highest of the others:
`max_wrong` of them, or twice as many as it has labels, lest a row of many labels push most scores up.
"""

from typing import Any, NamedTuple

import numpy as np

from mistakebound.engine.jit import helper
from mistakebound.engine.lists import ListedClasses, Lists, find, include, most_room
from mistakebound.engine.rows import INTERCEPT, Pass, SparseRow, row_at, squared_norm
from mistakebound.engine.rules import Clock, Weights, arow_step
from mistakebound.engine.scorers import score_row

FIRST_SCORE = -1.0
WRONG_ABOVE = -0.9  # Another label is left alone up to this score, which spares the many that barely moved.


class Moves(NamedTuple):
    """The labels to step for. The row's own come first."""

    labels: np.ndarray
    n_own: int
    scores: np.ndarray  # of all labels


class SeveralLabels(NamedTuple):
    """A judge, whose `label` is a row's number: that row has the labels `codes[starts[i] : starts[i + 1]]`.

    Its gap is the least margin among the moves. That is NaN, which ends a pass, if the lists may lack room.
    """

    scorer: ListedClasses
    n_labels: int  # The lists may have spare classes after these.
    starts: np.ndarray
    codes: np.ndarray
    max_wrong: int
    moved: np.ndarray  # Room for the labels of any row's moves.

    def judge(self, work: Pass, position: int, label: int, threshold: float) -> Any:
        scores = self.scorer.scores[score_row(self.scorer, work, position), : self.n_labels]
        own, n_own, gap = self.codes[self.starts[label] : self.starts[label + 1]], 0, 1.0
        for k in own:
            if scores[k] < 1:
                self.moved[n_own], gap = k, min(gap, scores[k])
                n_own += 1
        n_wrong = max(self.max_wrong, 2 * len(own))
        n_moves = n_own + _highest_wrong(scores, own, self.moved[n_own : n_own + n_wrong])
        if n_moves > n_own:
            gap = min(gap, -scores[self.moved[n_own]])
        lists, row = self.scorer.lists, row_at(work.rows, work.order[position], True)
        lists.wanted[0] = lists.used[0] + most_room(lists, row, n_moves)
        if lists.wanted[0] > len(lists.classes) or not np.isfinite(scores.sum()):
            gap = np.nan
        return gap, 0, Moves(self.moved[:n_moves], n_own, scores)

    def note_step(self, work: Pass, position: int, moves: Moves) -> None:
        pass


@helper
def _highest_wrong(scores: np.ndarray, own: np.ndarray, found: np.ndarray) -> int:
    """Fill `found` with the highest labels that are not `own`, the first on a tie. Returns their number."""
    count, bar = 0, WRONG_ABOVE
    for k in range(len(scores)):
        if scores[k] > bar and not _holds(own, k):
            count = min(count + 1, len(found))
            place = count - 1
            while place and scores[found[place - 1]] < scores[k]:
                found[place] = found[place - 1]
                place -= 1
            found[place] = k
            if count == len(found):
                bar = scores[found[-1]]
    return count


@helper
def _holds(labels: np.ndarray, k: int) -> bool:
    count = 0
    for label in labels:
        count += label == k
    return count > 0


class LabelSetRule(NamedTuple):
    """AROW's step for each label in turn, with the loss `1 − y · score`. An example's weight divides r.

    A feature that has no weight for the label takes part only if `loss · |x|` is at least `min_push` times
    the root mean square of the row's values. Else most would get a tiny weight for every label.
    """

    r: float
    min_push: float
    min_variance: float
    sigma: np.ndarray
    lists: Lists
    # Room for one label's part of any row: its values, and the places of their weights.
    values: np.ndarray
    places: np.ndarray

    def threshold(self, h: float) -> float:
        return 1 - 2.0**-53  # The gap of a row with no moves is 1.

    def step(self, weights: Weights, x: SparseRow, moves: Moves, gap: float, h: float, clock: Clock) -> None:
        typical = np.sqrt(squared_norm(SparseRow(x.values, x.columns, False)) / max(len(x.values), 1))
        for m, k in enumerate(moves.labels):
            y = 1.0 if m < moves.n_own else -1.0
            loss = 1 - y * moves.scores[k]
            part = _part_for(self, weights, x, np.intp(k), self.min_push * typical / loss)
            arow_step(self, weights, part, ((0, y),), loss, self.r / h, clock)


@helper
def _part_for(rule: LabelSetRule, weights: Weights, x: SparseRow, k: int, least: float) -> SparseRow:
    """The features of `x` that take part in label k's step. Their columns are places in the lists."""
    count = 0
    for entry in range(len(x.values)):
        j, value = np.intp(x.columns[entry]), x.values[entry]
        place, may_start = find(rule.lists, j, k), (abs(value) >= least) & (value != 0)
        if (place < 0) & may_start:
            place = include(rule.lists, j, k, (weights.current, weights.lag, rule.sigma))
        # With no branch, as the processor could not guess it.
        rule.values[np.uintp(count)], rule.places[np.uintp(count)] = value, place
        count += may_start | (place >= 0) & (weights.current[0, np.uintp(max(place, 0))] != 0)
    if x.has_intercept:
        rule.values[count], rule.places[count] = 1, rule.lists.spans[INTERCEPT, 0] + k  # Its list is full.
        count += 1
    return SparseRow(rule.values[:count], rule.places[:count], False)
