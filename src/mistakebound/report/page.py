"""A report as one HTML file, which loads nothing and runs nothing."""

import base64
import re
from collections.abc import Iterator
from typing import Any

import jinja2

from mistakebound.report.typeset import TEMPLATES, render_formulas

_POINTS_PER_EM = 10


def render_html(tree: dict[str, Any]) -> str:
    # Pictures of formulas look alike everywhere, whereas MathML needs a font that many phones lack.
    formulas = {(node["kind"], node["source"]): node for node in _formulas(tree)}
    drawn = dict(zip(formulas, render_formulas(list(formulas.values())), strict=True))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(data_url=_data_url, ems=_ems)
    return environment.get_template("report.html").render(tree, formulas=drawn)


def _formulas(node: Any) -> Iterator[dict[str, str]]:
    if isinstance(node, dict) and node["kind"] in ("Math", "Equation"):
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _formulas(child)


def _data_url(svg: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _ems(svg: str, side: str) -> float:
    """A picture's "width" or "height"."""
    points = re.findall(rf'<svg[^>]*\s{side}="([\d.]+)pt"', svg)[0]
    return round(float(points) / _POINTS_PER_EM, 2)
