"""The one loop: score a row, find its gap and, if the gap is too small, take a step."""

import math
from typing import Any, NamedTuple

import numpy as np

from mistakebound.engine.jit import lean_kernel
from mistakebound.engine.rows import Pass, Rows, ahead, row_at
from mistakebound.engine.rules import Clock, Weights, step, threshold
from mistakebound.engine.scorers import judge, note_step, score_row
from mistakebound.engine.vectors import prefetch


class Examples(NamedTuple):
    """The rows to visit, and what is to be learnt of each."""

    labels: np.ndarray  # Each row's target as the scorer's `judge` takes it: a class's code, or a number.
    weights: np.ndarray  # Empty if all are 1.
    order: np.ndarray


@lean_kernel
def learn(
    rule: Any,
    scorer: Any,
    weights: Weights,
    has_intercept: bool,
    rows: Rows,
    examples: Examples,
    start: Clock,
    rivals: np.ndarray,
) -> tuple[int, int, int]:
    """Count the examples, mistakes and updates of one pass. It ends early at a gap that is not finite.

    Unless `rivals` is empty, each update writes its rival class there, at its place in the order.
    """
    order = examples.order
    work = Pass(rows, order, weights.current)
    mistakes = updates = 0
    for position in range(len(order)):
        prefetch(examples.labels, ahead(work, position + 12))
        i = order[position]
        label, h = examples.labels[np.uintp(i)], examples.weights[i] if examples.weights.size else 1.0
        gap, rival, moves = judge(scorer, work, position, label, threshold(rule, h))
        if not math.isfinite(gap):
            return position, mistakes, updates
        if gap <= threshold(rule, h):
            now = Clock(
                start.update + updates, start.example + position, start.epoch, start.averaged + position
            )
            step(rule, weights, row_at(rows, i, has_intercept), moves, gap, h, now)
            note_step(scorer, work, position, moves)
            mistakes += gap <= 0
            updates += 1
            if rivals.size:
                rivals[position] = rival
    return len(order), mistakes, updates


@lean_kernel
def score(scorer: Any, weights: np.ndarray, rows: Rows, order: np.ndarray, result: np.ndarray) -> None:
    """Write the scores of the rows in `order` into the same rows of `result`."""
    work = Pass(rows, order, weights)
    for position, i in enumerate(order):
        for k, value in enumerate(scorer.scores[score_row(scorer, work, position)]):
            result[i, k] = value
