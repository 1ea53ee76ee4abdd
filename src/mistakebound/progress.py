"""How long work tells its caller where it is, without printing."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, stage: str, done: float, total: float | None, note: str = "") -> None:
        """`done` of `total` units of `stage` are finished. A stream's total may be unknown."""


def quiet(stage: str, done: float, total: float | None, note: str = "") -> None:
    """The progress callback that shows nothing."""
