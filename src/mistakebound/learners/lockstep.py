"""Fits the candidates of a grid search side by side, where that is quicker than one after another."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, cast

import numpy as np

from mistakebound.engine.lanes import Lanes, learn_in_lanes
from mistakebound.engine.rows import INTERCEPT, rows_of
from mistakebound.engine.rules import PassiveAggressiveRule, PerceptronRule, Weights
from mistakebound.engine.tables import copy_table, new_table
from mistakebound.engine.vectors import VECTOR_BYTES
from mistakebound.learners.learner import Learner
from mistakebound.learners.linear import LinearState, mean_weights
from mistakebound.learners.parameters import Parameters, checked, kind_of
from mistakebound.learners.rows import Matrix, overflow_error, without_repeats

_LANES = VECTOR_BYTES // 8
_MAX_WEIGHTS = 2**21  # Beyond the cache, lanes only add traffic.
_shared = attrgetter("max_iter", "fit_intercept", "shuffle", "init_scale", "class_weight")


def able_to_join(learners: Sequence[Parameters], X: Matrix, n_classes: int) -> list[int]:
    """The places of those `learners` that can run in one `Lockstep` on `X`."""
    if n_classes != 2 or isinstance(X, np.ndarray) or X.dtype != np.float64:
        return []
    able = [
        m for m, learner in enumerate(learners) if kind_of(learner) in ("Perceptron", "PassiveAggressive")
    ]
    alike = [m for m in able if _shared(learners[m]) == _shared(learners[able[0]])]
    return alike if len(alike) > 1 and max(len(alike), _LANES) * X.shape[1] <= _MAX_WEIGHTS else []


class Lockstep:
    """What each of `learners` would learn from `rows` of `X` with this seed. The labels `y` are 0 and 1."""

    def __init__(
        self,
        learners: Sequence[Parameters],
        X: Matrix,
        y: np.ndarray,
        weights: np.ndarray | None,
        rows: np.ndarray,
        seed: int,
    ) -> None:
        leader = self._leader = Learner.new(checked(learners[0], random_state=seed), 2, X.shape[1])
        self._rows = rows_of(without_repeats(leader.prepare(X)))
        self._examples = leader.examples(y, weights, leader.begin_fit(y, weights, rows))
        averages = [bool(vars(learner)["average"]) for learner in learners]
        # Averaged learners come first, so that only their lanes need a lag. The last fills the last vector.
        by_lane = sorted(range(len(learners)), key=lambda m: not averages[m])
        self._lane_of, self._n_averaged = np.argsort(by_lane), sum(averages)
        by_lane += by_lane[-1:] * (-len(by_lane) % _LANES)
        self._lanes = _lanes([learners[m]._rule() for m in by_lane], self._n_averaged)
        first = cast(LinearState, leader.state).predictor()
        current = copy_table(np.broadcast_to(first, (len(by_lane), first.shape[1])), "F")
        n_lags = max(_LANES, self._n_averaged + -self._n_averaged % _LANES)
        self._weights = Weights(current, new_table(n_lags, X.shape[1], np.float64, order="F"))

    def run_epoch(self) -> None:
        leader = self._leader
        examples = self._examples._replace(order=leader.epoch_order(self._examples.order))
        has_intercept = bool(leader.params.fit_intercept)
        learn_in_lanes(self._lanes, self._weights, has_intercept, self._rows, examples, leader.epochs)
        leader.end_epoch()

    def scores(self, X: Matrix) -> np.ndarray:
        """Each learner's `decision_function`, as the rows of a matrix."""
        weights, some = self._weights.current.copy(), slice(self._n_averaged)
        seen = self._leader.epochs * len(self._examples.order)
        weights[some] = mean_weights(weights[some], self._weights.lag[some], max(seen, 1))
        weights = weights[self._lane_of]
        scores = X @ weights[:, : X.shape[1]].T + weights[:, INTERCEPT]
        if not np.isfinite(scores).all():
            raise overflow_error(X)
        return scores.T


def _lanes(rules: list[Any], n_averaged: int) -> Lanes:
    def fields(unused: Any) -> np.ndarray:
        return np.array([rule if type(rule) is type(unused) else unused for rule in rules], float).T.copy()

    perceptrons, aggressives = fields(PerceptronRule(0, 0)), fields(PassiveAggressiveRule(0, 0, 0, False))
    is_perceptron, n = np.array([type(rule) is PerceptronRule for rule in rules]), len(rules)
    return Lanes(
        perceptrons, aggressives, is_perceptron, np.zeros(n, int), np.zeros(n), np.zeros(n), n_averaged
    )
