"""The kernel that turns cells into features."""

import numpy as np

from mistakebound.engine.jit import helper, kernel
from mistakebound.features.hashing import add_up_repeats, bucket
from mistakebound.features.running.moments import COUNT, LIMIT, observe, standardised
from mistakebound.features.running.tilings import ONE, TILE_BITS, TILINGS

BESIDE_TILES = 0.5  # about the length of the numbers and categories, where the tiles' is 1
NUMBER_GAP = 1_000 * LIMIT  # where tiles take a missing number to be, so that it has tiles of its own
# For each key: its row of statistics, the features of its number and of its being given, its place among the
# dates. Each is NONE if it has none.
STATISTICS, VALUE, GIVEN, DATE = range(4)
NONE = -1


@helper
def category_position(hashed: np.uint64) -> np.uint64:
    """Where tiles take a category to be. It is so far from any other that it has tiles of its own."""
    return hashed >> np.uint64(32) ^ hashed & np.uint64(2**32 - 1)


@kernel
def write_cells(
    cells: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    statistics: np.ndarray,
    n_rows: np.ndarray,
    observes: bool,
    gaps: np.ndarray,
    cuts: np.ndarray,
    bits: int,
    first_tile: int,
    times: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    rooms: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Row i has its words from `rooms[i]` to `ends[i]` already. Its dates are also copied to `times`.

    If it `observes`, each row moves the statistics before the next is written.
    """
    n_tilings, longest = cuts.shape[2], 0
    positions, met, sums = np.empty(len(gaps)), np.empty(n_tilings), np.empty(n_tilings, np.uint64)
    for key in range(len(gaps)):
        positions[key] = gaps[key]
    for i in range(len(ends)):
        longest = max(longest, ends[i] - rooms[i] + 3 * (starts[i + 1] - starts[i]))
    slots = np.empty(32 * longest + 64, np.uint32)
    for i in range(len(ends)):
        at, own = np.int64(ends[i]), cells[starts[i] : starts[i + 1]]
        unit = BESIDE_TILES / np.sqrt(max(len(own), 1)) if n_tilings else 1.0
        for k in range(len(own)):
            key, number, category = own[k].key, own[k].number, own[k].category
            if category:
                is_unscaled = key < 0 and not np.isnan(number)
                size = np.copysign(min(np.log2(1 + abs(number)), LIMIT), number) if is_unscaled else 1.0
                values[at], columns[at] = unit * size, bucket(category, bits)
                at += 1
                if 0 <= key < len(gaps):
                    positions[key] = category_position(category)
        for k in range(len(own)):
            key, number = own[k].key, own[k].number
            if key < 0 or np.isnan(number):
                continue
            moments = statistics[places[key, STATISTICS]]
            z = min(max(standardised(moments, number), -LIMIT), LIMIT)
            values[at], columns[at] = unit * z, places[key, VALUE]
            at += z != 0
            values[at], columns[at] = unit, places[key, GIVEN]
            at += moments[COUNT] < n_rows[0]
            if key < len(gaps):
                positions[key] = z
            if places[key, DATE] != NONE:
                times[i, places[key, DATE]] = number
            if observes:
                observe(moments, number)
        at = add_up_repeats(values, columns, np.int64(rooms[i]), at, slots)
        _sum_cuts(positions, cuts, met, sums)
        for t in range(n_tilings):
            tile, place = (t << TILE_BITS) + np.int64(sums[t] >> np.uint64(64 - TILE_BITS)), np.uint64(at + t)
            values[place], columns[place] = TILINGS**-0.5, first_tile + tile
        ends[i] = at + n_tilings
        for k in range(len(own)):
            if 0 <= own[k].key < len(gaps):
                positions[own[k].key] = gaps[own[k].key]
        if observes:
            n_rows[0] += 1


@helper
def _sum_cuts(positions: np.ndarray, cuts: np.ndarray, met: np.ndarray, sums: np.ndarray) -> None:
    """For each tiling, a hash of the cells that its cuts put the row in."""
    for t in range(len(sums)):
        sums[t] = 0
    for level in range(cuts.shape[1]):
        keys, slopes, shifts, salts = cuts[0, level], cuts[1, level], cuts[2, level], cuts[3, level]
        for t in range(len(sums)):
            met[t] = positions[np.uint64(keys[t])]
        for t in range(len(sums)):  # Apart from the look-ups, so that it is done in vectors.
            cell = np.int64(np.floor((met[t] * slopes[t] + shifts[t]) / ONE))
            sums[t] += np.uint64(cell) * np.uint64(salts[t])
