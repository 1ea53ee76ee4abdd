"""A table's feature columns in memory, as arrays that compiled code can read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from mistakebound.data.case import caseless
from mistakebound.data.written import FNV_PRIME, Written

FNV_START = 0xCBF29CE484222325
_STORED_AS = {"number": "number", "date": "number", "category": "category", "text": "text"}


def _fnv(value: int, text: str) -> int:
    for point in map(ord, text):
        value = (value ^ point) * FNV_PRIME & 0xFFFFFFFFFFFFFFFF
    return value


@lru_cache(maxsize=1024)
def column_seed(column: str) -> int:
    """Where the hashes of a column's categories and words start. It is also the hash of a gap."""
    return _fnv(FNV_START, column + "\0")


def category_hash(column: str, spelling: str, exact: bool = False) -> int:
    """FNV-1a over the code points of the column's name, U+0000 and the spelling. Saved models rely on it.

    Letter case counts only if `exact`, as it does for a model whose schema has `exact_categories`.
    """
    return _fnv(column_seed(column), spelling if exact else caseless(spelling))


def names_in(kinds: Mapping[str, str], array: str) -> list[str]:
    """The columns that a table keeps as "number" (dates too), "category" or "text", in their order there."""
    return [name for name, kind in kinds.items() if _STORED_AS[kind] == array]


@dataclass(frozen=True, eq=False)
class Spellings:
    """Categories by their hashes, each as it was first spelled. It becomes a Python object when asked for."""

    hashes: np.ndarray
    cells: Written

    @classmethod
    def of(cls, spellings: "Spellings | dict[int, str]") -> "Spellings":
        if isinstance(spellings, Spellings):
            return spellings
        known = spellings.copy()  # Another thread may be adding to it.
        return cls(np.array(list(known), np.uint64), Written.of(list(known.values())))

    @classmethod
    def joined(cls, pieces: Sequence["Spellings | dict[int, str]"]) -> "Spellings":
        parts = [cls.of(piece) for piece in {id(piece): piece for piece in pieces}.values()]
        return cls(
            np.concatenate([part.hashes for part in parts]), Written.joined([part.cells for part in parts])
        )

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.hashes, kind="stable")

    def spell(self, hashes: np.ndarray) -> list[str]:
        return self.cells[self._order[np.searchsorted(self.hashes, hashes, sorter=self._order)]].strings()


@dataclass(eq=False)
class Table:
    """Every array is C-contiguous and writable, so that a kernel needs one signature."""

    kinds: dict[str, str]
    numbers: np.ndarray  # float64, rows × number and date columns. NaN is a gap; a date is in Unix time.
    categories: np.ndarray  # uint64, rows × category columns: each cell's `category_hash`.
    spans: np.ndarray  # int64, rows × text columns × 2: each cell's start and stop in `text`.
    text: np.ndarray  # uint8: UTF-8 in the form NFKC. A gap is empty. Other bytes may lie between cells.
    spellings: Spellings | dict[int, str]  # Of these rows' categories and perhaps of others.

    @classmethod
    def of(cls, columns: Mapping[str, Any], kinds: dict[str, str]) -> "Table":
        """From clean cells: floats with NaN for a gap, and strings with ""."""
        rows = len(next(iter(columns.values())))

        def gathered(array: str, dtype: type, cells: Any) -> np.ndarray:
            names = names_in(kinds, array)
            return np.array([cells(name) for name in names], dtype).reshape(len(names), rows).T.copy()

        def hashes(name: str) -> list[int]:
            known = {cell: category_hash(name, cell) for cell in dict.fromkeys(columns[name])}
            spellings.update((key, cell) for cell, key in reversed(known.items()))
            return [known[cell] for cell in columns[name]]

        spellings: dict[int, str] = {}
        texts = [cell.encode() for cell in gathered("text", object, columns.get).ravel()]
        bounds = np.cumsum([0, *map(len, texts)])
        return cls(
            kinds,
            gathered("number", np.float64, columns.get),
            gathered("category", np.uint64, hashes),
            np.stack([bounds[:-1], bounds[1:]], axis=1).reshape(rows, len(names_in(kinds, "text")), 2),
            np.frombuffer(bytearray().join(texts), np.uint8),
            spellings,
        )

    @classmethod
    def joined(cls, pieces: Sequence["Table"]) -> "Table":
        offsets = np.cumsum([0, *(len(piece.text) for piece in pieces)])
        return cls(
            pieces[0].kinds,
            np.concatenate([piece.numbers for piece in pieces]),
            np.concatenate([piece.categories for piece in pieces]),
            np.concatenate([piece.spans + offset for piece, offset in zip(pieces, offsets, strict=False)]),
            np.concatenate([piece.text for piece in pieces]),
            Spellings.joined([piece.spellings for piece in pieces]),
        )

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Any) -> "Table":
        numbers, categories, spans = (
            np.ascontiguousarray(array[rows]) for array in (self.numbers, self.categories, self.spans)
        )
        return Table(self.kinds, numbers, categories, spans, self.text, self.spellings)

    def with_columns(self, kinds: dict[str, str]) -> "Table":
        """Some of its columns, in the order of `kinds`."""
        numbers, categories, spans = (
            cells.take(np.array([self._places[name] for name in names_in(kinds, array)], np.intp), axis=1)
            for array, cells in (
                ("number", self.numbers),
                ("category", self.categories),
                ("text", self.spans),
            )
        )
        return Table(kinds, numbers, categories, spans, self.text, self.spellings)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.kinds)

    @property
    def encoded_bytes(self) -> int:
        """About how much memory the rows take once encoded."""
        continuations = np.flatnonzero(self.text.view(np.int8) < -64)  # Bytes that begin no character.
        characters = np.diff(self.spans - np.searchsorted(continuations, self.spans)).sum()
        return 32 * len(self) * len(self.kinds) + 8 * int(characters)

    def spell(self, hashes: Iterable[int] | np.ndarray) -> list[str]:
        """The spellings of some of `categories`."""
        if isinstance(self.spellings, dict):
            return [self.spellings[int(key)] for key in hashes]
        return self.spellings.spell(np.fromiter(hashes, np.uint64))

    def column(self, name: str) -> np.ndarray:
        """One column spelled out, slowly: floats, or else `str` objects with "" for a gap."""
        array = _STORED_AS[self.kinds[name]]
        place = self._places[name]
        if array == "number":
            return self.numbers[:, place].copy()
        if array == "category":
            hashes, codes = np.unique(self.categories[:, place], return_inverse=True)
            return np.array(self.spell(hashes), object)[codes]
        text = self.text.data
        return np.array([str(text[a:b], "utf-8") for a, b in self.spans[:, place].tolist()], object)

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """Every column spelled out, for tests and fingerprints."""
        return {name: self.column(name) for name in self.kinds}

    @cached_property
    def _places(self) -> dict[str, int]:
        arrays = (names_in(self.kinds, array) for array in ("number", "category", "text"))
        return {name: place for names in arrays for place, name in enumerate(names)}
