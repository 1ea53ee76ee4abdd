"""Is a two-class data set linearly separable? Either answer comes with evidence that has been checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mistakebound.errors import InputError
from mistakebound.keywords import notices
from mistakebound.theory import margins
from mistakebound.theory.certificates import Witness, exact_weights, means_agree, rounding_error, separates
from mistakebound.theory.examples import as_examples, signed_rows, used_columns

_ZOOMS = 3


class UndecidedError(InputError):
    """Neither a separator nor a witness passed its check."""


@dataclass(frozen=True)
class Separation:
    """Either `weights` and `bias`, with `w·x + b > 0` on just the positive examples, or a `witness`."""

    separable: bool
    weights: Any = None
    bias: Any = None
    witness: Witness | None = None


def separate(X: Any, y: Any) -> Separation:
    """Decide whether a hyperplane puts the two classes of `y` on opposite sides.

    `X` is dense or sparse. The later label in sorted order is the positive one, and one class alone is
    separable. A separator's signs hold in exact arithmetic. Where neither answer can be verified, a
    `ValueError` says so.

    >>> corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> separate(corners, [-1, -1, -1, 1]).separable
    True
    >>> separate(corners, [-1, 1, 1, -1]).witness
    Witness(positive={1: 0.5, 2: 0.5}, negative={0: 0.5, 3: 0.5}, exact=True)
    """
    examples = as_examples(X, y)
    found = decide(examples.X, examples.signs)
    return Separation(True, examples.widen(found.weights), found.bias) if found.separable else found


def decide(X: sparse.csr_array, signs: np.ndarray) -> Separation:
    if (signs == signs[0]).all():
        return Separation(True, np.zeros(X.shape[1]), float(signs[0]))
    if twins := _twins(X, signs):
        return Separation(False, witness=twins)
    working = margins.spread(len(signs))
    if X.shape[1] > margins.WIDE:
        scale = abs(X).max(axis=0).toarray().ravel()
        Z = signed_rows(X @ sparse.diags_array(1 / scale), signs)
        direction = margins.soft_margin(Z)
        if found := _separator(X, signs, direction[:-1] / scale, direction[-1]):
            return found
        working = margins.lowest(Z @ direction)
    if min(X.shape) > margins.MAX_SUPPORT:
        notices(__name__).info(
            "With more than %s rows and features, the search may take a minute and end undecided.",
            f"{margins.MAX_SUPPORT:,}",
        )
    with np.errstate(all="ignore"):  # A proposal that overflows fails its check.
        return _search(X, signs, working)


def _search(X: sparse.csr_array, signs: np.ndarray, working: np.ndarray) -> Separation:
    """Where the classes all but touch, looks again with the rows that touch magnified."""
    frame = _Frame(X, signs)
    for _ in range(_ZOOMS):
        proposal = margins.widest_margin(frame.rows, frame.gaps, working)
        if proposal is None or len(proposal.support) > margins.MAX_SUPPORT:
            raise UndecidedError(
                f"Cannot decide separability: the answer rests on more than {margins.MAX_SUPPORT:,} rows, "
                "or on too many features. Try fewer of either."
            )
        weights, bias = frame.hyperplane(proposal.direction)
        found = _separator(X, signs, weights, bias)
        if found and (frame.gaps(proposal.direction) > rounding_error(X, weights, bias)).all():
            return found
        # A separator this narrow may exploit only how decimals were rounded, so a witness goes first.
        if witness := _witness(X, signs, proposal.support, proposal.shares / frame.sizes(proposal.support)):
            return Separation(False, witness=witness)
        if found:
            return found
        frame.focus(X[proposal.support])
        working = np.union1d(working[: margins.BATCH], proposal.support)
    raise UndecidedError(
        "Floating point cannot decide separability: the classes come so close to touching that neither "
        "a separator nor a witness passes its check."
    )


class _Frame:
    """Coordinates in which chosen rows span a unit box. Separability is the same in all such frames."""

    def __init__(self, X: sparse.csr_array, signs: np.ndarray) -> None:
        self.X, self.signs, self.scale = X, signs, np.ones(X.shape[1])
        self.focus(X)

    def focus(self, rows: sparse.csr_array) -> None:
        low, high = rows.min(axis=0).toarray().ravel(), rows.max(axis=0).toarray().ravel()
        self.origin = np.clip(0, low, high)  # A column with zeros keeps them.
        self.scale = np.where(high - low > 1e-200, high - low, self.scale)

    def _moved(self, chosen: np.ndarray) -> sparse.csr_array:
        origins = sparse.csr_array(np.ones((len(chosen), 1))) @ sparse.csr_array(self.origin[None])
        return signed_rows(
            (self.X[chosen] - origins) @ sparse.diags_array(1 / self.scale), self.signs[chosen]
        )

    def sizes(self, chosen: np.ndarray) -> np.ndarray:
        return abs(self._moved(chosen)).max(axis=1).toarray().ravel()

    def rows(self, chosen: np.ndarray) -> sparse.csr_array:
        """Signed rows, those outside the box shrunk to its size: a positive multiple is on the same side."""
        return sparse.csr_array(sparse.diags_array(1 / self.sizes(chosen)) @ self._moved(chosen))

    def hyperplane(self, direction: np.ndarray) -> tuple[np.ndarray, float]:
        weights = direction[:-1] / self.scale
        return weights, direction[-1] - weights @ self.origin

    def gaps(self, direction: np.ndarray) -> np.ndarray:
        weights, bias = self.hyperplane(direction)
        return self.signs * (self.X @ weights + bias)


def _separator(X: sparse.csr_array, signs: np.ndarray, weights: np.ndarray, bias: float) -> Separation | None:
    return Separation(True, weights, float(bias)) if separates(X, signs, weights, bias) else None


def _witness(X: sparse.csr_array, signs: np.ndarray, rows: np.ndarray, shares: np.ndarray) -> Witness | None:
    chosen, sides = X[rows], signs[rows]
    points = chosen[:, used_columns(chosen)].toarray()
    if fractions := exact_weights(points, sides):
        return Witness._of(rows.tolist(), sides, [float(share) for share in fractions], exact=True)
    weights = shares / np.where(sides > 0, shares[sides > 0].sum(), shares[sides < 0].sum())
    if means_agree(points, sides, weights):
        return Witness._of(rows.tolist(), sides, weights.tolist(), exact=False)
    return None


def _twins(X: sparse.csr_array, signs: np.ndarray) -> Witness | None:
    """The shortest witness, and the commonest in real data: one row that comes with both labels."""
    keys = X @ np.random.default_rng(0).random(X.shape[1])  # Equal rows have equal keys.
    positive, negative = np.flatnonzero(signs > 0), np.flatnonzero(signs < 0)
    _, left, right = np.intersect1d(keys[positive], keys[negative], return_indices=True)
    for one, other in sorted(zip(positive[left].tolist(), negative[right].tolist(), strict=True))[:100]:
        if not (X[[one]] != X[[other]]).nnz:
            return Witness({one: 1.0}, {other: 1.0}, exact=True)
    return None
