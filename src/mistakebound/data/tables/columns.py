"""What each column is for: the label, the weight, the ID, or a feature of some kind."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from mistakebound.data.cells import bare, looks_like_number, split_unit
from mistakebound.data.form import Form
from mistakebound.data.limits import MAX_COLUMNS
from mistakebound.data.options import ReadOptions, Request, Schema
from mistakebound.data.tables.batch import RawTable
from mistakebound.data.times import date_orders
from mistakebound.errors import InputError, listed, quoted, typed
from mistakebound.keywords import notices

logger = notices(__name__)

_LABEL_NAMES = ("label", "labels", "target", "class")
_PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_.*")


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
    numbering = {index for index, name in enumerate(names) if _PANDAS_INDEX.fullmatch(name)}
    if table.header and not table.header[0].strip():
        numbering.add(0)
    numbering = (numbering | table.row_names) - unused - chosen.keys()
    unused |= numbering | (spare - chosen.keys())
    features = [index for index in range(len(names)) if index not in unused]
    own = [index for index in features if index < table.width]
    has_one_spare = bool(width) and len(features) == width + 1
    if target is None and own and len(features) > 1 and (request.labelled or has_one_spare):
        features.remove(target := _label(table, names, own, request.labelled))
    if not features or (request.labelled and target is None):
        hint = " Separate cells with commas, semicolons, tabs, bars or spaces." if table.width == 1 else ""
        raise InputError(f"{table.name} needs a label column and at least one other.{hint}")
    return Schema(
        format="table",
        columns=tuple(
            names[index] for index in sorted({*range(table.width), *features, target or 0, weight or 0})
        ),
        kinds={names[index]: chosen.get(index, "number" if width else "") for index in features},
        left_out={names[index]: "row numbers" for index in sorted(numbering)},
        target=None if target is None else names[target],
        weight=None if weight is None else names[weight],
        hash_bits=options.hash_bits,
        header=table.header is not None,
        separator=table.separator,
        literal_labels=chosen.get(target) == "category",  # type: ignore[arg-type]
    )


def _label(table: RawTable, names: list[str], own: list[int], is_needed: bool) -> int:
    """Where no option names it. Unless it `is_needed`, it is a column that a model of arrays cannot take."""
    named = [index for index in own if folded(names[index]) in _LABEL_NAMES]
    if len(named) == 1 or own[-1] in named:
        if is_needed:
            logger.info("The label is the column %s. Name another with --target.", quoted(names[named[-1]]))
        return named[-1]
    if not is_needed:
        raise InputError(
            f"{table.name} has one column more than the model takes, and a model of arrays knows no names. "
            f"Leave one of {listed(names, 20)} out with --drop COLUMN, or name an ID with --id."
        )
    if named:
        candidates = listed(names[index] for index in named)
        raise InputError(f"{table.name} has the columns {candidates}. Name the label with --target.")
    logger.info("The label is the last column, %s. Name another with --target.", quoted(names[own[-1]]))
    return own[-1]


def locate(table: RawTable, schema: Schema, options: ReadOptions, request: Request) -> Layout:
    """Where a table has the columns of `schema`: by name, in any order, or else by position."""
    names = column_names(table)
    by_name = table.header is not None and (schema.header or set(schema.inputs) <= set(names))
    find = Finder(names if by_name else _names_by_position(table, schema), table.name)
    features = {name: index for name in schema.inputs if (index := find.get(name)) is not None}
    owners = {index: name for name, index in features.items()}
    owners |= {index: name for index, name in enumerate(names) if by_name and name in features}
    if lacking := [name for name in schema.inputs if owners.get(features.get(name, -1)) != name]:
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
    for names in (schema.columns, unlabelled, list(schema.inputs)):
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


def unreadable(name: str, kind: str, form: Form, cell: str, fix: str = "") -> str:
    """Why a cell of a number or date column makes a bad row."""
    fix = fix or f"Mend the cell, or train with --kind {typed(name)}=category or --drop {typed(name)}."
    if form.length:
        return f"{quoted(cell)} in the column {quoted(name)} is not a list of {form.length:,} finite numbers."
    number, unit = split_unit(cell)
    if form.unit and unit not in ("", form.unit):
        return f"{quoted(cell)} in the number column {quoted(name)} is not in {quoted(form.unit)}. {fix}"
    cell = number if form.unit else cell
    if kind == "date":
        fix = "Say which comes first with --day-first or --month-first." if date_orders(cell) else fix
        return f"{quoted(cell)} in the date column {quoted(name)} is not clearly a date. {fix}"
    if looks_like_number(cell) and set(bare(cell)) <= set("+-.,0123456789") and {",", "."} & set(cell):
        fix = "Say which mark is the decimal point with --decimal . or --decimal ,"
    return f"{quoted(cell)} in the number column {quoted(name)} is not a plain, finite number. {fix}"
