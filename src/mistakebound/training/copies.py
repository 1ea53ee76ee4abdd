"""Which rows are copies of one another, and so must never be on both sides of a split.

Equal rows need not be copies. A table of a few categories repeats its rows by nature, and so will new
input: to hold out all the equal rows together would hide from a model what it is right to learn.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from mistakebound.data.table import Table
from mistakebound.learners.rows import Matrix

COMMON = 0.05  # A row that makes up more of the input than this will be met again.
DISAGREEING = 0.25  # If this share of the repeated rows has a twin with another target, they are no copies.
MET_AGAIN = 0.2  # A smaller share of rows that recur may be just a few popular ones.
FEW_ROWS = 100  # distinct ones
MEASURED_VALUES = 20  # More fractions than this in a column are measurements, which chance seldom repeats.


def groups_of_copies(rows: Matrix | Table, strata: np.ndarray) -> np.ndarray:
    """A number for each row, which its copies share. They count from 0, in the order of first rows.

    >>> groups_of_copies(np.tile(np.arange(30) / 7, 2)[:, None], np.zeros(60, int))[28:33].tolist()
    [28, 29, 0, 1, 2]
    >>> groups_of_copies(np.tile([0.0, 1.0], 30)[:, None], np.zeros(60, int))[28:33].tolist()
    [28, 29, 30, 31, 32]
    """
    equal = _numbered(np.fromiter(map(hash, _row_keys(rows)), np.int64, len(strata)))
    counts = np.bincount(equal)
    if len(counts) == len(equal):
        return equal
    with_stratum = _numbered(equal * (int(strata.max()) + 1) + strata)
    if _targets_disagree(equal, with_stratum) or _allows_few_rows(rows, equal):
        return _whole_repeats(with_stratum)
    is_common = counts[equal] > COMMON * len(equal)
    return _numbered(np.where(is_common, len(counts) + np.arange(len(equal)), equal))


def groups_in_all(groups: np.ndarray) -> float | None:
    """How many groups an input has, given those of a sample, if copies lie all over it.

    This is Lincoln and Petersen's estimate, from the groups that both halves of the sample hold.

    >>> groups_in_all(np.array([0, 1, 2, 3, 2, 3, 4, 5])), groups_in_all(np.array([0, 0, 1, 1]))
    (8.0, None)
    """
    first, second = map(np.unique, np.array_split(groups, 2))
    both = len(np.intersect1d(first, second, assume_unique=True))
    return len(first) * len(second) / both if both > MET_AGAIN * len(second) else None


def _row_keys(rows: Matrix | Table) -> Iterator[object]:
    """For each row, something to hash that is equal for equal rows."""
    if isinstance(rows, Table):
        cells = np.hstack([rows.numbers.view(np.uint64), rows.categories])
        if not rows.spans.size:
            return _row_keys(cells)
        text = rows.text.data
        hashes = [hash(bytes(text[start:stop])) for start, stop in rows.spans.reshape(-1, 2).tolist()]
        return _row_keys(np.hstack([cells.view(np.int64), np.reshape(hashes, (len(rows), -1))]))
    if isinstance(rows, np.ndarray):
        return map(np.ndarray.tobytes, rows)
    columns, values = rows.indices, rows.data
    return ((columns[a:b].tobytes(), values[a:b].tobytes()) for a, b in pairwise(rows.indptr.tolist()))


def _numbered(keys: np.ndarray) -> np.ndarray:
    """The keys replaced by 0, 1, ... in the order in which they first occur."""
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[which]


def first_rows(groups: np.ndarray) -> np.ndarray:
    """The first row of each of the groups, which are numbered in that order."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))


def _targets_disagree(equal: np.ndarray, with_stratum: np.ndarray) -> bool:
    """A copy has its original's target, whereas rows that are equal by chance often differ in theirs."""
    twins, agreeing_twins = np.bincount(equal)[equal], np.bincount(with_stratum)[with_stratum]
    return bool(np.sum(agreeing_twins < twins) >= DISAGREEING * np.sum(twins > 1))


def _allows_few_rows(rows: Matrix | Table, equal: np.ndarray) -> bool:
    """Whether a new row would likely be one of these, even if its columns were drawn independently."""
    if isinstance(rows, Table) and rows.spans.size:
        return False
    distinct, counts = rows[first_rows(equal)], np.bincount(equal)
    chances = np.ones(len(counts))
    for cells in _columns(distinct):
        values, which = np.unique(cells, return_inverse=True)
        if values.dtype.kind == "f" and np.sum(values % 1 > 0) > MEASURED_VALUES:
            return False
        chances *= np.bincount(which, counts)[which] / len(equal)
        if chances.sum() < 0.5 and len(counts) > FEW_ROWS:
            return False
    return True


def _columns(rows: Matrix | Table) -> Iterator[np.ndarray]:
    if isinstance(rows, Table):
        yield from rows.numbers.T
        yield from rows.categories.T
    elif isinstance(rows, np.ndarray):
        yield from rows.T
    else:
        used, places = np.unique(rows.indices, return_inverse=True)
        narrow = sparse.csr_array((rows.data, places, rows.indptr), (rows.shape[0], len(used))).tocsc()
        for column in range(len(used)):
            yield narrow[:, [column]].toarray().ravel()


def _whole_repeats(equal: np.ndarray) -> np.ndarray:
    """Groups for rows that are equal by nature: single rows, unless the whole input was repeated.

    Every count is then a multiple of the number of repeats. Counts that are all alike, or few, are by design.
    """
    counts = np.bincount(equal)
    repeats = int(np.gcd.reduce(counts))
    if repeats == counts.max() or len(equal) < FEW_ROWS * repeats:
        return np.arange(len(equal))
    groups = np.empty_like(equal)
    groups[np.argsort(equal, kind="stable")] = np.arange(len(equal)) // repeats
    return _numbered(groups)
