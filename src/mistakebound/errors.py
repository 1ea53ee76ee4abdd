"""The one kind of error that is the user's to mend, and users' text made fit for a message."""

import re
import shlex
from collections.abc import Iterable

from mistakebound.keywords import for_caller

# Control codes, line separators, overrides of the writing direction, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class InputError(ValueError):
    """Bad data, a bad file or a bad option. The message names the place, the cause and any fix."""

    def __str__(self) -> str:
        return for_caller(super().__str__())


def quoted(value: object) -> str:
    """A piece of the user's input, made short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def typed(name: object) -> str:
    """A column's name as a command line must have it."""
    return shlex.quote(str(name))


def listed(values: Iterable[object], most: int = 8) -> str:
    """The first few of `values`, quoted."""
    items = list(values)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + more


def spelled(labels: Iterable[object]) -> str:
    """The first few labels as Python spells them, for where 1 and "1" differ."""
    names = list(map(repr, labels))
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def visible(text: object) -> str:
    r"""The text with each unprintable character spelled out.

    >>> print(visible("größe\x1b[2J"))
    größe\x1b[2J
    """
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))
