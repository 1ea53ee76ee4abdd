"""Whether numbers in a target are quantities, such as counts and prices, or the codes of classes."""

from typing import Any

import numpy as np

from mistakebound.data.limits import FEW_VALUES, MAX_CLASSES


def are_quantities(values: Any, counts: Any = None) -> bool | None:
    """True for quantities, False for codes, and None where the numbers could be either.

    Each of the finite `values` stands for one row, or for its `counts`.

    >>> rng = np.random.default_rng(0)
    >>> are_quantities(rng.poisson(40, 2000)), are_quantities(rng.integers(77, size=2000))
    (True, False)
    >>> are_quantities(rng.integers(2, 11, 500) / 2), are_quantities(rng.random(10))
    (False, True)
    """
    values, inverse = np.unique(np.asarray(values, float), return_inverse=True)
    counts = np.bincount(inverse.ravel(), counts)
    fractions = values[values % 1 != 0]
    mostly_distinct = 4 * len(values) > 3 * counts.sum()
    if len(fractions) > FEW_VALUES or (mostly_distinct and (2 * fractions % 1).any()):
        return True
    if len(values) <= FEW_VALUES:
        return bool(mostly_distinct and len(values) > 5 and np.ptp(values) > 2 * len(values))
    if len(fractions) or values[0] < -1:
        return True
    return _are_many_whole_numbers_quantities(values, counts)


def _are_many_whole_numbers_quantities(values: np.ndarray, counts: np.ndarray) -> bool | None:
    """Codes fill a range from 0 or 1. A quantity is about as common as its neighbours, and thins out."""
    rows, span = counts.sum(), values[-1] - values[0] + 1
    fill = len(values) / span
    is_numbered = values[0] <= 1 + span / 200 and fill >= 0.4  # A rare class may be absent.
    has_trend, is_smooth = _shape(counts)
    if not is_numbered:
        seldom_repeat = len(values) > min(rows / 10, MAX_CLASSES) and fill < 0.95
        return True if is_smooth or seldom_repeat else None
    if not is_smooth:
        is_uneven = counts.var() > 3 * counts.mean()  # More than chance makes equally likely values.
        if fill >= 0.9 or (is_uneven and not has_trend):
            return False
        return None

    lowest, highest = (
        counts[values < values[0] + span / 10].sum(),
        counts[values > values[-1] - span / 10].sum(),
    )
    falls_from_first = counts.argmax() <= 1 and counts[:3].min() > np.median(counts)
    if falls_from_first and highest > 10:  # Classes may be numbered from the commonest down.
        return False if fill >= 0.75 and highest >= rows / 100 else None
    thins_out = min(lowest, highest) < rows / 25
    return True if thins_out or fill < 0.95 else None


def _shape(counts: np.ndarray) -> tuple[bool, bool]:
    """Whether neighbouring values' counts are alike beyond chance, and whether that is most of their spread.

    The root of a count has a variance of about 1/4 by chance. Spikes, as at 0 or at a cap, are cut off.
    """
    roots = np.sqrt(np.minimum(counts, np.quantile(counts, 0.9)))
    roots -= roots.mean()
    variance, covariance = np.mean(roots**2), np.mean(roots[1:] * roots[:-1])
    has_trend = variance > 1e-9 and covariance > 3 * variance / np.sqrt(len(roots))
    return bool(has_trend), bool(has_trend and covariance > 0.6 * (variance - 0.25))
