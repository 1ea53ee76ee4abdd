"""Is a Boolean formula a threshold function? Floating point proposes; whole numbers and fractions decide."""

from fractions import Fraction

import numpy as np
from scipy import optimize

from mistakebound.theory.certificates import Witness, exact_weights
from mistakebound.theory.formula import TruthTable, truth_table
from mistakebound.theory.margins import nearest_point
from mistakebound.theory.separability import Separation, UndecidedError

_BATCH = 100  # Rows of the table that join the linear program in a round.


def separate_formula(formula: str) -> Separation:
    """Decide whether a threshold unit on inputs of 0 and 1 computes `formula`.

    `weights` maps each variable to a small whole number, and the formula is true just where
    `w·x + b > 0`. A witness lists assignments, with the variables in order of first appearance.
    Both answers are checked in exact arithmetic.

    >>> unit = separate_formula("(rain and not umbrella) or swim")
    >>> unit.weights, unit.bias
    ({'rain': 1, 'umbrella': -1, 'swim': 2}, 0)
    >>> separate_formula("a xor b").witness.positive
    {(1, 0): Fraction(1, 2), (0, 1): Fraction(1, 2)}
    """
    return separate_table(truth_table(formula))


def separate_table(table: TruthTable) -> Separation:
    if table.values.all() or not table.values.any():
        return Separation(True, dict.fromkeys(table.variables, 0), int(table.values[0]))
    signs = np.where(table.values, 1, -1)
    rows = _opposite_effects(table)
    if rows is None:
        weights, rows = _lightest_weights(table, signs)
        if weights is not None:
            return _whole_unit(table, weights)
        rows = rows[nearest_point(_signed_points(table, signs, rows)).support]
    points = table.points(rows)
    shares: list[Fraction] | None = exact_weights(points, signs[rows])
    if shares is None:
        raise UndecidedError("Cannot decide this formula: the solver's witness failed its exact check.")
    examples = [tuple(point) for point in points.tolist()]
    return Separation(False, witness=Witness._of(examples, signs[rows], shares, exact=True))


def _opposite_effects(table: TruthTable) -> np.ndarray | None:
    """Four rows in which one variable turns the formula on here and off there, as no weight can."""
    everything = np.arange(len(table.values))
    for bit in (1 << place for place in range(len(table.variables))):
        off = everything[everything & bit == 0]
        before, after = table.values[off], table.values[off | bit]
        rises, falls = off[after & ~before], off[before & ~after]
        if len(rises) and len(falls):
            return np.sort([rises[0], rises[0] | bit, falls[0], falls[0] | bit])
    return None


def _signed_points(table: TruthTable, signs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.column_stack([table.points(rows), np.ones(len(rows))]) * signs[rows, None]


def _lightest_weights(table: TruthTable, signs: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    """The w of least Σ|w| that scores true rows 1 above false ones, if any, and the rows that settled it.

    The linear program starts with two rows of the table and gains only rows that its answer gets wrong.
    """
    rows = np.array([table.values.argmin(), table.values.argmax()])
    costs = np.tile(np.append(np.ones(len(table.variables)), 0), 2)  # For (w, b) split into + and − parts.
    while True:
        Z = _signed_points(table, signs, rows)
        program = optimize.linprog(costs, A_ub=np.hstack([-Z, Z]), b_ub=np.full(len(rows), -0.5))
        if not program.success:
            return None, rows
        unit = np.subtract(*np.split(program.x, 2))
        gaps = signs * (table.scores(unit[:-1]) + unit[-1])
        wrong = np.setdiff1d(np.flatnonzero(gaps < 0.5 - 1e-6), rows, assume_unique=True)
        if not len(wrong):
            return unit[:-1], rows
        # From the worst to the mildest: the worst alone are much alike, and take more rounds.
        ranked = wrong[np.argsort(gaps[wrong], kind="stable")]
        rows = np.union1d(rows, ranked[:: len(ranked) // _BATCH + 1])


def _whole_unit(table: TruthTable, weights: np.ndarray) -> Separation:
    """The least multiple of `weights` that still works when rounded, checked on the whole table.

    Rounding moves the difference of two scores by at most n/2, so a multiple above that must work.
    """
    for multiple in range(1, len(weights) + 2):
        whole = np.rint(multiple * weights).astype(np.int64)
        scores = table.scores(whole)
        bias = -int(scores[~table.values].max())
        if np.array_equal(scores + bias > 0, table.values):
            return Separation(True, dict(zip(table.variables, whole.tolist(), strict=True)), bias)
    raise UndecidedError("Cannot decide this formula: the solver's weights failed their exact check.")
