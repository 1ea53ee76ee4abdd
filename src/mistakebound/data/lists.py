"""Cells that hold several values: as lists, as arrays, or as the text that a CSV file has for those."""

import ast
import json
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

LIST_TYPES = (list, tuple, set, frozenset, np.ndarray)
_JOINER = "\u02cd"  # It looks like an underscore, but is a letter, so it does not end a word.
_QUOTED = r"""(?:'[^'\\]*'|"[^"\\]*")"""
_NUMPY_TEXTS = re.compile(rf"\s*{_QUOTED}(?:\s+{_QUOTED})+\s*")


def items_of(cell: Any) -> list[Any] | None:
    """None unless the cell is a list.

    >>> items_of((1, 2)), items_of("[1.5, null]"), items_of("['a' 'b c']"), items_of("[deleted]")
    ([1, 2], [1.5, None], ['a', 'b c'], None)
    """
    if isinstance(cell, np.ndarray):
        return cell.tolist() if cell.ndim else None
    if isinstance(cell, LIST_TYPES):
        return list(cell)
    if isinstance(cell, str) and is_bracketed(text := cell.strip()):
        return _written_items(text)
    return None


def is_bracketed(text: str) -> bool:
    """As a list or a tuple is, but not an accountant's `(1,234)`."""
    ends = text[:1] + text[-1:]
    return ends == "[]" or (ends == "()" and ", " in text)


def _written_items(text: str) -> list[Any] | None:
    """As JSON, NumPy or Python writes them."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError):
        return [float(item) for item in text[1:-1].replace(",", " ").split()]
    if _NUMPY_TEXTS.fullmatch(text[1:-1]):
        return [item[1:-1] for item in re.findall(_QUOTED, text)]
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return list(items) if isinstance(items := ast.literal_eval(text), list | tuple) else None
    return None


def as_words(categories: Iterable[str]) -> str:
    """A text with one word for each, whatever their order.

    >>> as_words(["new york", "c++", "c", "c"])
    'c cˍ2bˍ2b newˍyork'
    """
    words = {each if each.isalnum() else "".join(map(_as_letters, each)) for each in categories if each}
    return " ".join(sorted(words))


def _as_letters(character: str) -> str:
    if unicodedata.category(character)[0] in "LNM":
        return character
    return _JOINER if character in " _-" else f"{_JOINER}{ord(character):x}"
