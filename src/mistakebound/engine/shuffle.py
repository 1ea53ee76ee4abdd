"""Each epoch's order, as a function of the seed and the epoch alone, in every version of NumPy."""

import numpy as np

from mistakebound.engine.jit import helper, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel
def shuffled(rows: np.ndarray, seed: int, epoch: int) -> np.ndarray:
    """A Fisher-Yates shuffle of `rows`, drawing from SplitMix64."""
    order = np.empty_like(rows)
    state = _mix(_mix(np.uint64(seed) + _GOLDEN) + np.uint64(epoch))
    for i in range(len(rows)):
        state += _GOLDEN
        j = np.uint64(np.int64(_mix(state) >> np.uint64(12)) * 2.0**-52 * (i + 1))
        order[i] = order[j]
        order[j] = rows[i]
    return order


@helper
def _mix(z: np.uint64) -> np.uint64:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))
