"""Finds the tiles that rows fall in. Each inner loop keeps to 32 bits, so that it becomes vector code.

`places_of` runs across rows, for batches. `write` runs across tilings, which is quicker for a single row.
"""

from typing import NamedTuple

import numpy as np

from mistakebound.data.table import Table
from mistakebound.engine.jit import helper, kernel, lean_kernel

ELSEWHERE = 65_535  # the position of a missing number, and of a category that the sample lacks
_ROWS_AT_ONCE = 256
_PACKED = 4  # places go into one 64-bit word, so that a row's are stored in a quarter of the steps


class Positions(NamedTuple):
    """What gives a cell its position."""

    sources: np.ndarray  # for each column, its place in the table, and where its `hashes` start and stop
    knots: np.ndarray
    hashes: np.ndarray


def places_of(
    rows: Table, positions: Positions, cuts: np.ndarray, bounds: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """For each row and tiling, the tile's place among that tiling's `sizes` features. Some columns are spare.

    Tiling t has `cuts[bounds[t] : bounds[t + 1]]`, each a column, slope, shift, last cell and stride.
    """
    words = np.empty((len(rows), -(-len(sizes) // _PACKED)), np.uint64)
    work = np.zeros((len(positions.sources) + 1, _ROWS_AT_ONCE), np.uint32)
    packed = np.empty(_ROWS_AT_ONCE, np.uint64)
    _find_places(
        rows.numbers, rows.categories, *positions, cuts, bounds, sizes, work[1:], work[0], packed, words
    )
    return words.view(np.uint16)


@lean_kernel
def _find_places(
    numbers: np.ndarray,
    categories: np.ndarray,
    sources: np.ndarray,
    knots: np.ndarray,
    hashes: np.ndarray,
    cuts: np.ndarray,
    bounds: np.ndarray,
    sizes: np.ndarray,
    positions: np.ndarray,
    keys: np.ndarray,
    packed: np.ndarray,
    words: np.ndarray,
) -> None:
    u32, u64 = np.uint32, np.uint64
    for first in range(0, len(words), _ROWS_AT_ONCE):
        start, n = u64(first), u64(min(_ROWS_AT_ONCE, len(words) - first))
        for c in range(len(sources)):
            place, begin, end = u64(sources[c, 0]), sources[c, 1], sources[c, 2]
            if c < len(knots):
                for i in range(n):
                    positions[c, i] = _number_position(knots, c, numbers[start + i, place])
            else:
                for i in range(n):
                    positions[c, i] = _category_position(hashes, begin, end, categories[start + i, place])
        for t in range(len(sizes)):
            for i in range(n):
                keys[i] = 0
            for cut in range(u64(bounds[t]), u64(bounds[t + 1])):
                column, slope, shift = cuts[cut, 0], cuts[cut, 1], cuts[cut, 2]
                last, stride = cuts[cut, 3], cuts[cut, 4]
                for i in range(n):
                    keys[i] += min(u32(u32(positions[column, i] * slope + shift) >> u32(16)), last) * stride
            size, lane = u64(sizes[t]), u64(t % _PACKED)
            kept = (u64(1) << u64(16) * lane) - u64(1)
            for i in range(n):
                packed[i] = packed[i] & kept | (u64(keys[i]) * size >> u64(32)) << u64(16) * lane
            if lane == _PACKED - 1 or t == len(sizes) - 1:
                for i in range(n):
                    words[start + i, u64(t // _PACKED)] = packed[i]


@kernel
def write(
    numbers: np.ndarray,
    categories: np.ndarray,
    sources: np.ndarray,
    knots: np.ndarray,
    hashes: np.ndarray,
    cuts: np.ndarray,
    levels: np.ndarray,
    ranges: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    ends: np.ndarray,
) -> None:
    u32, u64, n = np.uint32, np.uint64, ranges.shape[1]
    positions, met, keys = np.empty(len(sources), u32), np.empty(n, u32), np.empty(n, u32)
    value = np.float32(n**-0.5)
    for i in range(len(numbers)):
        for c in range(len(knots)):
            positions[c] = _number_position(knots, c, numbers[i, sources[c, 0]])
        for c in range(len(knots), len(sources)):
            positions[c] = _category_position(
                hashes, sources[c, 1], sources[c, 2], categories[i, sources[c, 0]]
            )
        for t in range(n):
            keys[t] = 0
        start = u64(0)
        for count in levels:
            for t in range(u64(count)):
                met[t] = positions[cuts[0, start + t]]
            for t in range(u64(count)):
                cell = u32(u32(met[t] * cuts[1, start + t] + cuts[2, start + t]) >> u32(16))
                keys[t] += min(cell, cuts[3, start + t]) * cuts[4, start + t]
            start += u64(count)
        at = u64(ends[i])
        for t in range(u64(n)):
            values[at + t], columns[at + t] = value, ranges[0, t] + (u64(keys[t]) * ranges[1, t] >> u64(32))
        ends[i] += n


@helper
def _number_position(knots: np.ndarray, column: int, x: float) -> int:
    position = 0
    for bit in range(7, -1, -1):
        position += (knots[column, np.uint64(position + (1 << bit) - 1)] <= x) << bit
    return ELSEWHERE if np.isnan(x) else position


@helper
def _category_position(hashes: np.ndarray, start: int, stop: int, key: np.uint64) -> int:
    at, left = start, stop - start
    while left > 1:
        at += left // 2 * (hashes[np.uint64(at + left // 2)] <= key)
        left -= left // 2
    return at - start if left and hashes[at] == key else ELSEWHERE
