"""Lines and tables on standard output, in which users' text is only ever text."""

import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from mistakebound.errors import visible

_UNLIMITED = 100_000  # a file or a pipe has no edge, so nothing in it is wrapped
_GAP, _WRAPPED = 2, 20  # characters between columns, and in one whose text wraps


class _Column(NamedTuple):
    side: str
    cells: Sequence[Text]  # with the header first

    @property
    def room(self) -> int:
        """The least that it needs. Text on the left may wrap."""
        widest = max(cell.cell_len for cell in self.cells)
        return _GAP + (min(widest, _WRAPPED) if self.side == "l" else widest)


def _console() -> Console:
    return Console(width=None if sys.stdout.isatty() else _UNLIMITED, highlight=False)


def _text(value: object, style: str = "") -> Text:
    encoding = sys.stdout.encoding or "utf-8"
    return Text(visible(value).encode(encoding, "backslashreplace").decode(encoding), style=style)


def print_paragraph(text: str) -> None:
    """At a terminal, lines break between words."""
    _console().print(_text(text))


def print_line(text: str = "", *, bold: bool = False) -> None:
    """One line however long, so that it can be pasted."""
    _console().print(_text(text, "bold" if bold else ""), soft_wrap=True)


def print_table(
    header: Sequence[object], rows: Iterable[Sequence[object]], *, title: str = "", align: str = ""
) -> None:
    """Prints `str` of each cell, whole, and then an empty line.

    `align` has an "l" or "r" for each column. By default the first is left and the others right.
    """
    sides = align or "l".ljust(len(header), "r")
    lines = [[_text(cell) for cell in line] for line in (header, *rows)]
    columns = [_Column(side, cells) for side, cells in zip(sides, zip(*lines, strict=True), strict=True)]
    console = _console()
    if title:
        print_line(title, bold=True)
    for group in _groups(columns, console.width):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for side, cells in group:
            justify: JustifyMethod = "left" if side == "l" else "right"
            table.add_column(cells[0], justify=justify, overflow="fold", no_wrap=side == "r")
        for line in zip(*(column.cells[1:] for column in group), strict=True):
            table.add_row(*line)
        console.print(table, "")


def _groups(columns: Sequence[_Column], width: int) -> list[list[_Column]]:
    """As many tables as it takes to keep numbers whole in this width, each with the first column."""
    first, *others = columns
    groups = [[first]]
    for column in others:
        if len(groups[-1]) > 1 and sum(each.room for each in (*groups[-1], column)) - _GAP > width:
            groups.append([first])
        groups[-1].append(column)
    return groups
