"""What a cell's text means: a gap, a number or a category."""

import math
import re
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

GAPS = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"})
NUMBER_GAPS = GAPS | {"none", "-", "–", "—", "--", "."}

# Digits in threes, by the decimal mark that goes with them.
GROUPED = {".": r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", ",": r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"}
UNSURE = "?"  # In place of a decimal mark: `1.234` is as doubtful as `1,234`.
CURRENCIES = "$€£¥"
_GROUPS = r"\d{1,3}([.,'\s]\d{3})+"
_NUMBER_LIKE = re.compile(
    rf"\(?[+−-]?[$€£¥]?\s?[+−-]?(({_GROUPS}|\d+)([.,]\d*)?|[.,]\d+|inf(inity)?)(e[+-]?\d+)?\s?[%$€£¥]?\)?",
    re.I,
)
_SIGN = re.compile(rf"^[{CURRENCIES}]\s?|(?<=^[+−-])[{CURRENCIES}]|(?<=\d)\s?[%{CURRENCIES}]$")
_TYPOGRAPHY = str.maketrans("−", "-", "\u00a0\u202f")  # No-break spaces group thousands.
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.0+)?")
_WHOLE_FLOAT = re.compile(r"-?\d+\.0")


def is_gap(cell: str) -> bool:
    return cell.lower() in GAPS


def looks_like_number(cell: str) -> bool:
    """True also of `(12)` and `inf`, which must be refused as numbers, not taken for categories."""
    return len(cell) < 400 and bool(_NUMBER_LIKE.fullmatch(cell))


def bare(cell: str) -> str:
    """A number without the currency or per cent sign that a spreadsheet shows it with."""
    return _SIGN.sub("", cell, count=1)


def text_sql(column: int) -> str:
    return f"coalesce(c{column}::VARCHAR, '')"


def number_sql(column: int, decimal: str | None, stored: bool) -> str:
    """The cell as a number if it is a plain one, NaN if plainly a gap, and else infinity: see `as_number`."""
    if stored:
        return f"coalesce(c{column}::DOUBLE, 'nan')"
    text = f"c{column}::VARCHAR"
    cell = f"replace({text}, '.', 'x')" if decimal in (",", UNSURE) else text
    cell = f"replace({cell}, ',', '.')" if decimal == "," else cell
    otherwise = f"CASE WHEN {text} <> 'NA' THEN 'inf'::DOUBLE ELSE 'nan'::DOUBLE END"
    return f"coalesce(try_cast({cell} AS DOUBLE), {otherwise})"


def as_number(cell: str, decimal: str | None) -> float:
    """A cell that DuckDB did not settle: its value, NaN for a gap, or infinity if it is neither."""
    cell = cell.strip().translate(_TYPOGRAPHY)
    if cell.lower() in NUMBER_GAPS:
        return math.nan
    cell, power = bare(cell), "e-2" * cell.endswith("%")
    if decimal in GROUPED and re.fullmatch(GROUPED[decimal], cell):
        cell = cell.replace("." if decimal == "," else ",", "")
    elif (decimal == "," and "." in cell) or (decimal == UNSURE and re.fullmatch(GROUPED[","], cell)):
        return math.inf
    try:
        return float((cell.replace(",", ".") if decimal == "," else cell) + power)
    except ValueError:
        return math.inf


def as_label(cell: str) -> str:
    text = cell.strip()
    if cell.startswith("  ") and text.startswith('"') and text.endswith('"'):  # Quoted, then aligned.
        text = text[1:-1]
    return "" if is_gap(text) else text


def as_text(cell: str) -> str:
    return unicodedata.normalize("NFKC", as_label(cell))


def as_category(cell: str) -> str:
    """One spelling for `3.0` and `3`, `TRUE` and `True`, a day and its midnight."""
    cell = as_text(cell)
    if cell.lower() in ("true", "false"):
        return cell.lower()
    if time := _TIMESTAMP.fullmatch(cell):
        return f"{time[1]} {time[2]}".removesuffix(" 00:00:00")
    return cell[:-2] if _WHOLE_FLOAT.fullmatch(cell) else cell


def cleaned(column: np.ndarray, clean: Callable[[str], Any], dtype: type = object) -> np.ndarray:
    """`clean` of each cell. Equal cells are worked out once, and then share one object."""
    return np.fromiter(map(cache(clean), column.tolist()), dtype, len(column))
