"""A label's probability from its score. All labels share one curve, so a rare or new one has it too."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from mistakebound.data.label_sets import LabelSets
from mistakebound.tasks.multilabel.sets import own_scores

STEP = 0.05
BINS = np.arange(-30, 31) * STEP  # Their centres. The outer two also take all scores beyond.
PRIOR_COUNT, PRIOR_SLOPE = 1, 4  # Each bin begins with so many labels, on a sigmoid of this slope.
OUTER_SLOPE, FARTHEST = 1, 20  # of the log-odds beyond the bins, and the score up to which they keep it
_SCORES_AT_ONCE = 2**18


@dataclass(eq=False)
class ScoreCounts:
    """In each bin of scores, how many labels were `scored`, and how many of those were `right`."""

    scored: np.ndarray
    right: np.ndarray
    unknown: float = 0.0  # the rows' labels that the model lacks, and so missed
    is_live: bool = False  # If so, `follow` may change it.
    _known_curve: tuple[np.ndarray, np.ndarray] | None = field(default=None, init=False, repr=False)

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(len(BINS)), np.zeros(len(BINS)))

    @classmethod
    def of(cls, scores: np.ndarray, targets: LabelSets) -> Self:
        own = own_scores(scores, targets)
        step = 1 + _SCORES_AT_ONCE // max(scores.shape[1], 1)
        pieces = (binned(scores[start : start + step]) for start in range(0, len(scores), step))
        return cls(sum(pieces, np.zeros(len(BINS))), binned(own), float(len(targets.codes) - len(own)))

    def to_json(self) -> dict[str, Any]:
        counts = {"scored": self.scored.tolist(), "right": self.right.tolist(), "unknown": self.unknown}
        return counts | {"is_live": self.is_live}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        counts = np.array([saved["scored"], saved["right"]], float)
        if counts.shape != (2, len(BINS)) or not ((counts >= 0) & (counts < np.inf)).all():
            raise ValueError("the calibration does not fit its bins")
        return cls(counts[0], counts[1].clip(max=counts[0]), float(saved["unknown"]), saved["is_live"])

    def follow(self, scores: np.ndarray, own: np.ndarray, kept: float) -> None:
        """Count one more row in place, and keep only a share of the earlier counts."""
        self.scored, self.right = kept * self.scored + binned(scores), kept * self.right + binned(own)
        self.unknown, self._known_curve = kept * self.unknown, None

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-np.interp(scores, *self._curve)))

    def scores_at(self, probabilities: Any) -> Any:
        """The inverse of `probabilities`."""
        knots, log_odds = self._curve
        with np.errstate(divide="ignore"):
            return np.interp(np.log(probabilities) - np.log1p(-probabilities), log_odds, knots)

    def best_f1(self) -> tuple[float, float]:
        """The score from which to give labels for the highest micro-F1, and that F1."""
        given, hits = self.scored[::-1].cumsum()[::-1], self.right[::-1].cumsum()[::-1]
        f1 = 2 * hits / np.maximum(given + hits[0] + self.unknown, 1)
        best = np.flatnonzero(f1 == f1.max())
        return float(BINS[best[len(best) // 2]] - STEP / 2), float(f1.max())

    def best_threshold(self) -> float:
        cut, _ = self.best_f1()
        return float(f"{np.clip(self.probabilities(np.array(cut)), 0.01, 0.99):.2g}")

    @property
    def _curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Rising scores, and their log-odds."""
        curve = self._known_curve = self._known_curve or self._fitted_curve()
        return curve

    def _fitted_curve(self) -> tuple[np.ndarray, np.ndarray]:
        counts = self.scored + PRIOR_COUNT
        shares = _rising((self.right + PRIOR_COUNT / (1 + np.exp(-PRIOR_SLOPE * BINS))) / counts, counts)
        # A run of pooled bins becomes one knot, so that the curve rises through it.
        levels, pools = np.unique(shares, return_inverse=True)
        centres = np.bincount(pools, counts * BINS) / np.bincount(pools, counts)
        log_odds = np.log(levels / (1 - levels))
        below, above = OUTER_SLOPE * (centres[0] + FARTHEST), OUTER_SLOPE * (FARTHEST - centres[-1])
        return np.r_[-FARTHEST, centres, FARTHEST], np.r_[log_odds[0] - below, log_odds, log_odds[-1] + above]


def binned(scores: np.ndarray) -> np.ndarray:
    places = (scores.ravel() * (1 / STEP) + len(BINS) / 2).clip(0, len(BINS) - 1)
    return np.bincount(places.astype(np.intp), minlength=len(BINS)).astype(float)


def _rising(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Isotonic regression: neighbours that are out of order are pooled, and get their weighted mean."""
    pools: list[tuple[float, float, int]] = []
    for value, weight in zip(values.tolist(), weights.tolist(), strict=True):
        mean, total, size = value, weight, 1
        while pools and pools[-1][0] > mean:
            lower_mean, lower_total, lower_size = pools.pop()
            mean = (mean * total + lower_mean * lower_total) / (total + lower_total)
            total, size = total + lower_total, size + lower_size
        pools.append((mean, total, size))
    return np.array([mean for mean, _, size in pools for _ in range(size)])
