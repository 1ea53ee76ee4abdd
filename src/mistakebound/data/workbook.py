"""One sheet of an Excel workbook, as the CSV text that it would be saved as."""

import csv
import io
import re
import zipfile
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from mistakebound.errors import InputError, listed, quoted
from mistakebound.keywords import notices

logger = notices(__name__)
Rows = list[list[Any]]
_FORMULA_CELL = re.compile(
    rb'<(?:\w+:)?c ([^>]*?\br="([A-Z]+)(\d+)"[^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*<[^>]*>)\s*'
    rb"(?:<(?:\w+:)?v>([^<]*))?"
)


@lru_cache(maxsize=1)
def sheet_as_csv(path: Path, name: str, wanted: str | None, _version: int) -> bytes:
    """The `wanted` sheet, or else the one that holds a table. `name` is the file's, for messages."""
    if not zipfile.is_zipfile(path):
        if not path.stat().st_size:
            raise InputError(f"{name} is empty.")
        raise InputError(
            f"{name} is not a whole .xlsx workbook. It may be cut short, locked with a password, "
            "or a file of another format under that suffix."
        )
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheet = _named_sheet(book, wanted, name) if wanted is not None else _data_sheet(book, name)
            rows = sheet.to_python(skip_empty_area=False)
            _refuse_unworked_formulas(path, name, sheet.name, len(rows))
    except InputError:
        raise
    except (CalamineError, ValueError, LookupError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise InputError(f"{name} cannot be read as a workbook: {error}") from None
    _fill_merged(rows, sheet.merged_cell_ranges or [])
    cells = ([repr(cell).removesuffix(".0") if type(cell) is float else cell for cell in row] for row in rows)
    csv.writer(text := io.StringIO()).writerows(cells)
    return text.getvalue().encode()


def _named_sheet(book: CalamineWorkbook, wanted: str, name: str) -> Any:
    """Excel tells sheets apart by more than letter case. With one sheet there is nothing to choose."""
    names = book.sheet_names
    found = [each for each in names if each.strip().casefold() == wanted.strip().casefold()]
    if not found and len(names) == 1:
        logger.info("%s has only the sheet %s, which is read.", name, quoted(names[0]))
    elif not found:
        raise InputError(f"--sheet names {quoted(wanted)}, but {name} has the sheets {listed(names, 20)}.")
    return book.get_sheet_by_name((found or names)[0], load_merged_cells=True)


def _data_sheet(book: CalamineWorkbook, name: str) -> Any:
    """The largest that is visible, if the others are only covers and notes."""
    sheets = [
        book.get_sheet_by_name(each.name, load_merged_cells=True)
        for each in book.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    ]
    if not sheets:
        raise InputError(f"{name} has no visible sheet. Name one of {listed(book.sheet_names)} with --sheet.")
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if len(tables := [sheet.name for sheet in sheets if sheet is largest or _rivals(sheet, largest)]) > 1:
        raise InputError(f"{name} has tables on the sheets {listed(tables, 20)}. Name one with --sheet.")
    if len(book.sheet_names) > 1:
        logger.info("%s: only the sheet %s is read. Name another with --sheet.", name, quoted(largest.name))
    return largest


def _rivals(sheet: Any, largest: Any) -> bool:
    """Whether a sheet is a table of the same order of size, or with the same columns."""
    if sheet.height < 2 or sheet.width < 2:
        return False
    if sheet.height >= 10 and 5 * sheet.height * sheet.width >= largest.height * largest.width:
        return True
    header = {cell for cell in max(largest.to_python(nrows=5), key=_count_texts) if cell != ""}
    return any(2 * len(header.intersection(row)) > len(header) for row in sheet.to_python(nrows=5))


def _count_texts(row: list[Any]) -> int:
    return sum(isinstance(cell, str) and cell != "" for cell in row)


def _fill_merged(rows: Rows, ranges: list[tuple[tuple[int, int], tuple[int, int]]]) -> None:
    """Give each merged cell the value that it shows. A title stays one cell, and a header of two rows one."""
    filled = [sum(cell != "" for cell in row) for row in rows] if ranges else []
    ranges = [(start, end) for start, end in ranges if start[0] < len(rows) and start[1] < len(rows[0])]
    ranges = [(start, end) for start, end in ranges if start[1] == end[1] or filled[start[0]] > 1]
    for (top, left), (bottom, right) in ranges:
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])
    first = next((number for number, count in enumerate(filled[:-1]) if count > 1), None)
    if first is not None and any(top == first and left < right for (top, left), (_, right) in ranges):
        groups, names = rows[first : first + 2]
        if all(isinstance(cell, str) for cell in [*groups, *names]):
            rows[first] = []
            rows[first + 1] = [
                name if name and names.count(name) == 1 else f"{group} {name}".strip()
                for group, name in zip(groups, names, strict=True)
            ]


def _refuse_unworked_formulas(path: Path, name: str, sheet: str, height: int) -> None:
    """Libraries write formulas with no value, or with 0, and leave it to a spreadsheet to work them out."""
    with zipfile.ZipFile(path) as archive:
        book = archive.read("xl/workbook.xml")
        text = archive.read(_sheet_file(book, archive.read("xl/_rels/workbook.xml.rels"), sheet))
    if b"f>" not in text:
        return
    columns = defaultdict[bytes, dict[bytes, bytes]](dict)
    for attributes, column, row, value in _FORMULA_CELL.findall(text):
        columns[column][row] = value or (b"text" if b't="str"' in attributes else b"")
    is_all_zeros = {value for values in columns.values() for value in values.values()} == {b"0"}
    unworked = b"0" if is_all_zeros and b'fullCalcOnLoad="1"' in book else b""
    for column, values in columns.items():
        rows = [row for row, value in values.items() if value == unworked]
        if len(rows) > 1 or (rows and int(rows[0]) < height):  # One at the foot is a total.
            raise InputError(
                f"{name}, cell {(column + rows[0]).decode()}: its formula has no stored value. "
                "Open the workbook in a spreadsheet and save it, which works the values out."
            )


def _sheet_file(book: bytes, relations: bytes, sheet: str) -> str:
    entries = ElementTree.fromstring(book).iterfind("{*}sheets/{*}sheet")
    keys = {each.get("name"): value for each in entries for key, value in each.items() if key.endswith("}id")}
    target = {each.get("Id"): each.get("Target", "") for each in ElementTree.fromstring(relations)}[
        keys[sheet]
    ]
    return target[1:] if target.startswith("/") else f"xl/{target}"
