"""Scores to probabilities: Platt's sigmoid, fitted by scikit-learn and kept as plain numbers."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

from mistakebound.data.labels import Classes
from mistakebound.errors import InputError, listed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Calibration:
    """`P(class) = 1 / (1 + exp(a·gap + b))`, for `classes_[1]` of two, or else for each class."""

    a: list[float]
    b: list[float]

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """A row for each row of scores, a column for each class."""
        p = expit(-(np.array(self.a) * gaps(scores) + np.array(self.b)))
        if scores.ndim == 1:
            return np.hstack([1 - p, p])
        total = p.sum(axis=1, keepdims=True)
        return np.divide(p, total, out=np.full_like(p, 1 / p.shape[1]), where=total > 0)


def gaps(scores: np.ndarray) -> np.ndarray:
    """How far each class is ahead of its best rival. The classes compete, so a score alone says little."""
    scores = np.asarray(scores, dtype=float)
    if scores.ndim == 1:
        return scores[:, None]
    second, best = np.hsplit(np.partition(scores, -2, axis=1)[:, -2:], 2)
    return scores - np.where(scores == best, second, best)


def fit_calibration(scores: np.ndarray, codes: np.ndarray, classes: Classes) -> Calibration:
    """Fit on the scores of rows that the estimator did not learn from. Every row counts once."""
    members = codes[:, None] == np.arange(len(classes))
    present = members.any(axis=0)
    if present.sum() < 2:
        raise InputError("Calibration needs held-out rows of at least two classes. Give it more rows.")
    if not present.all():
        absent = listed(classes.decode(np.flatnonzero(~present)).tolist())
        log.warning("No held-out row has the label %s, so its probability will always be near 0.", absent)
    if scores.ndim == 1:
        members = members[:, 1:]
    a, b = zip(*map(_sigmoid, gaps(scores).T, members.T), strict=True)
    return Calibration(list(a), list(b))


class _GivenScores(ClassifierMixin, BaseEstimator):
    """Lets scikit-learn calibrate scores that are already computed."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> "_GivenScores":
        self.classes_ = np.array([False, True])
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return X[:, 0]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X[:, 0] > 0


def _sigmoid(gap: np.ndarray, member: np.ndarray) -> tuple[float, float]:
    from sklearn.calibration import CalibratedClassifierCV

    if not member.any():
        return 0.0, float(np.log(len(member) + 1))  # Platt's prior alone
    unit = np.abs(gap).max() or 1.0  # the optimiser stalls on the tiny scores of a small step
    every_row: Any = np.arange(len(gap))
    calibrated = CalibratedClassifierCV(_GivenScores(), cv=[(every_row, every_row)])
    calibrated.fit(gap[:, None] / unit, member)
    (sigmoid,) = calibrated.calibrated_classifiers_[0].calibrators
    return float(sigmoid.a_ / unit), float(sigmoid.b_)
