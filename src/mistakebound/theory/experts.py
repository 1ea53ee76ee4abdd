"""Prediction with expert advice. Each round, every expert says −1 or +1 and the learner takes a vote."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mistakebound.errors import InputError
from mistakebound.theory.checks import check_count, check_label

MAX_EXPERTS = 10**8


class Halving:
    """Follows the majority of the experts that have never been wrong, and says +1 on a tie.

    A mistake removes at least half of them, so with M perfect experts among N there are at most
    log₂(N/M) mistakes. It needs a perfect expert: without one, use `WeightedMajority`.

    >>> learner = Halving(64)
    >>> for advice, label in learner.adversary(n_perfect=4):
    ...     learner.update(advice, label)
    >>> learner.mistakes, learner.bound(n_perfect=4), len(learner.survivors)
    (4, 4, 4)
    """

    def __init__(self, n_experts: int) -> None:
        self.n_experts = check_count("n_experts", n_experts, MAX_EXPERTS)
        self.survivors = np.arange(self.n_experts)
        self.mistakes = 0

    def predict(self, x: Any) -> int:
        """The vote on the advice `x`, one −1 or +1 for each expert."""
        return _sign(_advice(x, self.n_experts)[self.survivors].sum())

    def update(self, x: Any, label: int) -> None:
        """Count a mistake if the vote was wrong, and drop the experts that were."""
        check_label(label)
        votes = _advice(x, self.n_experts)[self.survivors]
        if label not in votes:
            raise InputError(
                f"No expert is left: each of the {self.n_experts:,} has now been wrong. "
                "Halving needs a perfect expert; WeightedMajority does not."
            )
        self.mistakes += int(_sign(votes.sum()) != label)
        self.survivors = self.survivors[votes == label]

    def bound(self, *, n_perfect: int = 1) -> int:
        """⌊log₂(N/M)⌋, the most mistakes possible with M = `n_perfect` perfect experts."""
        return (self.n_experts // check_count("n_perfect", n_perfect, self.n_experts)).bit_length() - 1

    def adversary(self, *, n_perfect: int = 1) -> Iterator[tuple[np.ndarray, int]]:
        """Rounds `(x, label)` that force the bound, if each is passed to `update` before the next."""
        check_count("n_perfect", n_perfect, self.n_experts)
        for _ in range((len(self.survivors) // n_perfect).bit_length() - 1):
            advice = np.ones(self.n_experts, np.int8)
            advice[self.survivors[: len(self.survivors) // 2]] = -1
            yield advice, -1


class WeightedMajority:
    """Follows a weighted vote, +1 on a tie. Each error multiplies an expert's weight by `beta`.

    If the best of N experts errs m times, there are at most (ln N + m ln(1/β)) / ln(2/(1+β)) mistakes
    (Littlestone and Warmuth, 1994). Errors are kept as whole counts, so no run is long enough to
    underflow, and an expert that fell far behind can still take the lead.

    >>> learner = WeightedMajority(3)
    >>> for _ in range(10):
    ...     learner.update([1, 1, -1], -1)
    >>> learner.mistakes, round(learner.bound(), 2), learner.predict([1, 1, -1])
    (2, 3.82, -1)
    """

    def __init__(self, n_experts: int, beta: float = 0.5) -> None:
        if not 0 < beta < 1:
            raise InputError(f"beta must lie strictly between 0 and 1, not {beta!r}. For 0, use Halving.")
        self.n_experts = check_count("n_experts", n_experts, MAX_EXPERTS)
        self.beta = float(beta)
        self.expert_mistakes = np.zeros(self.n_experts, np.int64)
        self.mistakes = 0

    def predict(self, x: Any) -> int:
        """The vote on the advice `x`, one −1 or +1 for each expert."""
        return self._vote(_advice(x, self.n_experts))

    def update(self, x: Any, label: int) -> None:
        """Count a mistake if the vote was wrong, and lighten the experts that were."""
        check_label(label)
        advice = _advice(x, self.n_experts)
        self.mistakes += int(self._vote(advice) != label)
        self.expert_mistakes += advice != label

    def bound(self) -> float:
        """The most mistakes possible so far, given the record of the best expert."""
        best = int(self.expert_mistakes.min())
        return (math.log(self.n_experts) - best * math.log(self.beta)) / -math.log1p((self.beta - 1) / 2)

    def _vote(self, advice: np.ndarray) -> int:
        # Relative to the leader's weight of 1. Below e⁻⁶⁰⁰ a weight cannot sway the sum, so it stops there.
        behind = self.expert_mistakes - self.expert_mistakes.min()
        return _sign(self.beta ** np.minimum(behind, -600 / math.log(self.beta)) @ advice)


def _sign(vote: float) -> int:
    return 1 if vote >= 0 else -1


def _advice(x: Any, n_experts: int) -> np.ndarray:
    advice = np.asarray(x)
    if advice.shape != (n_experts,):
        raise InputError(f"Expected advice from {n_experts:,} experts, but its shape is {advice.shape}.")
    if advice.dtype.kind not in "iuf" or np.count_nonzero(abs(advice) != 1):
        raise InputError("Each expert's advice must be the number -1 or +1.")
    return advice
