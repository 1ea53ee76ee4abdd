"""What a task hands over to be printed: lines and tables for a person, and cells of predictions."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple, Protocol

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.table import Table, names_in
from mistakebound.errors import visible
from mistakebound.words import figure, shortened

TEXT_KEPT, TEXT_SHOWN = 200, 70  # characters of an error's row, in JSON and in a table
ERRORS_SHOWN = 5
_FORMULA = re.compile(r"[=@]|[+-](?![\d.]+([eE][+-]?\d+)?$)")


class Line(NamedTuple):
    text: str = ""
    bold: bool = False


class TextTable(NamedTuple):
    header: Sequence[object]
    rows: Sequence[Sequence[object]]
    title: str = ""
    align: str = ""  # An "l" or "r" for each column. By default the first is left and the others right.


Shown = Line | TextTable


class AnswerColumns(Protocol):
    """The cells that `predict` writes for each row, between its ID and its explanation."""

    titles: list[str]
    explained: str  # the score that an explanation adds up to
    width: int  # about how many cells a row has

    def of(self, scores: np.ndarray) -> list[Iterable[str]]:
        """Each column's cells. Any thread may call it."""


def inert(value: Any) -> str:
    """Text that neither a terminal nor a spreadsheet will run."""
    text = visible(value)
    return "'" + text if _FORMULA.match(text) else text


def csv_cell(value: Any) -> str:
    text = inert(value)
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text


def number_cells(values: np.ndarray) -> Iterator[str]:
    """Each row's values, with all the digits that reading them back needs."""
    if values.size == len(values):
        return map(repr, values.ravel().tolist())
    return (",".join(map(repr, row)) for row in values.tolist())


def text_of(block: Block, row: int) -> str | None:
    """The start of one row's text columns, if it has any."""
    if not isinstance(block.rows, Table) or not (columns := names_in(block.rows.kinds, "text")):
        return None
    cells = block.rows[row : row + 1]
    return " | ".join(cells.column(name)[0] for name in columns)[:TEXT_KEPT]


def worst_errors_table(errors: Sequence[Mapping[str, Any]], titles: Mapping[str, str]) -> TextTable:
    """Each error's `row` and any `id`, then the keys that have `titles`, then any `text`."""
    titles = {"row": "Row", "id": "ID", **titles, "text": "Text"}
    keys = [key for key in titles if errors[0][key] is not None]

    def cell(key: str, value: Any) -> Any:
        if isinstance(value, float):
            return figure(value)
        return shortened(value, TEXT_SHOWN) if key == "text" else value

    rows = [[cell(key, error[key]) for key in keys] for error in errors[:ERRORS_SHOWN]]
    align = "".join("l" if isinstance(errors[0][key], str) else "r" for key in keys)
    return TextTable([titles[key] for key in keys], rows, "Worst errors", align)


def as_html(shown: Iterable[Shown]) -> str:
    """For a notebook. The classes keep a dollar sign in a label from starting a formula."""
    parts = (_paragraph(each) if isinstance(each, Line) else _table(each) for each in shown)
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _paragraph(line: Line) -> str:
    text = escape(visible(line.text))
    return f"<p><strong>{text}</strong></p>" if line.bold else f"<p>{text}</p>"


def _table(table: TextTable) -> str:
    def row(tag: str, cells: Sequence[object]) -> str:
        shown = (f'<{tag} style="text-align: left">{escape(visible(cell))}</{tag}>' for cell in cells)
        return f"<tr>{''.join(shown)}</tr>"

    return f"<table>{row('th', table.header)}{''.join(row('td', cells) for cells in table.rows)}</table>"
