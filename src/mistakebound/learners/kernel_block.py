"""The kernel perceptron on one block of rows, with the result of taking them one at a time.

One matrix product scores the block against the support vectors. Each update, and each support vector that
then falls out of the budget, corrects the scores of the rows that are still to come.
"""

from typing import Any

import numpy as np

from mistakebound.engine.dual import next_update
from mistakebound.learners.kernels import Expansion, squared_norms
from mistakebound.learners.state import Counts
from mistakebound.learners.support import row_key, stacked


class BlockPass:
    """Slots number the support vectors by age: those that `before` has, and then the `added` rows."""

    def __init__(self, learner: Any, before: Expansion, rows: Any) -> None:
        self.learner, self.before, self.rows = learner, before, rows
        self.budget = learner.budget or np.inf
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
        while (update := next_update(self.scores, labels, start, float(self.learner.margin)))[0] < len(
            labels
        ):
            i, gap, rival = update
            moves = [(0, 1 - 2 * rival)] if len(self.bias) == 1 else [(labels[i], 1), (rival, -1)]
            self._step(i, moves, h[i])
            if len(self.slots) > self.budget:
                self._remove_oldest(i)
            mistakes, updates, start = mistakes + (gap <= 0), updates + 1, i + 1
        return self._result(), Counts(len(labels), mistakes, updates)

    def _step(self, i: int, moves: list, h: float) -> None:
        slot = self.slots.setdefault(key := row_key(self.rows, i), len(self.keys))
        if slot == len(self.keys):
            self.keys.append(key)
            self.added.append(i)
        unit = np.float64(self.learner.fit_intercept)
        averaged = self.before.averaged + i if self.learner.average else 0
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
            stacked([before.support, self.rows[self.added]]) if self.added else before.support,
            np.append(before.norms, self.norms[self.added]),
            self.keys,
            self.alpha[used],
            self.alpha_lag[used],
            self.bias,
            self.bias_lag,
            before.averaged + len(self.scores) * bool(self.learner.average),
        ).without_oldest(self.n_removed)
