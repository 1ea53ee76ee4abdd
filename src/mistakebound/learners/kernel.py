"""What a kernel perceptron has learnt, and how it learns a block of rows as if they came one at a time.

One matrix product scores the block against the support vectors. Each update, and each support vector that
then falls out of the budget, corrects the scores of the rows that are still to come.
"""

from typing import Any, Self

import numpy as np

from mistakebound.engine.dual import next_update
from mistakebound.engine.loop import Examples
from mistakebound.keywords import notices
from mistakebound.learners import support
from mistakebound.learners.kernels import ROWS_AT_ONCE, Expansion, Kernel, scale_gamma, squared_norms
from mistakebound.learners.parameters import KernelPerceptronParameters, Parameters
from mistakebound.learners.rows import Matrix, check_values, without_repeats
from mistakebound.learners.state import Counts, State, check_floats, n_scores, regrouped

logger = notices(__name__)


class KernelState(State):
    learns_in_place = False

    def __init__(self, kernel: Kernel, rows: Any, alpha: np.ndarray, bias: np.ndarray, averaged: int) -> None:
        """`alpha` and `bias` each hold the current values and then their lag."""
        norms, keys = squared_norms(rows), list(support.row_keys(rows))
        self.expansion = Expansion(kernel, rows, norms, keys, alpha[0], alpha[1], bias[0], bias[1], averaged)

    @classmethod
    def new(cls, params: Parameters, n_classes: int, n_features: int, dtype: np.dtype, seed: int) -> Self:
        assert isinstance(params, KernelPerceptronParameters)
        gamma = 0.0 if params.gamma == "scale" else float(params.gamma)  # 0 waits for the first rows.
        kernel = Kernel(gamma, int(params.degree) if params.kernel == "poly" else 0)
        width = n_scores(n_classes)
        return cls(kernel, np.zeros((0, n_features), dtype), np.zeros((2, 0, width)), np.zeros((2, width)), 0)

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        kernel = Kernel(float(arrays["gamma"][0]), int(arrays["degree"][0]))
        rows = support.rows_from_arrays(arrays)
        check_floats(arrays["alpha"], arrays["bias"], arrays.get("support", arrays["gamma"]))
        return cls(kernel, rows, arrays["alpha"], arrays["bias"], int(arrays["averaged"][0]))

    def to_arrays(self) -> dict[str, np.ndarray]:
        now = self.expansion
        return support.rows_to_arrays(now.support) | {
            "alpha": np.stack([now.alpha, now.alpha_lag]),
            "bias": np.stack([now.bias, now.bias_lag]),
            "gamma": np.array([now.kernel.gamma]),
            "degree": np.array([now.kernel.degree], np.int64),
            "averaged": np.array([now.averaged], np.int64),
        }

    def check_shape(self, n_classes: int, n_features: int) -> None:
        now, width = self.expansion, n_scores(n_classes)
        if (now.support.shape[1], now.alpha.shape, now.bias.shape) != (
            n_features,
            (len(now.keys), width),
            (width,),
        ):
            raise ValueError("the support vectors do not fit the classes and features")

    def scores(self, X: Matrix) -> np.ndarray:
        now, n = self.expansion, max(self.expansion.averaged, 1)
        check_values(X, now.support.dtype)
        X, alpha, bias = without_repeats(X), now.alpha - now.alpha_lag / n, now.bias - now.bias_lag / n
        blocks = (X[start : start + ROWS_AT_ONCE] for start in range(0, X.shape[0], ROWS_AT_ONCE))
        return np.vstack([now.scores(self._like_support(block), alpha, bias) for block in blocks])

    def _like_support(self, rows: Any) -> Any:
        kept = self.expansion.support
        return support.widened(rows.astype(kept.dtype, copy=False), kept.shape[1])

    def learn(self, params: Parameters, X: Matrix, examples: Examples, before: Counts, epoch: int) -> Counts:
        assert isinstance(params, KernelPerceptronParameters)
        check_values(X, self.expansion.support.dtype)
        if not params.average:
            self.restart_average()
        now, counts = self.expansion, Counts()
        if not now.keys and len(examples.order):
            now = now._replace(kernel=self._kernel_for(X, examples.order))
        if params.budget:
            now = now.without_oldest(len(now.keys) - params.budget)
        for start in range(0, len(examples.order), ROWS_AT_ONCE):
            chosen = examples.order[start : start + ROWS_AT_ONCE]
            h = examples.weights[chosen] if examples.weights.size else np.ones(len(chosen))
            block, labels = BlockPass(params, now, self._like_support(X[chosen])), examples.labels[chosen]
            if self.may_rival is not None:
                is_own = labels[:, np.newaxis] == np.arange(len(self.may_rival))
                block.scores[~(self.may_rival | is_own)] = -np.inf
            now, more = block.run(labels, h)
            counts = counts.plus(more)
        self.expansion = now
        return counts

    def _kernel_for(self, X: Matrix, chosen: np.ndarray) -> Kernel:
        """The kernel, as the first rows settle it."""
        kernel = self.expansion.kernel
        if not kernel.gamma:
            kernel = kernel._replace(gamma=scale_gamma(X, chosen))
            if len(chosen) < 10:
                logger.warning(
                    "gamma='scale' is now fixed from a first batch of %d. Give a number.", len(chosen)
                )
        norms = squared_norms(self._like_support(X[chosen[:ROWS_AT_ONCE]]))
        if not kernel.degree and kernel.gamma * norms.max() * np.finfo(norms.dtype).eps > 1e-3:
            logger.warning(
                "The rows are too far from 0 to measure their distances well. Centre the features."
            )
        return kernel

    def add_classes(self, places: np.ndarray, n_classes: int) -> None:
        now = self.expansion
        alphas = (regrouped(values.T, places, n_classes).T for values in (now.alpha, now.alpha_lag))
        biases = regrouped(np.column_stack([now.bias, now.bias_lag]), places, n_classes).T
        self.expansion = now._replace(
            alpha=next(alphas), alpha_lag=next(alphas), bias=biases[0], bias_lag=biases[1]
        )

    def widen(self, n_features: int) -> None:
        self.expansion = self.expansion._replace(support=support.widened(self.expansion.support, n_features))

    def restart_average(self) -> None:
        now = self.expansion
        self.expansion = now._replace(
            alpha_lag=np.zeros_like(now.alpha), bias_lag=np.zeros_like(now.bias), averaged=0
        )

    def restart_from_mean(self) -> None:
        now, n = self.expansion, max(self.expansion.averaged, 1)
        self.expansion = now._replace(alpha=now.alpha - now.alpha_lag / n, bias=now.bias - now.bias_lag / n)
        self.restart_average()


class BlockPass:
    """Slots number the support vectors by age: those that `before` has, and then the `added` rows."""

    def __init__(self, params: KernelPerceptronParameters, before: Expansion, rows: Any) -> None:
        self.params, self.before, self.rows = params, before, rows
        self.budget = params.budget or np.inf
        self.scores = before.scores(rows, before.alpha, before.bias)
        self.norms = squared_norms(rows)
        self.to_rows = before.kernel.matrix(rows, rows, self.norms)
        at_risk = slice(int(max(0, len(before.keys) + len(self.scores) - self.budget)))
        self.to_oldest = before.kernel.matrix(rows, before.support[at_risk], before.norms[at_risk])

        room = ((0, len(self.scores)), (0, 0))
        self.alpha, self.alpha_lag = np.pad(before.alpha, room), np.pad(before.alpha_lag, room)
        self.bias, self.bias_lag = before.bias.copy(), before.bias_lag.copy()
        self.keys, self.slots = list(before.keys), {key: slot for slot, key in enumerate(before.keys)}
        self.added: list[int] = []
        self.n_removed = 0

    def run(self, labels: np.ndarray, h: np.ndarray) -> tuple[Expansion, Counts]:
        mistakes = updates = start = 0
        while (update := next_update(self.scores, labels, start, float(self.params.margin)))[0] < len(labels):
            i, gap, rival = update
            moves = [(0, 1 - 2 * rival)] if len(self.bias) == 1 else [(labels[i], 1), (rival, -1)]
            self._step(i, moves, h[i])
            if len(self.slots) > self.budget:
                self._remove_oldest(i)
            mistakes, updates, start = mistakes + (gap <= 0), updates + 1, i + 1
        return self._result(), Counts(len(labels), mistakes, updates)

    def _step(self, i: int, moves: list, h: float) -> None:
        slot = self.slots.setdefault(key := support.row_key(self.rows, i), len(self.keys))
        if slot == len(self.keys):
            self.keys.append(key)
            self.added.append(i)
        unit = np.float64(self.params.fit_intercept)
        averaged = self.before.averaged + i if self.params.average else 0
        for k, y in moves:
            self.alpha[slot, k] += h * y
            self.alpha_lag[slot, k] += averaged * h * y
            self.bias[k] += h * y * unit
            self.bias_lag[k] += averaged * h * y * unit
            self.scores[i:, k] += h * y * (self.to_rows[i, i:] + unit)

    def _remove_oldest(self, i: int) -> None:
        slot, n_old = self.n_removed, len(self.before.keys)
        to_it = self.to_oldest[:, slot] if slot < n_old else self.to_rows[self.added[slot - n_old]]
        self.scores[i:] -= np.outer(to_it[i:], self.alpha[slot])
        del self.slots[self.keys[slot]]
        self.n_removed += 1

    def _result(self) -> Expansion:
        before, used = self.before, slice(len(self.keys))
        return Expansion(
            before.kernel,
            support.stacked([before.support, self.rows[self.added]]) if self.added else before.support,
            np.append(before.norms, self.norms[self.added]),
            self.keys,
            self.alpha[used],
            self.alpha_lag[used],
            self.bias,
            self.bias_lag,
            before.averaged + len(self.scores) * bool(self.params.average),
        ).without_oldest(self.n_removed)
