"""Finds and hashes the words of many cells at once, with no Python object for each."""

import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mistakebound.data.table import FNV_PRIME, Table
from mistakebound.engine.jit import helper, kernel
from mistakebound.features.block import GOLDEN

# What a character does. A run of LETTERs is a word, and so is one that stands ALONE. A MARK continues either.
# EYES are a gap unless they begin a face, such as :-)
UNKNOWN, IGNORED, GAP, APOSTROPHE, EYES, ALONE, LETTER, MARK = range(8)
ROLE_BITS, POINT_BITS, PAGE, LAST_POINT = 3, 21, 256, 0x10FFFF
SPACE, PRIME = ord(" "), np.uint64(FNV_PRIME)

# Scripts that put no spaces between words: Thai and Lao, Burmese, Khmer, the Tai scripts, Balinese, Chinese
# with Japanese and Yi, Javanese. Their syllables and pairs of syllables stand in for words.
_UNSPACED = (
    *((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x1950, 0x1AAF), (0x1B00, 0x1B7F)),
    *((0x2E80, 0xA4CF), (0xA980, 0xA9FF), (0xAA60, 0xAADF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF)),
)


def is_unspaced(character: str) -> bool:
    return not character.isascii() and any(low <= ord(character) <= high for low, high in _UNSPACED)


def _format_1_role(character: str) -> int:
    if unicodedata.category(character)[0] not in "LMN":
        return APOSTROPHE if character == "'" else GAP
    return ALONE if "\u3040" <= character <= "\u9fff" else LETTER


def _word_role(character: str) -> int:
    point, group = ord(character), unicodedata.category(character)[0]
    if 0xFE00 <= point <= 0xFE0F:  # These only choose how an emoji is drawn.
        return IGNORED
    if group == "S" or 0x1F000 <= point <= 0x1FAFF:  # Emoji, also those newer than this Python.
        return ALONE
    if group in "LN":
        return ALONE if is_unspaced(character) else LETTER
    return MARK if group == "M" else {"'": APOSTROPHE, ":": EYES, ";": EYES}.get(character, GAP)


def _punctuated_role(character: str) -> int:
    role = _word_role(character)
    return ALONE if role in (GAP, EYES) and unicodedata.category(character)[0] == "P" else role


def _spaced_role(character: str) -> int:
    return GAP if character.isspace() else LETTER


class Tokens(NamedTuple):
    """The tokens of some cells, row by row. Cell k has those from `bounds[k]` to `bounds[k + 1]`."""

    hashes: np.ndarray
    bounds: np.ndarray
    spans: np.ndarray  # each token's start and stop in `points`
    points: np.ndarray  # the words' code points, with one space before and after each word

    def spell(self, chosen: np.ndarray) -> list[str]:
        text = self.points.tobytes().decode("utf-32-le", "surrogatepass")
        return [text[start:stop] for start, stop in zip(*self.spans[chosen].T.tolist(), strict=True)]


class Tokeniser:
    """Folds letter case, and splits text by the `role` of each character."""

    def __init__(self, role: Callable[[str], int]) -> None:
        self._role = role
        # For each character, its role and the one to three that it folds to. Filled in as pages are met.
        self._characters = np.zeros(LAST_POINT + 1, np.uint64)

    def __call__(self, rows: Table, places: np.ndarray, seeds: np.ndarray) -> Tokens:
        """Words and pairs of neighbours. Each column has its seed, so one word in two is two tokens."""
        while True:
            *tokens, unmet = _tokenise(rows.text, rows.spans, places, seeds, self._characters)
            if not unmet.size:
                return Tokens(*tokens)
            for page in np.flatnonzero(unmet).tolist():
                points = range(page * PAGE, (page + 1) * PAGE)
                self._characters[points] = [self._entry(chr(point)) for point in points]

    def _entry(self, character: str) -> int:
        folded = character.casefold().replace("’", "'")
        # Only characters below U+10000 fold to several, so three fit.
        points = sum(ord(part) << POINT_BITS * k for k, part in enumerate(folded))
        return points << ROLE_BITS | self._role(folded[0])


FORMAT_1_WORDS, WORDS = Tokeniser(_format_1_role), Tokeniser(_word_role)
WORDS_AND_PUNCTUATION, SPACED = Tokeniser(_punctuated_role), Tokeniser(_spaced_role)


@kernel
def _tokenise(
    text: np.ndarray, cells: np.ndarray, places: np.ndarray, seeds: np.ndarray, characters: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The fields of `Tokens`, and then nothing or else a mark for each page that `characters` lacks."""
    size = longest = 0
    for i in range(len(cells)):
        for place in places:
            length = cells[i, place, 1] - cells[i, place, 0]
            size, longest = size + length, max(longest, length)
    hashes, spans = np.empty(2 * size, np.uint64), np.empty((2 * size, 2), np.int32)
    points, bounds = np.empty(2 * size + 1, np.uint32), np.empty(len(cells) * len(places) + 1, np.int64)
    folded, unmet = np.empty(2 * longest + 2, np.uint32), np.zeros((LAST_POINT + 1) // PAGE + 1, np.bool_)
    points[0], bounds[0], used = SPACE, 0, 1
    for i in range(len(cells)):
        for k in range(len(places)):
            length = _fold(text, cells[i, places[k], 0], cells[i, places[k], 1], characters, folded, unmet)
            cell = i * len(places) + k
            bounds[cell + 1], used = _split(
                folded, length, seeds[k], hashes, spans, bounds[cell], points, used
            )
    return hashes[: bounds[-1]], bounds, spans[: bounds[-1]], points[:used], unmet[: -1 if unmet[-1] else 0]


@helper
def _fold(
    text: np.ndarray, at: int, stop: int, characters: np.ndarray, folded: np.ndarray, unmet: np.ndarray
) -> int:
    """Decode UTF-8 into folded code points, each above its role, and return their number. A gap follows."""
    length = 0
    while at < stop:
        point: Any = np.int64(text[np.uint64(at)])
        at += 1
        if point < 0x80 and characters[np.uint64(point)]:  # No ASCII is ignored, or folds to several.
            folded[np.uint64(length)] = characters[np.uint64(point)]
            length += 1
            continue
        if point >= 0x80:
            more = min(1 + (point >= 0xE0) + (point >= 0xF0), stop - at)
            point &= 0x3F >> more
            for byte in text[at : at + more]:
                point = point << 6 | byte & 0x3F
            point, at = min(point, LAST_POINT), at + more
        entry = np.int64(characters[np.uint64(point)])
        role = entry & (1 << ROLE_BITS) - 1
        if role == UNKNOWN:
            unmet[point // PAGE] = unmet[-1] = True
        while role > IGNORED:
            folded[np.uint64(length)] = entry & (1 << POINT_BITS + ROLE_BITS) - 1
            length += 1
            if entry >> POINT_BITS + ROLE_BITS == 0:
                break
            entry = entry >> POINT_BITS + ROLE_BITS << ROLE_BITS | role
    folded[length] = folded[length + 1] = GAP
    return length


@helper
def _role(folded: np.ndarray, at: int) -> int:
    return folded[np.uint64(at)] & (1 << ROLE_BITS) - 1


@helper
def _face_end(folded: np.ndarray, eyes: int) -> int:
    mouth = eyes + 1 + (folded[eyes + 1] >> ROLE_BITS == ord("-"))
    return mouth + 1 if ord("(") <= folded[mouth] >> ROLE_BITS <= ord(")") else 0


@helper
def _split(
    folded: np.ndarray,
    length: int,
    seed: np.uint64,
    hashes: np.ndarray,
    spans: np.ndarray,
    found: int,
    points: np.ndarray,
    used: int,
) -> tuple[int, int]:
    """Add one cell's tokens to the `found`, and its words to the `used` points. Returns both counts."""
    at, previous, previous_start = 0, seed, 0
    while at < length:
        role = _role(folded, at)
        face_end = _face_end(folded, at) if role == EYES else 0
        if role < ALONE and not face_end:
            at += 1
            continue
        word, start, weakest = seed, used, MARK if role <= ALONE else LETTER
        while True:
            point = folded[np.uint64(at)] >> ROLE_BITS
            word, points[np.uint64(used)] = (word ^ np.uint64(point)) * PRIME, point
            at, used = at + 1, used + 1
            role = _role(folded, at)
            if role < weakest and at >= face_end:
                joins = role == APOSTROPHE and weakest == LETTER == _role(folded, at + 1)
                if not joins:
                    break
        token = np.uint64(found)
        hashes[token], spans[token, 0], spans[token, 1] = word, start, used
        token += np.uint64(1)
        hashes[token], spans[token, 0], spans[token, 1] = previous * GOLDEN ^ word, previous_start, used
        found += 2 if previous_start else 1
        points[np.uint64(used)] = SPACE
        previous, previous_start, used = word, start, used + 1
    return found, used
