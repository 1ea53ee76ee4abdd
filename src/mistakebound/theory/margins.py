"""Searches for a vector w with z·w ≥ 1 on every signed row z. Callers check whatever is proposed here."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, sparse

from mistakebound.theory.examples import used_columns

WIDE = 1000  # With more columns than this, `soft_margin` is much the quicker way to a separator.
BATCH = 1000  # Rows that join the working set in a round.
MAX_SUPPORT = 2000  # Rows that one answer of the dense solver may rest on.
_MAX_CELLS = 40_000_000
_MAX_ROUNDS = 60


class Proposal(NamedTuple):
    """A direction, and the rows that hold it in place with their shares of the hull's nearest point."""

    direction: np.ndarray
    support: np.ndarray
    shares: np.ndarray


def nearest_point(Z: np.ndarray) -> Proposal:
    """The point of the rows' convex hull that is nearest the origin.

    Either it is the origin, and its shares are a witness, or it points along the widest separator.
    Finding it is a non-negative least-squares problem (Lawson and Hanson's least-distance programming).
    """
    # With more columns than rows, the triangular factor has the same geometry in fewer dimensions.
    points = linalg.qr(Z.T, mode="r")[0][: len(Z)] if Z.shape[1] > Z.shape[0] else Z.T
    system = np.vstack([points / (abs(points).max() or 1), np.ones(len(Z))])
    target = np.append(np.zeros(len(points)), 1)
    shares = optimize.nnls(system, target, maxiter=100 * len(Z))[0]
    support = np.flatnonzero(shares > 1e-12 * shares.max())
    basis, shares = system[:, support], shares[support]
    shares += _least_squares(basis, target - basis @ shares)  # One step of refinement gains the last digits.
    return Proposal(_least_squares(Z[support], np.ones(len(support))), support, shares)


def _least_squares(matrix: np.ndarray, target: np.ndarray) -> np.ndarray:
    return linalg.lstsq(matrix, target, lapack_driver="gelsy")[0]


def widest_margin(
    rows_of: Callable[[np.ndarray], sparse.csr_array],
    gaps_of: Callable[[np.ndarray], np.ndarray],
    working: np.ndarray,
) -> Proposal | None:
    """`nearest_point` of many rows, from a working set that takes in the worst-served rows each round.

    `rows_of` gives chosen signed rows, and `gaps_of` every row's product with a direction.
    None if the first working set is already too large to hold densely.
    """
    proposal = None
    for _ in range(_MAX_ROUNDS):
        rows = rows_of(working)
        columns = used_columns(rows)
        if len(working) > MAX_SUPPORT + BATCH or len(working) * len(columns) > _MAX_CELLS:
            break
        found = nearest_point(rows[:, columns].toarray())
        direction = np.zeros(rows.shape[1])
        direction[columns] = found.direction
        proposal = Proposal(direction, working[found.support], found.shares)
        gaps = gaps_of(direction)
        reached = gaps[working].min()
        if not reached > 0.5 or gaps.min() >= reached - 1e-6:
            break
        working = np.union1d(proposal.support, lowest(gaps))
    return proposal


def lowest(gaps: np.ndarray) -> np.ndarray:
    return np.argsort(gaps, kind="stable")[:BATCH]


def spread(count: int) -> np.ndarray:
    """A first working set that sees both classes of a file sorted by label."""
    return np.linspace(0, count - 1, min(count, BATCH)).astype(np.intp)


def soft_margin(Z: sparse.csr_array) -> np.ndarray:
    """Nearly the widest separator, if the margin is not tiny. It never makes the rows dense."""
    ridge = 1e-4 * (Z.data @ Z.data) / Z.shape[0]

    def squared_hinge(w: np.ndarray) -> tuple[float, np.ndarray]:
        shortfall = np.maximum(0, 1 - Z @ w)
        return (shortfall @ shortfall + ridge * (w @ w)) / 2, ridge * w - shortfall @ Z

    return descend(squared_hinge, np.zeros(Z.shape[1]), steps=400)


def descend(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]], start: np.ndarray, *, steps: int
) -> np.ndarray:
    """Minimises a function that returns its value and gradient."""
    options = {"maxiter": steps, "gtol": 0.0}
    return optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
