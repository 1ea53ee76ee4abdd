"""The running mean and variance of each number, which no wild value can spoil.

A value moves them as if it lay at most `LIMIT` deviations out. A key's first values come before there is a
deviation to go by, so they are kept, and judged against each other whenever a new one joins them.
"""

import numpy as np

from mistakebound.engine.jit import helper

MEMORY = 5_000  # means and variances are of about so many of the latest values
LIMIT = 5.0  # standard deviations
SAMPLE = 8  # so many different values are kept at first
FEWEST_TO_JUDGE = 3
FARTHEST_IN_SAMPLE = 10.0  # median deviations
_LARGEST = 1e150  # Its square is finite.

# A number's row of statistics. STREAK counts the latest values in a row that were beyond the limit.
COUNT, MEAN, VARIANCE, STREAK, DISTINCT, VALUES = range(6)
TIMES = VALUES + SAMPLE
WIDTH = TIMES + SAMPLE


@helper
def standardised(own: np.ndarray, x: float) -> float:
    """As if `x` were among the values, so that the first few are not huge. It is not clipped."""
    step = min(max(x, -_LARGEST), _LARGEST) - own[MEAN]
    if own[COUNT] >= 10 and own[VARIANCE] > 0:
        step = np.copysign(min(abs(step), 4 * LIMIT * np.sqrt(own[VARIANCE])), step)
    mean, variance = _after(own, step)
    return (x - mean) / np.sqrt(variance) if variance > 0 else 0.0


@helper
def observe(own: np.ndarray, x: float) -> None:
    x = min(max(x, -_LARGEST), _LARGEST)
    if own[DISTINCT] < SAMPLE and _joins_sample(own, x) and own[DISTINCT] >= FEWEST_TO_JUDGE:
        _restart_from_sample(own)
    else:
        step = x - own[MEAN]
        if own[DISTINCT] >= FEWEST_TO_JUDGE and own[VARIANCE] > 0:
            # Far values that keep coming are a new level, so the limit gives way to them.
            most = LIMIT * np.sqrt(own[VARIANCE])
            own[STREAK] = own[STREAK] + 1 if abs(step) > most else 0
            step = np.copysign(min(abs(step), most * max(own[STREAK], 1)), step)
        own[MEAN], own[VARIANCE] = _after(own, step)
    own[COUNT] += 1


@helper
def _after(own: np.ndarray, step: float) -> tuple[float, float]:
    """The mean and variance after a value that is `step` above the mean."""
    share = 1 / min(own[COUNT] + 1, MEMORY)
    return own[MEAN] + share * step, (1 - share) * (own[VARIANCE] + share * step * step)


@helper
def _joins_sample(own: np.ndarray, x: float) -> bool:
    """Count `x`, and say whether it is new."""
    n = int(own[DISTINCT])
    for k in range(n):
        if own[VALUES + k] == x:
            own[TIMES + k] += 1
            return False
    own[VALUES + n], own[TIMES + n], own[DISTINCT] = x, 1, n + 1
    return True


@helper
def _restart_from_sample(own: np.ndarray) -> None:
    n = int(own[DISTINCT])
    middle = own[VALUES + _median_place(own, n, -np.inf)]
    reach = FARTHEST_IN_SAMPLE * abs(own[VALUES + _median_place(own, n, middle)] - middle)
    count = total = squares = 0.0
    for k in range(n):
        offset, times = min(max(own[VALUES + k] - middle, -reach), reach), own[TIMES + k]
        count, total, squares = count + times, total + times * offset, squares + times * offset * offset
    own[MEAN], own[VARIANCE] = middle + total / count, max(squares / count - (total / count) ** 2, 0.0)
    if n == SAMPLE:  # A model file is not to hold the values of single rows.
        for k in range(VALUES, WIDTH):
            own[k] = 0


@helper
def _median_place(own: np.ndarray, n: int, origin: float) -> int:
    """Which of the sample's values is the median by its distance from `origin`, which may be −∞."""
    for k in range(n):
        nearer = 0
        for other in range(n):
            a, b = own[VALUES + other], own[VALUES + k]
            if np.isfinite(origin):
                a, b = abs(a - origin), abs(b - origin)
            nearer += a < b or (a == b and other < k)
        if nearer == (n - 1) // 2:
            return k
    return 0
