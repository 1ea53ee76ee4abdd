"""Several labels for a row: how a cell lists them, and how many rows' sets are held."""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np

from mistakebound.data.cells import is_gap
from mistakebound.data.labels import Labels, is_missing, loose_identity, plain
from mistakebound.errors import InputError, quoted

FASTTEXT_PREFIX = "__label__"
COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_CLOSING = {"[": "]", "{": "}", "(": ")"}
_QUOTED = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\"""")


@dataclass(frozen=True, eq=False)
class LabelSets:
    """Row i has the labels `names[codes[starts[i] : starts[i + 1]]]`. A name need not be in use."""

    names: np.ndarray
    starts: np.ndarray
    codes: np.ndarray
    missing: np.ndarray  # Whether each row came without a target, which is not to say that it has no label.

    @classmethod
    def of(cls, rows: "LabelSets | Iterable[Iterable[Any] | None]") -> "LabelSets":
        """From each row's labels, or None where they are missing."""
        if isinstance(rows, LabelSets):
            return rows
        lists = [None if row is None else list(dict.fromkeys(row)) for row in rows]
        every = Labels.of(np.fromiter(chain.from_iterable(filter(None, lists)), object))
        starts = np.cumsum([0, *(len(row or ()) for row in lists)])
        return cls(every.names, starts, every.codes, np.array([row is None for row in lists], bool))

    @classmethod
    def joined(cls, pieces: Sequence["LabelSets"]) -> "LabelSets":
        every = Labels.joined([Labels(piece.names, piece.codes) for piece in pieces])
        starts = np.concatenate([[0], *(np.diff(piece.starts) for piece in pieces)]).cumsum()
        return cls(every.names, starts, every.codes, np.concatenate([piece.missing for piece in pieces]))

    def __len__(self) -> int:
        return len(self.missing)

    def __getitem__(self, rows: Any) -> "LabelSets":
        firsts = self.starts[:-1][rows]
        sizes = self.starts[1:][rows] - firsts
        starts = np.append(0, sizes.cumsum())
        places = np.repeat(firsts - starts[:-1], sizes) + np.arange(starts[-1])
        return LabelSets(self.names, starts, self.codes[places], self.missing[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.fromiter(self.tolist(), object, len(self))

    def tolist(self) -> list[list[Any] | None]:
        """Each row's labels, or None where they are missing."""
        labels, bounds = self.names[self.codes].tolist(), pairwise(self.starts.tolist())
        return [None if gap else labels[a:b] for gap, (a, b) in zip(self.missing, bounds, strict=True)]

    def counts(self) -> dict[Any, int]:
        """The number of rows of each label in use."""
        return Labels(self.names, self.codes).counts()


def labels_in(cell: Any, separator: str | None = None) -> list[Any] | None:
    """The different labels that a cell lists, or None for a gap. An InputError gives the cause alone.

    >>> labels_in("b| a||b", "|"), labels_in("['a, b' 'c']"), labels_in({2, 1}), labels_in(""), labels_in([])
    (['b', 'a'], ['a, b', 'c'], [1, 2], None, [])
    """
    if isinstance(cell, str):
        text = cell.strip()
        if not text or (is_gap(text) and separator != FASTTEXT_PREFIX):
            return None
        return _different(map(str.strip, _written_labels(text, separator)))
    if isinstance(cell, COLLECTIONS):
        return _different(map(_as_label, as_tuple(cell)))
    return None if is_missing(cell) else _different([_as_label(cell)])


def _different(labels: Iterable[Any]) -> list[Any]:
    firsts: dict[Any, Any] = {}
    for label in labels:
        if label != "":
            firsts.setdefault(loose_identity(label), label)
    return list(firsts.values())


def as_tuple(items: Any) -> tuple[Any, ...]:
    """A set is sorted, as its own order differs from run to run."""
    if isinstance(items, set | frozenset):
        return tuple(sorted(items, key=str))
    return tuple(np.atleast_1d(items).tolist() if isinstance(items, np.ndarray) else items)


def _as_label(item: Any) -> Any:
    """Text or a whole number, or "" for none."""
    item = plain(item)
    if isinstance(item, str):
        return item.strip()
    if isinstance(item, int):
        return item
    if isinstance(item, float) and item.is_integer():
        return int(item)
    if is_missing(item):
        return ""
    raise InputError(f"{quoted(item)} cannot be one of a row's labels, which are text or whole numbers.")


def is_bracketed(text: str) -> bool:
    return len(text) > 1 and _CLOSING.get(text[0]) == text[-1]


def _written_labels(text: str, separator: str | None) -> list[str]:
    if separator == FASTTEXT_PREFIX:
        return [label.strip().removesuffix(",") for label in text.split(separator)]
    if separator and not re.match(r"""[\[{(]\s*(['"]|[\]})]$)""", text):
        if separator == "," and is_bracketed(text) and not _CLOSING.keys() & set(text[1:]):
            text = text[1:-1]
        return text.split(separator)
    if is_bracketed(text):
        return _bracketed_labels(text)
    if re.match(r"""[\[{]\s*['"\d]""", text):
        raise InputError(f"{quoted(text)} opens a list of labels, but does not close it.")
    return [] if text == "set()" else [text]


def _bracketed_labels(text: str) -> list[str]:
    """As Python, JSON and PostgreSQL write a list, or NumPy, which puts no commas in it."""
    inside = text[1:-1].strip()
    unquoted = _QUOTED.sub("", inside)
    if set(unquoted) & set("[]{}") or (unquoted != inside and ":" in unquoted):
        raise InputError(f"{quoted(text)} is not a flat list of labels.")
    if re.fullmatch(r"[\d\s]*", inside):
        return inside.split()
    labels = []
    for item in re.findall(rf"""{_QUOTED.pattern}|[^,\s][^,]*""", inside):
        if item[0] not in "'\"":
            labels.append("" if item.strip() in ("None", "null", "NULL", "nan") else item)
        elif _QUOTED.fullmatch(item):
            labels.append(_unescaped(item))
        else:
            raise InputError(f"a quote opens a label in {quoted(text)}, but does not close it.")
    return labels


def _unescaped(item: str) -> str:
    if "\\" not in item:
        return item[1:-1]
    try:
        text = ast.literal_eval(item.replace("\\/", "/"))
        return text.encode("utf-16", "surrogatepass").decode("utf-16")  # JSON writes emoji in two halves.
    except (SyntaxError, ValueError):
        raise InputError(f"the label {quoted(item)} has a backslash that escapes nothing.") from None
