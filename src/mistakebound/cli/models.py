"""The commands that use a model: `predict`, `evaluate`, `inspect` and `export`."""

import json
import logging
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from mistakebound.cli import options
from mistakebound.cli.console import progress_bar
from mistakebound.cli.options import ANY_FILE, flags
from mistakebound.data.options import ReadOptions
from mistakebound.errors import InputError, visible
from mistakebound.tasks.options import PredictOptions

app = typer.Typer()
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Files = Annotated[list[str], Argument(metavar="FILE...", help="The rows; - is standard input.")]


@app.command()
@flags(ReadOptions, "id", "first_index", *ANY_FILE)
@flags(PredictOptions)
def predict(model: ModelFile, files: Files, **asked: Any) -> None:
    """Print an answer for each row. With more columns, the lines are CSV. A tagger fills in its input."""
    from mistakebound.evaluation.commands import commands_of
    from mistakebound.models.file import opened_any

    with opened_any(model) as trained:
        texts = commands_of(trained).predicted_text(files, asked)
        for text in map(_for_a_terminal, texts) if sys.stdout.isatty() else texts:
            sys.stdout.buffer.write(text)
            sys.stdout.buffer.flush()  # If the reader has gone, Typer ends the command quietly.


@app.command()
@flags(ReadOptions, "target", "label_separator", "labels", "id", "first_index", *ANY_FILE)
def evaluate(
    model: ModelFile,
    files: Files,
    threshold: Annotated[
        float | None, Option(metavar="P", help="Try this threshold on the second class, or on each label.")
    ] = None,
    keep: Annotated[bool, Option("--save", help="Save that threshold in MODEL.")] = False,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Score a model on labelled rows. Gives its task's measures, beside a baseline's."""
    from mistakebound.evaluation.commands import evaluate as evaluate_model
    from mistakebound.model import load, save
    from mistakebound.report.models import print_evaluation

    if keep and threshold is None:
        raise InputError("--save goes with --threshold.")
    trained: Any = load(model) if keep else model
    with progress_bar() as progress:
        result = evaluate_model(trained, files, threshold=threshold, progress=progress, **reading)
    if keep:
        trained.threshold = threshold
        save(trained, model)
        logging.getLogger(__name__).info("Saved the threshold %s in %s.", threshold, model)
    (_print_json if as_json else print_evaluation)(result)


@app.command()
def inspect(
    model: ModelFile,
    top: Annotated[int, Option(metavar="N", min=0, help="How many features to name for each class.")] = 10,
    as_json: options.Json = False,
) -> None:
    """Show what a model rests on, and how it was chosen and trained."""
    from mistakebound.evaluation.commands import inspect as inspect_model
    from mistakebound.report.models import print_inspection

    (_print_json if as_json else print_inspection)(inspect_model(model, top=top))


@app.command()
def export(
    model: ModelFile,
    file: Annotated[Path, Argument(metavar="FILE.onnx", help="Where to write.")],
    float64: Annotated[bool, Option("--float64", help="Take a matrix as float64, not float32.")] = False,
) -> None:
    """Write a linear model as ONNX, with its scaling and categories."""
    from mistakebound.models.export import export_onnx
    from mistakebound.models.file import opened

    if file.is_file() and file.stat().st_size and (file.suffix.lower() != ".onnx" or file.samefile(model)):
        raise InputError(f"{file} is not an ONNX file, so it is not overwritten. Choose another name.")
    with opened(model, warn=False) as trained:
        export_onnx(trained, file, float64=float64)


def _for_a_terminal(text: bytes) -> bytes:
    return re.sub(r"[^\t\r\n]+", lambda found: visible(found[0]), text.decode()).encode()


def _print_json(result: dict[str, Any]) -> None:
    """A confusion matrix goes last and row by row, as it may have millions of cells."""
    confusion = result.pop("confusion", None)
    text = json.dumps(result, indent=2, allow_nan=False)
    if confusion is not None:
        print(text.removesuffix("\n}") + ',\n  "confusion": [')
        for number, row in enumerate(confusion, 1):
            print(f"    {json.dumps(row)}{',' * (number < len(confusion))}")
        text = "  ]\n}"
    print(text)
