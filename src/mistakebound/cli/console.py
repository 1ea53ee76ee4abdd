"""Standard error: notices, errors and the progress bar."""

import io
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from mistakebound.progress import Progress, quiet

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str) -> None:
    # Messages quote the user's data, which must not drive the terminal.
    line = _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
    try:
        print(line, file=sys.stderr, flush=True)
    except OSError:  # A run is worth finishing even if nobody can read its notices.
        sys.stderr = io.StringIO()


def show_error(message: str) -> None:
    say(f"Error: {message}")


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def show_notices() -> None:
    """Print what the library logs: warnings, and what it chose on the user's behalf."""
    logger = logging.getLogger("mistakebound")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Notices()]


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A callback that draws one bar at a terminal and clears it at the end."""
    if not sys.stderr.isatty():
        yield quiet
        return
    from rich import progress as bars
    from rich.console import Console

    from mistakebound.engine.jit import compilation_as_progress

    console = Console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.fields[note]}", markup=False),
    )
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None, note="")

        def update(stage: str, done: float, total: float | None, note: str = "") -> None:
            bar.update(task, description=stage, completed=done, note=note)
            bar.tasks[0].total = total  # `update` would take None for no change.

        with compilation_as_progress(update):
            yield update
