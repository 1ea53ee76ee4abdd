"""The one kind of error that is the user's to mend."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad data, a bad file or a bad option. The message names the place, the cause and any fix."""


def quoted(value: object) -> str:
    """A piece of the user's input, made short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listed(values: Iterable[object], most: int = 8) -> str:
    """The first few of `values`, quoted."""
    items = list(values)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + more
