"""Mistake bounds for learning "one of these k features is on" among n features of 0 or 1.

The vector z with 2 on each of the k features and −1 on the intercept has y·z·x ≥ 1 on every example.
The perceptron pays for its Euclidean length and the rows'; Winnow for its L1 length, and log n.
"""

import math


def winnow_rate(k: int) -> float:
    """The `eta0` that minimises `winnow_bound`."""
    return math.atanh(1 / (2 * k + 1))


def winnow_bound(n: int, k: int, eta0: float) -> float:
    """ln(2(n + 1)) / (η/‖z‖₁ − ln cosh η), for balanced Winnow with an intercept. Too large an η has none."""
    progress = eta0 / (2 * k + 1) - math.log(math.cosh(eta0))
    return math.log(2 * (n + 1)) / progress if progress > 0 else math.inf


def perceptron_bound(n: int, k: int) -> int:
    """Novikoff's R²‖z‖²."""
    return (n + 1) * (4 * k + 1)
