"""Which column is the label, the weight or the ID, and which are the features."""

import logging
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from mistakebound.data.limits import MAX_COLUMNS
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.tables.batch import Cells
from mistakebound.errors import InputError, listed, quoted

logger = logging.getLogger(__name__)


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


def folded(name: str) -> str:
    """A column's name without what people vary: letter case, spaces, underscores and hyphens."""
    name = unicodedata.normalize("NFKC", name)
    return "".join(name.casefold().replace("_", " ").replace("-", " ").split())


def column_names(cells: Cells) -> list[str]:
    """The header's names, made distinct. A column without one is called by its position."""
    names: dict[str, None] = {}
    for number, name in enumerate(cells.header or [""] * cells.width, 1):
        name = name.strip() or f"column{number}"
        while name in names:
            name += f"_{number}"
        names[name] = None
    return list(names)


class _Finder:
    """Finds columns by their exact name, else by a folded name that only one of them has."""

    def __init__(self, names: Sequence[str], source: str) -> None:
        self._names, self._source = names, source
        self._exact = {name: index for index, name in enumerate(names)}
        self._folded: dict[str, int | None] = {}
        for index, name in enumerate(names):
            self._folded[folded(name)] = None if folded(name) in self._folded else index

    def get(self, name: str | None) -> int | None:
        return None if name is None else self._exact.get(name, self._folded.get(folded(name)))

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


def training_roles(cells: Cells, options: ReadOptions, empty: set[int], labelled: bool, width: int) -> Schema:
    """The roles that the options give. A feature's kind is "" where the sample must decide.

    `width` is the number of features that a model of arrays takes, or else 0.
    """
    names = column_names(cells)
    find = _Finder(names, cells.name)
    target, weight, identifier = (
        None if name is None else find.named(name, flag)
        for name, flag in ((options.target, "--target"), (options.weight, "--weight"), (options.id, "--id"))
    )
    if target is not None and target == weight:
        raise InputError(f"{quoted(names[target])} cannot be both the label and the weight.")
    chosen = {find.named(name, "--kind"): kind for name, kind in options.kinds.items()}
    unused = {find.named(name, "--drop") for name in options.drop} | {target, weight, identifier}
    nameless = {index for index in range(cells.width) if not cells.header or not cells.header[index].strip()}
    unused |= (nameless & empty) - set(chosen)  # Left by a separator at the end of each line.
    if cells.header and 0 in nameless - unused - set(chosen):
        logger.info("%s: the first column has no name, so it is left out as row numbers.", cells.name)
        unused.add(0)
    unused |= {index for index, name in enumerate(names) if name.startswith("__index_level_")}  # From pandas.
    features = [index for index in range(cells.width) if index not in unused]
    if target is None and labelled and len(features) > 1:
        target = features.pop()
        logger.info("The label is the last column, %s. Name another with --target.", quoted(names[target]))
    elif target is None and width and len(features) == width + 1:
        logger.warning(
            "%s has one column more than the model takes, so the last, %s, is left out as the label. "
            "Name another with --drop.",
            *(cells.name, quoted(names[features.pop()])),
        )
    if not features or (labelled and target is None):
        hint = " Separate cells with commas, semicolons, tabs or bars." if cells.width == 1 else ""
        raise InputError(f"{cells.name} needs a label column and at least one other.{hint}")
    return Schema(
        format="table",
        columns=tuple(names),
        kinds={names[index]: chosen.get(index, "") for index in features},
        target=None if target is None else names[target],
        weight=None if weight is None else names[weight],
        header=cells.header is not None,
        separator=cells.separator,
        literal_labels=chosen.get(target) == "category",  # type: ignore[arg-type]
    )


def locate(cells: Cells, schema: Schema, options: ReadOptions, labelled: bool) -> Layout:
    """Where a table has the columns of `schema`: by name, in any order, or else by position."""
    names = column_names(cells)
    by_name = cells.header is not None and (schema.header or set(schema.kinds) <= set(names))
    find = _Finder(names if by_name else _names_by_position(cells, schema), cells.name)
    features = {name: index for name in schema.kinds if (index := find.get(name)) is not None}
    owners = {index: name for name, index in features.items()}
    owners |= {index: name for index, name in enumerate(names) if by_name and name in features}
    if lacking := [name for name in schema.kinds if owners.get(features.get(name, -1)) != name]:
        raise InputError(
            f"{cells.name} lacks the training column{'s' * (len(lacking) > 1)} {listed(lacking)}. "
            f"It has {listed(names, 20)}."
        )
    own = find if cells.header is None else _Finder(names, cells.name)
    identifier = None if options.id is None else own.named(options.id, "--id")
    if not labelled:
        return Layout(features, None, None, identifier)
    target = find.get(schema.target) if options.target is None else own.named(options.target, "--target")
    if target is None:
        column = f"the label column {quoted(schema.target)}" if schema.target else "a known label column"
        raise InputError(f"{cells.name} lacks {column}. Name it with --target.")
    weight = find.get(schema.weight) if options.weight is None else own.named(options.weight, "--weight")
    return Layout(features, target, weight, identifier)


def warn_of_extra_columns(cells: Cells, schema: Schema) -> None:
    """The first training file decides the columns."""
    find = _Finder(schema.columns, cells.name)
    extra = [name for name in cells.header or () if name.strip() and find.get(name.strip()) is None]
    if extra and schema.header:
        logger.warning(
            "%s has columns that the first file lacks, which are left out: %s.", cells.name, listed(extra)
        )


def _names_by_position(cells: Cells, schema: Schema) -> Sequence[str]:
    unlabelled = [name for name in schema.columns if name != schema.target]
    for names in (schema.columns, unlabelled, list(schema.kinds)):
        if len(names) == cells.width:
            return names
    raise InputError(
        f"{cells.name} has {cells.width} column{'s' * (cells.width > 1)} and no header with the training "
        f"names. Training had {len(schema.columns)}: {listed(schema.columns, 20)}."
    )
