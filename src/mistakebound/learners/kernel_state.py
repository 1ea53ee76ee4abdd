"""What a kernel perceptron has learnt."""

import logging
from typing import Any, Self

import numpy as np

from mistakebound.engine.loop import Examples
from mistakebound.learners import support
from mistakebound.learners.inputs import check_values, without_repeats
from mistakebound.learners.kernel_block import BlockPass
from mistakebound.learners.kernels import ROWS_AT_ONCE, Expansion, Kernel, scale_gamma, squared_norms
from mistakebound.learners.state import Counts, State, check_floats, n_scores, regrouped

logger = logging.getLogger(__name__)


class KernelState(State):
    learns_in_place = False

    def __init__(self, kernel: Kernel, rows: Any, alpha: np.ndarray, bias: np.ndarray, averaged: int) -> None:
        """`alpha` and `bias` each hold the current values and then their lag."""
        norms, keys = squared_norms(rows), list(support.row_keys(rows))
        self.expansion = Expansion(kernel, rows, norms, keys, alpha[0], alpha[1], bias[0], bias[1], averaged)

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

    def scores(self, X: Any) -> np.ndarray:
        now, n = self.expansion, max(self.expansion.averaged, 1)
        check_values(X, now.support.dtype)
        X, alpha, bias = without_repeats(X), now.alpha - now.alpha_lag / n, now.bias - now.bias_lag / n
        blocks = (X[start : start + ROWS_AT_ONCE] for start in range(0, X.shape[0], ROWS_AT_ONCE))
        return np.vstack([now.scores(self._like_support(block), alpha, bias) for block in blocks])

    def _like_support(self, rows: Any) -> Any:
        kept = self.expansion.support
        return support.widened(rows.astype(kept.dtype, copy=False), kept.shape[1])

    def learn(self, learner: Any, X: Any, examples: Examples, before: Counts, epoch: int) -> Counts:
        check_values(X, self.expansion.support.dtype)
        if not learner.average:
            self.restart_average()
        now, counts = self.expansion, Counts()
        if not now.keys and len(examples.order):
            now = now._replace(kernel=self._kernel_for(X, examples.order))
        if learner.budget:
            now = now.without_oldest(len(now.keys) - learner.budget)
        for start in range(0, len(examples.order), ROWS_AT_ONCE):
            chosen = examples.order[start : start + ROWS_AT_ONCE]
            h = examples.weights[chosen] if examples.weights.size else np.ones(len(chosen))
            now, more = BlockPass(learner, now, self._like_support(X[chosen])).run(examples.labels[chosen], h)
            counts = counts.plus(more)
        self.expansion = now
        return counts

    def _kernel_for(self, X: Any, chosen: np.ndarray) -> Kernel:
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
