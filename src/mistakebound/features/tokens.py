"""From the bytes of a cell to its tokens' hashes, and on to its features, while it is in the cache.

A token is a word or a pair of neighbouring words, or else a character n-gram.
"""

import threading
from typing import Any, NamedTuple

import numpy as np

from mistakebound.data.table import FNV_PRIME, Table
from mistakebound.engine.jit import helper, kernel, lean_kernel
from mistakebound.engine.vectors import CACHE_LINE, prefetch
from mistakebound.features.block import GOLDEN
from mistakebound.features.characters import (
    ALONE,
    APOSTROPHE,
    GAP,
    IGNORED,
    LAST_POINT,
    LETTER,
    MARK,
    PAGE,
    POINT_BITS,
    ROLE_BITS,
    SIGN,
    UNKNOWN,
    Characters,
)

SHORTEST, LONGEST = 2, 5  # characters in an n-gram
LENGTHS = LONGEST - SHORTEST + 1
MAX_CHARACTERS = 1_000_000  # of a cell give n-grams, which take a hundred bytes for each
SPACE = ord(" ")

U: Any = np.uint64  # Unsigned places spare Numba's test for negative ones.
_ONE, _PRIME = U(1), U(FNV_PRIME)
_NO_TOKEN = U(0)  # In place of a hash. Leaving such holes is quicker than the branches that would avoid them.
_FULL = 255  # a count in a byte
_DAMPED = np.r_[0, 1 + np.log(np.arange(1, _FULL + 1))]  # by count


class Tokens(NamedTuple):
    """The tokens of some cells, row by row. Cell k has those from `bounds[k]` to `bounds[k + 1]`."""

    hashes: np.ndarray
    bounds: np.ndarray
    spans: np.ndarray  # each token's start and stop in `points`
    points: np.ndarray  # the words' code points, with one space before and after each word

    def spell(self, chosen: np.ndarray) -> list[str]:
        text = self.points.tobytes().decode("utf-32-le", "surrogatepass")
        return [text[start:stop] for start, stop in zip(*self.spans[chosen].T.tolist(), strict=True)]


class Tokeniser(NamedTuple):
    """For the text columns at `places`. Each has its seed, so one word in two columns is two tokens."""

    characters: Characters
    gives_ngrams: bool
    places: np.ndarray
    seeds: np.ndarray

    def tokens(self, rows: Table) -> Tokens:
        while True:
            *tokens, is_whole = _tokenise(*self._arguments(rows))
            if is_whole:
                return Tokens(*tokens)
            self.characters.fill_wanted()

    def write(
        self, rows: Table, first: int, bits: int, rarities: np.ndarray, length: float, *into: np.ndarray
    ) -> None:
        """As `FeatureBlock.write`, though two cells of a row may give the same feature.

        A feature's value is `(1 + log count) · rarity`, and a cell's values are scaled to `length`.
        With no `rarities` each is 1, or less if the cell would else be longer than `length`.
        """
        (counts, excess), done = _scratch.counts(bits), 0
        while True:
            done = _write(*self._arguments(rows), done, first, bits, rarities, length, counts, excess, *into)
            if done == len(rows.spans):
                return
            self.characters.fill_wanted()

    def _arguments(self, rows: Table) -> tuple:
        characters, gives_ngrams, places, seeds = self
        return rows.text, rows.spans, places, seeds, characters.entries, characters.wanted, gives_ngrams


class _Scratch(threading.local):
    """A count for each bucket, in a byte so that all stay in the cache, and the `excess` of any that is full.

    Both are 0 between cells, so that no call has to clear them all.
    """

    _counts = np.zeros(0, np.uint8), np.zeros(0, np.uint32)

    def counts(self, bits: int) -> tuple[np.ndarray, np.ndarray]:
        if len(self._counts[0]) < 1 << bits:
            self._counts = np.zeros(1 << bits, np.uint8), np.zeros(1 << bits, np.uint32)
        return self._counts


_scratch = _Scratch()


class _Cell(NamedTuple):
    """Room for any one cell at each stage."""

    folded: np.ndarray  # Code points, each above its role, between gaps.
    points: np.ndarray  # As in `Tokens`.
    starts: np.ndarray  # Of each word in `points`, and of the word that would come next.
    # Of each word and of the pair that it ends, or else of the n-grams that each point begins.
    hashes: np.ndarray
    buckets: np.ndarray
    is_first: np.ndarray  # Whether no earlier token of the cell has the same bucket.


@helper
def bucket(hashed: Any, bits: int) -> Any:
    return (hashed ^ hashed >> np.uint64(32)) * GOLDEN >> np.uint64(64 - bits)


@helper
def _new_cell(spans: np.ndarray, places: np.ndarray) -> tuple[_Cell, int]:
    """Also the bytes of all cells together."""
    size = longest = 0
    for i in range(len(spans)):
        for place in places:
            length = spans[i, place, 1] - spans[i, place, 0]
            size, longest = size + length, max(longest, length)
    n_points = 2 * longest + LONGEST
    n_hashes = max(n_points, LENGTHS * min(n_points, MAX_CHARACTERS))
    folded, points = np.empty(n_points, np.uint32), np.empty(n_points, np.uint32)
    starts, buckets = np.empty(n_points, np.uint32), np.empty(n_hashes, np.uint32)
    hashes, is_first = np.empty(n_hashes, np.uint64), np.empty(n_hashes, np.bool_)
    return _Cell(folded, points, starts, hashes, buckets, is_first), size


@kernel
def _write(
    text: np.ndarray,
    spans: np.ndarray,
    places: np.ndarray,
    seeds: np.ndarray,
    entries: np.ndarray,
    wanted: np.ndarray,
    gives_ngrams: bool,
    first_row: int,
    first: int,
    bits: int,
    rarities: np.ndarray,
    length: float,
    counts: np.ndarray,
    excess: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    ends: np.ndarray,
) -> int:
    """Returns the row at which it stopped, which is early if that has an unknown character."""
    cell, _ = _new_cell(spans, places)
    for i in range(first_row, len(spans)):
        at = U(ends[i])
        for k in range(len(places)):
            start, stop = spans[i, places[k], 0], spans[i, places[k], 1]
            _prefetch_room(values, columns, np.intp(at), (stop - start) * (3 if gives_ngrams else 0.5))
            n_hashes, _ = _hash_cell(text, start, stop, seeds[k], entries, wanted, gives_ngrams, cell)
            if n_hashes < 0:
                return i
            at = _write_cell(
                cell, n_hashes, first, bits, rarities, length, counts, excess, values, columns, at
            )
        ends[i] = at
    return len(spans)


@helper
def _prefetch_room(values: np.ndarray, columns: np.ndarray, at: int, expected: float) -> None:
    """Rows lie far apart, so the processor does not guess where the next one's features will go."""
    for entry in range(at, at + min(int(expected), 512), CACHE_LINE // values.itemsize):
        prefetch(values, entry)
        prefetch(columns, entry)


@helper
def _count(cell: _Cell, n_hashes: int, bits: int, counts: np.ndarray, excess: np.ndarray) -> Any:
    """Leave each of the cell's buckets in `cell.buckets` once, and return their number.

    In one loop, each read of a count would wait to learn where the last bucket was put.
    """
    hashes, buckets, n_tokens, n_buckets = cell.hashes, cell.buckets, U(0), U(0)
    for k in range(U(n_hashes)):
        buckets[n_tokens] = bucket(hashes[k], bits)
        n_tokens += U(hashes[k] != _NO_TOKEN)
    for k in range(n_tokens):
        found = buckets[k]
        count = counts[found]
        if count == _FULL:
            excess[found] += 1
        else:
            counts[found] = count + 1
        cell.is_first[k] = count == 0
    for k in range(n_tokens):
        buckets[n_buckets] = buckets[k]
        n_buckets += U(cell.is_first[k])
    return n_buckets


@helper
def _taken(counts: np.ndarray, excess: np.ndarray, found: Any) -> Any:
    """A bucket's whole count, which is cleared."""
    count, counts[found] = U(counts[found]), 0
    if count == _FULL:
        count, excess[found] = count + excess[found], 0
    return count


@lean_kernel
def _write_cell(
    cell: _Cell,
    n_hashes: int,
    first: int,
    bits: int,
    rarities: np.ndarray,
    length: float,
    counts: np.ndarray,
    excess: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    at: Any,
) -> Any:
    """Write the cell's features from `at` on, and return where they stop."""
    buckets, n_buckets = cell.buckets, _count(cell, n_hashes, bits, counts, excess)
    if rarities.size:
        squares = 0.0
        for k in range(n_buckets):
            found = buckets[k]
            count = _taken(counts, excess, found)
            damped = _DAMPED[count] if count <= _FULL else 1 + np.log(np.float32(count))
            values[at + k] = value = damped * rarities[found]
            squares += value * value
        factor = length / np.sqrt(squares)
    else:
        for k in range(n_buckets):
            values[at + k] = 1
            _taken(counts, excess, buckets[k])
        factor = length / max(length, np.sqrt(n_buckets))
    for k in range(n_buckets):
        values[at + k] *= factor
        columns[at + k] = first + buckets[k]
    return at + n_buckets


@kernel
def _tokenise(
    text: np.ndarray,
    spans: np.ndarray,
    places: np.ndarray,
    seeds: np.ndarray,
    entries: np.ndarray,
    wanted: np.ndarray,
    gives_ngrams: bool,
) -> tuple:
    """The fields of `Tokens`, and whether all characters were known."""
    cell, size = _new_cell(spans, places)
    n_cells = len(spans) * len(places)
    points, bounds = np.empty(2 * size + n_cells, np.uint32), np.empty(n_cells + 1, np.int64)
    most = LENGTHS * min(len(points), MAX_CHARACTERS * n_cells) if gives_ngrams else 2 * size
    hashes, token_spans = np.empty(most, np.uint64), np.empty((most, 2), np.int32)
    bounds[0] = found = used = 0
    is_whole = True
    for i in range(len(spans)):
        for k in range(len(places)):
            start, stop = spans[i, places[k], 0], spans[i, places[k], 1]
            n_hashes, n_points = _hash_cell(text, start, stop, seeds[k], entries, wanted, gives_ngrams, cell)
            is_whole &= n_hashes >= 0
            for n in range(n_hashes):
                if cell.hashes[n] != _NO_TOKEN:
                    start, stop = _span(cell, n, gives_ngrams)
                    hashes[found], token_spans[found, 0] = cell.hashes[n], used + start
                    token_spans[found, 1] = used + stop
                    found += 1
            for n in range(n_points):
                points[used + n] = cell.points[n]
            bounds[i * len(places) + k + 1], used = found, used + n_points
    return hashes[:found], bounds, token_spans[:found], points[:used], is_whole


@helper
def _span(cell: _Cell, n: int, gives_ngrams: bool) -> tuple[int, int]:
    """Where the token of `cell.hashes[n]` lies in `cell.points`."""
    if gives_ngrams:
        return n // LENGTHS, n // LENGTHS + SHORTEST + n % LENGTHS
    word, is_pair = n // 2, n % 2
    return int(cell.starts[word - is_pair]), cell.starts[word + 1] - 1


@lean_kernel
def _hash_cell(
    text: np.ndarray,
    start: int,
    stop: int,
    seed: np.uint64,
    entries: np.ndarray,
    wanted: np.ndarray,
    gives_ngrams: bool,
    cell: _Cell,
) -> tuple[int, int]:
    """Fill `cell.hashes` and `cell.points`, and return their sizes. The first is -1 if a page is wanted."""
    end, is_known = _fold(text, U(start), U(stop), entries, wanted, cell.folded)
    if not is_known:
        return -1, 0
    n_words, n_points = _split(cell, end, seed)
    return _hash_ngrams(cell, n_points, seed) if gives_ngrams else 2 * n_words, n_points


@helper
def _fold(
    text: np.ndarray, at: Any, stop: Any, entries: np.ndarray, wanted: np.ndarray, folded: np.ndarray
) -> tuple[Any, bool]:
    """Decode UTF-8 into `folded`, from its second place on. Returns the end, and whether all was known."""
    folded[0], end, is_known = GAP, _ONE, True
    while at < stop:
        byte = text[at]
        at += _ONE
        if byte < 0x80:  # No ASCII is ignored, or folds to several.
            folded[end] = entries[byte]
            end += _ONE
            continue
        more = min(1 + (byte >= 0xE0) + (byte >= 0xF0), np.int64(stop - at))
        point: Any = np.int64(byte) & 0x3F >> more
        for _ in range(more):
            point, at = point << 6 | text[at] & 0x3F, at + _ONE
        point = min(point, np.int64(LAST_POINT))
        entry = np.int64(entries[U(point)])
        role = entry & (1 << ROLE_BITS) - 1
        if role == UNKNOWN:
            wanted[point // PAGE], is_known = True, False
        while role > IGNORED:
            folded[end] = entry & (1 << POINT_BITS + ROLE_BITS) - 1
            end += _ONE
            if entry >> POINT_BITS + ROLE_BITS == 0:
                break
            entry = entry >> POINT_BITS + ROLE_BITS << ROLE_BITS | role
    folded[end] = folded[end + _ONE] = GAP
    return end, is_known


@helper
def _role(folded: np.ndarray, at: Any) -> int:
    return folded[at] & (1 << ROLE_BITS) - 1


@helper
def _sign_end(folded: np.ndarray, at: Any) -> Any:
    """Where the word that this SIGN begins must end, or 0 if it is a gap."""
    sign, after = folded[at] >> ROLE_BITS, at + _ONE
    follows_word, precedes_word = _role(folded, at - _ONE) >= LETTER, _role(folded, after) >= LETTER
    if sign == ord("-"):  # A- and -5, but not so-so
        return after if follows_word != precedes_word else U(0)
    if sign == ord("."):
        return after if precedes_word and not follows_word else U(0)
    mouth = after + U(folded[after] >> ROLE_BITS == ord("-"))
    return mouth + _ONE if ord("(") <= folded[mouth] >> ROLE_BITS <= ord(")") else U(0)


@helper
def _split(cell: _Cell, end: Any, seed: np.uint64) -> tuple[Any, Any]:
    """Find and hash the words and their pairs. Returns the number of words, and of points."""
    folded, points, hashes = cell.folded, cell.points, cell.hashes
    points[0], at, used, n_words, previous = SPACE, _ONE, _ONE, U(0), seed
    while at < end:
        role = _role(folded, at)
        sign_end = _sign_end(folded, at) if role == SIGN else U(0)
        if role < ALONE and not sign_end:
            at += _ONE
            continue
        word, weakest = seed, MARK if role <= ALONE else LETTER
        cell.starts[n_words] = used
        while True:
            point = folded[at] >> ROLE_BITS
            word, points[used] = (word ^ U(point)) * _PRIME, point
            at, used = at + _ONE, used + _ONE
            role = _role(folded, at)
            if role < weakest and at >= sign_end:
                joins = role == APOSTROPHE and weakest == LETTER == _role(folded, at + _ONE)
                if not joins:
                    break
        hashes[n_words + n_words], hashes[n_words + n_words + _ONE] = word, previous * GOLDEN ^ word
        points[used], previous, used, n_words = SPACE, word, used + _ONE, n_words + _ONE
    cell.starts[n_words], hashes[1] = used, _NO_TOKEN  # The first word ends no pair.
    return np.int64(n_words), np.int64(used)  # type: ignore[return-value]


@helper
def _hash_ngrams(cell: _Cell, n_points: int, seed: np.uint64) -> int:
    """An n-gram may begin and end with a space, but has none inside. Returns the number of hashes."""
    points, hashes, n_starts = cell.points, cell.hashes, min(n_points - 1, MAX_CHARACTERS)
    for start in range(n_starts):
        value, is_within = (seed ^ U(points[U(start)])) * _PRIME, True
        for k in range(LENGTHS):
            point = points[U(start + k + 1)]
            value = (value ^ U(point)) * _PRIME
            hashes[U(LENGTHS * start + k)] = value if is_within else _NO_TOKEN
            is_within &= point != SPACE
    return LENGTHS * n_starts
