"""The command `stream`."""

import json
import logging
import shlex
import sys
from contextlib import nullcontext
from functools import partial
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
    resume: Annotated[
        bool, Option("--resume", help="Go on from MODEL or its newer checkpoint, if there is either.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a MODEL that exists.")] = False,
    auto: Annotated[
        bool, Option("--auto", help="Learn interactions, and suit the pace to the drift, untuned.")
    ] = False,
    delay: Annotated[int, Option(metavar="N", min=0, help="Learn each label N rows late.")] = 0,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write a report of the score over time.")] = None,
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
    from mistakebound.live.saving import Saver, claimed, origin
    from mistakebound.live.stream import Stream, model_for

    params, reading = options.pop("params", None), ReadOptions(**options)
    with claimed(model) if model else nullcontext(), kill_as_interrupt():
        old = origin(model, old, resume=resume, overwrite=overwrite)
        saver = Saver(model, checkpoint_every, old) if model else None
        if out:
            make_report_folder(out)
        run = Stream(model_for(old, learner, params, auto, reading), files, reading, delay)
        try:
            run.run((lambda *_: None) if as_json else partial(_print_answers, run), saver)
        except KeyboardInterrupt:  # The usual end of an endless stream.
            _conclude(run, out, as_json, context.obj)
            raise
    _conclude(run, out, as_json, context.obj)


def _print_answers(run: "Stream", answers: list[Any], ids: Any) -> None:
    from mistakebound.tasks.output import csv_cell, inert

    cells = ["" if answer is None else run.spelled(answer) for answer in answers]
    if ids is None:
        lines = [f"{inert(cell)}\n" for cell in cells]
    else:
        lines = [f"{csv_cell(id)},{csv_cell(cell)}\n" for id, cell in zip(ids, cells, strict=True)]
    sys.stdout.buffer.write("".join(lines).encode())
    sys.stdout.buffer.flush()


def _conclude(run: "Stream", out: Path | None, as_json: bool, arguments: list[str]) -> None:
    from mistakebound.report.stream import summary_lines, write_stream_report

    if out:
        write_stream_report(run, shlex.join(["mistakebound", *arguments]), out)
        logging.getLogger(__name__).info(
            "Wrote results.json, report.html, report.pdf and figures to %s.", out
        )
    if as_json:
        print(json.dumps(run.summary(), indent=2))
    else:
        say("\n".join(summary_lines(run)))  # Standard output has one line for each row, and no other.
