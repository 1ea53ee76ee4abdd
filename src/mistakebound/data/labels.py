"""Labels: their spelling, when two of them are one class, and the order of classes."""

import logging
import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from mistakebound.data.limits import MAX_CLASSES
from mistakebound.errors import InputError, listed, quoted

_NUMBER = re.compile(r"[+-]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][+-]?\d{1,2})?", re.ASCII)
_LEADING_ZERO = re.compile(r"0\d")


@dataclass(frozen=True, eq=False)
class Labels:
    """Row i has the label `names[codes[i]]`. A name need not be in use."""

    names: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, values: Any) -> "Labels":
        if isinstance(values, Labels):
            return values
        values = np.asarray(values)
        if values.dtype != object:
            names = np.unique(values)
            return cls(names, np.searchsorted(names, values))
        seen = {name: code for code, name in enumerate(dict.fromkeys(values))}
        codes = np.fromiter(map(seen.__getitem__, values), np.intp, len(values))
        return cls(np.fromiter(seen, object, len(seen)), codes)

    @classmethod
    def joined(cls, pieces: Sequence["Labels"]) -> "Labels":
        merged = cls.of(np.concatenate([piece.names for piece in pieces]))
        starts = np.cumsum([0, *(len(piece.names) for piece in pieces)])
        codes = [merged.codes[start:][piece.codes] for start, piece in zip(starts, pieces, strict=False)]
        return cls(merged.names, np.concatenate(codes))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Labels":
        return Labels(self.names, self.codes[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.names[self.codes], dtype)

    def counts(self) -> dict[Any, int]:
        """The number of rows of each label in use."""
        counts = np.bincount(self.codes, minlength=len(self.names)).tolist()
        return {plain(name): n for name, n in zip(self.names, counts, strict=True) if n}

    def against_rest(self, positive: Iterable[Any]) -> "Labels":
        """1 for the rows with a `positive` label, and -1 for the others."""
        chosen = {identity(label) for label in positive}
        is_positive = np.array([identity(name) in chosen for name in self.names], np.intp)
        return Labels(np.array([-1, 1]), is_positive[self.codes])


def plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def identity(label: Any) -> Hashable:
    """What the spellings of one class share: `+1`, `1.0` and 1 agree, but `007` and `7` do not."""
    return _identity(str(label))


@lru_cache(maxsize=4 * MAX_CLASSES)
def _identity(text: str) -> Hashable:
    text = unicodedata.normalize("NFKC", text)
    if _NUMBER.fullmatch(text) and not _LEADING_ZERO.match(text) and Decimal(text) == int(Decimal(text)):
        return int(Decimal(text))
    return text.lower() if text.lower() in ("true", "false") else text


def _resemblance(label: Any) -> str:
    """What survives a careless respelling: of letter case, spaces, quotes, a full stop or leading zeros."""
    return re.sub(r"^0+(?=\d)", "", str(identity(label)).casefold().strip(" .'\"").replace(" ", ""))


def lookalikes(names: Iterable[Any], start: int = 0) -> str | None:
    """The first of `names` from `start` on that seems to respell an earlier one, with that one."""
    seen: dict[str, Any] = {}
    for position, name in enumerate(names):
        earlier = seen.setdefault(_resemblance(name), name)
        if position >= start and identity(earlier) != identity(name):
            return f"{quoted(earlier)} and {quoted(name)}"
    return None


def respelling(known: Iterable[Any], unseen: Iterable[Any]) -> str | None:
    """The first of `unseen` that seems to respell one of `known`, with that one."""
    alike = {_resemblance(name): name for name in known}
    for name in unseen:
        if _resemblance(name) in alike:
            return f"{quoted(name)} where training had {quoted(alike[_resemblance(name)])}"
    return None


def _in_order(names: list[Any]) -> list[Any]:
    if all(_NUMBER.fullmatch(str(identity(name))) for name in names):
        return sorted(names, key=lambda name: (float(str(identity(name))), str(name)))
    return sorted(names, key=str)


@dataclass(frozen=True)
class Classes:
    """The labels that a model knows, spelled as in its training input. A class's code is its position."""

    names: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", tuple(map(plain, self.names)))

    @classmethod
    def of(cls, labels: Any) -> "Classes":
        return cls().extended(labels)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def _codes(self) -> dict[Hashable, int]:
        return {identity(name): code for code, name in enumerate(self.names)}

    def index(self, label: Any) -> int:
        """The code of `label` in any spelling, or -1."""
        return self._codes.get(identity(label), -1)

    def encode(self, labels: Any) -> np.ndarray:
        """The code of each row's label, or -1."""
        labels = Labels.of(labels)
        return np.array([self.index(name) for name in labels.names], np.intp)[labels.codes]

    def decode(self, codes: Any) -> np.ndarray:
        any_text = any(isinstance(name, str) for name in self.names)
        return np.array(self.names, object if any_text else None)[codes]

    def unseen(self, labels: Any) -> dict[Any, int]:
        """The number of rows of each label that is not a class."""
        return {name: n for name, n in Labels.of(labels).counts().items() if self.index(name) < 0}

    def extended(self, labels: Any) -> "Classes":
        """These classes, followed by the new ones among `labels`."""
        new: dict[Hashable, Any] = {}
        for name in self.unseen(labels):
            new.setdefault(identity(name), name)
        if not new:
            return self
        _refuse_continuous([*self.names, *new.values()])
        names = (*self.names, *_in_order(list(new.values())))
        if pair := lookalikes(names, start=len(self.names)):
            logging.getLogger(__name__).warning("The labels %s look alike, but are two classes.", pair)
        return Classes(names)

    def check(self, labels: Any, source: str) -> None:
        """Refuse labels that would be scored as wrong only because they are spelled another way."""
        unseen = self.unseen(labels)
        self.refuse_respellings(unseen, source)
        if unseen and sum(unseen.values()) == len(labels):
            raise InputError(
                f"{source} has the labels {listed(unseen)}, but training had {listed(self.names)}. "
                "Spell them alike."
            )

    def refuse_respellings(self, unseen: Iterable[Any], source: str) -> None:
        if found := respelling(self.names, unseen):
            raise InputError(f"{source} has the label {found}. Spell them alike.")


def _refuse_continuous(names: list[Any]) -> None:
    fractions = [name for name in names if _NUMBER.fullmatch(str(name)) and float(name) % 1]
    if len(names) > MAX_CLASSES:
        cause = f"There are {len(names):,} different labels, and the limit is {MAX_CLASSES:,} classes."
    elif len(fractions) > 20:  # Half-star ratings are classes; measurements are not.
        cause = f"There are {len(names):,} different labels, such as {listed(fractions[:3])}."
    else:
        return
    raise InputError(
        f"{cause} Is the target continuous, or an ID?\n"
        "These learners predict classes. In a table, name the label column with --target."
    )
