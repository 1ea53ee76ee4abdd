"""Scores to probabilities: Platt's sigmoid, with a slope that never runs backwards."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from mistakebound.data.labels import Classes
from mistakebound.errors import InputError, listed

log = logging.getLogger(__name__)
_ROWS_AT_ONCE = 256  # whose scores are copied
_NEWTON_STEPS = 100
_MOST_GAPS = 200_000  # to fit two numbers on


@dataclass(frozen=True)
class Calibration:
    """`P(class) = 1 / (1 + exp(a·gap + b))`, for `classes_[1]` of two, or else for each class."""

    # Lists, or arrays that `pupils.teach` changes as rows come. It also keeps the `evidence`.
    a: Any
    b: Any
    evidence: Any = None

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(part).tolist() for name, part in vars(self).items() if part is not None}

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """A row for each row of scores, a column for each class."""
        p = _sigmoid(-(np.array(self.a) * gaps(scores) + np.array(self.b)))
        if scores.ndim == 1:
            return np.hstack([1 - p, p])
        total = p.sum(axis=1, keepdims=True)
        return np.divide(p, total, out=np.full_like(p, 1 / p.shape[1]), where=total > 0)


def gaps(scores: np.ndarray) -> np.ndarray:
    """How far each class is ahead of its best rival. The classes compete, so a score alone says little."""
    scores = np.asarray(scores, dtype=float)
    return scores[:, None] if scores.ndim == 1 else _leads(scores, *np.hsplit(_best_two(scores), 2))


def fit_calibration(scores: np.ndarray, codes: np.ndarray, classes: Classes) -> Calibration:
    """Fit on the scores of rows that the estimator did not learn from. Every row counts once."""
    present = np.isin(np.arange(len(classes)), codes)
    if present.sum() < 2:
        raise InputError("Calibration needs held-out rows of at least two classes. Give it more rows.")
    if not present.all():
        absent = listed(classes.decode(np.flatnonzero(~present)).tolist())
        log.warning("No held-out row has the label %s, so its probability will always be near 0.", absent)
    if scores.ndim == 1:
        fits = [_fit_sigmoid(scores.astype(float), codes == 1)]
    else:
        starts = range(0, len(scores), _ROWS_AT_ONCE)
        second, best = np.vstack([_best_two(scores[row : row + _ROWS_AT_ONCE]) for row in starts]).T
        fits = [_fit_sigmoid(_leads(each, second, best), codes == k) for k, each in enumerate(scores.T)]
    a, b, unproven = zip(*fits, strict=True)
    if all(unproven):
        log.warning(
            "The %s held-out rows do not show that a higher score is right more often, so the probabilities "
            "are a guess. Calibrate with more rows.",
            f"{len(codes):,}",
        )
    return Calibration(list(a), list(b))


def fit_shared_sigmoid(scores: np.ndarray, codes: np.ndarray, *, even_at_zero: bool) -> list[float]:
    """One `a` and `b` for all classes, so that the class with the highest score is the likeliest.

    Of two classes that holds only if they are `even_at_zero`, which is to say that `b` is 0.
    """
    if scores.ndim == 2:
        some = slice(None, None, 1 + scores.size // _MOST_GAPS)
        members = codes[some, None] == np.arange(scores.shape[1])
        return list(_fit_sigmoid(gaps(scores[some]).ravel(), members.ravel())[:2])
    gap, member = scores.astype(float), codes == 1
    if even_at_zero:
        return [_fit_sigmoid(np.append(gap, -gap), np.append(member, ~member))[0], 0.0]
    return list(_fit_sigmoid(gap, member)[:2])


def _best_two(scores: np.ndarray) -> np.ndarray:
    return np.partition(scores, -2, axis=1)[:, -2:].astype(float)


def _leads(scores: np.ndarray, second: np.ndarray, best: np.ndarray) -> np.ndarray:
    return scores - np.where(scores == best, second, best)


def _sigmoid(z: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-z))


def _fit_sigmoid(gap: np.ndarray, member: np.ndarray) -> tuple[float, float, bool]:
    """Platt's `a` and `b`, and whether the rows leave it open that the probability rises with the gap.

    A few rows can suggest by chance that it falls. The slope is therefore at least its own standard error,
    which is the most that the rows could not tell from none.
    """
    members = int(member.sum())
    targets = np.where(member, (members + 1) / (members + 2), 1 / (len(gap) - members + 2))
    share, centre, unit = targets.mean(), gap.mean(), np.ptp(gap)
    prior = np.log(share / (1 - share))
    if not members or not unit:
        return 0.0, float(-prior), True
    x, ones = (gap - centre) / unit, np.ones(len(gap))
    least = 1 / np.sqrt(share * (1 - share) * (x @ x))
    slope, intercept = _logistic_fit(np.array([x, ones]), 0.0, targets, np.array([0.0, prior]))
    if unproven := bool(slope < least):
        slope, (intercept,) = least, _logistic_fit(ones[None], least * x, targets, np.array([prior]))
    return float(-slope / unit), float(slope * centre / unit - intercept), unproven


def _logistic_fit(
    X: np.ndarray, offset: np.ndarray | float, targets: np.ndarray, w: np.ndarray
) -> np.ndarray:
    """The `w` for which `sigmoid(w·X + offset)` has the least log loss, by Newton's method from `w`."""

    def loss(w: np.ndarray) -> float:
        z = w @ X + offset
        return (np.log1p(np.exp(-abs(z))) + np.maximum(z, 0) - targets * z).sum()

    current = loss(w)
    for _ in range(_NEWTON_STEPS):
        p = _sigmoid(w @ X + offset)
        gradient = X @ (p - targets)
        step = np.linalg.lstsq((X * (p * (1 - p))) @ X.T, gradient)[0]
        if gradient @ step < 1e-10 * current:
            return w - step
        while (lower := loss(w - step)) > current:
            step /= 2
        w, current = w - step, lower
    return w
