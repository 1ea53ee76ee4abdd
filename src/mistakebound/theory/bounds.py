"""How many mistakes can the perceptron make on this data, and how many does it make?"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, sparse

from mistakebound.errors import InputError
from mistakebound.keywords import notices
from mistakebound.theory import margins
from mistakebound.theory.certificates import rounding_error
from mistakebound.theory.checks import check_count
from mistakebound.theory.examples import as_examples, signed_rows
from mistakebound.theory.separability import UndecidedError, decide

SEPARABLE_EPOCHS = 1000


@dataclass(frozen=True)
class MistakeBound:
    """A bound on the perceptron's mistakes, beside the `mistakes` that it made in `epochs` epochs.

    The bound rests on the vector u = (`weights`, `bias`). On separable data, u has length 1 and the
    `margin` γ, and `bound` is (R/γ)² for any number of epochs. Otherwise `margin` is None, u has the total
    `hinge_loss` L over the epochs, and `bound` is the M that solves M = L + R‖u‖√M. `separable` is None
    if that could not be decided. `converged` says that the last epoch had no mistake.
    """

    separable: bool | None
    radius: float
    margin: float | None
    hinge_loss: float | None
    bound: float
    mistakes: int
    epochs: int
    converged: bool
    weights: np.ndarray
    bias: float


def mistake_bound(X: Any, y: Any, *, epochs: int | None = None, fit_intercept: bool = True) -> MistakeBound:
    """Bound the perceptron's mistakes on two-class data, and count them under the bound's conditions.

    The perceptron starts at zero, takes steps of 1 and meets the rows in order. The intercept is a
    feature of value 1, so it counts in the radius R and the margin γ. It stops after an epoch with no
    mistake or after `epochs`: by default 1,000 on separable data, and otherwise 1.

    >>> result = mistake_bound([[1, 0], [0, 1]], [1, -1], fit_intercept=False)
    >>> result.radius, round(result.margin, 4), round(result.bound, 4), result.mistakes
    (1.0, 0.7071, 2.0, 2)
    """
    if epochs is not None:
        check_count("epochs", epochs, 10**9)
    examples = as_examples(X, y)
    Z = signed_rows(examples.X, examples.signs, intercept=fit_intercept)
    radius = math.sqrt(Z.power(2).sum(axis=1).max())
    if not radius:
        raise InputError("Every row is zero, so without an intercept the perceptron cannot learn.")
    separable, u = _separator(examples.X, examples.signs, Z, fit_intercept)
    margin = loss = None
    if u is not None and _margin(Z, u) > 1e-150 * radius:
        u, margin = u / linalg.norm(u), _margin(Z, u)
        history = _perceptron_mistakes(Z, epochs or SEPARABLE_EPOCHS)
        bound = (radius / margin) ** 2
    else:
        history = _perceptron_mistakes(Z, epochs or 1)
        u = _best_competitor(Z, radius, len(history))
        loss = len(history) * float(np.maximum(0, 1 - Z @ u + rounding_error(Z, u)).sum())
        bound = hinge_bound(radius * linalg.norm(u), loss)
    weights, bias = (u[:-1], float(u[-1])) if fit_intercept else (u, 0.0)
    outcome = sum(history), len(history), history[-1] == 0
    return MistakeBound(separable, radius, margin, loss, bound, *outcome, examples.widen(weights), bias)


def hinge_bound(reach: float, loss: float) -> float:
    """The M that solves M = loss + reach·√M, where reach is R‖u‖."""
    return float(loss + reach * (reach + math.sqrt(reach**2 + 4 * loss)) / 2)


def _margin(Z: sparse.csr_array, u: np.ndarray) -> float:
    """Rounded down, so that a bound which is met with equality still holds as computed."""
    length = linalg.norm(u, check_finite=False)
    return float((Z @ u - 2 * rounding_error(Z, u)).min() / length) if 0 < length < math.inf else 0.0


def _separator(
    X: sparse.csr_array, signs: np.ndarray, Z: sparse.csr_array, intercept: bool
) -> tuple[bool | None, np.ndarray | None]:
    """The verdict, and the widest separator found."""
    if not intercept:  # A hyperplane through the origin exists if one parts the signed rows from the origin.
        X = sparse.vstack([Z, sparse.csr_array((1, Z.shape[1]))], format="csr")
        signs = np.append(np.ones(len(signs)), -1)
    try:
        found = decide(X, signs)
    except UndecidedError as error:
        notices(__name__).warning("%s The hinge-loss bound holds either way.", error)
        return None, None
    if not found.separable:
        return False, None
    candidates = [np.append(found.weights, found.bias) if intercept else found.weights]
    if Z.shape[1] > margins.WIDE:
        candidates.append(margins.soft_margin(Z))
    elif widest := margins.widest_margin(Z.__getitem__, Z.dot, margins.lowest(Z @ candidates[0])):
        candidates.append(widest.direction)
    return True, max(candidates, key=lambda u: _margin(Z, u))


def _best_competitor(Z: sparse.csr_array, radius: float, epochs: int) -> np.ndarray:
    """The u with the lowest hinge-loss bound found. Any u gives a true bound; this one gives a tight one."""
    # Descent is on u × scale, so that features of very different sizes move alike.
    scale = np.sqrt(Z.power(2).sum(axis=0) + radius**2)

    def smoothed_bound(scaled: np.ndarray, width: float) -> tuple[float, np.ndarray]:
        u = scaled / scale
        shortfall = 1 - Z @ u
        slopes = np.clip(shortfall / width + 0.5, 0, 1)  # The hinge, with its corner rounded over `width`.
        loss = epochs * (slopes @ (shortfall + width * (1 - slopes) / 2))
        reach = math.hypot(radius * linalg.norm(u), width)
        root = math.sqrt(reach**2 + 4 * loss)
        reach_gradient, loss_gradient = radius**2 * u / reach, -epochs * (slopes @ Z)
        return reach + root, ((reach + root) * reach_gradient + 2 * loss_gradient) / root / scale

    scaled = np.zeros(Z.shape[1])
    for width in (0.5, 0.02):
        scaled = margins.descend(partial(smoothed_bound, width=width), scaled, steps=100)
    u = scaled / scale
    found = hinge_bound(radius * linalg.norm(u), epochs * np.maximum(0, 1 - Z @ u).sum())
    return u if found < epochs * Z.shape[0] else np.zeros_like(u)


def _perceptron_mistakes(Z: sparse.csr_array, epochs: int) -> list[int]:
    """Mistakes in each epoch. The perceptron treats (x, y) just as it treats (y·x, +1)."""
    from mistakebound.learners.learner import Learner
    from mistakebound.learners.parameters import PerceptronParameters

    learner = Learner.new(PerceptronParameters(fit_intercept=False), 2, Z.shape[1])
    rows, codes, history = learner.prepare(Z), np.ones(Z.shape[0], int), []
    for _ in range(epochs):
        history.append(int(learner.learn(rows, codes).mistakes))
        if not history[-1]:
            break
    return history
