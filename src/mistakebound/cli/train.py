"""The command `train`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from mistakebound.cli import options
from mistakebound.cli.console import progress_bar
from mistakebound.cli.reading import reading_flags

app = typer.Typer()
LEARNERS = (
    "perceptron, dynamic, margin, averaged, aggressive, pa, pa-on-mistakes, voted, arow, kernel, winnow"
)

Files = Annotated[list[str], Argument(metavar="FILE...", help="Labelled rows; - is standard input.")]
ModelOut = Annotated[Path, Option("--model", metavar="MODEL", help="Where to save the model.")]
Learner = Annotated[str | None, Option(metavar="NAME", help=f"One of {LEARNERS}.", show_default="averaged")]
Dev = Annotated[
    list[str] | None,
    Option(metavar="FILE", help="Rows to score after each epoch; --param n_iter_no_change=N stops on them."),
]
Calibrate = Annotated[
    bool | None, Option("--calibrate/--no-calibrate", help="Hold out rows, and fit probabilities on them.")
]
Threshold = Annotated[
    float | None, Option(metavar="P", help="Predict the second of two classes from this probability on.")
]
From = Annotated[Path | None, Option("--from", metavar="OLD", help="Train this model further, on new rows.")]
KeepAverage = Annotated[bool, Option("--keep-average", help="With --from, do not restart the average.")]
Resume = Annotated[bool, Option("--resume", help="Finish the run that was saving to MODEL.")]
CheckpointEvery = Annotated[
    float | None,
    Option(
        metavar="SECONDS",
        min=0,
        help="The time between checkpoints.",
        show_default="60; an epoch on a cluster",
    ),
]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, or local to start one here.")
]
Shards = Annotated[
    int | None,
    Option(metavar="N", help="How many parts learn side by side.", show_default="one a file; 4 of one"),
]


@app.command()
@reading_flags()
def train(
    files: Files,
    model: ModelOut,
    learner: Learner = None,
    params: options.Params = None,
    epochs: options.EpochsOrDefault = None,
    seed: options.SeedOrDefault = None,
    no_shuffle: options.NoShuffle = False,
    no_intercept: options.NoIntercept = False,
    class_weight: options.ClassWeight = None,
    scale: options.Scale = None,
    dev: Dev = None,
    calibrate: Calibrate = None,
    threshold: Threshold = None,
    from_: From = None,
    keep_average: KeepAverage = False,
    resume: Resume = False,
    checkpoint_every: CheckpointEvery = None,
    cluster: Cluster = None,
    shards: Shards = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Train a model on files of any size. The default is 10 shuffled epochs of the averaged perceptron."""
    from mistakebound.report.models import print_trained
    from mistakebound.trainer import train as train_model

    with _kill_as_interrupt(), progress_bar() as progress:
        trained = train_model(
            files,
            dev=dev or None,
            model=model,
            learner=learner,
            params=options.parameters(params),
            epochs=epochs,
            seed=seed,
            shuffle=False if no_shuffle else None,
            fit_intercept=False if no_intercept else None,
            class_weight=options.class_weights(class_weight),
            scale=scale,
            calibrate=calibrate,
            threshold=threshold,
            from_=from_,
            keep_average=keep_average,
            resume=resume,
            checkpoint_every=checkpoint_every,
            cluster=cluster,
            shards=shards,
            progress=progress,
            **reading,
        )
    print_trained(trained, model)


@contextmanager
def _kill_as_interrupt() -> Iterator[None]:
    """Let a scheduler's polite `kill` leave a checkpoint, as Ctrl-C does."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
