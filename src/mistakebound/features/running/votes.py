"""Finds, in fixed memory, the words and categories that enough rows have held for them to be spelled."""

import numpy as np

from mistakebound.engine.jit import kernel, lean_kernel
from mistakebound.engine.joined import Bound
from mistakebound.features.hashing import bucket
from mistakebound.features.privacy import MIN_ROWS_TO_SPELL

# A bucket's entry has a few more bits of its leading token's hash, then a mark, then that token's votes.
_CHECK_SHIFT, _CHECK_MASK, _HAS_VOTED, _VOTES = 8, 0xFFFF, 0x80, 0x7F


class Votes:
    """Each row that holds a bucket's leading token votes for it, and one that holds another votes against."""

    def __init__(self, bits: int, saved: np.ndarray | None = None) -> None:
        self._bits, self._entries = bits, np.zeros(1 << bits, np.int32)
        if saved is not None:
            self._entries[saved[0]] = saved[1]

    def saved(self) -> np.ndarray:
        buckets = np.flatnonzero(self._entries)
        return np.array([buckets, self._entries[buckets]], np.int32)

    def count(self, hashes: np.ndarray, starts: np.ndarray) -> list[list[int]]:
        """The row, place and bucket of each of these rows' tokens that may now be spelled. 0 is no token."""
        return _count(hashes, starts, self._bits, self._entries).tolist()

    def bound_check(self, cells: np.ndarray, starts: np.ndarray) -> Bound:
        """A call that says whether the categories of one row's cells have any votes to give."""
        return Bound(_is_open, cells, starts, self._bits, self._entries)


@lean_kernel
def _is_open(cells: np.ndarray, starts: np.ndarray, bits: int, entries: np.ndarray) -> bool:
    is_open = False
    for k in range(starts[1]):
        votes = entries[np.int64(bucket(cells[k].category, bits))] & _VOTES
        is_open |= cells[k].category != 0 and votes < MIN_ROWS_TO_SPELL
    return is_open


@kernel
def _count(hashes: np.ndarray, starts: np.ndarray, bits: int, entries: np.ndarray) -> np.ndarray:
    elected, n = np.empty((len(hashes), 3), np.int64), 0
    for row in range(len(starts) - 1):
        for k in range(starts[row], starts[row + 1]):
            at, check = np.int64(bucket(hashes[k], bits)), np.int64(hashes[k] >> np.uint64(8)) & _CHECK_MASK
            entry = entries[at]
            votes = entry & _VOTES
            if hashes[k] == 0 or entry & _HAS_VOTED or votes >= MIN_ROWS_TO_SPELL:
                continue
            if votes and entry >> _CHECK_SHIFT != check:
                entries[at] = entry - 1 | _HAS_VOTED
                continue
            entries[at] = check << _CHECK_SHIFT | _HAS_VOTED | votes + 1
            if votes + 1 == MIN_ROWS_TO_SPELL:
                elected[n, 0], elected[n, 1], elected[n, 2] = row, k, at
                n += 1
        for k in range(starts[row], starts[row + 1]):
            entries[np.int64(bucket(hashes[k], bits))] &= ~_HAS_VOTED
    return elected[:n]
