"""The arguments that `compare` and `curves` share, and a call of either spelled as a command."""

import inspect
import os
import shlex
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

from mistakebound.data.inputs import paths_in
from mistakebound.data.options import ReadOptions
from mistakebound.errors import InputError
from mistakebound.features.options import FeatureOptions
from mistakebound.options import as_arguments, as_flags, as_list, given
from mistakebound.tasks.options import MAX_SEED
from mistakebound.tasks.registry import TASKS

MAX_REPEATS = 1000
_INPUTS = ("train", "y", "dev", "test")
_WITHOUT_EFFECT = ("progress", "threads")


def seeds_from(seed: int, repeats: int) -> tuple[int, ...]:
    if not isinstance(seed, Integral) or not 0 <= seed <= MAX_SEED:
        raise InputError(f"--seed takes a whole number from 0 to {MAX_SEED}, not {seed!r}.")
    if repeats > MAX_REPEATS:
        raise InputError(f"--repeats {repeats} is past the limit of {MAX_REPEATS:,}.")
    return tuple((int(seed) + repeat) % (MAX_SEED + 1) for repeat in range(repeats))


def reading_and_features(
    keywords: Mapping[str, Any], class_weight: Any, metric: str | None = None
) -> tuple[ReadOptions, FeatureOptions]:
    """Class weights or a metric tell the task, unless it is named."""
    reading = {name: value for name, value in keywords.items() if not hasattr(FeatureOptions, name)}
    owners = [name for name, task in TASKS.items() if metric in task.metrics]
    if reading.get("task") is None and (owners or class_weight is not None):
        reading["task"] = owners[0] if owners else "classify"
    return ReadOptions(**reading), FeatureOptions(**given(FeatureOptions, keywords))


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
    for name, files in inputs.items():
        for path in _paths(files):
            words += [f"--{name}", path]
    return shlex.join([*words, *as_flags(options)])


def _differs(value: Any, default: Any) -> bool:
    if isinstance(value, Mapping):
        return bool(value)
    if value is None or value is False:
        return value is not default
    return as_list(value) not in ([], as_list(default))


def _paths(files: Any) -> list[str]:
    """The names of an input's files, none of them like a flag. Empty for rows in memory."""
    return as_arguments(paths_in(files))


def _keyword(option: tuple[str, Any]) -> str:
    name, value = option
    return f"{name}={os.fspath(value) if isinstance(value, os.PathLike) else value!r}"
