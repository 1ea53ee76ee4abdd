"""Lines and tables on standard output, in which users' text is only ever text."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mistakebound.report.text import visible

_UNLIMITED = 100_000  # a file or a pipe has no edge, so nothing in it is wrapped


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
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, side in zip(header, align or "l".ljust(len(header), "r"), strict=True):
        table.add_column(_text(name), justify="left" if side == "l" else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    if title:
        print_line(title, bold=True)
    _console().print(table, "")
