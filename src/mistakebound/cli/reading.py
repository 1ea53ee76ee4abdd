"""The flags that say how to read input, for every command that reads any."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

from mistakebound.cli import options

Command = Callable[..., None]


def _flag(kind: Any, name: str, metavar: str | None, text: str) -> Any:
    return Annotated[kind | None, Option(name, metavar=metavar, help=text)]


# By the name of the Python argument that each one gives.
_FLAGS = {
    "target": options.Target,
    "positive": options.Positive,
    "labels": options.Labels,
    "format": _flag(str, "--format", "FORMAT", "libsvm, idx, csv, tsv or parquet. By default, detected."),
    "header": _flag(bool, "--header/--no-header", None, "Whether a table's first row names its columns."),
    "kinds": _flag(list[str], "--kind", "COLUMN=KIND", "Read a column as number, category or text."),
    "drop": _flag(list[str], "--drop", "COLUMN", "Leave out a column. Repeat it for more."),
    "weight": _flag(str, "--weight", "COLUMN", "The column that says how much each row counts."),
    "id": _flag(str, "--id", "COLUMN", "A column that names the rows. It is no feature; predict copies it."),
    "hash_bits": _flag(int, "--hash-bits", "B", "Hash LIBSVM indices, however large, into 2^B features."),
    "skip_bad": _flag(int, "--skip-bad", "N", "Skip up to N bad rows, and count them."),
    "encoding": _flag(str, "--encoding", "NAME", "The text's encoding, such as cp1252. By default, UTF-8."),
    "decimal": _flag(str, "--decimal", ".|,", "A table's decimal mark. By default, detected."),
}
ANY_FILE = ("format", "header", "drop", "skip_bad", "encoding", "decimal")


def reading_flags(*names: str) -> Callable[[Command], Command]:
    """Give a command these flags, or all. Its `reading` argument gets those used, as Python spells them."""
    flags = {name: flag for name, flag in _FLAGS.items() if name in names or not names}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            values = {name: arguments.pop(name) for name in flags}
            used = {name: _parsed(name, value) for name, value in values.items() if value not in (None, [])}
            command(**arguments, reading=used)

        own = [each for each in inspect.signature(command).parameters.values() if each.name != "reading"]
        keyword = inspect.Parameter.KEYWORD_ONLY
        added = [inspect.Parameter(name, keyword, default=None, annotation=flags[name]) for name in flags]
        run.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in own + added}
        return run

    return decorate


def _parsed(name: str, value: Any) -> Any:
    if name == "kinds":
        return options.pairs("--kind", value, "COLUMN=KIND")
    return [label.strip() for label in value.split(",")] if name == "positive" else value
