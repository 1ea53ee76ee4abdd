"""What Typst sets: the PDF, and the formulas of the HTML page. Data reaches it only as JSON."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib
import typst

from mistakebound.models.atomic import in_temporary_folder

TEMPLATES = Path(__file__).with_name("templates")


def render_pdf(tree: dict[str, Any]) -> bytes:
    return _compile("report.typ", tree, "pdf")


def render_formulas(formulas: Sequence[dict[str, str]]) -> list[str]:
    """An SVG for each `Math` or `Equation` of a tree, at 10 points. A `Math`'s axis is half-way up."""
    pages = _compile("formulas.typ", formulas, "svg") if formulas else []
    return [page.decode() for page in (pages if isinstance(pages, list) else [pages])]


def _compile(template: str, data: object, output_format: Any) -> Any:
    # Typst gets the font that the figures were measured in, but not the rest of Matplotlib's folder:
    # one font there has a blank box for every character, and would hide the system's own for other scripts.
    with in_temporary_folder(), TemporaryDirectory() as fonts:
        for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"):
            shutil.copyfile(Path(matplotlib.get_data_path(), "fonts", "ttf", name), Path(fonts, name))
        inputs = {"data": json.dumps(data, allow_nan=False)}
        return typst.compile(
            TEMPLATES / template, format=output_format, font_paths=[Path(fonts)], sys_inputs=inputs
        )
