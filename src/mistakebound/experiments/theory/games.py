"""Experts and squares, played against their adversaries and against chance."""

import math
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import Any

import numpy as np

from mistakebound.experiments.theory.results import HalvingRun, MajorityRun, SquareRun
from mistakebound.theory import Halving, SquareLearner, WeightedMajority


def _mistakes(learner: Halving | WeightedMajority | SquareLearner, rounds: Iterable[tuple[Any, int]]) -> int:
    for x, label in rounds:
        learner.update(x, label)
    return learner.mistakes


def halving(random: np.random.Generator, experts: int = 1024) -> list[HalvingRun]:
    def by_chance(perfect: int) -> int:
        advice = random.choice([-1, 1], (30, experts))
        advice[:, :perfect] = advice[:, :1]
        return _mistakes(Halving(experts), zip(advice, advice[:, 0], strict=True))

    runs = []
    for perfect in (1, 4, 10, 64, 300):
        learner = Halving(experts)
        worst = _mistakes(learner, learner.adversary(n_perfect=perfect))
        mean = fmean(by_chance(perfect) for _ in range(50))
        runs.append(HalvingRun(experts, perfect, math.log2(experts / perfect), worst, mean))
    return runs


def weighted_majority(
    random: np.random.Generator, experts: int = 32, rounds: int = 10_000
) -> list[MajorityRun]:
    def noisy(learner: WeightedMajority) -> Iterator[tuple[np.ndarray, int]]:
        for label in random.choice([-1, 1], rounds):
            yield np.where(random.random(experts) < np.linspace(0.15, 0.5, experts), -label, label), label

    def contrary(learner: WeightedMajority) -> Iterator[tuple[np.ndarray, int]]:
        for advice in random.choice([-1, 1], (rounds, experts)):
            yield advice, -learner.predict(advice)

    runs = []
    for sequence in (noisy, contrary):
        for beta in (0.5, 0.9):
            learner = WeightedMajority(experts, beta)
            mistakes = _mistakes(learner, sequence(learner))
            best = int(learner.expert_mistakes.min())
            runs.append(
                MajorityRun(sequence.__name__, experts, beta, rounds, best, learner.bound(), mistakes)
            )
    return runs


def squares(random: np.random.Generator, size: int = 80) -> dict[str, SquareRun]:
    """Both strategies meet the same random points, labelled by each square in turn."""
    points = random.integers(-size, size, (500, 2), endpoint=True)
    labellings = [np.where(abs(points).max(axis=1) <= side, 1, -1) for side in range(1, size + 1)]

    def play(strategy: str) -> SquareRun:
        learner = SquareLearner(size, strategy)
        guesses = [learner.guess]
        for x, label in learner.adversary():
            learner.update(x, label)
            guesses.append(learner.guess)
        counts = [
            _mistakes(SquareLearner(size, strategy), zip(points.tolist(), labels.tolist(), strict=True))
            for labels in labellings
        ]
        return SquareRun(size, learner.bound(), learner.mistakes, guesses, fmean(counts), max(counts))

    return {strategy: play(strategy) for strategy in ("grow", "halve")}
