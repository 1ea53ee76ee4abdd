"""Finds the thresholds that random tiles would miss, by boosting small oblivious trees.

Such a tree asks every row the same questions, so it is a tiling. Only its cuts are kept.

g, h   a row's gradient and curvature of the logistic loss, for one class against the rest; or of the
       squared error, in units of the present errors
G, H   their sums over a leaf, which gains G² / (H + PRIOR) by moving its score
"""

import numpy as np

from mistakebound.engine.jit import helper, kernel

GAP = 256  # the position of a missing number; the others are below it
WHOLE, NO_CUT = 0, -1  # in place of a threshold: a category's, which parts all its values; and none
MOST_LEAVES = 48
RATE, PRIOR = 0.15, 2.0
LEAF_COST = 1.5  # a leaf that parts nothing but noise gains about 1


@kernel
def boosted_cuts(
    positions: np.ndarray,
    counts: np.ndarray,
    codes: np.ndarray,
    targets: np.ndarray,
    offered: np.ndarray,
    depth: int,
) -> np.ndarray:
    """For each tree and level, a column and the first position above its threshold.

    `positions` has a row for each column, and `counts` the number of its categories, or 0 for numbers. Each
    tree chooses among the columns in its row of `offered`, and the classes take turns. With any
    `targets`, whose mean is 0, the trees fit those instead.
    """
    n, n_classes = len(codes), codes.max() + 1
    n_scores = 1 if n_classes == 2 or len(targets) else min(n_classes, len(offered))
    cuts = np.full((len(offered), depth, 2), NO_CUT)
    scores, g, h = np.zeros((n_scores, n)), np.empty(n), np.empty(n)
    sums, leaf = np.empty((MOST_LEAVES, GAP + 1, 2)), np.empty(n, np.uint32)
    gains = np.empty(GAP)
    for tree in range(len(offered)):
        k = tree % n_scores
        unit = 1.0
        if len(targets):
            squares = 0.0
            for i in range(n):
                squares += (targets[i] - scores[k, i]) ** 2
            unit = np.sqrt(squares / n) + 1e-12
            for i in range(n):
                g[i], h[i], leaf[i] = (targets[i] - scores[k, i]) / unit, 1, 0
        else:
            if tree < n_scores:
                members = 0
                for code in codes:
                    members += code == k
                scores[k] = np.log((members + 1) / (n - members + 1))
            for i in range(n):
                p = 1 / (1 + np.exp(-scores[k, i]))
                g[i], h[i], leaf[i] = (codes[i] == k) - p, p * (1 - p), 0
        n_leaves, worth = 1, -np.inf
        for level in range(depth):
            for column in offered[tree]:
                if n_leaves * max(counts[column], 3) > MOST_LEAVES:
                    continue
                _add_up(positions[column], leaf, g, h, sums[:n_leaves])
                gain, threshold = _best_cut(sums[:n_leaves], counts[column], gains)
                if gain > worth + 1e-6:
                    worth, cuts[tree, level, 0], cuts[tree, level, 1] = gain, column, threshold
            column, threshold = cuts[tree, level, 0], cuts[tree, level, 1]
            if column == NO_CUT:
                break
            n_leaves = _split(leaf, positions[column], threshold, max(counts[column], 3))
        totals = np.zeros((n_leaves, 2))
        for i in range(n):
            totals[leaf[i], 0] += g[i]
            totals[leaf[i], 1] += h[i]
        for i in range(n):
            scores[k, i] += RATE * unit * totals[leaf[i], 0] / (totals[leaf[i], 1] + PRIOR)
    return cuts


@helper
def _add_up(positions: np.ndarray, leaf: np.ndarray, g: np.ndarray, h: np.ndarray, sums: np.ndarray) -> None:
    """G and H for each leaf and position."""
    sums.fill(0)
    for i in range(len(leaf)):
        sums[leaf[i], positions[i], 0] += g[i]
        sums[leaf[i], positions[i], 1] += h[i]


@helper
def _best_cut(sums: np.ndarray, n_categories: int, gains: np.ndarray) -> tuple[float, int]:
    gains.fill(0)
    apart = 0.0  # of the cells that no threshold moves
    for each in sums:
        for position in range(n_categories):
            apart += _gain(each[position, 0], each[position, 1])
        if n_categories:
            continue
        apart += _gain(each[GAP, 0], each[GAP, 1])
        for position in range(1, GAP):
            each[position, 0] += each[position - 1, 0]
            each[position, 1] += each[position - 1, 1]
        all_g, all_h = each[GAP - 1, 0], each[GAP - 1, 1]
        for position in range(1, GAP):
            G, H = each[position - 1, 0], each[position - 1, 1]
            gains[position] += _gain(G, H) + _gain(all_g - G, all_h - H)
    best = WHOLE if n_categories else 1
    for position in range(2, 0 if n_categories else GAP):
        if gains[position] > gains[best]:
            best = position
    return apart + gains[best], best


@helper
def _gain(G: float, H: float) -> float:
    return (G * G - LEAF_COST * H) / (H + PRIOR)


@helper
def _split(leaf: np.ndarray, positions: np.ndarray, threshold: int, n_cells: int) -> int:
    """Part every leaf, number those that hold a row, and count them."""
    numbers, count = np.full(MOST_LEAVES, -1), 0
    for i in range(len(leaf)):
        position = np.intp(positions[i])
        cell = position if threshold == WHOLE else np.intp(position >= threshold) + (position == GAP)
        key = np.intp(leaf[i]) * n_cells + cell
        if numbers[key] < 0:
            numbers[key], count = count, count + 1
        leaf[i] = numbers[key]
    return count
