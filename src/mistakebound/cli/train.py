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
from mistakebound.training.options import RunOptions, Settings

app = typer.Typer()


@app.command()
@flags(RunOptions)
@flags(ReadOptions)
@flags(Settings)
def train(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Labelled rows; - is standard input.")],
    model: Annotated[Path, Option("--model", metavar="MODEL", help="Where to save the model.")],
    **options: Any,
) -> None:
    """Train a model on files of any size. The default is 10 shuffled epochs of the averaged perceptron."""
    from mistakebound.models.model import Model
    from mistakebound.report.choice import print_choice
    from mistakebound.report.models import print_trained
    from mistakebound.trainer import train as train_model

    with kill_as_interrupt(), progress_bar() as progress:
        trained = train_model(files, model=model, progress=progress, **options)
    print_trained(trained, model)
    if isinstance(trained, Model) and "auto" in trained.training:
        print_choice(trained, files, options | {"model": model})
    elif isinstance(trained, Model) and not options.keys() & {"from_", "resume", "tiles", "char_ngrams"}:
        logging.getLogger(__name__).info(
            "Add --auto to have features and a learner chosen, which is often more accurate."
        )


@contextmanager
def kill_as_interrupt() -> Iterator[None]:
    """Let a scheduler's polite `kill` leave a checkpoint, as Ctrl-C does."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
