"""fastText's format, as a table of two columns."""

import re
from functools import partial

import numpy as np

from mistakebound.data.files import Chunk, File
from mistakebound.data.label_sets import FASTTEXT_PREFIX
from mistakebound.data.options import Schema
from mistakebound.data.splitter import Dialect
from mistakebound.data.tables.batch import Batch
from mistakebound.data.tables.delimited import LineTable, empty_rows
from mistakebound.data.written import Written

_LABEL = rb"__label__(?:[^\s\xc2]++|\xc2(?!\xa0))+"  # A no-break space ends it too.
_LABELS = re.compile(_LABEL + rb"(?:(?:[ \t,]|\xc2\xa0)++" + _LABEL + rb")*")


class FastTextTable(LineTable):
    """Lines of text that begin or end with some `__label__NAME`, as the columns text and label.

    A label cell runs from the first name to the last, so it holds the prefixes between them.
    """

    def __init__(self, file: File, schema: Schema | None) -> None:
        super().__init__(file)
        fits = schema and len(schema.inputs) == 1 and schema.target
        self.header = (*schema.inputs, str(schema.target)) if schema and fits else ("text", "label")
        self.width, self.stored_kinds = 2, {0: "text"}

    def parse(self, chunk: Chunk) -> Batch:
        records, cells = Dialect("\n", False, 1).split(chunk.codes, chunk.stops)
        lines = cells.spans[:, 0].astype(np.int64)
        found = [match.span() for match in _LABELS.finditer(chunk.codes.data)]
        labels = np.array(found, np.int64).reshape(-1, 2)
        before = chunk.codes[labels[:, 0] - 1]  # Before the first byte comes the padding at the end.
        labels = labels[(before <= ord(" ")) | (before == 0xA0)]  # my__label__x is a word.
        rows = np.searchsorted(lines[:, 1], labels[:, 0])
        spans = np.stack([lines, lines[:, [0, 0]]], axis=1)
        spans[rows, 1] = labels + np.array([len(FASTTEXT_PREFIX), 0])
        leads = labels[:, 0] - lines[rows, 0] <= lines[rows, 1] - labels[:, 1]
        spans[rows[leads], 0, 0], spans[rows[~leads], 0, 1] = labels[leads, 1], labels[~leads, 0]

        is_good = np.bincount(rows, minlength=len(lines)) <= 1
        starts, stops = np.where(leads, (lines[rows, 0], labels[:, 0]), (labels[:, 1], lines[rows, 1]))
        for at in np.flatnonzero(starts < stops).tolist():
            is_good[rows[at]] &= not chunk.text[starts[at] : stops[at]].strip()
        good = np.flatnonzero(is_good)

        def fault(line: int) -> tuple[str, str]:
            return chunk.place(
                lines[line, 0]
            ), "it has a label in mid-text. Put the labels all first or last."

        return Batch(
            len(good),
            chunk.size,
            lambda row: chunk.place(lines[good[row], 0]),
            Written(chunk.codes, spans[good].astype(np.uint32)),
            chunk=chunk,
            malformed=[
                (line - n, partial(fault, line)) for n, line in enumerate(np.flatnonzero(~is_good).tolist())
            ],
            empty_rows=np.searchsorted(good, empty_rows(records, 1)).tolist(),
        )
