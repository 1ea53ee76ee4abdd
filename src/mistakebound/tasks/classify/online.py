"""Probabilities that keep up with live rows: an online Newton step on the log loss of each row.

A calibration comes as three arrays. For sigmoids they are `a`, `b` and the evidence. For a softmax they are
the temperature, an empty array and the evidence.
"""

from typing import Any

import numpy as np

from mistakebound.engine.jit import helper, lean_kernel

KEPT = 0.998  # of what earlier rows count for, at each row
LOSS, PREDICTED, CHANCE = range(3)  # a forecast's: the last is the probability that the true class had
_LARGEST_GAP = 1e100


@lean_kernel
def keep_up(
    a: np.ndarray,
    b: np.ndarray,
    evidence: np.ndarray,
    threshold: float,
    scores: np.ndarray,
    codes: np.ndarray,
    forecasts: np.ndarray,
) -> None:
    for i in range(len(codes)):
        forecast = _keep_up(a, b, evidence, threshold, scores[i], np.intp(codes[i]))
        forecasts[i, LOSS], forecasts[i, PREDICTED], forecasts[i, CHANCE] = forecast


@helper
def _keep_up(
    a: np.ndarray, b: np.ndarray, evidence: np.ndarray, threshold: float, scores: np.ndarray, code: int
) -> tuple[float, float, float]:
    """The forecast from before the step. A `threshold`, unless it is NaN, also says what mistakes cost."""
    winner, best, second = 0, -np.inf, -np.inf
    for k in range(len(scores)):
        if scores[k] > best:
            winner, best, second = k, scores[k], best
        elif scores[k] > second:
            second = scores[k]
    if len(scores) == 1:
        p = _move_sigmoid(a, b, evidence, 0, best, code == 1)
        predicted, cost = int(best > 0), 1.0
        if not np.isnan(threshold):
            predicted, cost = int(p >= threshold), 2 * (1 - threshold if code else threshold)
        return cost * (predicted != code), float(predicted), p if code else 1 - p
    if not len(b):
        chance = _move_softmax(a, evidence, scores, best, code)
    else:
        own = total = 0.0
        for k in range(len(scores)):
            gap: Any = np.float64(scores[k]) - (second if k == winner else best)
            p = _move_sigmoid(a, b, evidence, k, gap, code == k)
            own, total = p if code == k else own, total + p
        chance = own / total if total > 0 else 1 / len(scores)
    return 1.0 * (winner != code), float(winner), chance


@helper
def _move_sigmoid(
    a: np.ndarray, b: np.ndarray, evidence: np.ndarray, k: int, gap: float, is_true: bool
) -> float:
    """Its evidence is the Hessian's three sums, then the sums of the squared gaps and of the rows."""
    gap, sums = min(max(gap, -_LARGEST_GAP), _LARGEST_GAP), evidence[k]
    p = 1 / (1 + np.exp(a[k] * gap + b[k]))
    spread, error = p * (1 - p), p - is_true
    for j, term in enumerate((spread * gap * gap, spread * gap, spread, gap * gap, 1.0)):
        sums[j] = KEPT * sums[j] + term
    # A typical row's worth of prior keeps the step finite, whatever the scale of the scores.
    aa, ab, bb = sums[0] + sums[3] / sums[4] + 1e-200, sums[1], sums[2] + 1
    a[k] = min(a[k] + error * (bb * gap - ab) / (aa * bb - ab * ab), 0.0)
    b[k] += error * (aa - ab * gap) / (aa * bb - ab * ab)
    return p


@helper
def _move_softmax(
    temperature: np.ndarray, evidence: np.ndarray, scores: np.ndarray, best: float, code: int
) -> float:
    """The step is on the logarithm of the temperature, so it does not depend on the scale of the scores."""
    total = mean = square = 0.0
    for k in range(len(scores)):
        z = max((scores[k] - best) / temperature[0], -700.0)
        total, mean, square = total + np.exp(z), mean + np.exp(z) * z, square + np.exp(z) * z * z
    mean, own = mean / total, max((scores[code] - best) / temperature[0], -700.0)
    evidence[0, 0] = KEPT * evidence[0, 0] + square / total - mean * mean
    step = min(max((mean - own) / (evidence[0, 0] + 1), -0.1), 0.1)
    temperature[0] = min(max(temperature[0] * np.exp(step), 1 / _LARGEST_GAP), _LARGEST_GAP)
    return np.exp(own) / total
