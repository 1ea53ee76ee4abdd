"""Declares an option once: as a dataclass field, from which its flag and its Python keyword are made.

The modules that declare options import nothing heavy, so that `--help` is quick.
"""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from mistakebound.errors import InputError, quoted


@dataclass(frozen=True)
class Flag:
    names: str  # such as "--header/--no-header"; a lone "--no-..." gives False
    metavar: str | None
    help: str
    typed: Any = str  # what the command line takes
    parse: Callable[[Any], Any] = lambda value: value  # from that to what Python takes
    shown_default: str | bool = False


def option(default: Any, flag: Flag) -> Any:
    if isinstance(default, dict):
        return field(default_factory=dict, metadata={"flag": flag})
    return field(default=default, metadata={"flag": flag})


def pairs(flag: str, items: Iterable[str], form: str) -> dict[str, str]:
    """`NAME=VALUE` items as a dict. The name may hold an equals sign, as the label `<=50K` does."""
    found = {}
    for item in items:
        name, _, value = item.rpartition("=")
        if not name.strip() or not value.strip():
            raise InputError(f"{flag} takes {form}, not {quoted(item)}.")
        found[name.strip()] = value.strip()
    return found


def parameter_value(text: str) -> Any:
    """A learner's parameter as typed: a number, true, false, none, or else a word."""
    try:
        return json.loads({"none": "null", "inf": "Infinity"}.get(text.lower(), text.lower()))
    except ValueError:
        try:
            return float(text)
        except ValueError:
            return text
