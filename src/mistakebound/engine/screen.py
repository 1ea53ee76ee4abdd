"""Scorers for rows of bytes that rule out most steps with 16-bit arithmetic, and change no result.

Each weight is kept a second time as a whole number of `unit`s, at most half a unit off. A score from that
copy is then within `unit · Σx / 2` of the real one. Where even so the gap is surely above the threshold, no
step is due. Where it is surely a mistake, against a sure rival, the perceptron needs to know no more.
Anywhere else the scores that can decide the gap are worked out in float64.
"""

from typing import NamedTuple

import numpy as np

from mistakebound.engine.dense_products import TILE_CLASSES, dots, put_scores, run_of
from mistakebound.engine.jit import helper
from mistakebound.engine.rows import INTERCEPT, Pass, ahead, dot, rows_ahead
from mistakebound.engine.rules import PerceptronRule
from mistakebound.engine.scorers import Moves, Verdict, against_rival, against_zero
from mistakebound.engine.tables import new_table
from mistakebound.engine.vectors import SPARE

# In wider rows, the units that keep a 32-bit sum from overflowing would be too coarse to rule out much.
_MAX_FEATURES = 2**16
# Fewer rows do not repay the copy.
_MIN_ROWS = 12
# Half a unit, and the rounding of the sums: a conversion to float32 and five additions, on up to 2¹⁵ units.
_ERROR = 0.52
# Adding this rounds a float to a whole number, and leaves that in its lowest bits.
_ROUNDER = 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_CLASS_SLOTS = (0,) * (2 * TILE_CLASSES + 1)


class Coarse(NamedTuple):
    units: np.ndarray  # Its last row is all ones, and so scores Σx.
    unit: np.ndarray  # The unit and its inverse, which the compiler would turn back into a division.
    most_units: int  # A power of two.
    step_needs_gap: bool


class ScreenedTwoClasses(NamedTuple):
    coarse: Coarse

    def judge(self, work: Pass, position: int, label: int, threshold: float) -> Verdict:
        if position == 0:
            _copy_all(self.coarse, work.weights)
        row, upcoming = (work.order[position],), (ahead(work, position + rows_ahead(work.rows)),)
        units, total = dots(work.rows.values, row, self.coarse.units, (0, 1), upcoming, ())[0]
        unit, intercept = self.coarse.unit[0], work.weights[0, INTERCEPT]
        verdict = against_zero(unit * units + intercept, label)
        gap, doubt = verdict[0], _ERROR * unit * (total + 1)
        if gap - doubt > threshold or (gap + doubt < 0 and not self.coarse.step_needs_gap):
            return verdict
        return against_zero(dot(work.rows, work, position) + intercept, label)

    def note_step(self, work: Pass, position: int, moves: Moves) -> None:
        _copy_moved(self.coarse, work.weights, moves)


class ScreenedClasses(NamedTuple):
    coarse: Coarse
    scores: np.ndarray

    def judge(self, work: Pass, position: int, label: int, threshold: float) -> Verdict:
        X, weights, n_classes = work.rows.values, work.weights, len(work.weights)
        if position == 0:
            _copy_all(self.coarse, weights)
        row, upcoming = (work.order[position],), (ahead(work, position + rows_ahead(work.rows)),)
        for first in range(0, n_classes + 1, len(_CLASS_SLOTS)):
            classes = run_of(first, n_classes, _CLASS_SLOTS)
            products = dots(X, row, self.coarse.units, classes, upcoming, ())
            put_scores(self.scores, classes, products)
        scores, unit = self.scores[0, :n_classes], self.coarse.unit[0]
        for k in range(n_classes):
            scores[k] = unit * scores[k] + weights[k, INTERCEPT]
        doubt = 2 * _ERROR * unit * (products[0][-1] + 1)
        verdict = against_rival(scores, label)
        if verdict[0] - doubt > threshold:
            return verdict
        beaten, n_rivals = scores[verdict[1]] - doubt, 0
        for k in range(n_classes):
            n_rivals += k != label and not scores[k] < beaten
        if n_rivals == 1 and verdict[0] + doubt < 0 and not self.coarse.step_needs_gap:
            return verdict
        for k in range(n_classes):
            if k != label and not scores[k] < beaten:
                own, other = dots(X, row, weights, (np.intp(label), k), (), ())[0]
                scores[label], scores[k] = own + weights[label, INTERCEPT], other + weights[k, INTERCEPT]
        return against_rival(scores, label)

    def note_step(self, work: Pass, position: int, moves: Moves) -> None:
        _copy_moved(self.coarse, work.weights, moves)


def can_screen(X: np.ndarray, weights: np.ndarray, n_rows: int) -> bool:
    return (
        X.itemsize == 1
        and weights.itemsize == 8
        and weights.shape[1] <= _MAX_FEATURES
        and n_rows >= _MIN_ROWS
    )


def new_screen(weights: np.ndarray, rule: tuple) -> tuple:
    n_scores, width = weights.shape
    units = new_table(n_scores + 1, width - SPARE, np.int16, fill=1)
    # A lane sums at most an eighth of a row.
    most_units = min(2**15, 2 ** (31 - (255 * width // 8).bit_length()))
    coarse = Coarse(units, np.zeros(2), most_units, not isinstance(rule, PerceptronRule))
    return ScreenedTwoClasses(coarse) if n_scores == 1 else ScreenedClasses(coarse, np.empty((1, len(units))))


@helper
def _copy_moved(coarse: Coarse, weights: np.ndarray, moves: Moves) -> None:
    for k, _ in moves:
        if not _copy(coarse, weights, k):
            _copy_all(coarse, weights)


@helper
def _copy_all(coarse: Coarse, weights: np.ndarray) -> None:
    """Choose a unit that leaves the weights room to grow by half."""
    largest = 1e-290
    for weight in weights.flat:
        largest = max(largest, abs(weight))
    coarse.unit[0] = 1.5 * largest / coarse.most_units
    coarse.unit[1] = 1 / coarse.unit[0]
    for k in range(len(weights)):
        if not _copy(coarse, weights, k):
            coarse.unit[0] = np.nan  # The weights have overflowed, so rule nothing out.


@helper
def _copy(coarse: Coarse, weights: np.ndarray, k: int) -> bool:
    """Whether the weights of class `k` fit."""
    units, w, per_unit, half = coarse.units[k], weights[k], coarse.unit[1], coarse.most_units
    offset, stray_bits = _ROUNDER + half, np.int64(0)
    for j in range(len(w)):
        shifted = np.float64(w[j] * per_unit + offset).view(np.int64) ^ _ROUNDER_BITS
        stray_bits |= shifted
        units[j] = shifted - half
    return bool(0 <= stray_bits < 2 * half)
