"""How much a token counts for: the more, the fewer rows hold it and the more it tells of their class."""

import numpy as np
from scipy import sparse

STEPS = 16  # A rarity is kept in sixteenths, as a byte, so that all of them stay in the processor's cache.
IDF_POWER, TELLING_POWER = 0.75, 0.25
USUAL_ROWS = 10  # are added to a token's own, in the classes' usual shares, so that a rare one tells little
LEAST_TELLING = 0.01  # A token that tells nothing alone may still help beside others.


def rarities_of(holds: sparse.csr_matrix, codes: np.ndarray) -> np.ndarray:
    """A byte above 0 for each token. `holds` has a 1 where a row, of the class in `codes`, holds a token."""
    members = sparse.csr_array((np.ones(len(codes), holds.dtype), (codes, np.arange(len(codes)))))
    by_class = members @ holds
    holders = np.bincount(by_class.indices, by_class.data, holds.shape[1])
    idf = 1 + np.log((1 + len(codes)) / (1 + holders))
    rarities = idf**IDF_POWER * _telling(by_class, holders) ** TELLING_POWER
    return np.rint(STEPS * rarities).clip(1, 255).astype(np.uint8)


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
