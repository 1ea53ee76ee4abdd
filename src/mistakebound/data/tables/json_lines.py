"""JSON Lines: an object on each line, whose keys may differ from line to line."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from mistakebound.data.files import BOM, NOT_UTF8, Chunk, File
from mistakebound.data.limits import MAX_COLUMNS
from mistakebound.data.options import Request, Schema
from mistakebound.data.tables.batch import Batch, Column, Fault
from mistakebound.data.tables.columns import Finder, check_width
from mistakebound.data.tables.delimited import LineTable
from mistakebound.data.tables.keys import (
    OTHER_KEYS,
    TELLING_ROWS,
    Keys,
    Record,
    flat,
    keys_for,
    lacks_all,
    training_columns,
    with_last_key_last,
)
from mistakebound.errors import InputError, listed, quoted, typed
from mistakebound.keywords import notices

_LINE = re.compile(rb"(?m)^(?:" + BOM + rb")?[ \t\r]*(\S.*)")
_ROWS_OF_A_KEY = 200  # in the sample, to tell its kind
_OPTIONAL_SHARE = 0.2  # A later file may well lack a key that fewer training rows had.


class _Lines(NamedTuple):
    records: Sequence[Record]
    starts: list[int]  # Where each begins.
    faults: list[tuple[int, Fault]]  # The other lines.


class JsonTable(LineTable):
    """Its columns are those of `like`. Without that, they are the keys of all the `training` files."""

    def __init__(
        self, file: File, like: Schema | None, request: Request, training: Sequence[File] = ()
    ) -> None:
        super().__init__(file)
        self._model = like if like and like.kinds and not request.as_dicts else None
        self._keys = keys_for(like, request)
        self._only: frozenset[str] | None = None  # The keys that a pipe's rows may have.
        self._late_rows: list[Record] = []  # Rows with the keys that the sample is short of.

        records, _, faults = self._lines(self.sample_chunk())
        if not records and faults:
            raise InputError(": ".join(faults[0][1]()))
        first, counts = records[0] if records else {}, Counter(chain.from_iterable(records))
        if like or request.as_dicts:
            expected = [*like.inputs] if like else []
            if file.prompt or request.live or not self._model:  # Any key may be yet to come.
                expected += like.columns if like else ()
            others = islice(counts, MAX_COLUMNS // 2)
            self.header = with_last_key_last(
                [*expected, *others, *(key for key in self._keys.names if key in counts)], first
            )
            if self._model:
                self._check_keys(self._model, counts, len(records))
        else:
            self._settle_columns(records, counts, training or [file], request)
        target = request.options.target
        if request.live and target and not target.isdecimal() and Finder(self.header).get(target) is None:
            self.header += (target,)  # The first rows may have no label.
            self._keys = Keys([*self._keys.names, target])
        self.width = len(self.header)
        if not request.as_dicts:
            check_width(self.name, self.width)
        rows = chain(records, self._late_rows)
        listing = {OTHER_KEYS} | {key for row in rows for key, value in row.items() if type(value) is list}
        self.stored_kinds = {index: "list" for index, name in enumerate(self.header) if name in listing}

    def _settle_columns(
        self, sample: Sequence[Record], sampled: Counter[str], files: Sequence[File], request: Request
    ) -> None:
        """A key may start anywhere, so every row is looked at. A pipe's start must serve for all of it."""
        counts, rows = sampled, len(sample)
        files = [file for file in files if file.repeatable] if self.file.repeatable else []
        if files and (len(files) > 1 or not self.sample_is_whole):
            counts, rows = Counter(), 0
            for records in self._records_of(files):
                counts.update(chain.from_iterable(records))
                rows += len(records)
        self.header = training_columns(counts, rows, sample[0] if sample else {}, request.options)
        optional = [key for key in self.header if 0 < counts[key] < _OPTIONAL_SHARE * rows]
        self.recorded = {"optional_keys": tuple(optional)}
        wanted = {key: min(counts[key], _ROWS_OF_A_KEY) for key in self.header}
        self._late_rows = self._rows_with({key: n for key, n in wanted.items() if sampled[key] < n}, files)
        if OTHER_KEYS in self.header:
            self._keys = Keys(self.header)
        elif not files and not request.live:
            self.header = (*(key for key in request.options.drop if key not in self.header), *self.header)
            self._only = frozenset(self.header)

    def _rows_with(self, wanted: dict[str, int], files: Sequence[File]) -> list[Record]:
        """The first rows that hold each key, as many as are `wanted`."""
        rows = []
        for record in chain.from_iterable(self._records_of(files)) if wanted else ():
            if keys := wanted.keys() & record.keys():
                rows.append(record)
                wanted = {key: left for key, count in wanted.items() if (left := count - (key in keys))}
                if not wanted:
                    break
        return rows

    def _check_keys(self, model: Schema, counts: Counter[str], rows: int) -> None:
        """A key that no row has was renamed or forgotten, unless the rows have few of many keys."""
        absent = [key for key in model.inputs if key not in counts and key not in model.optional_keys]
        is_sparse = len(model.inputs) > TELLING_ROWS and 2 * counts.total() < rows * len(model.inputs)
        if not absent or is_sparse or not rows:
            return
        if not self.file.repeatable:
            if rows >= TELLING_ROWS:
                notices(__name__).warning(
                    "No row so far has a key for %s, so each is read as a gap.", listed(absent)
                )
            return
        if not self.sample_is_whole:
            rows = 0
            for records in self._records_of([self.file]):
                keys, rows = set().union(*records), rows + len(records)
                if not (absent := [key for key in absent if key not in keys]):
                    return
        if rows >= TELLING_ROWS or counts.keys() - {*model.columns, *self._keys.names}:
            columns = "column" if len(absent) == 1 else "columns"
            raise InputError(
                f"{self.name} lacks the training {columns} {listed(absent)}. "
                f"It has {listed(counts, 20)}.\nIf that is a gap in every row, give it as null in one."
            )

    def _records_of(self, files: Iterable[File]) -> Iterator[Sequence[Record]]:
        return (self._lines(chunk).records for file in files for chunk in file.chunks())

    def _lines(self, chunk: Chunk) -> _Lines:
        records: list[Record] = []
        starts, faults = [], []
        for line in _LINE.finditer(chunk.text):
            try:
                records.append(self._record(line[1]))
                starts.append(line.start())
            except InputError as error:
                faults.append((len(records), _fault(chunk, line.start(), str(error))))
        return _Lines(self._keys.renamed(records), starts, faults)

    def _record(self, line: bytes) -> Record:
        """An InputError gives the cause but not the place."""
        try:
            if not isinstance(record := json.loads(line.decode()), dict):
                raise ValueError("it is not in braces")
        except UnicodeDecodeError:
            raise InputError(NOT_UTF8) from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"the line is not one JSON object: {getattr(error, 'msg', error)}.") from None
        record = flat(record)
        if self._model and not self._keys.gathers:
            columns = self._model.inputs.keys()
            if columns.isdisjoint(record) and columns.isdisjoint(map(self._keys.name, record)):
                raise InputError(lacks_all(self._model))
        if self._only and (late := [key for key in record if key not in self._only and key == key.strip()]):
            raise InputError(
                f"the key {quoted(late[0])} starts after the rows that settled a pipe's columns.\n"
                f"Save the rows to a file, or leave the key out with --drop {typed(late[0])}."
            )
        return record

    def parse(self, chunk: Chunk, more: Sequence[Record] = ()) -> Batch:
        (records, starts, faults), names = self._lines(chunk), self.header or ()
        records = [*records, *self._keys.renamed(more)]

        @cache
        def column(index: int) -> Column:
            return Column(np.fromiter((record.get(names[index]) for record in records), object, len(records)))

        def place(row: int) -> str:
            return chunk.place(starts[row]) if row < len(starts) else self.name

        return Batch(len(records), chunk.size, place, typed=column, malformed=faults, records=records)

    def sample(self) -> Batch:
        return self.parse(self.sample_chunk(), self._late_rows)


def _fault(chunk: Chunk, position: int, cause: str) -> Fault:
    return lambda: (chunk.place(position), cause)
