"""Checks an answer about separability, trusting nothing about the solver that proposed it."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

# How far apart an inexact witness's two means may be, as a share of each feature's range in its rows.
TOLERANCE = 1e-14
# Equations × unknowns² × bits, past which elimination in whole numbers takes more than a second or so.
_MAX_EXACT_WORK = 8_000_000


@dataclass(frozen=True)
class Witness:
    """Why no hyperplane separates two classes: a point that is a weighted mean of each.

    `positive` and `negative` map examples to weights that sum to 1. A score `w·x + b` above 0 on every
    positive example is above 0 at their mean, so it is above 0 on one of the negative examples too.

    For data, an example is a row's index and a weight is a float. For a formula, an example is a tuple of
    0s and 1s and a weight is a `Fraction`. `exact` says that rational arithmetic showed the means to be
    equal. Otherwise they differ by at most 1e-14 of each feature's range in these rows.
    """

    positive: dict[Any, Any]
    negative: dict[Any, Any]
    exact: bool

    @classmethod
    def _of(cls, examples: list[Any], signs: np.ndarray, weights: list[Any], *, exact: bool) -> "Witness":
        entries = list(zip(examples, signs, weights, strict=True))
        positive, negative = ({x: h for x, sign, h in entries if sign == side} for side in (1, -1))
        return cls(positive, negative, exact)


def separates(X: sparse.csr_array, signs: np.ndarray, weights: np.ndarray, bias: float) -> bool:
    """Whether every row lies strictly on its own side, both in floating point and exactly."""
    gaps = signs * (X @ weights + bias)
    if not (np.isfinite(gaps).all() and (gaps > 0).all()):
        return False
    doubtful = np.flatnonzero(gaps <= rounding_error(X, weights, bias))
    return all(int(signs[row]) * _exact_score(X[[row]], weights, bias) > 0 for row in doubtful)


def rounding_error(X: sparse.csr_array, weights: np.ndarray, bias: float = 0.0) -> np.ndarray:
    """For each row, the most by which a computed score can miss the true one."""
    floats = np.finfo(np.float64)
    return (np.diff(X.indptr) + 2) * (floats.eps * (abs(X) @ abs(weights) + abs(bias)) + floats.tiny)


def _exact_score(row: sparse.csr_array, weights: np.ndarray, bias: float) -> Fraction:
    terms = zip(row.data, weights[row.indices], strict=True)
    return sum((Fraction(x) * Fraction(w) for x, w in terms), Fraction(bias))


def means_agree(points: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> bool:
    """Whether positive `weights`, summing to 1 in each class, give the same mean within `TOLERANCE`."""
    offsets = points - points[0]  # The verdict must not depend on where the origin is.
    differences = np.array([math.fsum(terms) for terms in offsets.T * (signs * weights)])
    totals = np.array([math.fsum(weights[signs == side]) for side in (1, -1)])
    return bool(
        (weights > 0).all()
        and (abs(totals - 1) <= TOLERANCE).all()
        and (abs(differences) <= TOLERANCE * np.ptp(points, axis=0)).all()
    )


def exact_weights(points: np.ndarray, signs: np.ndarray) -> list[Fraction] | None:
    """Positive fractions that make the two classes' means equal, for points of which none can be spared.

    None if there are no such fractions, or if the points are too many to try.
    """
    equations = np.unique(np.vstack([points.T, np.ones(len(points))]) * signs, axis=0)
    affordable_bits = _MAX_EXACT_WORK // (len(equations) * len(points) ** 2)
    if not affordable_bits:
        return None
    matrix = np.array([_whole_multiple(equation) for equation in equations], dtype=object)
    if abs(matrix).max().bit_length() > affordable_bits:
        return None
    solution = _null_vector(matrix.copy())
    if solution is None or min(solution) <= 0 or any(matrix @ solution):
        return None
    return list(solution * 2 / sum(solution))


def _whole_multiple(values: np.ndarray) -> list[int]:
    fractions = [Fraction(value) for value in values]
    multiple = math.lcm(*(fraction.denominator for fraction in fractions))
    return [int(fraction * multiple) for fraction in fractions]


def _null_vector(matrix: np.ndarray) -> np.ndarray | None:
    """The only candidate for `matrix @ v = 0` that ends in 1, by Bareiss's fraction-free elimination."""
    last, previous = matrix.shape[1] - 1, 1
    for step in range(last):
        pivots = step + np.flatnonzero(matrix[step:, step])
        if not len(pivots):
            return None
        matrix[[step, pivots[0]]] = matrix[[pivots[0], step]]
        pivot, below = matrix[step], matrix[step + 1 :]
        below[:] = (below * pivot[step] - np.outer(below[:, step], pivot)) // previous
        previous = pivot[step]
    solution = np.full(last + 1, Fraction(1), dtype=object)
    for step in reversed(range(last)):
        solution[step] = -(matrix[step, step + 1 :] @ solution[step + 1 :]) / matrix[step, step]
    return solution
