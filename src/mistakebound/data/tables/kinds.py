"""Deciding, from a sample, each column's kind and the table's decimal mark."""

import logging
import re
from collections import Counter
from collections.abc import Iterable

from mistakebound.data.labels import lookalikes
from mistakebound.data.tables.cells import CURRENCIES, GROUPED, NUMBER_GAPS, bare, is_gap, looks_like_number
from mistakebound.errors import listed, quoted

logger = logging.getLogger(__name__)

_WITH_UNIT = re.compile(r"[<>~]?\s?[+-]?\d[\d.,]*\s?[^\W\d]{0,6}")
_DATE = re.compile(r"(\d{4}([-./])\d\d?\2\d\d?|\d\d?([-./])\d\d?\3(\d\d){1,2})([ T]\d\d?:.*)?")


def decide_kind(name: str, cells: Counter[str]) -> str:
    """A column that is nearly all numbers is a number column, and its other cells are then bad rows."""
    filled = {cell: count for cell, count in cells.items() if cell.lower() not in NUMBER_GAPS}
    total = sum(filled.values())
    others = [cell for cell in filled if not looks_like_number(cell)]
    numbers = total - sum(filled[cell] for cell in others)
    if numbers >= 0.9 * total:
        if len(signs := set(CURRENCIES).intersection("".join(filled))) > 1:
            logger.warning(
                "Column %s mixes %s, which are read as one unit.", quoted(name), listed(sorted(signs))
            )
        return "number"
    if sum(filled[cell] for cell in others if _DATE.fullmatch(cell)) >= 0.9 * total:
        logger.warning(
            "Column %s holds dates, and each is read as a category of its own. "
            "Leave it out with --drop, or turn it into numbers.",
            quoted(name),
        )
        return "category"
    with_units = sum(filled[cell] for cell in others if _WITH_UNIT.fullmatch(cell))
    if numbers >= 0.25 * total or (numbers + with_units >= 0.9 * total and len(filled) > 20):
        logger.warning(
            "Column %s holds numbers, but also cells such as %s, so it is read as categories. "
            "Mend those cells, or choose with --kind.",
            *map(quoted, (name, others[0])),
        )
        return "category"
    words = sum(len(cell.split()) * count for cell, count in cells.items() if not is_gap(cell)) / total
    mostly_distinct = len(filled) > total / 2
    if words >= 4 or (words >= 1.5 and mostly_distinct):
        return "text"
    if not mostly_distinct and (pair := lookalikes(filled)):
        logger.warning("In column %s, %s look alike, but are two categories.", quoted(name), pair)
    return "category"


def warn_of_total(source: str, first_column: Counter[str]) -> None:
    """A spreadsheet's last row may be a sum, which would pass for an example."""
    last = next(reversed(first_column), "")
    if first_column[last] == 1 and last.lower().rstrip(":") in ("total", "totals", "grand total", "sum"):
        logger.warning("%s ends with a row called %s, which is read as an example.", source, quoted(last))


def decide_decimal(cells: Iterable[str]) -> str | None:
    """The mark that the number cells prove. `1,234` and `1.234` prove nothing."""
    proven = set()
    for cell in map(bare, cells):
        mark = "," if cell.rfind(",") > cell.rfind(".") else "."
        other = "." if mark == "," else ","
        if mark in cell and cell != "." and looks_like_number(cell):
            if not re.fullmatch(GROUPED[other], cell):
                proven.add(mark)
            elif cell.count(mark) > 1:
                proven.add(other)
    return proven.pop() if len(proven) == 1 else None


def points_may_group(separator: str | None, columns: Iterable[Counter[str]]) -> bool:
    """Places that write 1.234 for 1234 separate with semicolons. Among tabs, the sign is 229 beside 1.787."""
    if separator != "\t":
        return separator == ";"
    grouped, numbers = re.compile(GROUPED[","]).fullmatch, (list(map(bare, cells)) for cells in columns)
    return any(any(map(str.isdecimal, cells)) and any(map(grouped, cells)) for cells in numbers)
