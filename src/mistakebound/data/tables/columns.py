"""What each column is for: the label, the weight, the ID, or a feature of some kind."""

import logging
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from mistakebound.data.cells import (
    CURRENCIES,
    GROUPED,
    NUMBER_GAPS,
    Notation,
    bare,
    date_orders,
    is_gap,
    looks_like_number,
)
from mistakebound.data.labels import lookalikes
from mistakebound.data.limits import MAX_COLUMNS
from mistakebound.data.options import ReadOptions, Request, Schema
from mistakebound.data.reader import spread
from mistakebound.data.tables.batch import RawTable
from mistakebound.errors import InputError, listed, quoted

logger = logging.getLogger(__name__)

_WITH_UNIT = re.compile(r"[<>~]?\s?[+-]?\d[\d.,]*\s?[^\W\d]{0,6}")
# About a word, in scripts without spaces: Chinese and kanji; then kana, Thai, Lao, Tibetan, Burmese, Khmer.
_UNSPACED_WORD = re.compile("[\u3400-\u9fff]{2}|[\u3040-\u30ff\u0e00-\u109f\u1780-\u17ff\u3400-\u9fff]{4}")
_DAY_AND_MONTH = re.compile(r"([A-Za-z]+,? )?\d\d?[-/]\d")
# In milliseconds or a finer unit, but not a day and time such as 202408251305.
_FINE_UNIX_TIME = re.compile(r"-?(?!(19|20)\d\d[01]\d[0-3]\d\d{4}(\d\d)?$)\d{11,19}(\.0)?")
_CELLS_JUDGED = 500  # Of a column's different cells, where each takes some work.


@dataclass(frozen=True)
class Layout:
    """The positions of columns in one table."""

    features: dict[str, int]
    target: int | None
    weight: int | None
    id: int | None


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. Use LIBSVM.")


@lru_cache(maxsize=1024)
def folded(name: str) -> str:
    """A column's name without what people vary: letter case, spaces, underscores and hyphens."""
    name = unicodedata.normalize("NFKC", name)
    return "".join(name.casefold().replace("_", " ").replace("-", " ").split())


def column_names(table: RawTable) -> list[str]:
    """The header's names, made distinct, then the partitions'. A nameless column is called by position."""
    names: dict[str, None] = {}
    for number, name in enumerate([*(table.header or [""] * table.width), *table.partitions], 1):
        name = name.strip() or f"column{number}"
        while name in names:
            name += f"_{number}"
        names[name] = None
    return list(names)


class Finder:
    """Finds columns by their exact name, else by a folded name that only one of them has."""

    def __init__(self, names: Sequence[str], source: str = "") -> None:
        self._names, self._source = names, source
        self._exact = {name: index for index, name in enumerate(names)}
        self._folded: dict[str, int | None] = {}
        for index, name in enumerate(map(folded, names)):
            self._folded[name] = None if name in self._folded else index

    def get(self, name: str | None) -> int | None:
        if name is None:
            return None
        return self._exact[name] if name in self._exact else self._folded.get(folded(name))

    def named(self, name: object, flag: str) -> int:
        """The column that the user named in an option, perhaps by its position from 1."""
        index, text = self.get(str(name)), str(name)
        if index is None and text.isdecimal() and 1 <= int(text) <= len(self._names):
            return int(text) - 1
        if index is None:
            hint = f"\nFor several columns, repeat {flag}." * ("," in text and flag == "--drop")
            raise InputError(
                f"{flag} names {quoted(name)}, but {self._source} has the columns {listed(self._names, 20)}."
                + hint
            )
        return index


def training_roles(table: RawTable, request: Request, spare: set[int], width: int) -> Schema:
    """The roles that the options give. A feature's kind is "" where the sample must decide.

    The `spare` columns are left out unless an option names them. `width` is the number of features that a
    model of arrays takes, or else 0.
    """
    names, options = column_names(table), request.options
    find = Finder(names, table.name)
    target, weight, identifier = (
        None if name is None else find.named(name, flag)
        for name, flag in ((options.target, "--target"), (options.weight, "--weight"), (options.id, "--id"))
    )
    if target is not None and target == weight:
        raise InputError(f"{quoted(names[target])} cannot be both the label and the weight.")
    chosen = {find.named(name, "--kind"): kind for name, kind in options.kinds.items()}
    unused = {find.named(name, "--drop") for name in options.drop} | {target, weight, identifier}
    unused |= (spare | table.row_names) - set(chosen)
    if table.header and not table.header[0].strip() and 0 not in unused | set(chosen):
        logger.info("%s: the first column has no name, so it is left out as row numbers.", table.name)
        unused.add(0)
    unused |= {index for index, name in enumerate(names) if name.startswith("__index_level_")}  # From pandas.
    features = [index for index in range(len(names)) if index not in unused]
    own = [index for index in features if index < table.width]
    if target is None and request.labelled and len(features) > 1 and own:
        features.remove(target := own[-1])
        logger.info("The label is the last column, %s. Name another with --target.", quoted(names[target]))
    elif target is None and width and len(features) == width + 1:
        logger.warning(
            "%s has one column more than the model takes, so the last, %s, is left out as the label. "
            "Name another with --drop.",
            *(table.name, quoted(names[features.pop()])),
        )
    if not features or (request.labelled and target is None):
        hint = " Separate cells with commas, semicolons, tabs, bars or spaces." if table.width == 1 else ""
        raise InputError(f"{table.name} needs a label column and at least one other.{hint}")
    return Schema(
        format="table",
        columns=tuple(
            names[index] for index in sorted({*range(table.width), *features, target or 0, weight or 0})
        ),
        kinds={names[index]: chosen.get(index, "") for index in features},
        target=None if target is None else names[target],
        weight=None if weight is None else names[weight],
        hash_bits=options.hash_bits,
        header=table.header is not None,
        separator=table.separator,
        literal_labels=chosen.get(target) == "category",  # type: ignore[arg-type]
    )


def locate(table: RawTable, schema: Schema, options: ReadOptions, request: Request) -> Layout:
    """Where a table has the columns of `schema`: by name, in any order, or else by position."""
    names = column_names(table)
    by_name = table.header is not None and (schema.header or set(schema.kinds) <= set(names))
    find = Finder(names if by_name else _names_by_position(table, schema), table.name)
    features = {name: index for name in schema.kinds if (index := find.get(name)) is not None}
    owners = {index: name for name, index in features.items()}
    owners |= {index: name for index, name in enumerate(names) if by_name and name in features}
    if lacking := [name for name in schema.kinds if owners.get(features.get(name, -1)) != name]:
        raise InputError(
            f"{table.name} lacks the training column{'s' * (len(lacking) > 1)} {listed(lacking)}. "
            f"It has {listed(names, 20)}."
        )
    own = find if table.header is None or by_name else Finder(names, table.name)
    identifier = None if options.id is None else own.named(options.id, "--id")
    if not request.labelled:
        return Layout(features, None, None, identifier)
    target = find.get(schema.target) if options.target is None else own.named(options.target, "--target")
    if target is None and not request.live:
        column = f"the label column {quoted(schema.target)}" if schema.target else "a known label column"
        raise InputError(f"{table.name} lacks {column}. Name it with --target.")
    weight = find.get(schema.weight) if options.weight is None else own.named(options.weight, "--weight")
    return Layout(features, target, weight, identifier)


def _names_by_position(table: RawTable, schema: Schema) -> Sequence[str]:
    unlabelled = [name for name in schema.columns if name != schema.target]
    for names in (schema.columns, unlabelled, list(schema.kinds)):
        if len(own := [name for name in names if name not in table.partitions]) == table.width:
            return [*own, *table.partitions]
    raise InputError(
        f"{table.name} has {table.width} column{'s' * (table.width > 1)} and no header with the training "
        f"names. Training had {len(schema.columns)}: {listed(schema.columns, 20)}."
    )


def warn_of_extra_columns(table: RawTable, schema: Schema) -> None:
    """The first training file decides the columns."""
    find = Finder(schema.columns)
    extra = [name for name in table.header or () if name.strip() and find.get(name.strip()) is None]
    if extra and schema.header:
        logger.warning(
            "%s has columns that the first file lacks, which are left out: %s.", table.name, listed(extra)
        )


def _filled(cells: Mapping[str, int]) -> dict[str, int]:
    return {cell: count for cell, count in cells.items() if len(cell) > 4 or cell.lower() not in NUMBER_GAPS}


def holds_numbers(cells: Mapping[str, int]) -> bool:
    """A column that is nearly all numbers is a number column, and its other cells are then bad rows."""
    filled = _filled(cells)
    return sum(count for cell, count in filled.items() if looks_like_number(cell)) >= 0.9 * sum(
        filled.values()
    )


def decide_kind(
    name: str, cells: Mapping[str, int], find_dates: bool = False, day_first: bool | None = None
) -> str:
    """From how often each stripped cell occurs. Dates are categories, unless `find_dates`."""
    filled = _filled(cells)
    if holds_numbers(filled):
        if len(signs := set(CURRENCIES).intersection("".join(filled))) > 1:
            logger.warning(
                "Column %s mixes %s, which are read as one unit.", quoted(name), listed(sorted(signs))
            )
        return "number"
    total, others = sum(filled.values()), [cell for cell in filled if not looks_like_number(cell)]
    numbers, judged = total - sum(filled[cell] for cell in others), spread(others, _CELLS_JUDGED)
    dates = [cell for cell in judged if date_orders(cell)]
    if sum(filled[cell] for cell in dates) * (total - numbers) >= 0.9 * total * sum(
        map(filled.__getitem__, judged)
    ):
        notation = Notation(day_first=proven_order(others) if day_first is None else day_first)
        if find_dates and not numbers and all(math.isfinite(notation.date(cell)) for cell in others):
            return "date"
        logger.warning(
            "Column %s holds dates, and each is read as a category of its own. "
            "Read them as times with --kind %s=date, or leave them out with --drop.",
            *(quoted(name), name),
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
    words = sum(_count_words(cell) * count for cell, count in cells.items() if not is_gap(cell)) / total
    mostly_distinct = len(filled) > total / 2
    if words >= 4 or (words >= 1.5 and mostly_distinct):
        return "text"
    if not mostly_distinct and (pair := lookalikes(filled)):
        logger.warning("In column %s, %s look alike, but are two categories.", quoted(name), pair)
    return "category"


def _count_words(cell: str) -> int:
    return max(len(cell.split()), 0 if cell.isascii() else len(_UNSPACED_WORD.findall(cell)))


def proven_order(dates: Iterable[str]) -> bool | None:
    """Whether some dates prove that the day comes first, as 25/08/2024 does, or that the month does."""
    slashed = [cell for cell in dates if _DAY_AND_MONTH.match(cell)]
    proofs = {
        orders.pop() for cell in spread(slashed, _CELLS_JUDGED) if len(orders := date_orders(cell)) == 1
    }
    return proofs.pop() if len(proofs) == 1 else None


def points_may_group(separator: str | None, columns: Iterable[Counter[str]]) -> bool:
    """Places that write 1.234 for 1234 separate with semicolons. Among tabs, the sign is 229 beside 1.787."""
    if separator != "\t":
        return separator == ";"
    grouped, numbers = re.compile(GROUPED[","]).fullmatch, (list(map(bare, cells)) for cells in columns)
    return any(any(map(str.isdecimal, cells)) and any(map(grouped, cells)) for cells in numbers)


def unreadable(name: str, kind: str, cell: str, fix: str = "") -> str:
    """Why a cell of a number or date column makes a bad row."""
    fix = fix or f"Mend the cell, or train with --kind {name}=category or --drop {name}."
    if kind == "date" and _FINE_UNIX_TIME.fullmatch(cell):
        return (
            f"{quoted(cell)} in the date column {quoted(name)} looks like Unix time in milliseconds "
            "or a finer unit.\n"
            'Write the dates as text, as pandas does with to_json(date_format="iso"), or in Unix seconds. '
            f"Or train with --kind {name}=number."
        )
    if kind == "date":
        fix = "Say which comes first with --day-first or --month-first." if date_orders(cell) else fix
        return f"{quoted(cell)} in the date column {quoted(name)} is not clearly a date. {fix}"
    if looks_like_number(cell) and set(bare(cell)) <= set("+-.,0123456789") and {",", "."} & set(cell):
        fix = "Say which mark is the decimal point with --decimal . or --decimal ,"
    return f"{quoted(cell)} in the number column {quoted(name)} is not a plain, finite number. {fix}"
