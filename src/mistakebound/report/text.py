"""Long names made short, and numbers and lists as a sentence has them."""

import math
from collections.abc import Iterable, Sequence
from typing import SupportsFloat

from mistakebound.errors import visible
from mistakebound.words import shortened


def signed(number: SupportsFloat) -> str:
    """Two decimals and a true minus sign."""
    return f"{float(number):z.2f}".replace("-", "−")


def significant(number: float) -> str:
    """Four digits, or all before the point.

    >>> [significant(number) for number in (46390.2, -2.17649, 0.00230812, 0, 3e-12)]
    ['46,390', '−2.176', '0.002308', '0', '3.000e−12']
    """
    if number == 0 or not math.isfinite(number):
        text = f"{number:z.0f}"
    elif 1e-4 <= abs(number) < 1e12:
        text = f"{number:,.{max(0, 3 - math.floor(math.log10(abs(number))))}f}"
    else:
        text = f"{number:.3e}"
    return text.replace("-", "−").replace("inf", "∞")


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


def answer(label: str | float) -> str:
    """A class or a number, as a sentence names it."""
    return quoted(label) if isinstance(label, str) else significant(label)


def quoted(label: str) -> str:
    return f"“{shortened(label, 60)}”"
