"""Spells a call of `compare` or `curves` as the command that does the same."""

import inspect
import os
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from mistakebound.data.inputs import paths_in
from mistakebound.options import as_arguments, as_flags, as_list

_INPUTS = ("train", "y", "dev", "test")
_WITHOUT_EFFECT = ("progress", "threads")


def command(function: Callable[..., Any], arguments: Mapping[str, Any]) -> str:
    """The seed and whatever differs from the defaults. Rows in memory make it a Python call."""
    defaults = {name: each.default for name, each in inspect.signature(function).parameters.items()}
    everything = {**arguments, **dict(sorted(arguments["reading"].items()))}
    inputs = {name: arguments[name] for name in _INPUTS if arguments.get(name) is not None}
    options = {
        name: value
        for name, value in everything.items()
        if name not in (*_INPUTS, *_WITHOUT_EFFECT, "reading")
        and (name == "seed" or _differs(value, defaults.get(name)))
    }
    if "y" in inputs or not all(map(_paths, inputs.values())):
        named = [name if name in ("train", "y") else f"{name}={name}" for name in inputs]
        return f"mistakebound.{function.__name__}({', '.join([*named, *map(_keyword, options.items())])})"
    words = ["mistakebound", function.__name__, *_paths(inputs.pop("train"))]
    words += [
        word for name, given in inputs.items() for path in _paths(given) for word in (f"--{name}", path)
    ]
    return shlex.join([*words, *as_flags(options)])


def _differs(value: Any, default: Any) -> bool:
    if value is None or value is False or isinstance(value, Mapping):
        return bool(value) if isinstance(value, Mapping) else value is not default
    return as_list(value) not in ([], as_list(default))


def _paths(given: Any) -> list[str]:
    """The names of an input's files, none of them like a flag. Empty for rows in memory."""
    return as_arguments(paths_in(given))


def _keyword(option: tuple[str, Any]) -> str:
    name, value = option
    return f"{name}={os.fspath(value) if isinstance(value, os.PathLike) else value!r}"
