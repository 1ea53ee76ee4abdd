"""Reads dicts with any keys for a `Running` block, and finds what is new in them.

A key's first value gives its kind, by the guesser that files have. A kind that was guessed so may still
change: a category may prove to be text or to hold numbers, and whole numbers may prove to be codes.
"""

import math
import re
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mistakebound.data.cells import Notation, spelled
from mistakebound.data.form import PLAIN, Form
from mistakebound.data.kinds import guess_so_far
from mistakebound.data.known_cells import CELL, LARGEST, Cell, KnownCells
from mistakebound.data.options import Schema
from mistakebound.data.table import category_hash, column_seed
from mistakebound.data.tables.columns import folded, unreadable
from mistakebound.data.tables.keys import OTHER_KEYS, Keys, flat
from mistakebound.errors import InputError, typed
from mistakebound.features.running.block import MAX_KEYS, Key, Running, number_in
from mistakebound.features.running.cells import UNLISTED, Cells, text_table

REMEMBERED = 30_000  # short values, with what they mean
PATIENCE = 10  # Among so many first values of digits, a word shows that they are categories.
SYMBOL_LENGTH = 2  # In a name this short, letter case tells keys apart, as it does t from T.
_LONGEST_REMEMBERED = 100
_CODE = re.compile(r"0\d+|(?=.*\d)(?=.*[A-Za-z])[A-Za-z0-9]+([ -][A-Za-z0-9]+)?")
_WHOLE = re.compile(r"\d+(\.0)?")


class Column(NamedTuple):
    """How a key of the rows is read. A vector is one column, but has a key in the block for each number."""

    name: str
    key: Key
    notation: Notation
    number: int = UNLISTED  # in the block, of its first key there


class DictReader:
    """One thread may use it at a time."""

    def __init__(self, block: Running, schema: Schema) -> None:
        self._block, self.schema = block, schema
        self._columns: dict[Any, Column | None] = {}  # by the key as rows spell it; None if it is no feature
        self._cells: dict[tuple[int, str], Cell] = {}
        self._spellings: dict[int, str] = {}
        self._folded: dict[str, str | None] | None = None
        # The rare keys of a file that was sampled share one column.
        self._gatherer = Keys(schema.columns) if OTHER_KEYS in schema.kinds else None
        self.has_news = False  # Whether learning the rows that were read last might change a key.

    def read(self, rows: Iterable[Mapping[Any, Any]]) -> Cells:
        """Keys that the block does not know count for nothing."""
        if len(self._cells) + len(self._spellings) > 2 * REMEMBERED:
            self._cells, self._spellings = {}, {}
        self.has_news = False
        cells: list[Cell] = []
        starts, texts = [0], list[tuple[int, Column, str]]()
        for number, row in enumerate(rows):
            cells += sorted(self._cells_of(row, number, texts), key=_key_number)
            starts.append(len(cells))
        spellings = self._spellings
        return Cells(
            np.array(cells, CELL),
            np.array(starts),
            _text_table(texts, len(starts) - 1) if texts else None,
            lambda hashes: [spellings[int(each)] for each in hashes],
        )

    def _cells_of(self, row: Mapping[Any, Any], number: int, texts: list) -> list[Cell]:
        cells: list[Cell] = []
        columns, remembered = self._columns, self._cells
        for name, value in (row := self._flat(row)).items():
            if not (column := columns.get(name) or self._find(name, row)):
                if name not in columns:
                    self.has_news = True
                    if len(self._block.kinds) >= MAX_KEYS:
                        self._add_unlisted(str(name).strip(), value, cells, texts, number)
            elif type(value) is str and (cell := remembered.get((column.number, value))):
                cells.append(cell)
            elif column.key.kind == "text":
                texts.append((number, column, column.notation.text(value)))
            elif length := column.notation.form.length:
                numbers = self._checked(column, value, column.notation.vector(value)).tolist()
                cells += [
                    (column.number + k, numbers[k], 0) for k in range(length) if numbers[k] == numbers[k]
                ]
            elif type(value) in (float, int) and column.key.kind == "number" and abs(value) < LARGEST:
                self.has_news |= bool(column.key.patience)
                cells.append((column.number, value, 0))
            elif cell := self._cell(column, value):
                cells.append(cell)
        return cells

    def _cell(self, column: Column, value: Any) -> Cell | None:
        """None for a gap."""
        is_news = _revised(column, value) != column.key
        self.has_news |= is_news
        if column.key.kind == "category":
            if not (spelling := _spelling(column.notation, value)):
                return None
            number = number_in(spelling) if column.key.has_numbers else math.nan
            hashed = 0 if number % 1 > 0 else self._hash(column.name, spelling)
        else:
            number, hashed = _number(column, value), 0
            if math.isnan(number) or (math.isinf(number) and _revised(column, value).kind == "category"):
                return None
            self._checked(column, value, number)
        if type(value) is str and len(value) <= _LONGEST_REMEMBERED and not is_news:
            self._cells[column.number, value] = column.number, number, hashed
        return column.number, number, hashed

    def _hash(self, name: str, spelling: str) -> int:
        hashed = category_hash(name, spelling, self.schema.exact_categories)
        self._spellings[hashed] = spelling
        return hashed

    def _checked(self, column: Column, value: Any, numbers: Any) -> Any:
        if not np.isinf(numbers).any():
            return numbers
        name, kind = column.name, column.key.kind
        fix = (
            f"This key's kind is settled. Mend the value, or start a new model with "
            f"--kind {typed(name)}=category."
        )
        raise InputError(unreadable(name, kind, column.notation.form, spelled(value).strip(), fix))

    def _add_unlisted(self, name: str, value: Any, cells: list[Cell], texts: list, number: int) -> None:
        """Past the limit on keys, a value is read by its own looks."""
        notation = Notation.of(self.schema, name)
        if not (spelling := _spelling(notation, value)):
            return
        if not math.isnan(size := number_in(spelling)):
            cells.append((UNLISTED, size, column_seed(name)))
        elif _is_text(name, spelling):
            texts.append((number, Column(name, Key("text", False), notation, MAX_KEYS), notation.text(value)))
        else:
            cells.append((UNLISTED, math.nan, self._hash(name, spelling)))

    def teach(self, known: KnownCells, row: Mapping[Any, Any]) -> None:
        """Tell `known` the meaning of each value that would change no key."""
        for name, value in row.items():
            self._find(name, row)
            if not (column := self._columns.get(name)):
                if name in self._columns:
                    known.ignore(name)
            elif column.notation.form.length or column.key.patience:
                continue
            elif type(value) in (float, int) and column.key.kind == "number":
                known.take_numbers(name, column.number)
            elif _revised(column, value) == column.key:
                known.remember(name, value, self._cell(column, value))
        self._cells.clear()
        self._spellings.clear()

    # Finding a row's keys

    def _flat(self, row: Mapping[Any, Any]) -> Mapping[Any, Any]:
        row = flat(row, self._block.kinds)
        return self._gatherer.renamed([row])[0] if self._gatherer else row

    def _find(self, raw: Any, row: Mapping[Any, Any]) -> Column | None:
        """Its own column or else, as in a header, the one whose name it respells."""
        if raw in self._columns:
            return None
        name = str(raw).strip()
        if name in self._block.ignored:
            self._columns[raw] = None
        elif column := self._column(name):
            self._columns[raw] = column
            return column
        elif (other := self._respelled(name, row)) is not None:
            self.has_news |= len(name) <= SYMBOL_LENGTH
            if other not in self._block.ignored:
                return self._column(other)
        return None

    def _column(self, name: str) -> Column | None:
        notation = Notation.of(self.schema, name)
        first = f"{name}[0]" if notation.form.length else name
        if first not in self._block.numbers or first not in self.schema.kinds:
            return None
        return Column(name, self._block.key(first), notation, self._block.numbers[first])

    def _respelled(self, name: str, row: Mapping[Any, Any]) -> str | None:
        """The one known name that `name` differs from only in case or spaces, unless the row has it too."""
        if self._folded is None:
            self._folded = {}
            self._fold([*self.schema.inputs, *self._block.ignored])
        other = self._folded.get(folded(name))
        return None if other in row else other

    @cached_property
    def _listed(self) -> set[str]:
        return set(self.schema.columns)

    def _fold(self, names: Iterable[str]) -> None:
        if self._folded is not None:
            for name in names:
                self._folded[folded(name)] = name if self._folded.get(folded(name), name) == name else None

    # What learning a row changes

    def news(self, row: Mapping[Any, Any], earlier: Mapping[str, Column]) -> dict[str, Column]:
        """The columns that it adds or changes, given the `earlier` news that the block has not had yet."""
        news: dict[str, Column] = {}
        pending, room = ChainMap(news, earlier), MAX_KEYS - len(self._block.kinds)  # type: ignore[arg-type]
        for raw, value in (row := self._flat(row)).items():
            name = str(raw).strip()
            column = pending.get(name) or self._column(name)
            if column is None and name not in self._block.ignored:
                other = None if len(name) <= SYMBOL_LENGTH else self._respelled(name, row)
                if other is None:
                    column = self._new_column(name, value) if room > 0 else None
                    if column and (room := room - max(column.notation.form.length, 1)) >= 0:
                        news[name] = column
                elif other not in self._block.ignored:
                    column = pending.get(other) or self._column(other)
            if column is None:
                continue
            if (key := _revised(column, value)) != column.key:
                column = news[column.name] = column._replace(key=key)
            if column.notation.form.length:
                self._checked(column, value, column.notation.vector(value))
            elif key.kind in ("number", "date"):
                self._checked(column, value, _number(column, value))
        return news

    def _new_column(self, name: str, value: Any) -> Column | None:
        """None while its values are gaps."""
        if not (guess := guess_so_far(name, [value])):
            return None
        (guessed, form), patience = guess, None
        if guessed == "category":
            patience, form = 0, replace(form, digits=0)  # Later codes may be of any length.
        elif guessed == "number" and form == PLAIN and _WHOLE.fullmatch(spelled(value).strip()):
            patience = PATIENCE if isinstance(value, str) else 0
        key = Key(guessed, guessed in ("number", "date"), patience)
        return Column(name, key, replace(Notation.of(self.schema, name), form=form))

    def take_in(self, news: Mapping[str, Column]) -> None:
        """Change the block, and `schema`."""
        keys = {
            feature: column.key
            for name, column in news.items()
            for feature in column.notation.form.features(name)
        }
        changed = [name for name in news if self._column(name)]
        retyped = {name: key.kind for name, key in keys.items() if self.schema.kinds.get(name) != key.kind}
        self._block.change(keys)
        self._block.takes_any_keys = True
        if retyped:
            forms: dict[str, Form] = {name: column.notation.form for name, column in news.items()}
            added = [name for name in news if name not in self._listed]
            self._listed.update(added)
            self.schema = replace(
                self.schema,
                columns=(*self.schema.columns, *added),
                kinds=self.schema.kinds | retyped,
                forms=self.schema.forms | {name: form for name, form in forms.items() if form != PLAIN},
            )
        self._fold(news)
        if changed:
            self._columns.clear()
            self._cells.clear()


def _key_number(cell: Cell) -> int:
    return cell[0]


def _spelling(notation: Notation, value: Any) -> str:
    return notation.category(spelled(value).encode(errors="replace").decode())


def _number(column: Column, value: Any) -> float:
    return column.notation.date(value) if column.key.kind == "date" else column.notation.number(value)


def _is_text(name: str, spelling: str) -> bool:
    is_short = len(spelling) < 7 or (spelling.isascii() and not {" ", "/", "\\"} & set(spelling))
    guess = None if is_short else guess_so_far(name, [spelling])
    return guess is not None and guess.kind == "text"


def _revised(column: Column, value: Any) -> Key:
    """What a key is, once it has had this value too."""
    key = column.key
    if key.patience is None:
        return key
    if key.kind == "category":
        spelling = _spelling(column.notation, value)
        if _is_text(column.name, spelling):
            return Key("text", key.has_numbers)
        return key._replace(has_numbers=key.has_numbers or not math.isnan(number_in(spelling)))
    number, text = column.notation.number(value), spelled(value).strip()
    if math.isnan(number):
        return key
    is_code = isinstance(value, str) and _CODE.fullmatch(text) and (math.isinf(number) or text[0] == "0")
    if is_code or (key.patience and isinstance(value, str) and math.isinf(number)):
        return Key("category", True, 0)
    return key._replace(patience=max(key.patience - 1, 0))


def _text_table(texts: Sequence[tuple[int, Column, str]], n_rows: int) -> Any:
    names = [name for _, name in sorted({(column.number, column.name) for _, column, _ in texts})]
    places, spans, text = (
        {name: k for k, name in enumerate(names)},
        np.zeros((n_rows, len(names), 2), int),
        bytearray(),
    )
    for row, column, cell in texts:
        start = len(text)
        text += cell.encode(errors="replace")
        spans[row, places[column.name]] = start, len(text)
    return text_table(names, spans, np.frombuffer(text, np.uint8))
