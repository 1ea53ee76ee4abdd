"""The command `train`."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from mistakebound.cli.console import progress_bar
from mistakebound.cli.options import flags
from mistakebound.data.options import ReadOptions
from mistakebound.tasks.options import Settings
from mistakebound.training.options import RunOptions

app = typer.Typer()


@app.command()
@flags(RunOptions)
@flags(ReadOptions)
@flags(Settings)
def train(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Labelled rows; - is standard input.")],
    model: Annotated[Path, Option("--model", metavar="MODEL", help="Where to save the model.")],
    verbose: Annotated[bool, Option("--verbose", help="Also show each trial and each epoch.")] = False,
    **options: Any,
) -> None:
    """Train a model on files of any size. It chooses its features and learner, unless you name a learner."""
    from mistakebound.evaluation.commands import commands_of
    from mistakebound.models.file import opened_any
    from mistakebound.report.choice import print_choice
    from mistakebound.report.models import print_trained
    from mistakebound.trainer import train as train_model

    if verbose:
        logging.getLogger("mistakebound").setLevel(logging.DEBUG)
    with kill_as_interrupt(), progress_bar() as progress:
        trained = train_model(files, model=model, progress=progress, **options)
    with opened_any(trained) as parts:
        print_trained(commands_of(parts), model)
        if verbose and parts.record:
            print_choice(parts.record, files, options | {"model": model})


@contextmanager
def kill_as_interrupt() -> Iterator[None]:
    """Let `kill` or a hang-up leave a checkpoint, as Ctrl-C does. `nohup` still works."""
    numbers = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) != signal.SIG_IGN]
    before = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
