"""How much a token counts for: the more, the fewer rows hold it and the more it tells of their class."""

import numpy as np
from scipy import sparse

from mistakebound.engine.jit import lean_kernel

STEPS = 16  # A rarity is kept in sixteenths, as a byte, so that all of them stay in the processor's cache.
IDF_POWER, TELLING_POWER = 0.75, 0.25
USUAL_ROWS = 10  # are added to a token's own, in the classes' usual shares, so that a rare one tells little
LEAST_TELLING = 0.01  # A token that tells nothing alone may still help beside others.


def rarities_of(holds: sparse.csr_matrix, codes: np.ndarray) -> np.ndarray:
    """A byte above 0 for each token. `holds` has an entry where a row, of the class in `codes`, holds it."""
    by_class = _holders_by_class(holds, codes)
    holders = np.bincount(by_class.indices, by_class.data, holds.shape[1])
    idf = 1 + np.log((1 + len(codes)) / (1 + holders))
    rarities = idf**IDF_POWER * _telling(by_class, holders) ** TELLING_POWER
    return np.rint(STEPS * rarities).clip(1, 255).astype(np.uint8)


def _holders_by_class(holds: sparse.csr_matrix, codes: np.ndarray) -> sparse.csr_array:
    """How many rows of each class hold each token. As a product of matrices, it takes ten times as long."""
    bounds, rows = np.append(0, np.bincount(codes).cumsum()), codes.argsort(kind="stable")
    counts, tokens = np.empty(holds.nnz, np.float32), np.empty(holds.nnz, np.int32)
    starts, so_far = np.zeros(len(bounds), np.int32), np.zeros(holds.shape[1], np.int32)
    _count_holders(holds.indices, holds.indptr, rows, bounds, so_far, counts, tokens, starts)
    used = starts[-1]
    return sparse.csr_array((counts[:used], tokens[:used], starts), (len(bounds) - 1, holds.shape[1]))


@lean_kernel
def _count_holders(
    held: np.ndarray,
    row_starts: np.ndarray,
    rows: np.ndarray,
    bounds: np.ndarray,
    so_far: np.ndarray,
    counts: np.ndarray,
    tokens: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Class k has `rows[bounds[k] : bounds[k + 1]]`. The last three are the CSR arrays of the result."""
    used = 0
    for k in range(len(bounds) - 1):
        for row in rows[bounds[k] : bounds[k + 1]]:
            for token in held[row_starts[row] : row_starts[row + 1]]:
                if not so_far[token]:
                    tokens[used], used = token, used + 1
                so_far[token] += 1
        for place in range(starts[k], used):
            counts[place], so_far[tokens[place]] = so_far[tokens[place]], 0
        starts[k + 1] = used


def _telling(by_class: sparse.csr_array, holders: np.ndarray) -> np.ndarray | float:
    """How far each token's classes diverge from those of all tokens, as a share of the latter's entropy."""
    totals = by_class.sum(axis=1, dtype=float)
    if np.count_nonzero(totals) < 2:
        return 1
    shares = totals / totals.sum()
    # The Kullback-Leibler divergence, so arranged that a class without the token has no term.
    added = np.repeat(USUAL_ROWS * shares, np.diff(by_class.indptr))
    terms = (by_class.data + added) * np.log1p(by_class.data / added)
    sums = np.bincount(by_class.indices, terms, len(holders))
    divergence = sums / (holders + USUAL_ROWS) - np.log1p(holders / USUAL_ROWS)
    shares = shares[shares > 0]
    return LEAST_TELLING + divergence / -np.sum(shares * np.log(shares))
