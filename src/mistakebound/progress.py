"""How long work tells its caller where it is, and a bar for notebooks."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import Any, Protocol

SECONDS_APART = 0.2  # between a notebook's updates


class Progress(Protocol):
    def __call__(self, stage: str, done: float, total: float | None, note: str = "") -> None:
        """`done` of `total` units of `stage` are finished. A stream's total may be unknown."""


def quiet(stage: str, done: float, total: float | None, note: str = "") -> None:
    """The progress callback that shows nothing."""


def is_in_notebook() -> bool:
    return "ipykernel" in sys.modules


@contextmanager
def notebook_bar() -> Iterator[Progress]:
    """One that goes when the work is done."""
    from IPython.display import display

    handle: Any = display({"text/plain": ""}, raw=True, display_id=True)
    last_shown = 0.0

    def show(stage: str, done: float, total: float | None, note: str = "") -> None:
        nonlocal last_shown
        if time.monotonic() - last_shown >= SECONDS_APART:
            last_shown, share = time.monotonic(), f' value="{done / total:.3f}"' if total else ""
            html = f"<progress{share}></progress> {escape(stage)} {escape(note)}"
            handle.update({"text/html": html, "text/plain": stage}, raw=True)

    try:
        yield show if handle else quiet
    finally:
        if handle:
            handle.update({"text/plain": ""}, raw=True)
