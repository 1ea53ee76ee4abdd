"""An experiment's result as a notebook shows it."""

from html import escape

from mistakebound.report import tables
from mistakebound.report.document import Table, Text, plain
from mistakebound.report.finding import finding
from mistakebound.report.parts import Part


def as_html(result: Part) -> str:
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
