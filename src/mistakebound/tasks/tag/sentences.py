"""Sentences as arrays, with a Python object for each distinct word and none for each token."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, Self

import numpy as np

from mistakebound.errors import InputError, quoted

MAX_TAGS = 1_000
MAX_TOKENS = 10_000  # in a sentence


@dataclass(frozen=True)
class Column:
    """Item i is `values[codes[i]]`."""

    values: list
    codes: np.ndarray

    @classmethod
    def of(cls, items: Iterable) -> Self:
        numbers: dict[Any, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(numbers.__getitem__, items), np.uint32)
        return cls(list(numbers), codes)

    @classmethod
    def joined(cls, parts: Sequence["Column"]) -> Self:
        whole = cls.of(chain.from_iterable(part.values for part in parts))
        renumbered = np.split(whole.codes, np.cumsum([len(part.values) for part in parts[:-1]], dtype=int))
        return cls(
            whole.values, np.concatenate([new[p.codes] for new, p in zip(renumbered, parts, strict=True)])
        )

    def mapped(self, function: Callable[[Any], Any]) -> "Column":
        found = Column.of(map(function, self.values))
        return Column(found.values, found.codes[self.codes])

    def chosen(self, items: np.ndarray) -> "Column":
        """Some of the items, with only their values."""
        used, codes = np.unique(self.codes[items], return_inverse=True)
        return Column([self.values[code] for code in used], codes.astype(np.uint32))

    def codes_in(self, values: Sequence) -> np.ndarray:
        """Each item's place among other `values`."""
        places = {value: place for place, value in enumerate(values)}
        return np.array([places[value] for value in self.values], np.int32)[self.codes]


@dataclass(frozen=True)
class Sentences:
    """Sentence i has the tokens from `bounds[i]` to `bounds[i + 1]`. The first column holds the words."""

    columns: list[Column]
    bounds: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Sentences"]) -> Self:
        columns = [Column.joined(some) for some in zip(*(part.columns for part in parts), strict=True)]
        return cls(columns, bounds_of(np.concatenate([np.diff(part.bounds) for part in parts])))


def bounds_of(lengths: Any) -> np.ndarray:
    return np.append(0, np.cumsum(lengths, dtype=np.int64))


def tagged_runs(tags: Column, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which tokens have a tag, and the bounds among those of the sentences, cut at each that has none."""
    is_tagged = np.array([tag is not None for tag in tags.values], bool)[tags.codes]
    if is_tagged.all():
        return is_tagged, bounds
    return is_tagged, np.unique(bounds_of(is_tagged)[np.append(bounds, np.flatnonzero(~is_tagged))])


def as_text(value: Any) -> str:
    """Bytes are UTF-8, as they are to python-crfsuite."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def flattened(sentences: Iterable, what: str) -> tuple[list, np.ndarray]:
    """All the items of some lists, one after another, and the lists' bounds."""
    items: list = []
    lengths = []
    for number, sentence in enumerate([sentences] if isinstance(sentences, str) else sentences):
        if isinstance(sentence, str | bytes | dict) or not hasattr(sentence, "__len__"):
            raise InputError(
                f"Give a list of {what} for each sentence. Sentence {number} has {quoted(sentence)}."
            )
        if len(sentence) > MAX_TOKENS:
            raise InputError(f"Sentence {number} has {len(sentence):,} {what}. The limit is {MAX_TOKENS:,}.")
        is_item_sequence = type(sentence).__name__ == "ItemSequence"  # python-crfsuite's
        items.extend(sentence.items() if is_item_sequence else sentence)
        lengths.append(len(sentence))
    return items, bounds_of(lengths)


def tags_of(tags: Iterable, bounds: np.ndarray) -> Column:
    """A list of tags for each of the sentences within `bounds`, as one column."""
    items, given = flattened(tags, "tags")
    if len(given) != len(bounds):
        raise InputError(f"There are {len(bounds) - 1:,} sentences but {len(given) - 1:,} lists of tags.")
    if (given != bounds).any():
        number = np.argmax(given != bounds) - 1
        raise InputError(
            f"Sentence {number} has {np.diff(bounds)[number]} tokens but {np.diff(given)[number]} tags."
        )
    for kind in set(map(type, items)):
        if not issubclass(kind, str | bytes | int | np.integer):
            raise InputError(f"A tag must be text or a whole number, not {kind.__name__}.")
    column = Column.of(items)
    return column.mapped(_plain)


def _plain(tag: Any) -> Any:
    if isinstance(tag, bytes):
        return as_text(tag)
    return tag.item() if isinstance(tag, np.generic) else tag
