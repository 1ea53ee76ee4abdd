"""The public `compare` and `curves`, whose results a notebook shows as tables."""

from collections.abc import Callable
from functools import wraps
from html import escape
from typing import ParamSpec, TypeVar

from mistakebound.experiments import compare as comparing, curves as tracing, results
from mistakebound.report import tables
from mistakebound.report.document import Table, Text, plain
from mistakebound.report.finding import finding
from mistakebound.report.parts import Part

Arguments = ParamSpec("Arguments")
Shown = TypeVar("Shown", bound=results.Result)


class CompareResult(results.CompareResult):
    def _repr_html_(self) -> str:
        return _as_html(self)


class CurvesResult(results.CurvesResult):
    def _repr_html_(self) -> str:
        return _as_html(self)


def _returning(
    shown: type[Shown], experiment: Callable[Arguments, results.Result]
) -> Callable[Arguments, Shown]:
    @wraps(experiment, assigned=("__name__", "__qualname__", "__doc__", "__annotations__"))
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Shown:
        return shown(**vars(experiment(*arguments, **keywords)))

    return run


compare = _returning(CompareResult, comparing.compare)
curves = _returning(CurvesResult, tracing.curves)


def _as_html(result: Part) -> str:
    shown = tables.results_tables(result)
    paragraphs = (_element("p", paragraph) for paragraph in finding(result))
    # These classes keep a dollar sign in a label from starting a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join([*map(_table, shown), *paragraphs])}</div>'


def _table(table: Table) -> str:
    styles = [f' style="text-align: {"left" if side == "l" else "right"}"' for side in table.alignments]
    rows = (
        "".join(_element(tag, cell, style) for cell, style in zip(row, styles, strict=True))
        for tag, row in [("th", table.header), *(("td", row) for row in table.rows)]
    )
    return f"{_element('p', table.caption)}<table><tr>{'</tr><tr>'.join(rows)}</tr></table>"


def _element(tag: str, text: Text, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{escape(plain(text))}</{tag}>"
