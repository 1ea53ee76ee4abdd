"""What Typst sets: the PDF, and the formulas of the HTML page. Data reaches it only as JSON."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import typst

TEMPLATES = Path(__file__).with_name("templates")


def render_pdf(tree: dict[str, Any]) -> bytes:
    return _compile("report.typ", tree, "pdf")


def render_formulas(formulas: Sequence[dict[str, str]]) -> list[str]:
    """An SVG for each `Math` or `Equation` of a tree, at 10 points. A `Math`'s baseline is half-way up."""
    pages = _compile("formulas.typ", formulas, "svg") if formulas else []
    return [page.decode() for page in (pages if isinstance(pages, list) else [pages])]


def _compile(template: str, data: object, output_format: Any) -> Any:
    inputs = {"data": json.dumps(data, allow_nan=False)}
    return typst.compile(TEMPLATES / template, format=output_format, font_paths=_fonts(), sys_inputs=inputs)


@cache
def _fonts() -> typst.Fonts:
    """Typst's own, the one that the figures were measured in, and the system's for other scripts."""
    return typst.Fonts(font_paths=[Path(matplotlib.get_data_path(), "fonts", "ttf")])
