"""Finds and hashes the tokens of a whole column at once, with no Python object for each."""

import unicodedata
from dataclasses import dataclass

import numpy as np

from mistakebound.engine.jit import kernel

FNV_START, FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ / φ, a multiplier that spreads bits well

# What a character does in a text. Chinese and Japanese have no spaces, so theirs stand ALONE, as words.
GAP, LETTER, ALONE, APOSTROPHE = range(4)


@dataclass(frozen=True, eq=False)
class Tokens:
    """First the words (a category is one word), then the pairs of neighbouring words."""

    hashes: np.ndarray
    rows: np.ndarray
    text: str
    starts: np.ndarray  # of each word in `text`
    stops: np.ndarray
    firsts: np.ndarray  # of each pair, its first word

    def spelling(self, token: int) -> str:
        if token < len(self.starts):
            return self.text[self.starts[token] : self.stops[token]]
        first = self.firsts[token - len(self.starts)]
        return f"{self.spelling(first)} {self.spelling(first + 1)}"


def tokenise(column: str, kind: str, cells: np.ndarray) -> Tokens:
    """The column's name seeds the hashes, so one word in two columns is two tokens."""
    pieces = list(map(_folded, cells) if kind == "text" else cells)
    text = "".join(pieces)
    points, bounds = _code_points(text), np.cumsum([0, *map(len, pieces)])
    if kind == "text":
        rows, starts, stops = _find_words(_roles(points), bounds)
    else:
        rows, starts, stops = np.arange(len(cells), dtype=np.int32), bounds[:-1], bounds[1:]
    (seed,) = _fnv(_code_points(column + "\0"), np.array([0]), np.array([len(column) + 1]), FNV_START)
    words = _fnv(points, starts, stops, seed)
    firsts = np.flatnonzero(rows[:-1] == rows[1:])
    pairs = words[firsts] * GOLDEN ^ words[firsts + 1]
    return Tokens(
        np.concatenate([words, pairs]), np.concatenate([rows, rows[firsts]]), text, starts, stops, firsts
    )


def _folded(cell: str) -> str:
    return (
        cell.lower() if cell.isascii() else unicodedata.normalize("NFKC", cell).casefold().replace("’", "'")
    )


def _code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def _roles(points: np.ndarray) -> np.ndarray:
    roles = np.bincount(points).astype(bool).astype(np.uint8)
    used = np.flatnonzero(roles)
    roles[used] = [_role(chr(point)) for point in used]
    return roles[points]


def _role(character: str) -> int:
    if unicodedata.category(character)[0] not in "LMN":  # letters, their marks, and numbers
        return APOSTROPHE if character == "'" else GAP
    return ALONE if "\u3040" <= character <= "\u9fff" else LETTER


@kernel
def _find_words(roles: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each word's row, start and stop. An apostrophe between letters is part of the word."""
    rows = np.empty(len(roles), np.int32)
    starts, stops = np.empty(len(roles), np.int64), np.empty(len(roles), np.int64)
    found = 0
    for row in range(len(bounds) - 1):
        at, end = bounds[row], bounds[row + 1]
        while at < end:
            start, role = at, roles[at]
            at += 1
            while role == LETTER and at < end:
                joins = roles[at] == APOSTROPHE and at + 1 < end and roles[at + 1] == LETTER
                if roles[at] != LETTER and not joins:
                    break
                at += 1
            if role in (LETTER, ALONE):
                rows[found], starts[found], stops[found] = row, start, at
                found += 1
    return rows[:found], starts[:found], stops[:found]


@kernel
def _fnv(points: np.ndarray, starts: np.ndarray, stops: np.ndarray, seed: np.uint64) -> np.ndarray:
    """The FNV-1a hash of each span, taken a code point at a time."""
    hashes = np.empty(len(starts), np.uint64)
    for k in range(len(starts)):
        value = seed
        for point in points[starts[k] : stops[k]]:
            value = (value ^ np.uint64(point)) * FNV_PRIME
        hashes[k] = value
    return hashes
