"""Finds the thresholds that random tiles would miss, by boosting small oblivious trees.

Such a tree asks every row the same questions, so it is a tiling. Only its cuts are kept.

g, h   a row's gradient and curvature of the loss
G, H   their sums over a leaf, which gains G² / (H + PRIOR) by moving its score

The kernels hold g + ih as a complex number, so that one instruction adds both.
"""

import numpy as np

from mistakebound.engine.jit import helper, lean_kernel

GAP = 0  # the bin of a missing number
WHOLE, NO_CUT = 0, -1  # in place of a threshold: a category's, which parts all its values; and none
MOST_LEAVES = 128
MOST_SUMS = 1_024  # for leaves times bins. Where there would be more, neighbouring bins are taken together.
RATE, PRIOR = 0.3, 2.0
# The sum of the trees' rates on the squared error, which falls so fast that later trees would fit noise.
RATES_FOR_NUMBERS = 15
LEAF_COST = 0.5  # a leaf that parts nothing but noise gains about 1


class LogisticLoss:
    """Of each class against the rest. The classes take turns, a tree each."""

    def __init__(self, codes: np.ndarray) -> None:
        self._codes, self._scores = codes, dict[int, np.ndarray]()
        present = np.unique(codes).tolist()
        self._classes = present if len(present) > 2 else present[:1]

    def gradients(self, tree: int) -> tuple[np.ndarray, np.ndarray]:
        code = self._classes[tree % len(self._classes)]
        is_member = self._codes == code
        if code not in self._scores:
            odds = (is_member.sum() + 1) / (len(is_member) - is_member.sum() + 1)
            self._scores[code] = np.full(len(is_member), np.log(odds))
        p = 1 / (1 + np.exp(-self._scores[code]))
        return is_member - p, p * (1 - p)

    def step(self, tree: int, steps: np.ndarray) -> None:
        self._scores[self._classes[tree % len(self._classes)]] += steps


class SquaredLoss:
    """The errors are rescaled for each tree, so that noise gains as much as it does with classes."""

    def __init__(self, targets: np.ndarray) -> None:
        self._errors = targets - targets.mean()

    def gradients(self, tree: int) -> tuple[np.ndarray, np.ndarray]:
        self._errors /= self._errors.std() or 1
        return self._errors, np.ones(len(self._errors))

    def step(self, tree: int, steps: np.ndarray) -> None:
        self._errors -= steps


Loss = LogisticLoss | SquaredLoss


def boosted_cuts(
    bins: np.ndarray, counts: np.ndarray, is_number: np.ndarray, loss: Loss, offered: np.ndarray, depth: int
) -> np.ndarray:
    """For each tree and level, a column and the first bin above its threshold.

    `bins` is uint16, with a row for each column. A column's values are in bins from 1 to its item in
    `counts`, which is at most 256. Each tree chooses among the columns in its row of `offered`.
    """
    cuts, n_rows = np.full((len(offered), depth, 2), NO_CUT), bins.shape[1]
    leaf, derivatives = np.empty(n_rows, np.uint32), np.empty(n_rows, complex)
    sums, gains = np.empty(MOST_SUMS + MOST_LEAVES, complex), np.empty(MOST_SUMS)
    rate = min(RATE, RATES_FOR_NUMBERS / len(offered)) if isinstance(loss, SquaredLoss) else RATE
    for tree, columns in enumerate(offered):
        derivatives.real, derivatives.imag = g, h = loss.gradients(tree)
        leaf[:], n_leaves, worth = 0, 1, -np.inf
        for level in range(depth):
            worth, column, threshold = _best_cut(
                bins, counts, is_number, columns, derivatives, leaf, n_leaves, worth, sums, gains
            )
            if column == NO_CUT:
                break
            cuts[tree, level] = column, threshold
            n_leaves = _split(leaf, bins[column], counts[column], threshold, np.full(2 * MOST_LEAVES, -1))
        steps = rate * np.bincount(leaf, g) / (np.bincount(leaf, h) + PRIOR)
        loss.step(tree, steps.take(leaf))
    return cuts


@lean_kernel
def _best_cut(
    bins: np.ndarray,
    counts: np.ndarray,
    is_number: np.ndarray,
    offered: np.ndarray,
    derivatives: np.ndarray,
    leaf: np.ndarray,
    n_leaves: int,
    worth: float,
    sums: np.ndarray,
    gains: np.ndarray,
) -> tuple[float, int, int]:
    """What the tree is worth with one more cut, and that cut: NO_CUT if none raises its `worth`."""
    u64, best_column, best_threshold = np.uint64, NO_CUT, NO_CUT
    for column in offered:
        count, shift = counts[column], 0
        if n_leaves * (2 if is_number[column] else count) > MOST_LEAVES:
            continue
        while n_leaves * count > MOST_SUMS:
            count, shift = (count + 1) // 2, shift + 1
        width, rounding = u64(count + 1), u64((1 << shift) - 1)
        for k in range(u64(n_leaves) * width):
            sums[k] = 0
        for i in range(u64(len(leaf))):
            sums[leaf[i] * width + (bins[column, i] + rounding >> u64(shift))] += derivatives[i]

        for k in range(width):
            gains[k] = 0
        apart = 0.0  # the gain of the cells that no threshold moves
        for each in range(u64(n_leaves)):
            start, total = each * width, 0j
            for k in range(u64(1) if is_number[column] else width):
                apart += _gain(sums[start + k])
            if is_number[column]:
                for k in range(u64(1), width):
                    total += sums[start + k]
                    sums[start + k] = total
                for k in range(u64(1), width):
                    gains[k] += _gain(sums[start + k]) + _gain(total - sums[start + k])
        best = 1
        for k in range(2, count + 1):
            if gains[k] > gains[best] + 1e-9:
                best = k
        if apart + gains[best] > worth + 1e-6:
            worth, best_column = apart + gains[best], column
            best_threshold = (best << shift) + 1 if is_number[column] else WHOLE
    return worth, best_column, best_threshold


@helper
def _gain(total: complex) -> float:
    G, H = total.real, total.imag
    return (G * G - LEAF_COST * H) / (H + PRIOR)


@lean_kernel
def _split(leaf: np.ndarray, bins: np.ndarray, count: int, threshold: int, numbers: np.ndarray) -> int:
    """Part every leaf, give `numbers` to those that hold a row, and count them."""
    n_cells, n_leaves = count + 1 if threshold == WHOLE else 3, 0
    for i in range(len(leaf)):
        own = np.intp(bins[i])
        cell = own if threshold == WHOLE else np.intp(own != GAP) + (own >= threshold)
        key = np.uint64(np.intp(leaf[i]) * n_cells + cell)
        if numbers[key] < 0:
            numbers[key], n_leaves = n_leaves, n_leaves + 1
        leaf[i] = numbers[key]
    return n_leaves
