"""Declares an option once: as a dataclass field, from which its flag and its Python keyword are made.

The modules that declare options import nothing heavy, so that `--help` is quick.
"""

import inspect
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import MISSING, dataclass, field, fields
from numbers import Integral
from typing import Any, ParamSpec, TypeVar

from mistakebound.errors import InputError, quoted
from mistakebound.keywords import PAIRS, SWITCHES

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class Flag:
    names: str  # such as "--header/--no-header"; a lone "--no-..." gives False
    metavar: str | None
    help: str
    typed: Any = str  # what the command line takes
    parse: Callable[[Any], Any] = lambda value: value  # from that to what Python takes
    shown_default: str | bool = False
    limits: tuple[int | None, int | None] = (None, None)


def option(default: Any, flag: Flag) -> Any:
    if isinstance(default, dict):
        return field(default_factory=dict, metadata={"flag": flag})
    return field(default=default, metadata={"flag": flag})


def flag_of(declared: Any, name: str) -> str:
    """How the command line spells an option."""
    return next(each for each in fields(declared) if each.name == name).metadata["flag"].names.split("/")[0]


def given(declared: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `keywords` that are `declared`'s options, and are not None."""
    return {
        each.name: keywords[each.name] for each in fields(declared) if keywords.get(each.name) is not None
    }


def check_keywords(function: str, keywords: Iterable[str], known: Iterable[str]) -> None:
    """Refuse what `**options` has caught by mistake, in Python's own words."""
    if unknown := sorted(set(keywords).difference(known)):
        raise TypeError(f"{function}() got an unexpected keyword argument {unknown[0]!r}")


def takes(declared: Callable[P, object], inherited: Any) -> Callable[[Callable[..., R]], Callable[P, R]]:
    """Show `help` and type checkers that a function's `**options` are the fields of the class `declared`.

    Those of the class `inherited` have no default of their own, as an older model may supply it.
    """

    def decorate(function: Callable[..., R]) -> Callable[P, R]:
        *own, rest = inspect.signature(function).parameters.values()
        listed = dict(inspect.signature(declared).parameters)
        for each in fields(declared):  # type: ignore[arg-type]
            if each.name in inherited.__dataclass_fields__ or each.default is MISSING:
                listed[each.name] = listed[each.name].replace(default=None)
        added = [listed[name] for name in listed if name not in {each.name for each in own}]
        function.__signature__ = inspect.Signature([*own, *added, rest])  # type: ignore[attr-defined]
        return function

    return decorate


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


def check_threshold(threshold: float, n_classes: int = 2, *, calibrated: bool = True) -> None:
    if not 0 < threshold < 1:
        raise InputError(f"--threshold is a probability, above 0 and below 1, not {threshold}.")
    if not calibrated:
        raise InputError("--threshold applies to probabilities. Add --calibrate.")
    if n_classes != 2:
        raise InputError(f"--threshold needs two classes, not {n_classes:,}. Choose a side with --positive.")


def check_counts(**counts: Any) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or int(count) < 1:
            raise InputError(f"--{name.replace('_', '-')} takes a whole number from 1, not {count!r}.")


def as_flags(keywords: Mapping[str, Any]) -> Iterator[str]:
    """Python's keywords as the words of a command line."""
    for name, value in keywords.items():
        flag = "--" + name.replace("_", "-")
        if name in SWITCHES:
            if switch := SWITCHES[name][bool(value)]:
                yield switch
        elif name in PAIRS:
            for key, values in value.items():
                yield from (PAIRS[name], f"{key}={_joined(values)}")
        elif isinstance(value, bool):
            if value:
                yield flag
        else:
            for item in as_list(value) if name in ("drop", "dev") else [value]:
                yield from (flag, _joined(item))


def as_arguments(paths: Iterable[Any]) -> list[str]:
    """The names of files, none of them like a flag."""
    return [f"./{name}" if name.startswith("-") and name != "-" else name for name in map(os.fspath, paths)]


def as_list(values: Any) -> list[Any]:
    """One value or several, as Python's own numbers."""
    values = values.tolist() if hasattr(values, "tolist") else values
    return list(values) if isinstance(values, list | tuple | range) else [values]


def _joined(values: Any) -> str:
    if isinstance(values, Mapping):
        return ",".join(f"{key}={value}" for key, value in values.items())
    return ",".join(
        str(value).lower() if isinstance(value, bool) else str(value) for value in as_list(values)
    )
