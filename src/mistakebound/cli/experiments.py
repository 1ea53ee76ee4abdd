"""The commands `study`, `compare` and `curves`."""

import logging
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from mistakebound.cli import options
from mistakebound.cli.console import progress_bar
from mistakebound.cli.options import flags
from mistakebound.data.options import ReadOptions
from mistakebound.errors import InputError, quoted
from mistakebound.features.options import FeatureOptions
from mistakebound.options import pairs, parameter_value
from mistakebound.tasks.options import Settings

if TYPE_CHECKING:
    from mistakebound.data.named import Dataset

app = typer.Typer()
logger = logging.getLogger(__name__)

STUDIES = ("phishing", "fashion-mnist", "digits", "theory")
REPORTS = Path("reports")
_INIT_SCALE = "Draw the first weights from (-S, S)."
_SHARED = ("shuffle", "fit_intercept", "class_weight", "scale")

# Names stay text, as a `Path` would turn "./-" into standard input.
Train = Annotated[
    list[str], Argument(metavar="TRAIN...", help="The training files, or - for standard input.")
]
Dev = Annotated[list[str] | None, Option(metavar="FILE", help="Rows to choose the epoch on. Else split off.")]
Test = Annotated[list[str] | None, Option(metavar="FILE", help="Rows to test on. Else split off.")]
HeldOutLabels = Annotated[Path | None, Option(metavar="FILE", help="Like --labels, for those rows.")]
Repeats = Annotated[
    int, Option(metavar="N", min=1, help="Run this many seeds, and show their mean and spread.")
]
Threads = Annotated[
    int | None, Option(metavar="N", min=1, help="Fits to run at once. By default, one for each core.")
]
Time = Annotated[
    str | None,
    Option(
        metavar="COLUMN", help="Split off the newest rows. By default, by a date that they are sorted by."
    ),
]
IndependentRows = Annotated[
    bool, Option("--independent-rows", help="Equal rows are no copies, so a split may part them.")
]
Out = Annotated[Path, Option(metavar="DIR", help="Where results.json and the reports go.")]


@app.command()
def study(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help=f"{', '.join(STUDIES)}. By default, all that have data.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="DIR", help="Look here first for the data.")] = None,
    download: Annotated[bool, Option("--download", help="Fetch data that is not on this machine.")] = False,
    out: Annotated[Path, Option(metavar="DIR", help="Each study writes into DIR/NAME.")] = REPORTS,
    repeats: Repeats = 1,
    seed: options.Seed = 0,
    threads: Threads = None,
) -> None:
    """Run a ready-made experiment, and write its report."""
    if name not in (None, *STUDIES):
        raise InputError(f"There is no study {quoted(name)}. Choose from {', '.join(STUDIES)}.")
    from mistakebound.data.named import DATASETS, find
    from mistakebound.experiments import studies

    settings = {"repeats": repeats, "seed": seed, "threads": threads}
    names = [name] if name else STUDIES
    found = {each: find(each, data) for each in names if each in DATASETS}
    # Those with data go first, so that neither a question nor a failed download holds them up.
    for each in sorted(names, key=lambda each: each in found and not found[each]):
        if each == "theory":
            _study_theory(out / each, seed)
        elif each == "digits":
            _run(partial(studies.digits, out / each / "data", **settings), out / each)
        elif dataset := found[each] or _fetch(each, download, required=bool(name)):
            _run(partial(studies.ON_NAMED_DATA[each], dataset, **settings), out / each)


@app.command()
@flags(ReadOptions)
@flags(FeatureOptions)
@flags(Settings, *_SHARED)
def compare(
    train: Train,
    dev: Dev = None,
    test: Test = None,
    folds: Annotated[
        str, Option(metavar="DIR|K", help="A folder with a file for each fold, or a number.")
    ] = "5",
    learners: options.Learners = None,
    grid: Annotated[
        list[str] | None,
        Option(metavar="NAME=A,B", help="Values to try, as in eta0=1,0.1 or, for one learner, pa.C=1,inf."),
    ] = None,
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="What to rank by: accuracy, balanced-accuracy, f1 or auc; rmse, mae or r2.",
            show_default="accuracy; rmse",
        ),
    ] = None,
    cv_epochs: Annotated[
        int, Option(metavar="N", min=1, help="Passes over the rows in cross-validation.")
    ] = 10,
    epochs: options.Epochs = 20,
    init_scale: Annotated[
        float | None, Option(metavar="S", min=0, help=_INIT_SCALE, show_default="0.01; 0 for numbers")
    ] = None,
    time: Time = None,
    independent_rows: IndependentRows = False,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="Save the best model, as it was tested.")
    ] = None,
    dev_labels: HeldOutLabels = None,
    test_labels: HeldOutLabels = None,
    repeats: Repeats = 1,
    seed: options.Seed = 0,
    threads: Threads = None,
    out: Out = REPORTS,
    **reading: Any,
) -> None:
    """Find the best learner. Each is tuned by cross-validation and tested once."""
    arguments = _as_in_python(locals())
    arguments["folds"] = int(folds) if folds.isdecimal() else folds
    arguments["grid"] = {
        name: [parameter_value(value.strip()) for value in values.split(",")]
        for name, values in pairs("--grid", grid or [], "PARAMETER=A,B,...").items()
    }
    from mistakebound.experiments.compare import compare

    _run(partial(compare, **arguments), out)


@app.command()
@flags(ReadOptions)
@flags(FeatureOptions)
@flags(Settings, "params", *_SHARED)
def curves(
    train: Train,
    test: Test = None,
    learners: options.Learners = None,
    mistake_epochs: Annotated[
        int, Option(metavar="N", min=1, help="Passes in which mistakes are counted.")
    ] = 50,
    epochs: options.Epochs = 20,
    sizes: Annotated[int, Option(metavar="N", min=1, help="Also train on 1/N, 2/N, ... of the rows.")] = 12,
    init_scale: Annotated[float, Option(metavar="S", min=0, help=_INIT_SCALE)] = 0.0,
    time: Time = None,
    independent_rows: IndependentRows = False,
    test_labels: HeldOutLabels = None,
    repeats: Repeats = 1,
    seed: options.Seed = 0,
    threads: Threads = None,
    out: Out = REPORTS,
    **reading: Any,
) -> None:
    """Show how learners improve with more epochs and with more rows."""
    arguments = _as_in_python(locals())
    from mistakebound.experiments.curves import curves

    _run(partial(curves, **arguments), out)


def _as_in_python(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if name not in ("out", "reading")} | flags["reading"]


def _run(experiment: Callable[..., Any], folder: Path) -> None:
    from mistakebound.report.terminal import print_result
    from mistakebound.report.write import write_reports

    _run_and_report(experiment, write_reports, print_result, folder)


def _study_theory(folder: Path, seed: int) -> None:
    from mistakebound.experiments.theory.study import study_theory
    from mistakebound.report.theory.study import print_summary, write_study

    _run_and_report(partial(study_theory, seed=seed), write_study, print_summary, folder)


def _run_and_report(
    experiment: Callable[..., Any],
    write: Callable[[Any, Path], None],
    show: Callable[[Any], None],
    folder: Path,
) -> None:
    options.make_report_folder(folder)
    with progress_bar() as progress:
        result = experiment(progress=progress)
        progress("Writing the reports", 0, None)
        write(result, folder)
    show(result)
    logger.info("Wrote the results as JSON, the report as HTML and PDF, and its figures to %s.", folder)


def _fetch(name: str, allowed: bool, required: bool) -> "Dataset | None":
    """Download a study's data if the user wants that, or else say how to."""
    from mistakebound.data.named import DATASETS, download

    listing, absent = DATASETS[name], f"The data of the study {name} is not on this machine."
    question = f"{absent} Download it ({listing.megabytes} MB) from {listing.url}?"
    if allowed or (_at_a_terminal() and typer.confirm(question, err=True)):
        with progress_bar() as progress:
            return download(name, progress)
    advice = f"{absent} Name its folder with --data, or run:\n  mistakebound study {name} --download"
    if required:
        raise InputError(advice)
    logger.info(advice)
    return None


def _at_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()
