"""The files of a report."""

from os import PathLike
from pathlib import Path

from mistakebound.experiments.results import CompareResult, CurvesResult, StudyResult
from mistakebound.report.document import Document
from mistakebound.report.experiment import describe
from mistakebound.report.files import write_file, write_json
from mistakebound.report.page import render_html
from mistakebound.report.tree import as_tree
from mistakebound.report.typeset import render_pdf


def write_reports(result: CompareResult | CurvesResult | StudyResult, folder: str | PathLike[str]) -> None:
    """Writes what the commands write for a result of `compare` or `curves`, making the folder if need be.

    A file there that is not from an earlier report is kept, and the new one gets a number: `report-2.pdf`.

    Examples
    --------
    >>> import os, tempfile
    >>> from sklearn.datasets import load_iris
    >>> from mistakebound import curves
    >>> result = curves(load_iris(return_X_y=True), learners=["averaged"], epochs=3)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_reports(result, folder)
    ...     sorted(os.listdir(folder))
    ['figures', 'report.html', 'report.pdf', 'results.json']
    """
    Path(folder).mkdir(parents=True, exist_ok=True)
    write_json(result, Path(folder))
    write_document(describe(result), Path(folder))


def write_document(document: Document, folder: Path) -> None:
    """Writes `report.html`, `report.pdf` and `figures/NAME.svg` into the folder."""
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    for picture in document.pictures:
        write_file(folder / "figures" / f"{picture.name}.svg", picture.svg.encode())
    tree = as_tree(document)
    write_file(folder / "report.html", render_html(tree).encode())
    write_file(folder / "report.pdf", render_pdf(tree))
