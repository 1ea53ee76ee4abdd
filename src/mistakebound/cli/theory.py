"""The commands `separable` and `bound`."""

import json
import logging
import os.path
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

import typer

from mistakebound.cli import options
from mistakebound.cli.options import ANY_FILE, flags
from mistakebound.data.options import ReadOptions
from mistakebound.errors import InputError
from mistakebound.tasks.options import Settings

app = typer.Typer()

_unweighted_input = flags(
    ReadOptions, *ANY_FILE, "target", "positive", "labels", "kinds", "drop", "id", "hash_bits"
)


@app.command()
@_unweighted_input
def separable(
    subject: Annotated[
        str,
        typer.Argument(
            metavar="FORMULA|FILE", help="A quoted formula such as 'a & ~b | c', or two-class data."
        ),
    ],
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Decide if a formula or a data file is linearly separable. The answer has a checked proof."""
    from mistakebound.report.theory import answers

    if _means_file(subject):
        from mistakebound.experiments.theory.files import separate_file

        _show(separate_file(subject, ReadOptions(**reading)), answers.print_separation, as_json)
        return
    from mistakebound.experiments.theory.formulas import answer_formula

    if reading:
        raise InputError(f"The input options are for files, but there is no file named {subject[:80]!r}.")
    answer = answer_formula(subject)
    if answer.variables == [subject]:
        logging.getLogger(__name__).warning(
            "There is no file named %r, so it was read as a formula.", subject
        )
    _show(answer, answers.print_formula, as_json)


@app.command()
@_unweighted_input
@flags(Settings, "scale", "fit_intercept")
def bound(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Two-class data, or - for standard input.")],
    epochs: Annotated[
        int | None,
        typer.Option("--epochs", min=1, help="The most passes. By default 1,000 on separable data, else 1."),
    ] = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Bound the perceptron's mistakes on a file, and count them."""
    from mistakebound.experiments.theory.files import bound_file
    from mistakebound.report.theory.answers import print_bound

    scale, fit_intercept = reading.pop("scale", None), reading.pop("fit_intercept", True)
    answer = bound_file(file, ReadOptions(**reading), scale=scale, epochs=epochs, fit_intercept=fit_intercept)
    _show(answer, print_bound, as_json)


def _means_file(subject: str) -> bool:
    """Whether it is a file, or is spelled like one and so should be reported as missing."""
    characters = set(subject)
    like_path = characters & set("./\\") and not characters & set("&|^¬∧∨⊕")
    # Path.exists raises an error on a formula too long to be a file's name.
    return subject == "-" or bool(like_path) or os.path.exists(subject)  # noqa: PTH110


def _show(answer: Any, print_words: Callable[[Any], None], as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(answer), indent=2))
    else:
        print_words(answer)
