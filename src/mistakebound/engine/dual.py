"""Loops for the learners that keep examples instead of weights, and get their scores from matrix products."""

import numpy as np

from mistakebound.engine.jit import kernel, lean_kernel
from mistakebound.engine.scorers import against_rival


@lean_kernel
def next_update(scores: np.ndarray, labels: np.ndarray, start: int, margin: float) -> tuple:
    """The position, gap and rival of the first row from `start` whose gap is at most `margin`, if any is."""
    for position in range(start, len(labels)):
        label = np.intp(labels[position])
        if scores.shape[1] == 1:
            gap, rival = (2 * label - 1) * scores[position, 0], 1 - label
        else:
            gap, rival, _ = against_rival(scores[position], label)
        if gap <= margin:
            return position, gap, rival
    return len(labels), 0.0, 0


@kernel
def count_votes(
    products: np.ndarray, updates: np.ndarray, steps: np.ndarray, votes: np.ndarray, n_classes: int
) -> np.ndarray:
    """Replay the updates on a block of rows. After update `u`, each row's best class gets `votes[u]`.

    An update is (kept row, class, rival), and `products[s]` is kept row `s` times each row of the block.
    """
    n_rows = products.shape[1]
    scores, tally = np.zeros((n_classes, n_rows)), np.zeros((n_classes, n_rows))
    best, winner = np.empty(n_rows), np.empty(n_rows, np.intp)
    for u in range(len(updates)):
        product, gains, loses = products[updates[u, 0]], scores[updates[u, 1]], scores[updates[u, 2]]
        step, vote = steps[u], votes[u]
        for i in range(n_rows):
            gains[i] += step * product[i]
            loses[i] -= step * product[i]
            best[i], winner[i] = -np.inf, 0
        for k in range(n_classes):
            for i in range(n_rows):
                is_better = scores[k, i] > best[i]
                best[i], winner[i] = scores[k, i] if is_better else best[i], k if is_better else winner[i]
        for i in range(n_rows):
            tally[winner[i], i] += vote
    return tally
