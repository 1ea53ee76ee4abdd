"""The files of a report."""

from os import PathLike
from pathlib import Path

from mistakebound.experiments.json_form import write_json
from mistakebound.experiments.results import CompareResult, CurvesResult, StudyResult
from mistakebound.report.document import Document
from mistakebound.report.experiment import describe
from mistakebound.report.page import render_html
from mistakebound.report.tree import as_tree
from mistakebound.report.typeset import render_pdf


def write_reports(result: CompareResult | CurvesResult | StudyResult, folder: str | PathLike[str]) -> None:
    """Writes what the commands write for a result of `compare` or `curves`, making the folder if need be.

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
        (folder / "figures" / f"{picture.name}.svg").write_text(picture.svg, encoding="utf-8")
    tree = as_tree(document)
    (folder / "report.html").write_text(render_html(tree), encoding="utf-8")
    (folder / "report.pdf").write_bytes(render_pdf(tree))
