"""The update rules. A rule says how small a gap calls for a step, and takes that step.

x      the row; the intercept is one of its features
gap    the true class's score minus its rival's; for a number, ε − |error|
h      the example's weight
moves  the rows of weights k that the step changes, each with its direction y = ±1
q      ‖x‖² for each row of weights that moves
tau    the size of the step
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mistakebound.engine.jit import helper, lean_kernel, method
from mistakebound.engine.rows import Row, add_row, fetch_weight, over, squared_norm
from mistakebound.engine.scorers import Moves


class Clock(NamedTuple):
    """What came before this example. `averaged` counts the examples in the average."""

    update: int
    example: int
    epoch: int
    averaged: int


class Weights(NamedTuple):
    """The `current` weights and, if they are averaged, their `lag`: each change times the examples before it.

    After n examples the mean weights are `current − lag / n`, so averaging costs time only at updates.
    """

    current: np.ndarray
    lag: np.ndarray


@method
def threshold(rule: Any, h: float) -> Any:
    """The largest gap that calls for a step."""


@method
def step_size(rule: Any, gap: float, h: float, q: float, clock: Clock) -> Any:
    """tau, for a rule whose step is a multiple of the row."""


@method
def step(rule: Any, weights: Weights, x: Row, moves: Moves, gap: float, h: float, clock: Clock) -> Any:
    """Change the weights."""


@helper
def add_multiple(weights: Weights, x: Row, moves: Moves, tau: float, clock: Clock) -> None:
    for k, y in moves:
        add_row(weights.current[k], tau * y, x)
        if weights.lag.size:
            add_row(weights.lag[k], clock.averaged * tau * y, x)


class PerceptronRule(NamedTuple):
    eta0: float
    margin: float
    # What the rate decays with.
    per_update: bool = False
    per_example: bool = False
    per_epoch: bool = False

    def threshold(self, h: float) -> float:
        return self.margin

    def step_size(self, gap: float, h: float, q: float, clock: Clock) -> float:
        t = self.per_update * clock.update + self.per_example * clock.example + self.per_epoch * clock.epoch
        return h * self.eta0 / (1 + t)

    def step(self, weights: Weights, x: Row, moves: Moves, gap: float, h: float, clock: Clock) -> None:
        add_multiple(weights, x, moves, step_size(self, gap, h, np.nan, clock), clock)


class PassiveAggressiveRule(NamedTuple):
    """PA-I has `cap = C` and no `softness`. PA-II has `softness = 1 / (2C)` and no `cap`."""

    margin: float
    cap: float
    softness: float
    only_on_mistakes: bool

    def threshold(self, h: float) -> float:
        return 0.0 if self.only_on_mistakes else h * self.margin

    def step_size(self, gap: float, h: float, q: float, clock: Clock) -> float:
        return min(h * self.cap, (h * self.margin - gap) / (q + self.softness)) if q > 0 else 0.0

    def step(self, weights: Weights, x: Row, moves: Moves, gap: float, h: float, clock: Clock) -> None:
        q = len(moves) * squared_norm(x)
        add_multiple(weights, x, moves, step_size(self, gap, h, q, clock), clock)


class AROWRule(NamedTuple):
    r: float
    sigma: np.ndarray  # the variance of each weight
    min_variance: float = 0.0

    def threshold(self, h: float) -> float:
        return h * (1 - 2.0**-53)  # The float just below h, as a gap of exactly h moves nothing.

    def step(self, weights: Weights, x: Row, moves: Moves, gap: float, h: float, clock: Clock) -> None:
        arow_step(self, weights, x, moves, h - gap, self.r, clock)


# An error of exactly ε moves nothing.
_JUST_BELOW_ZERO = -(2.0**-1022)


class PassiveAggressiveRegressionRule(NamedTuple):
    """As `PassiveAggressiveRule`, with the loss `−gap`. An example's weight multiplies C."""

    cap: float
    softness: float

    def threshold(self, h: float) -> float:
        return _JUST_BELOW_ZERO

    def step(self, weights: Weights, x: Row, moves: Moves, gap: float, h: float, clock: Clock) -> None:
        q = squared_norm(x)
        tau = min(h * self.cap, -gap / (q + self.softness / h)) if q > 0 else 0.0
        add_multiple(weights, x, moves, tau, clock)


class AROWRegressionRule(NamedTuple):
    """As `AROWRule`, with the loss `−gap`. An example's weight divides r."""

    r: float
    sigma: np.ndarray
    min_variance: float = 0.0

    def threshold(self, h: float) -> float:
        return _JUST_BELOW_ZERO

    def step(self, weights: Weights, x: Row, moves: Moves, gap: float, h: float, clock: Clock) -> None:
        arow_step(self, weights, x, moves, -gap, self.r / h, clock)


@helper
def arow_step(rule: Any, weights: Weights, x: Row, moves: Moves, loss: float, r: float, clock: Clock) -> None:
    v, is_averaged = 0.0, weights.lag.size > 0
    for k, _ in moves:
        v += over(x, _score_variance, (rule.sigma[k], x, weights.lag[k if is_averaged else 0]))
    tau = loss / (v + r)
    for k, y in moves:
        tables = weights.current[k], weights.lag[k if is_averaged else 0], rule.sigma[k]
        steps = tau * y, clock.averaged * tau * y
        over(x, _arow_move, (tables, is_averaged, steps, 1 / (v + r), rule.min_variance))


@helper
def _score_variance(j: int, x: float, sigma: np.ndarray, row: Row, lag: np.ndarray) -> float:
    fetch_weight(row, lag, j)
    return sigma[j] * x * x


@helper
def _arow_move(
    j: int, x: float, tables: Any, is_averaged: bool, steps: Any, beta: float, least: float
) -> float:
    w, lag, sigma = tables
    variance = sigma[j]
    w[j] += steps[0] * variance * x
    if is_averaged:
        lag[j] += steps[1] * variance * x
    sigma[j] = max(least, variance - beta * (variance * x) ** 2)  # Rounding could take it below even 0.
    return 0.0


# Winnow's weights are scaled by a power of exp(−_SPAN), which keeps the largest below exp(_SPAN).
_SPAN = 256.0


class WinnowRule(NamedTuple):
    """Balanced Winnow keeps the exponent θ of `u = exp(θ)` and `v = exp(−θ)`: `w = (u − v) · exp(−shift)`."""

    eta0: float
    theta: np.ndarray
    shift: np.ndarray

    def threshold(self, h: float) -> float:
        return 0.0

    def step(self, weights: Weights, x: Row, moves: Moves, gap: float, h: float, clock: Clock) -> None:
        w, theta, y = weights.current[0], self.theta[0], moves[0][1]
        if over(x, _multiply, (w, theta, h * self.eta0 * y, self.shift[0])):
            rescale(w, theta, self.shift)


@helper
def _multiply(j: int, x: float, w: np.ndarray, theta: np.ndarray, factor: float, shift: float) -> bool:
    """Returns whether the exponent rose above the span that the shift serves, or fell below it."""
    if x == 0:
        return False
    before = theta[j]
    theta[j] += factor * x
    w[j] = _balance(theta[j], shift)
    return abs(theta[j]) >= shift + _SPAN or abs(theta[j]) < shift <= abs(before)


@lean_kernel
def rescale(w: np.ndarray, theta: np.ndarray, shift: np.ndarray) -> None:
    """Set the shift that the largest exponent calls for and, if that is a change, every weight."""
    largest = 0.0
    for exponent in theta:
        largest = max(largest, abs(exponent))
    wanted = np.floor(largest / _SPAN) * _SPAN
    if wanted != shift[0]:
        shift[0] = wanted
        for j in range(len(w)):
            w[j] = _balance(theta[j], wanted)


@helper
def _balance(theta: float, shift: float) -> float:
    return math.exp(theta - shift) - math.exp(-theta - shift)
