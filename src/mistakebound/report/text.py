"""Long names made short, and the small change of English sentences."""

from collections.abc import Iterable, Sequence
from typing import SupportsFloat

from mistakebound.errors import visible
from mistakebound.words import counted as counted, shortened as shortened


def signed(number: SupportsFloat) -> str:
    """Two decimals and a true minus sign."""
    return f"{float(number):z.2f}".replace("-", "−")


def listed(items: Iterable[str]) -> str:
    """
    >>> listed("abc")
    'a, b and c'
    """
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def short_names(names: Sequence[str], width: int) -> list[str]:
    """Names for a figure. Those that shortening would make alike get their position in front.

    >>> short_names(["south", "north 1 field", "north 2 field"], 9)
    ['south', '2. nor…ld', '3. nor…ld']
    """
    short = [shortened(visible(name), width) for name in names]
    numbered = (
        f"{k}. {shortened(visible(name), width - len(str(k)) - 2)}" for k, name in enumerate(names, 1)
    )
    return [name if short.count(name) == 1 else other for name, other in zip(short, numbered, strict=True)]


def quoted(label: str) -> str:
    return f"“{shortened(label, 60)}”"
