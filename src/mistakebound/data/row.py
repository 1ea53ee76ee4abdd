"""One dict of raw values as a table of one row, in a few microseconds.

It means what the same dict means in a batch: both ask cells.py. What is new here is only the remembering.
"""

import math
import struct
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import call, getitem, itemgetter
from typing import Any

import numpy as np

from mistakebound.data.cells import Notation, spelled
from mistakebound.data.lists import LIST_TYPES, items_of
from mistakebound.data.options import Schema
from mistakebound.data.table import Table, category_hash, names_in
from mistakebound.data.tables.columns import unreadable
from mistakebound.data.tables.keys import MAX_DEPTH, Keys, flat, lacks_all
from mistakebound.errors import InputError, listed, quoted, typed

REMEMBERED_BYTES = 8 << 20
_ENTRY_BYTES = 250  # What remembering a cell takes, beside its text.


class _Meanings(dict[str, bytes]):
    """One column's cells, each as the bytes that a table holds for it."""

    def __init__(self, memory: "_Memory", meaning: Callable[[Any], bytes], of_text: bool) -> None:
        # With no cycle, a full memory is freed at once, and not whenever the collector next runs.
        self._memory, self._meaning, self._of_text = weakref.proxy(memory), meaning, of_text

    def __missing__(self, cell: Any) -> bytes:
        if self._of_text and not isinstance(cell, str):
            return self[spelled(cell)]
        meaning = self._meaning(cell)
        if isinstance(cell, str):  # As keys, True and 1 would be one cell.
            self[cell] = meaning
            self._memory.size += _ENTRY_BYTES + len(cell) + len(meaning)
        return meaning


class _Items(list[Any]):
    """A list that can be looked up among the remembered cells, where it is never found."""

    __hash__ = object.__hash__  # type: ignore[assignment]


class _Memory:
    """All that a reader has worked out. It is replaced when full."""

    def __init__(self, schema: Schema) -> None:
        self.size, self.spellings = 0, dict[int, str]()
        self.numbers = [self._numbers(name, schema) for name in names_in(schema.inputs, "number")]
        self.categories = [self._categories(name, schema) for name in names_in(schema.inputs, "category")]

    def _numbers(self, name: str, schema: Schema) -> _Meanings:
        kind, notation = schema.inputs[name], Notation.of(schema, name)
        read = notation.date if kind == "date" else notation.number

        def refusal(cell: Any) -> InputError:
            fix = (
                f"This model's kinds are settled. Mend the value, or start a new model with "
                f"--kind {typed(name)}=category."
            )
            return InputError(unreadable(name, kind, notation.form, spelled(cell).strip(), fix))

        def number(cell: Any) -> bytes:
            if math.isinf(value := read(cell)):
                raise refusal(cell)
            return struct.pack("d", value)

        def vector(cell: Any) -> bytes:
            if np.isinf(values := notation.vector(cell)).any():
                raise refusal(cell)
            return values.tobytes()

        return _Meanings(self, vector if notation.form.length else number, of_text=False)

    def _categories(self, name: str, schema: Schema) -> _Meanings:
        spellings, notation = self.spellings, Notation.of(schema, name)

        def meaning(cell: str) -> bytes:
            spelling = notation.category(cell.encode(errors="replace").decode())
            spellings.setdefault(key := category_hash(name, spelling, schema.exact_categories), spelling)
            return struct.pack("Q", key)

        return _Meanings(self, meaning, of_text=True)


def _getter(names: Sequence[str]) -> Callable[[Mapping[Any, Any]], Sequence[Any]]:
    return itemgetter(*names) if len(names) > 1 else lambda row: [row[name] for name in names]


class RowReader:
    """Reads rows for a model whose training input was a table. To save time, it refills one table."""

    def __init__(self, schema: Schema, needs_a_column: bool = True) -> None:
        self._needs_a_column = needs_a_column
        self._schema, self._kinds = schema, schema.inputs
        self._keys = Keys(schema.columns or list(self._kinds))
        numbers, categories, texts = (
            names_in(self._kinds, array) for array in ("number", "category", "text")
        )
        self._numbers, self._categories = _getter(numbers), _getter(categories)
        self._texts = _getter(texts) if texts else None
        self._text_readers = [Notation.of(schema, name).text for name in texts]
        vectors = {name for name in numbers if schema.form(name).length}
        self._lists = vectors | {name for name in texts if schema.form(name).is_bag}
        width = len(names_in(schema.kinds, "number"))
        self._pack = struct.Struct(f"{width}d").pack
        self._number_bytes, self._category_bytes = bytearray(8 * width), bytearray(8 * len(categories))
        self._may_be_plain = "date" not in self._kinds.values() and not vectors
        self._memory = _Memory(schema)
        self.table = Table(
            schema.kinds,
            np.ndarray((1, width), np.float64, self._number_bytes),
            np.ndarray((1, len(categories)), np.uint64, self._category_bytes),
            np.empty((1, 0, 2), np.int64),
            np.empty(0, np.uint8),
            self._memory.spellings,
        )

    def read(self, row: Mapping[Any, Any]) -> Table:
        """A missing key is a gap, and keys that are no columns are passed over. The next row replaces it."""
        try:
            return self._read(row if type(row) is dict else self._completed(row))
        except (KeyError, TypeError):
            return self._read(self._completed(row))

    def renamed(self, row: Mapping[Any, Any]) -> Mapping[str, Any]:
        """Flat, with each key spelled as any column that it stands for."""
        return self._keys.renamed([flat(row, self._kinds)])[0]

    def _completed(self, row: Mapping[Any, Any]) -> dict[str, Any]:
        """With each column under its own name, and every value fit to be a key."""
        if not hasattr(row, "keys"):
            raise InputError(f"A row must be a dict of values by column, not {type(row).__name__}.")
        if not (row := dict(row)).keys() <= self._kinds.keys():
            row = self.renamed(row)
        if self._needs_a_column and self._kinds.keys().isdisjoint(row):
            found = f"has the keys {listed(row, 20)}" if row else "is empty"
            raise InputError(f"The row {found}, so {lacks_all(self._schema)}")
        return {name: self._hashable(name, row.get(name)) for name in self._kinds}

    def _hashable(self, name: str, cell: Any) -> Any:
        if name in self._lists and isinstance(cell, LIST_TYPES):
            return _Items(items_of(cell) or ())
        try:
            return spelled(cell) if cell.__hash__ is None else cell
        except RecursionError:
            raise InputError(f"The value of {quoted(name)} is nested more than {MAX_DEPTH} deep.") from None

    def _read(self, row: dict[str, Any]) -> Table:
        memory, table = self._memory, self.table
        if memory.size > REMEMBERED_BYTES:
            memory = self._memory = _Memory(self._schema)
            table.spellings = memory.spellings
        cells = self._numbers(row)
        try:
            plain = self._may_be_plain and math.isfinite(sum(cells, 0.0))
        except (TypeError, OverflowError):
            plain = False
        self._number_bytes[:] = self._pack(*cells) if plain else b"".join(map(getitem, memory.numbers, cells))
        self._category_bytes[:] = b"".join(map(getitem, memory.categories, self._categories(row)))
        if self._texts:
            table.spans, table.text = _written(map(call, self._text_readers, self._texts(row)))
        return table


def _written(cells: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    text, bounds = bytearray(), []
    for cell in cells:
        bounds.append(len(text))
        text += cell.encode(errors="replace")
        bounds.append(len(text))
    return np.array(bounds, np.int64).reshape(1, -1, 2), np.frombuffer(text, np.uint8)
