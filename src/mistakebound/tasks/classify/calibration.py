"""Scores to probabilities: Platt's sigmoid or a softmax. Neither ever falls as the score rises."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mistakebound.data.labels import Classes
from mistakebound.errors import InputError, listed
from mistakebound.keywords import notices

log = notices(__name__)
_ROWS_AT_ONCE = 256  # whose scores are copied
_NEWTON_STEPS = 100
_MOST_SCORES, _SCORES_AT_ONCE = 2_000_000, 2**14  # to fit a temperature on
_MOST_SIGMOIDS = 20  # Each is fitted on its own class's few rows, so with more a softmax does better.
_FITTED_ROWS = 200  # what a calibration from `train` counts for, once live rows move it
_NO_NUMBERS = np.empty(0)


@dataclass(frozen=True)
class Sigmoids:
    """`P(class) = 1 / (1 + exp(a·gap + b))`, for `classes_[1]` of two, or else for each class."""

    # Lists or, once they are `movable`, arrays that change as live rows come.
    a: Any
    b: Any
    # For each sigmoid, the sums of its Hessian (aa, ab and bb), of the squared gaps and of the rows.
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

    @property
    def is_movable(self) -> bool:
        return isinstance(self.a, np.ndarray)

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of a movable one, as `online.keep_up` takes them."""
        return self.a, self.b, self.evidence

    def movable(self, n_scores: int) -> "Sigmoids":
        """In arrays of its own, with the evidence behind each sigmoid."""
        a, evidence = np.array(self.a, float), self.evidence
        if evidence is None:  # The gaps were about 1 / a, and p(1 − p) about an eighth.
            squares, ones = np.divide(1, a * a, out=np.zeros_like(a), where=a * a > 1e-200), np.ones_like(a)
            evidence = _FITTED_ROWS * np.column_stack([squares / 8, 0 * ones, ones / 8, squares, ones])
        b, evidence = np.array(self.b, float), np.array(evidence, float)
        return Sigmoids(a.reshape(n_scores), b.reshape(n_scores), evidence.reshape(n_scores, 5))

    def with_classes(self, places: np.ndarray, n_classes: int) -> "Sigmoids":
        """Code `k` becomes `places[k]`. A new class starts with the mean of the others' sigmoids."""
        old = self.movable(len(self.a))
        a, b, evidence = old.a, old.b, old.evidence
        if len(a) == 1:  # The first of two classes has the second's gap, negated.
            a, b, evidence = np.tile(a, 2), np.append(-b, b), np.tile(evidence, (2, 1))
            evidence[0, 1] *= -1
        new = Sigmoids(
            np.full(n_classes, a.mean()),
            np.full(n_classes, b.mean()),
            np.tile(evidence.mean(axis=0), (n_classes, 1)),
        )
        new.evidence[:, :3] = 0  # So that its first rows move it freely.
        new.a[places], new.b[places], new.evidence[places] = a, b, evidence
        return new


@dataclass(frozen=True)
class Softmax:
    """`P(class) ∝ exp(score / temperature)`, so the class with the highest score is the likeliest."""

    # Numbers or, once it is `movable`, arrays of one number that change as live rows come.
    temperature: Any
    evidence: Any = None  # the sum of the log loss's second derivatives in the temperature's logarithm

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(part).item() for name, part in vars(self).items() if part is not None}

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        scores = np.asarray(scores, float)
        p = np.exp((scores - scores.max(axis=1, keepdims=True, initial=-np.inf)) / self.temperature)
        return p / p.sum(axis=1, keepdims=True)

    @property
    def is_movable(self) -> bool:
        return isinstance(self.temperature, np.ndarray)

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.temperature, _NO_NUMBERS, self.evidence

    def movable(self, n_scores: int) -> "Softmax":
        evidence = _FITTED_ROWS / 4 if self.evidence is None else self.evidence
        return Softmax(np.full(1, self.temperature, float), np.full((1, 1), evidence, float))

    def with_classes(self, places: np.ndarray, n_classes: int) -> "Softmax":
        return self


Calibration = Sigmoids | Softmax


def restored_calibration(saved: Mapping[str, Any], n_scores: int) -> Calibration:
    """The search fits one sigmoid on its sample, and more classes may have come since."""
    if "temperature" in saved:
        return Softmax(**saved)
    if len(saved["a"]) == 1 < n_scores:
        return Sigmoids(saved["a"] * n_scores, saved["b"] * n_scores)
    return Sigmoids(**saved)


def gaps(scores: np.ndarray) -> np.ndarray:
    """How far each class is ahead of its best rival. The classes compete, so a score alone says little."""
    scores = np.asarray(scores, dtype=float)
    return scores[:, None] if scores.ndim == 1 else _leads(scores, *np.hsplit(_best_two(scores), 2))


def fit_calibration(scores: np.ndarray, codes: np.ndarray, classes: Classes) -> Calibration:
    """Fit on the scores of rows that the estimator did not learn from. Every row counts once."""
    present = np.isin(np.arange(len(classes)), codes)
    if present.sum() < 2:
        raise InputError("Calibration needs held-out rows of at least two classes. Give it more rows.")
    if len(classes) > _MOST_SIGMOIDS:
        return fit_softmax(scores, codes)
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
    return Sigmoids(list(a), list(b))


def fit_softmax(scores: np.ndarray, codes: np.ndarray) -> Softmax:
    """The temperature with the least log loss. As in Platt's method, no label is taken as quite certain."""
    some = slice(None, None, 1 + scores.size // _MOST_SCORES)
    scores, codes = scores[some], codes[some]
    best = scores.max(axis=1).astype(float)
    unit, doubt = best.mean() - scores.mean(dtype=float) or 1.0, 1 / (len(scores) + 2)
    # In that unit, a score is on average 1 behind its row's best.
    wanted = (1 - doubt) * (scores[np.arange(len(scores)), codes] - best).mean() / unit - doubt
    # At the best sharpness, the score that the probabilities expect is that of the true labels.
    low, high, sharpness = 1e-3, 1e6, 1.0
    for _ in range(_NEWTON_STEPS):
        expected, variance = _expected_lag(scores, best, unit, sharpness)
        excess = expected - wanted
        low, high = (low, sharpness) if excess > 0 else (sharpness, high)
        newton = sharpness - excess / max(variance, 1e-300)
        if abs(newton - sharpness) < 1e-4 * sharpness or high < 1.001 * low:
            break
        sharpness = newton if low < newton < high else (low * high) ** 0.5
    return Softmax(float(unit / sharpness))


def _expected_lag(scores: np.ndarray, best: np.ndarray, unit: float, sharpness: float) -> tuple[float, float]:
    """The mean and variance, under a softmax, of a class's score less its row's best."""
    mean = variance = 0.0
    step = 1 + _SCORES_AT_ONCE // scores.shape[1]
    for start in range(0, len(scores), step):
        behind = (scores[start : start + step] - best[start : start + step, None]) / unit
        p = Softmax(1 / sharpness).probabilities(behind)
        expected = np.einsum("ij,ij->i", p, behind)
        mean += expected.sum()
        variance += np.einsum("ij,ij,ij->", p, behind, behind) - np.square(expected).sum()
    return mean / len(scores), variance / len(scores)


def fit_sigmoid(scores: np.ndarray, codes: np.ndarray, *, even_at_zero: bool) -> list[float]:
    """The `a` and `b` of two classes. If they are `even_at_zero`, the predicted one is the likelier."""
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
