"""A kernel perceptron's support vectors, and its pass over the rows a block at a time."""

from typing import Any, Self

import numpy as np

from mistakebound.engine.dual import next_update
from mistakebound.engine.loop import Examples
from mistakebound.learners import support
from mistakebound.learners.inputs import check_values, overflow_error, without_repeats
from mistakebound.learners.kernels import ROWS_AT_ONCE, Kernel, scale_gamma, squared_norms
from mistakebound.learners.state import Counts, State, n_scores, regrouped

_CURRENT, _LAG = 0, 1


class KernelState(State):
    """The support vectors `rows`, oldest first, with coefficients `alpha` and intercepts `bias`.

    Both hold their current values and their lag, as a linear learner's weights do.
    """

    def __init__(self, kernel: Kernel, rows: Any, alpha: np.ndarray, bias: np.ndarray, averaged: int) -> None:
        self.kernel, self.rows, self.alpha, self.bias, self.averaged = kernel, rows, alpha, bias, averaged
        self._norms = squared_norms(rows)
        self._keys: list[bytes] | None = None

    @classmethod
    def new(cls, learner: Any, n_classes: int, n_features: int, dtype: np.dtype, seed: int) -> Self:
        gamma = 0.0 if learner.gamma == "scale" else float(learner.gamma)  # 0 waits for the first rows.
        kernel = Kernel(gamma, int(learner.degree) if learner.kernel == "poly" else 0)
        width = n_scores(n_classes)
        return cls(kernel, np.zeros((0, n_features), dtype), np.zeros((2, 0, width)), np.zeros((2, width)), 0)

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        kernel = Kernel(float(arrays["gamma"][0]), int(arrays["degree"][0]))
        rows = support.rows_from_arrays(arrays)
        return cls(kernel, rows, arrays["alpha"], arrays["bias"], int(arrays["averaged"][0]))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return support.rows_to_arrays(self.rows) | {
            "alpha": self.alpha,
            "bias": self.bias,
            "gamma": np.array([self.kernel.gamma]),
            "degree": np.array([self.kernel.degree], np.int64),
            "averaged": np.array([self.averaged], np.int64),
        }

    def check_shape(self, n_classes: int, n_features: int) -> None:
        width, shapes = n_scores(n_classes), (self.rows.shape[1], self.alpha.shape, self.bias.shape)
        if shapes != (n_features, (2, self.rows.shape[0], width), (2, width)):
            raise ValueError("the support vectors do not fit the classes and features")

    def scores(self, X: Any) -> np.ndarray:
        check_values(X, self.rows.dtype)
        X, n = without_repeats(X), max(self.averaged, 1)
        alpha, bias = (values[_CURRENT] - values[_LAG] / n for values in (self.alpha, self.bias))
        blocks = (X[start : start + ROWS_AT_ONCE] for start in range(0, X.shape[0], ROWS_AT_ONCE))
        return np.vstack([self._scores(self._adapt(block), alpha, bias) for block in blocks])

    def _scores(self, block: Any, alpha: np.ndarray, bias: np.ndarray) -> np.ndarray:
        return _finite(self.kernel.sums(block, self.rows, self._norms, alpha) + bias, block)

    def _adapt(self, block: Any) -> Any:
        return support.widened(block.astype(self.rows.dtype, copy=False), self.rows.shape[1])

    def learn(self, learner: Any, X: Any, examples: Examples, before: Counts, epoch: int) -> Counts:
        check_values(X, self.rows.dtype)
        if not self.kernel.gamma and len(examples.order):
            self.kernel = self.kernel._replace(gamma=scale_gamma(X, examples.order))
        if not learner.average:
            self.restart_average()
        if learner.budget and self.rows.shape[0] > learner.budget:
            self._forget(self.rows.shape[0] - learner.budget)
        counts = Counts()
        for start in range(0, len(examples.order), ROWS_AT_ONCE):
            chosen = examples.order[start : start + ROWS_AT_ONCE]
            h = examples.weights[chosen] if examples.weights.size else np.ones(len(chosen))
            counts = counts.plus(
                self._learn_block(learner, self._adapt(X[chosen]), examples.labels[chosen], h)
            )
        return counts

    def _learn_block(self, learner: Any, block: Any, labels: np.ndarray, h: np.ndarray) -> Counts:
        """Score the block by one product, then correct its later scores after each update and removal."""
        n_rows, n_old, budget = len(labels), self.rows.shape[0], learner.budget or np.inf
        scores = self._scores(block, self.alpha[_CURRENT], self.bias[_CURRENT])
        norms = squared_norms(block)
        to_block = _finite(self.kernel.matrix(block, block, norms), block)
        at_risk = slice(int(max(0, n_old + n_rows - budget)))
        to_oldest = self.kernel.matrix(block, self.rows[at_risk], self._norms[at_risk])

        keys = list(self._keys or support.row_keys(self.rows))
        slots = {key: slot for slot, key in enumerate(keys)}
        alpha, bias = np.pad(self.alpha, ((0, 0), (0, n_rows), (0, 0))), self.bias.copy()
        unit = float(learner.fit_intercept)
        added: list[int] = []
        removed = mistakes = updates = start = 0
        while (update := next_update(scores, labels, start, float(learner.margin)))[0] < n_rows:
            i, gap, rival = update
            slot = slots.setdefault(key := support.row_key(block, i), len(keys))
            if slot == len(keys):
                keys.append(key)
                added.append(i)
            moves = [(0, 1 - 2 * rival)] if scores.shape[1] == 1 else [(labels[i], 1), (rival, -1)]
            for k, y in moves:
                change = h[i] * y * np.array([1.0, (self.averaged + i) * learner.average])
                alpha[:, slot, k] += change
                bias[:, k] += change * unit
                scores[i:, k] += change[_CURRENT] * (to_block[i, i:] + np.float64(unit))
            if len(slots) > budget:
                oldest = to_oldest[:, removed] if removed < n_old else to_block[added[removed - n_old]]
                scores[i:] -= np.outer(oldest[i:], alpha[_CURRENT, removed])
                del slots[keys[removed]]
                removed += 1
            mistakes, updates, start = mistakes + (gap <= 0), updates + 1, i + 1

        if added:
            self.rows, self._norms = (
                support.stacked([self.rows, block[added]]),
                np.append(self._norms, norms[added]),
            )
        self.alpha, self.bias, self._keys = alpha[:, : len(keys)], bias, keys
        self.averaged += n_rows * bool(learner.average)
        self._forget(removed)
        return Counts(n_rows, mistakes, updates)

    def _forget(self, n_oldest: int) -> None:
        if n_oldest:
            self.rows, self._norms = self.rows[n_oldest:], self._norms[n_oldest:]
            self.alpha, self._keys = self.alpha[:, n_oldest:], self._keys and self._keys[n_oldest:]

    def add_classes(self, places: np.ndarray, n_classes: int) -> None:
        self.alpha = np.stack([regrouped(values.T, places, n_classes).T for values in self.alpha])
        self.bias = regrouped(self.bias.T, places, n_classes).T

    def widen(self, n_features: int) -> None:
        self.rows = support.widened(self.rows, n_features)

    def restart_average(self) -> None:
        if self.averaged:
            self.alpha, self.bias = (
                np.stack([both[_CURRENT], 0 * both[_LAG]]) for both in (self.alpha, self.bias)
            )
            self.averaged = 0


def _finite(values: np.ndarray, block: Any) -> np.ndarray:
    if not np.isfinite(values).all():
        raise overflow_error(block)
    return values
