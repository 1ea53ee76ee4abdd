"""Argument checks that the experts and the squares share."""

from numbers import Integral
from typing import Any

from mistakebound.errors import InputError


def check_count(name: str, value: Any, most: int) -> int:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}.")
    return int(value)


def check_label(label: Any) -> None:
    if label not in (-1, 1):
        raise InputError(f"A label must be -1 or +1, not {label!r}.")
