"""Finds the tiles that rows fall in. The arithmetic keeps to 32 bits, so that vectors can do it.

`places_of` runs across rows, for batches. `write` runs across tilings, which is quicker for a single row.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils

from mistakebound.data.table import Table
from mistakebound.engine.jit import helper, intrinsic, kernel, lean_kernel
from mistakebound.engine.vectors import Vectors, between, number, opened

ELSEWHERE = 65_535  # the position of a missing number, and of a category that the sample lacks
_ROWS_AT_ONCE = 64
_SQUARE = 8  # The places of so many rows and tilings are transposed in vectors.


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
    n_rows, n_tilings = _rounded_up(len(rows), _ROWS_AT_ONCE), _rounded_up(len(sizes), _SQUARE)
    places = np.empty((n_rows, n_tilings), np.uint16)
    by_column = np.zeros((len(positions.sources), _ROWS_AT_ONCE), np.uint32)
    by_tiling = np.zeros((_SQUARE, _ROWS_AT_ONCE), np.uint16)
    _find_places(rows.numbers, rows.categories, *positions, cuts, bounds, sizes, by_column, by_tiling, places)
    return places[: len(rows)]


def _rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step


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
    by_column: np.ndarray,
    by_tiling: np.ndarray,
    places: np.ndarray,
) -> None:
    for first in range(0, len(numbers), _ROWS_AT_ONCE):
        some = np.uint64(first), np.uint64(min(_ROWS_AT_ONCE, len(numbers) - first))
        for c in range(len(sources)):
            place, begin, end = np.uint64(sources[c, 0]), sources[c, 1], sources[c, 2]
            if c < len(knots):
                _number_positions(knots[c], numbers, place, some, by_column[c])
            else:
                _category_positions(between(hashes, begin, end), categories, place, some, by_column[c])
        for t in range(len(sizes)):
            _tiling_places(by_column, cuts, bounds[t], bounds[t + 1], sizes[t], by_tiling[t % _SQUARE])
            if t % _SQUARE == _SQUARE - 1 or t == len(sizes) - 1:
                for i in range(0, _ROWS_AT_ONCE, _SQUARE):
                    _turn_square(by_tiling, i, places, (first + i) * places.shape[1] + t - t % _SQUARE)


@helper
def _number_positions(knots: np.ndarray, numbers: np.ndarray, place: Any, some: Any, out: np.ndarray) -> None:
    """All rows take each step of the binary search together, so that none waits for its last."""
    (start, n), half = some, np.uint32(128)
    for i in range(n):
        out[i] = 0
    while half:
        for i in range(n):
            out[i] += half * np.uint32(knots[out[i] + half - np.uint32(1)] <= numbers[start + i, place])
        half = np.uint32(half >> 1)
    for i in range(n):
        if np.isnan(numbers[start + i, place]):
            out[i] = ELSEWHERE


@helper
def _category_positions(known: np.ndarray, keys: np.ndarray, place: Any, some: Any, out: np.ndarray) -> None:
    (start, n), left = some, len(known)
    for i in range(n):
        out[i] = 0
    while left > 1:
        half = np.uint32(left // 2)
        for i in range(n):
            out[i] += half * np.uint32(known[out[i] + half] <= keys[start + i, place])
        left -= left // 2
    for i in range(n):
        if not left or known[out[i]] != keys[start + i, place]:
            out[i] = ELSEWHERE


@intrinsic
def _tiling_places(typing: Any, positions: Any, cuts: Any, begin: Any, end: Any, size: Any, out: Any) -> Any:
    """One tiling's place for each of the rows.

    key = Σ min((position · slope + shift) >> 16, last) · stride, and place = key · size >> 32.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        positions, cuts, begin, end, size, out = opened(context, builder, signature, arguments)
        vectors, narrow = (
            Vectors(context, builder, kind, _ROWS_AT_ONCE) for kind in (types.uint32, types.uint16)
        )
        keys, sixteen = vectors.new_sum(), vectors.type(16)
        with cgutils.for_range_slice(builder, begin, end, number(1)) as (cut, _):
            own = builder.gep(cuts.data, [builder.mul(cut, number(5))])
            column = builder.zext(vectors.item(own, number(0)), number)
            slope, shift, last, stride = (vectors.repeat(vectors.item(own, number(k))) for k in range(1, 5))
            met = vectors.load(positions.data, builder.mul(column, number(_ROWS_AT_ONCE)))
            cells = builder.lshr(builder.add(builder.mul(met, slope), shift), sixteen)
            cells = builder.select(builder.icmp_unsigned("<", cells, last), cells, last)
            builder.store(builder.add(vectors.read_sum(keys), builder.mul(cells, stride)), keys)
        # A size is at most 2¹⁶, so each half of the key can be multiplied within 32 bits.
        key, sizes = vectors.read_sum(keys), vectors.repeat(size)
        high = builder.mul(builder.lshr(key, sixteen), sizes)
        low = builder.mul(builder.and_(key, vectors.type(2**16 - 1)), sizes)
        places = builder.lshr(builder.add(high, builder.lshr(low, sixteen)), sixteen)
        narrow.store(builder.trunc(places, narrow.type), out.data, number(0))
        return context.get_dummy_value()

    return types.none(positions, cuts, types.intp, types.intp, types.uint32, out), generate


@intrinsic
def _turn_square(typing: Any, by_tiling: Any, first_row: Any, places: Any, corner: Any) -> Any:
    """Transpose some rows' places into a square of `places`, whose first item in memory is the `corner`th."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        by_tiling, first_row, places, corner = opened(context, builder, signature, arguments)
        vectors, half = Vectors(context, builder, types.uint16, _SQUARE), _SQUARE // 2
        starts = (builder.add(first_row, number(t * _ROWS_AT_ONCE)) for t in range(_SQUARE))
        lines = [vectors.load(by_tiling.data, start) for start in starts]
        for _ in range(half.bit_length()):  # Each round moves one bit of an item's line to its lane.
            lines = [each for t in range(half) for each in vectors.interleaved(lines[t], lines[t + half])]
        width = builder.extract_value(places.shape, 1)
        for i, line in enumerate(lines):
            vectors.store(line, places.data, builder.add(corner, builder.mul(width, number(i))))
        return context.get_dummy_value()

    return types.none(by_tiling, types.intp, places, types.intp), generate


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
