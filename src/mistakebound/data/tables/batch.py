"""Raw cells, as each kind of table hands them to DuckDB."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Protocol

import duckdb
import numpy as np

from mistakebound.data.reader import Ranges, Spans

Fault = Callable[[], tuple[str, str]]  # Works out the place and the cause, if a message needs them.


class Batch(Protocol):
    """Some rows, with their columns called c0, c1, ... in SQL. The user's names never enter a query."""

    @property
    def size(self) -> int:
        """The bytes of input that they took."""

    def select(self, expressions: Sequence[str]) -> list[np.ndarray]:
        """One array for each expression, over the well-formed rows."""

    def place(self, row: int) -> str:
        """Where one of the well-formed rows is, for a message."""

    def malformed(self) -> list[tuple[int, Fault]]:
        """For each other row, the number of well-formed rows before it, and its fault."""
        return []

    def empty_row(self) -> str | None:
        """Where the first row of only empty cells is, if a well-formed row comes after it."""
        return None


class Cells(Protocol):
    """A table before its columns are given roles and kinds."""

    name: str
    width: int
    header: tuple[str, ...] | None
    separator: str | None = None
    stored_kinds: dict[int, str]  # The columns whose type says what they are.

    def spans(self, size: int) -> Spans | None: ...

    def batch(self, ranges: Ranges) -> Batch: ...

    def sample(self) -> Batch: ...

    def stream(self) -> Iterator[Batch]:
        return iter(())


def cursor() -> duckdb.DuckDBPyConnection:
    """A connection for one thread's use."""
    return _database(os.getpid()).cursor()


@cache
def _database(_process: int) -> duckdb.DuckDBPyConnection:
    # Blocks are read on our own threads, and nothing may be fetched from the network.
    settings = {"threads": "1", "autoinstall_known_extensions": "false", "autoload_known_extensions": "false"}
    return duckdb.connect(config=dict(settings))


def fetch(connection: duckdb.DuckDBPyConnection, expressions: Sequence[str], rows: str) -> list[np.ndarray]:
    columns = ", ".join(f"{expression} AS e{index}" for index, expression in enumerate(expressions))
    connection.execute("SET enable_progress_bar = false")
    return list(connection.execute(f"SELECT {columns} FROM {rows}").fetchnumpy().values())  # type: ignore[arg-type]


def literal(text: str) -> str:
    """`text` as an SQL string. Binding it as a parameter would make DuckDB import pandas."""
    return "'" + text.replace("'", "''") + "'"


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
