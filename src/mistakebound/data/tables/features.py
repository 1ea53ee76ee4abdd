"""A batch's feature columns as a `Table`. Columns that are written alike are read together."""

from collections import defaultdict
from dataclasses import replace
from itertools import accumulate, chain

import numpy as np

from mistakebound.data.cells import Notation, as_text
from mistakebound.data.form import Form
from mistakebound.data.options import Schema
from mistakebound.data.table import Spellings, Table, column_seed, names_in
from mistakebound.data.tables.batch import Batch
from mistakebound.data.written import Written


class FeatureReader:
    def __init__(self, schema: Schema, positions: dict[str, int], notation: Notation) -> None:
        self._schema, self._positions = schema, positions
        self._notation = replace(notation, exact_categories=schema.exact_categories)
        numbers, self._categories, self._texts = (
            names_in(schema.inputs, array) for array in ("number", "category", "text")
        )
        stops = list(accumulate((schema.form(name).length or 1 for name in numbers), initial=0))
        # Where each column's numbers are among the table's.
        self.number_places = dict(zip(numbers, map(slice, stops, stops[1:]), strict=True))
        self._width = stops[-1]
        self._number_groups, self._category_groups = self._grouped(numbers), self._grouped(self._categories)

    def _grouped(self, names: list[str]) -> dict[tuple[str, Form], list[str]]:
        groups = defaultdict(list)
        for name in names:
            groups[self._schema.inputs[name], self._schema.form(name)].append(name)
        return groups

    def _columns(self, names: list[str]) -> list[int]:
        return [self._positions[name] for name in names]

    def read(self, batch: Batch) -> Table:
        categories, spellings = self._read_categories(batch)
        spans, text = self._read_texts(batch)
        return Table(self._schema.kinds, self._read_numbers(batch), categories, spans, text, spellings)

    def _read_numbers(self, batch: Batch) -> np.ndarray:
        numbers = np.empty((batch.count, self._width))
        for (kind, form), names in self._number_groups.items():
            notation = replace(self._notation, form=form)
            if form.length:
                for name in names:
                    own = numbers[:, self.number_places[name]]
                    for row, cell in enumerate(batch.cells(self._positions[name])):
                        own[row] = notation.vector(cell)
                continue
            values = batch.numbers(self._columns(names), notation, dates=kind == "date")
            if len(self._number_groups) == 1:
                return values
            numbers[:, [self.number_places[name].start for name in names]] = values
        return numbers

    def _read_categories(self, batch: Batch) -> tuple[np.ndarray, Spellings | dict[int, str]]:
        groups = [self._read_alike(batch, form, names) for (_, form), names in self._category_groups.items()]
        if len(groups) < 2:
            return groups[0] if groups else (np.empty((batch.count, 0), np.uint64), {})
        places = {name: at for at, name in enumerate(chain(*self._category_groups.values()))}
        hashes = np.hstack([hashes for hashes, _ in groups])
        in_order = hashes.take([places[name] for name in self._categories], axis=1)
        return in_order, Spellings.joined([spellings for _, spellings in groups])

    def _read_alike(self, batch: Batch, form: Form, names: list[str]) -> tuple[np.ndarray, Spellings]:
        category = replace(self._notation, form=form).category
        codes, cells, owners = batch.written(self._columns(names))
        cells = cells.cleaned(category)
        if form.digits:
            lengths = cells.spans[:, 0, 1] - cells.spans[:, 0, 0]
            cells = cells.changed(lengths < form.digits, category)
        seeds = np.array(list(map(column_seed, names)), np.uint64)
        hashes = (cells if self._schema.exact_categories else cells.caseless()).hashes(seeds[owners])
        return hashes.take(codes), Spellings(hashes, cells)

    def _read_texts(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The spans and the text."""
        spans = np.empty((batch.count, len(self._texts), 2), np.int64)
        bags = [name for name in self._texts if self._schema.form(name).is_bag]
        plain = [name for name in self._texts if name not in bags]
        pieces = []
        if plain:
            codes, cells, _ = batch.written(self._columns(plain), merge=False)
            pieces.append(cells := cells.cleaned(as_text))
            own = cells.spans[:, 0].astype(np.int64).take(codes, axis=0)
            if not bags:
                return own, cells.text
            spans[:, list(map(self._texts.index, plain))] = own
        for name in bags:
            text = Notation.of(self._schema, name).text
            cells = Written.of(list(map(text, batch.cells(self._positions[name]))))
            offset = sum(len(piece.text) for piece in pieces)
            spans[:, self._texts.index(name)] = cells.spans[:, 0].astype(np.int64) + offset
            pieces.append(cells)
        return spans, np.concatenate([np.empty(0, np.uint8), *(piece.text for piece in pieces)])
