"""An experiment's result on standard output."""

from mistakebound.experiments.results import StudyResult
from mistakebound.report import tables
from mistakebound.report.console import print_line, print_paragraph, print_table
from mistakebound.report.document import Table, plain
from mistakebound.report.finding import finding
from mistakebound.report.parts import Part, parts_of


def print_result(result: Part | StudyResult) -> None:
    """Each part's command, tables and finding."""
    title = result.title if isinstance(result, StudyResult) else result.data.name
    for name, part in parts_of(result).items():
        _print_part(f"{title}: {name}" if name else title, part)


def _print_part(title: str, result: Part) -> None:
    print_line(title, bold=True)
    print_line(result.command)
    print_line()
    for table in tables.results_tables(result):
        _print_table(table)
    for paragraph in finding(result):
        print_paragraph(plain(paragraph))
    print_line()


def _print_table(table: Table) -> None:
    print_paragraph(plain(table.caption))
    rows = [[plain(cell) for cell in row] for row in table.rows]
    print_table([plain(cell) for cell in table.header], rows, align=table.alignments)
