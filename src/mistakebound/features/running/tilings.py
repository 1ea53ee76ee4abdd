"""Tilings drawn from hashes of the keys' names, so that a new key leaves most of them as they are."""

import numpy as np

from mistakebound.features.block import GOLDEN

TILINGS, DEPTH, TILE_BITS = 128, 4, 10  # a tiling cuts 1 to DEPTH keys, into 2^TILE_BITS features
NARROWEST, WIDEST = 0.5, 3.0  # a cut of one key, in standard deviations
ONE = 256  # a cut puts x in cell (x · slope + shift) // ONE
_TILINGS = np.arange(TILINGS)


class Tilings:
    """Each takes the keys whose draws for it are the lowest."""

    def __init__(self) -> None:
        self._draws, self._keys = np.empty((0, TILINGS), np.uint64), np.empty((0, TILINGS), np.int64)

    def offer(self, keys: np.ndarray, seeds: np.ndarray) -> None:
        draws = _mixed(seeds[:, None] ^ _mixed(_TILINGS.astype(np.uint64) + GOLDEN))
        owners = keys[:, None].repeat(TILINGS, axis=1)
        draws, owners = np.vstack([self._draws, draws]), np.vstack([self._keys, owners])
        lowest = draws.argsort(axis=0)[:DEPTH]
        self._draws, self._keys = (np.take_along_axis(each, lowest, axis=0) for each in (draws, owners))

    def cuts(self, is_number: np.ndarray) -> np.ndarray:
        """The key, slope, shift and salt of each level of each tiling. A level with no salt is unused."""
        if not len(self._keys):
            return np.empty((4, 0, 0), np.int64)
        salts, depths = _mixed(self._draws), np.minimum(1 + _TILINGS % DEPTH, len(self._keys))
        widths = np.sqrt(depths) * NARROWEST * (WIDEST / NARROWEST) ** (salts % 256 / 256)
        slopes, shifts = np.where(is_number[self._keys], np.round(ONE / widths), ONE), (salts >> 8) % ONE
        salts = np.where(np.arange(len(self._keys))[:, None] < depths, _mixed(salts) | 1, 0)
        return np.array([part.astype(np.int64) for part in (self._keys, slopes, shifts, salts)])


def _mixed(keys: np.ndarray) -> np.ndarray:
    for _ in range(2):
        keys = (keys ^ keys >> np.uint64(31)) * GOLDEN
    return keys ^ keys >> np.uint64(31)
