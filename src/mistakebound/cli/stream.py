"""The command `stream`."""

import json
import logging
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from mistakebound.cli.console import say
from mistakebound.cli.models import Files
from mistakebound.cli.options import flags, make_report_folder
from mistakebound.cli.train import kill_as_interrupt
from mistakebound.data.options import ReadOptions
from mistakebound.tasks.options import LEARNERS, Settings

if TYPE_CHECKING:
    from mistakebound.live.stream import Stream

app = typer.Typer()


@app.command()
@flags(ReadOptions)
@flags(Settings, "params")
def stream(
    context: typer.Context,
    files: Files,
    model: Annotated[Path | None, Option("--model", metavar="MODEL", help="Where to save the model.")] = None,
    old: Annotated[Path | None, Option("--from", metavar="OLD", help="Go on from this model.")] = None,
    auto: Annotated[
        bool, Option("--auto", help="Learn interactions, and suit the pace to the drift, untuned.")
    ] = False,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write a report of accuracy over time.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print only the summary, as JSON.")] = False,
    checkpoint_every: Annotated[
        float, Option(metavar="SECONDS", min=0, help="The time between checkpoints.")
    ] = 60,
    learner: Annotated[
        str | None, Option(metavar="NAME", help=f"One of {LEARNERS}.", show_default="pa")
    ] = None,
    **options: Any,
) -> None:
    """Predict each row and then learn it. Prints each prediction at once, and a summary at the end."""
    from mistakebound.live.stream import Stream, model_for
    from mistakebound.training.checkpoints import Checkpoints

    params, reading = options.pop("params", None), ReadOptions(**options)
    checkpoints = Checkpoints(model, checkpoint_every, old) if model else None
    if out:
        make_report_folder(out)
    with kill_as_interrupt():
        run = Stream(model_for(old, learner, params, auto, reading), files, reading)
        try:
            run.run((lambda *_: None) if as_json else _print_answers, checkpoints)
        except KeyboardInterrupt:  # The usual end of an endless stream.
            _conclude(run, model, out, as_json, context.obj)
            raise
    _conclude(run, model, out, as_json, context.obj)


def _print_answers(labels: list[Any], ids: Any) -> None:
    from mistakebound.tasks.output import csv_cell, inert

    cells = ["" if label is None else label for label in labels]
    if ids is None:
        lines = [f"{inert(label)}\n" for label in cells]
    else:
        lines = [f"{csv_cell(id)},{csv_cell(label)}\n" for id, label in zip(ids, cells, strict=True)]
    sys.stdout.buffer.write("".join(lines).encode())
    sys.stdout.buffer.flush()


def _conclude(
    run: "Stream", model: Path | None, out: Path | None, as_json: bool, arguments: list[str]
) -> None:
    from mistakebound.report.stream import summary_lines, write_stream_report

    result, log = run.tally.summary(), logging.getLogger(__name__)
    if model and not run.model.task.is_empty:
        log.info("Saved %s.", model)
    if out:
        write_stream_report(run, shlex.join(["mistakebound", *arguments]), out)
        log.info("Wrote results.json, report.html, report.pdf and figures to %s.", out)
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        say("\n".join(summary_lines(result)))  # Standard output has one line for each row, and no other.
