"""Finds the tiles that rows fall in. The arithmetic keeps to 32 bits, so that vectors can do it.

`places_of` runs across rows, for batches. `write` runs across tilings, which is quicker for a single row.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils

from mistakebound.data.table import Table
from mistakebound.engine.jit import helper, intrinsic, kernel, lean_kernel
from mistakebound.engine.vectors import Vectors, number, opened

ELSEWHERE = 65_535  # the position of a missing number, and of a category that the sample lacks
_ROWS_AT_ONCE = 64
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
    work = np.zeros((len(positions.sources), _ROWS_AT_ONCE), np.uint32), np.empty(_ROWS_AT_ONCE, np.uint64)
    _find_places(rows.numbers, rows.categories, *positions, cuts, bounds, sizes, *work, words)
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
    packed: np.ndarray,
    words: np.ndarray,
) -> None:
    u64 = np.uint64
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
            lane = t % _PACKED
            _pack_places(positions, cuts, bounds[t], bounds[t + 1], u64(sizes[t]), u64(16 * lane), packed)
            if lane == _PACKED - 1 or t == len(sizes) - 1:
                for i in range(n):
                    words[start + i, u64(t // _PACKED)] = packed[i]


@intrinsic
def _pack_places(
    typing: Any, positions: Any, cuts: Any, begin: Any, end: Any, size: Any, bit: Any, packed: Any
) -> Any:
    """Put one tiling's place for each of the rows at `bit` of its word, and clear the bits above.

    key = Σ min((position · slope + shift) >> 16, last) · stride, and place = key · size >> 32.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        positions, cuts, begin, end, size, bit, packed = opened(context, builder, signature, arguments)
        narrow, wide = (
            Vectors(context, builder, kind, _ROWS_AT_ONCE) for kind in (types.uint32, types.uint64)
        )
        keys = narrow.new_sum()
        with cgutils.for_range_slice(builder, begin, end, number(1)) as (cut, _):
            own = builder.gep(cuts.data, [builder.mul(cut, number(5))])
            column = builder.zext(narrow.item(own, number(0)), number)
            slope, shift, last, stride = (narrow.repeat(narrow.item(own, number(k))) for k in range(1, 5))
            met = narrow.load(positions.data, builder.mul(column, number(_ROWS_AT_ONCE)))
            cells = builder.lshr(builder.add(builder.mul(met, slope), shift), narrow.type(16))
            cells = builder.select(builder.icmp_unsigned("<", cells, last), cells, last)
            builder.store(builder.add(narrow.read_sum(keys), builder.mul(cells, stride)), keys)
        sizes = builder.and_(
            wide.repeat(size), wide.type(2**32 - 1)
        )  # One instruction multiplies by 32 bits.
        places = builder.lshr(
            builder.mul(builder.zext(narrow.read_sum(keys), wide.type), sizes), wide.type(32)
        )
        below = wide.repeat(builder.sub(builder.shl(number(1), bit), number(1)))
        earlier = builder.and_(wide.load(packed.data, number(0)), below)
        wide.store(builder.or_(earlier, builder.shl(places, wide.repeat(bit))), packed.data, number(0))
        return context.get_dummy_value()

    return types.none(positions, cuts, types.intp, types.intp, types.uint64, types.uint64, packed), generate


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
