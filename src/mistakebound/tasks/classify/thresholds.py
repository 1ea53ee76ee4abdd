"""The threshold on a probability at which each metric is at its best."""

from typing import Any

import numpy as np


def best_thresholds(is_second: np.ndarray, chances: np.ndarray, f1_code: int) -> dict[str, dict[str, Any]]:
    """For accuracy, balanced accuracy and F1: the `threshold`, and the `score` that it gives these rows."""
    # Any threshold above edges[k], up to edges[k + 1], gives the same answers.
    edges = np.unique(np.r_[0, chances, np.nextafter(1, 0)].clip(max=np.nextafter(1, 0)))
    firsts, seconds = (np.sort(chances[rows]) for rows in (~is_second, is_second))
    rejected, missed = (side.searchsorted(edges[1:]) for side in (firsts, seconds))
    found, false_alarms = len(seconds) - missed, len(firsts) - rejected
    hits = found if f1_code else rejected
    by_metric = {
        "accuracy": (found + rejected) / len(chances),
        "balanced-accuracy": (found / len(seconds) + rejected / len(firsts)) / 2,
        "f1": 2 * hits / (2 * hits + missed + false_alarms),
    }
    return {
        metric: {
            "threshold": _short_between(*edges[scores.argmax() :][:2].tolist()),
            "score": float(scores.max()),
        }
        for metric, scores in by_metric.items()
    }


def _short_between(low: float, high: float) -> float:
    """One that is easy to type, and gives just the same answers."""
    rounded = (round((low + high) / 2, digits) for digits in range(2, 18))
    return next((each for each in rounded if low < each < high), high)
