"""What a cell's text means: a gap, a number or a category."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np

from mistakebound.data.tables.batch import literal

GAPS = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"})
NUMBER_GAPS = GAPS | {"none", "-", "–", "—", "--", "."}

# Digits in threes, by the decimal mark that goes with them.
GROUPED = {".": r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", ",": r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"}
UNSURE = "?"  # In place of a decimal mark: `1.234` is as doubtful as `1,234`.
_GROUPS = r"\d{1,3}([.,'\s]\d{3})+"
_NUMBER_LIKE = re.compile(
    rf"\(?[+−-]?[$€£¥]?\s?[+−-]?(({_GROUPS}|\d+)([.,]\d*)?|[.,]\d+|inf(inity)?)(e[+-]?\d+)?\s?[%$€£¥]?\)?",
    re.I,
)
_WHOLE_FLOAT = re.compile(r"-?\d+\.0")


def is_gap(cell: str) -> bool:
    return cell.lower() in GAPS


def looks_like_number(cell: str) -> bool:
    """True also of `$1,200` and `12%`, which must be refused as numbers, not taken for categories."""
    return len(cell) < 400 and bool(_NUMBER_LIKE.fullmatch(cell))


def text_sql(column: int) -> str:
    return f"coalesce(c{column}::VARCHAR, '')"


def number_sql(column: int, decimal: str | None, stored: bool) -> str:
    """The cell as a number: NaN for a gap, and infinity for anything that is neither."""
    if stored:
        return f"coalesce(c{column}::DOUBLE, 'nan')"
    cell = f"c{column}::VARCHAR"
    tidy = f"translate(trim({cell}), '−\u00a0\u202f', '-')"  # A no-break space groups thousands.
    readings = [f"CASE WHEN '.' NOT IN {cell} THEN try_cast(replace({tidy}, ',', '.') AS DOUBLE) END"]
    if decimal != ",":
        readings = [f"try_cast({cell} AS DOUBLE)", f"try_cast({tidy} AS DOUBLE)"]
    if decimal == UNSURE:
        doubtful = f"'.' IN {cell} AND regexp_full_match({tidy}, '{GROUPED[',']}')"
        readings.insert(0, f"CASE WHEN {doubtful} THEN 'inf'::DOUBLE END")
    elif decimal:
        plain = f"replace(replace({tidy}, '{'.' if decimal == ',' else ','}', ''), ',', '.')"
        grouped = f"regexp_full_match({tidy}, '{GROUPED[decimal]}')"
        readings.append(f"CASE WHEN {grouped} THEN try_cast({plain} AS DOUBLE) END")
    gaps = ", ".join(map(literal, sorted(NUMBER_GAPS)))
    rest = f"CASE WHEN lower(trim({cell})) NOT IN ({gaps}) THEN 'inf'::DOUBLE ELSE 'nan'::DOUBLE END"
    return f"coalesce({', '.join(readings)}, {rest})"


def as_label(cell: str) -> str:
    text = cell.strip()
    if cell.startswith("  ") and text.startswith('"') and text.endswith('"'):  # Quoted, then aligned.
        text = text[1:-1]
    return "" if is_gap(text) else text


def as_text(cell: str) -> str:
    return unicodedata.normalize("NFKC", as_label(cell))


def as_category(cell: str) -> str:
    """One spelling for what programs save in several: `3.0` and `3`, `TRUE` and `True`."""
    cell = as_text(cell)
    if cell.lower() in ("true", "false"):
        return cell.lower()
    return cell[:-2] if _WHOLE_FLOAT.fullmatch(cell) else cell


def cleaned(column: np.ndarray, clean: Callable[[str], str]) -> np.ndarray:
    """`clean` of each cell, worked out once for each distinct one."""
    cells = column.tolist()
    changes = {cell: new for cell in set(cells) if (new := clean(cell)) != cell}
    return np.fromiter(map(changes.get, cells, cells), object, len(cells)) if changes else column
