"""What a sample of its rows settles about a table: how each column is read, and which are no features."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from itertools import chain

import numpy as np

from mistakebound.data.cells import (
    GROUPED,
    UNSURE,
    Notation,
    bare,
    has_no_value,
    proven_decimal,
    split_unit,
    without_bound,
)
from mistakebound.data.column_names import suggests
from mistakebound.data.date_forms import proven_order
from mistakebound.data.form import PLAIN, Form, Guess
from mistakebound.data.identifiers import categories_are_ids, is_id_so_far, numbers_are_ids
from mistakebound.data.kinds import TELLING_ROWS, guess, shapes_suffice, tally
from mistakebound.data.lists import LIST_TYPES, items_of
from mistakebound.data.options import Request, Schema
from mistakebound.data.reader import spread
from mistakebound.data.tables.batch import Batch, Column, RawTable
from mistakebound.data.tables.columns import Layout, check_width
from mistakebound.data.tables.totals import Cells, last_totals
from mistakebound.data.written import Written
from mistakebound.errors import InputError, quoted, typed

_VALUES_JUDGED = 200  # Of a typed column, where each must be spelled out.
_ITEMS_JUDGED = 30_000  # Of a column's lists.
_LEAST_TIME = 1e7  # A smaller number is no day such as 20240825, and no Unix time.
_WHOLE = re.compile(r"-?\d+(\.0+)?|\d{1,3}(,\d{3})+")
_OBJECTS = (*LIST_TYPES, timedelta, np.timedelta64)  # Their text would lose what they are.


def with_partitions(table: RawTable, batch: Batch) -> Batch:
    def typed(index: int) -> Column:
        if index < table.width:
            return batch.typed(index)
        value = list(table.partitions.values())[index - table.width]
        return Column(Written.of([value]), np.zeros(batch.count, np.int64))

    return replace(batch, typed=typed) if table.partitions else batch


@dataclass(frozen=True)
class Sample:
    """Its rows are read when they are first needed."""

    table: RawTable
    may_have_totals: bool

    @cached_property
    def _read(self) -> tuple[Batch, list[Cells]]:
        batch = with_partitions(self.table, self.table.sample())
        totals = last_totals(batch, self.table.width, by_sums=True) if self.may_have_totals else []
        return batch.take(np.arange(batch.count - len(totals))) if totals else batch, totals

    def batch(self) -> Batch:
        return self._read[0]

    @property
    def totals(self) -> list[Cells]:
        """The last rows, if they sum up the others."""
        return self._read[1] if self.may_have_totals else []

    def counts(self, columns: Sequence[int | None], shapes: bool = False) -> list[Counter[str]]:
        """How often each cell occurs. A column whose type says what it is counts as empty."""
        written = [index for index in columns if index is not None and index not in self.table.stored_kinds]
        counts = dict(zip(written, self.batch().counts(written, shapes), strict=True)) if written else {}
        return [counts.get(index, Counter()) for index in columns]  # type: ignore[arg-type]

    def spare_columns(self, tables: Sequence[RawTable]) -> set[int]:
        """Those left by a separator at the end of each line, and partitions that every file shares."""
        table = self.table
        nameless = [at for at in range(table.width) if not table.header or not table.header[at].strip()]
        counts = zip(nameless, self.counts(nameless, shapes=True), strict=True)
        empty = {index for index, cells in counts if set(cells) == {""}}
        values = ({other.partitions.get(key) for other in tables} for key in table.partitions)
        return empty | {at for at, seen in enumerate(values, table.width) if len(seen) == 1 or None in seen}

    def notation(self, layout: Layout, schema: Schema, request: Request) -> Notation:
        """A file is read by what its own cells prove."""
        options, separator = request.options, self.table.separator
        decimal, day_first = options.decimal, options.day_first
        numbers, dates = (
            [
                layout.features[name]
                for name, its in schema.inputs.items()
                if its == kind and not schema.form(name).length
            ]
            for kind in ("number", "date")
        )
        if not decimal:
            target = layout.target if schema.task == "regress" else None
            typed = {layout.features[name] for name in schema.inputs if schema.form(name).decimal}
            columns = [layout.weight, target, *(index for index in numbers if index not in typed)]
            shapes = [
                {split_unit(without_bound(cell))[0] if schema.forms else cell for cell in cells}
                for cells in self.counts(columns, shapes=True)
            ]
            decimal = proven_decimal(set(chain(*shapes))) or (
                schema.decimal if separator == schema.separator else None
            )
            decimal = decimal or (UNSURE if _points_may_group(separator, shapes) else None)
        if day_first is None:
            day_first = proven_order(chain(*self.counts(dates)))
        return Notation(decimal, schema.day_first if day_first is None else day_first)


def _points_may_group(separator: str | None, columns: Sequence[set[str]]) -> bool:
    """Places that write 1.234 for 1234 separate with semicolons. Among tabs, the sign is 229 beside 1.787."""
    if separator != "\t":
        return separator == ";"
    grouped, numbers = re.compile(GROUPED[","]).fullmatch, (list(map(bare, cells)) for cells in columns)
    return any(any(map(str.isdecimal, cells)) and any(map(grouped, cells)) for cells in numbers)


def with_kinds(schema: Schema, sampled: Sequence[tuple[Sample, Layout]]) -> Schema:
    """The schema with each feature's kind and form, and without IDs. A kind that it has is the user's."""
    columns = _Columns(sampled, schema.kinds)
    guesses = {name: columns.guess(name) for name in schema.kinds}
    ids = [name for name, kind in schema.kinds.items() if not kind and columns.is_id(name, guesses[name])]
    if len(ids) == len(guesses):  # Their spelling is all that there is to learn from.
        guesses |= {name: Guess("text") for name in ids if guesses[name].kind == "category"}
        ids = []
    kinds: dict[str, str] = {}
    for name in (name for name in guesses if name not in ids):
        own = guesses[name].kinds(name)
        if guesses[name].form.length and (taken := own.keys() & guesses.keys()):
            raise InputError(
                f"Column {quoted(min(taken))} has the name of a number in {quoted(name)}. Rename it."
            )
        kinds |= own
    check_width(sampled[0][0].table.name, len(kinds))
    forms = {name: form for name, (_, form) in guesses.items() if form != PLAIN and name not in ids}
    return replace(
        schema,
        kinds=kinds,
        forms=schema.forms | forms,
        left_out=schema.left_out | dict.fromkeys(ids, "an ID"),
    )


def without_ids(schema: Schema, sample: Sample, layout: Layout) -> Schema:
    """Where each key's first value is to give its kind. Only the rows that have arrived can show an ID."""
    batch = sample.batch()
    if batch.count < TELLING_ROWS:
        return schema
    first = batch.take(np.arange(min(batch.count, _VALUES_JUDGED)))
    with first.decoding():
        unnamed = (name for name, kind in schema.kinds.items() if not kind)
        ids = [name for name in unnamed if is_id_so_far(name, first.cells(layout.features[name]))]
    if len(ids) == len(schema.kinds):
        return schema
    kinds = {name: kind for name, kind in schema.kinds.items() if name not in ids}
    return replace(schema, kinds=kinds, left_out=schema.left_out | dict.fromkeys(ids, "an ID"))


class _Columns:
    """The features of some training files, by name."""

    def __init__(self, sampled: Sequence[tuple[Sample, Layout]], named: dict[str, str]) -> None:
        self._sampled, self._named = sampled, named
        self._stored = {name: self._stored_kind(name) for name in named}
        untyped = [name for name in named if named[name] != "text" and self._stored[name] in ("", "list")]
        self._objects = {name for name in untyped if any(each.holds(_OBJECTS) for each in self._typed(name))}
        # Shapes are few, and enough to tell a column of plain numbers.
        self._shapes = self._counts([name for name in untyped if name not in self._objects], shapes=True)
        guesses = {
            name: guess(name, shapes, named[name])
            for name, shapes in self._shapes.items()
            if named[name] in ("", "number") and shapes_suffice(name, shapes)
        }
        self._plain = {name: found for name, found in guesses.items() if found.kind == "number"}
        self._cells = self._counts([name for name in self._shapes if name not in self._plain], shapes=False)

    def _stored_kind(self, name: str) -> str:
        kinds = {sample.table.stored_kinds.get(layout.features[name], "") for sample, layout in self._sampled}
        return kinds.pop() if len(kinds) == 1 else ""

    def _typed(self, name: str) -> Iterator[Column]:
        for sample, layout in self._sampled:
            if sample.batch().grid is None:
                yield sample.batch().column(layout.features[name])

    def _counts(self, names: Sequence[str], shapes: bool) -> dict[str, Counter[str]]:
        counts = {name: Counter[str]() for name in names}
        for sample, layout in self._sampled if names else ():
            found = sample.batch().counts([layout.features[name] for name in names], shapes)
            for name, cells in zip(names, found, strict=True):
                counts[name].update(cells)
        return counts

    def _numbers(self, name: str) -> list[np.ndarray]:
        """Of each file."""
        batches = ((sample.batch(), layout.features[name]) for sample, layout in self._sampled)
        return [batch.numbers([index], Notation("."))[:, 0] for batch, index in batches]

    def guess(self, name: str) -> Guess:
        named, stored = self._named[name], self._stored[name]
        if (named or stored) == "text":
            return Guess("text")
        if name in self._objects:
            return self._of_objects(name)
        if name in self._shapes:
            return self._plain.get(name) or guess(name, self._cells[name], named)
        if stored == "number" and named != "category":
            return self._of_typed_numbers(name)
        self._cells |= self._counts([name], shapes=False)
        return guess(name, self._cells[name], named or stored)

    def _of_objects(self, name: str) -> Guess:
        named, columns = self._named[name], list(self._typed(name))
        if named == "category":
            return Guess(named)
        values = [value for column in columns for value in column.cells() if value is not None]
        judged = spread(values, _VALUES_JUDGED)
        items = sum(len(items_of(value) or ()) for value in judged)
        found = guess(name, tally(judged[:: 1 + items // _ITEMS_JUDGED]), named)
        if named or found.form != PLAIN or not any(column.holds(LIST_TYPES) for column in columns):
            return found
        lists = (value for value in values if isinstance(value, LIST_TYPES))
        if any(isinstance(item, (*LIST_TYPES, dict)) for items in lists for item in items):
            raise InputError(
                f"Column {quoted(name)} of {self._sampled[0][0].table.name} holds lists of lists or of "
                f"objects. Leave it out with --drop {typed(name)}, "
                f"or read their words with --kind {typed(name)}=text."
            )
        return Guess("text", Form(is_bag=True))

    def _of_typed_numbers(self, name: str) -> Guess:
        named = self._named[name]
        if any(column.is_of_durations for column in self._typed(name)):
            return Guess(named or "number", Form(unit="s"))
        numbers = np.concatenate(self._numbers(name))
        numbers = numbers[np.isfinite(numbers)]
        may_be_dates = named or suggests(name, "date") or np.abs(numbers).max(initial=0) >= _LEAST_TIME
        if named == "number" or not may_be_dates:
            return Guess("number")
        return guess(name, tally(spread(np.unique(numbers).tolist(), _VALUES_JUDGED)), named)

    def is_id(self, name: str, found: Guess) -> bool:
        if found.kind == "category":
            return name in self._cells and categories_are_ids(name, self._cells[name])
        if found != Guess("number"):
            return False
        if not all(_WHOLE.fullmatch(cell) or has_no_value(cell) for cell in self._shapes.get(name, ())):
            return False
        files = self._numbers(name)
        if numbers_are_ids(name, np.concatenate(files)):
            return True
        files = [numbers for numbers in files if len(numbers) >= TELLING_ROWS]
        return len(files) > 1 and all(
            numbers_are_ids(name, numbers) for numbers in files
        )  # Each counts anew.
