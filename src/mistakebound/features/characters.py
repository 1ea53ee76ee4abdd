"""What each character folds to, and what it does in a word. Compiled code looks both up in a table."""

import unicodedata
from collections.abc import Callable
from functools import cache

import numpy as np

from mistakebound.data.case import caseless

# A run of LETTERs is a word, and so is a character that stands ALONE. A MARK continues either.
# A SIGN is a gap, unless its neighbours give it a meaning, as in :-) and .NET
UNKNOWN, IGNORED, GAP, APOSTROPHE, SIGN, ALONE, LETTER, MARK = range(8)
ROLE_BITS, POINT_BITS, PAGE, LAST_POINT = 3, 21, 256, 0x10FFFF

# A model keeps the words that it was trained with, which are those of its file's format.
WORDS_FORMAT = 3

# Scripts that put no spaces between words: Thai and Lao, Burmese, Khmer, the Tai scripts, Balinese, Chinese
# with Japanese and Yi, Javanese. Their syllables and pairs of syllables stand in for words.
_UNSPACED = (
    *((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x1950, 0x1AAF), (0x1B00, 0x1B7F)),
    *((0x2E80, 0xA4CF), (0xA980, 0xA9FF), (0xAA60, 0xAADF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF)),
)

Role = Callable[[str], int]


def is_unspaced(character: str) -> bool:
    return not character.isascii() and any(low <= ord(character) <= high for low, high in _UNSPACED)


def format_1_role(character: str) -> int:
    if unicodedata.category(character)[0] not in "LMN":
        return APOSTROPHE if character == "'" else GAP
    return ALONE if "\u3040" <= character <= "\u9fff" else LETTER


def format_2_role(character: str) -> int:
    point, group = ord(character), unicodedata.category(character)[0]
    if 0xFE00 <= point <= 0xFE0F:  # These only choose how an emoji is drawn.
        return IGNORED
    if group == "S" or 0x1F000 <= point <= 0x1FAFF:  # Emoji, also those newer than this Python.
        return ALONE
    if group in "LN":
        return ALONE if is_unspaced(character) else LETTER
    return MARK if group == "M" else {"'": APOSTROPHE, ":": SIGN, ";": SIGN}.get(character, GAP)


def word_role(character: str) -> int:
    if character in "#%&*@§‰":  # Unicode calls these punctuation, but each stands for a word: C#, R&D.
        return ALONE
    return SIGN if character in "-." else format_2_role(character)


def punctuated_role(character: str) -> int:
    role = format_2_role(character)
    return ALONE if role in (GAP, SIGN) and unicodedata.category(character)[0] == "P" else role


def spaced_role(character: str) -> int:
    return GAP if character.isspace() else LETTER


def _folded(character: str, words_format: int) -> str:
    if character == "’":
        return "'"
    if words_format < 3 or character > "\uffff":  # Beyond that, `caseless` may give too many to fit.
        return character.casefold()
    return caseless(character).replace("\N{COMBINING DOT ABOVE}", "")  # İ in small letters is i and this.


class Characters:
    """`entries` has each character's role and, above it, the one to three characters that it folds to.

    It is filled a page at a time. A kernel that meets an UNKNOWN character marks its page as `wanted`.
    """

    def __init__(self, role: Role, words_format: int) -> None:
        self._role, self._format = role, words_format
        self.entries = np.zeros(LAST_POINT + 1, np.uint64)
        self.wanted = np.zeros(len(self.entries) // PAGE, bool)
        self.wanted[0] = True  # Kernels take ASCII for granted.
        self.fill_wanted()

    def fill_wanted(self) -> None:
        for page in np.flatnonzero(self.wanted).tolist():
            points = range(page * PAGE, (page + 1) * PAGE)
            if not self.entries[points[-1]]:
                self.entries[points] = [self._entry(chr(point)) for point in points]

    def _entry(self, character: str) -> int:
        if not (folded := _folded(character, self._format)):
            return IGNORED
        # Only characters below U+10000 fold to several, so three fit.
        points = sum(ord(part) << POINT_BITS * k for k, part in enumerate(folded))
        return points << ROLE_BITS | self._role(folded[0])


characters_of = cache(Characters)
