"""Which of a table's first rows names its columns, if any does."""

from collections import Counter
from collections.abc import Callable, Sequence

from mistakebound.data.cells import NUMBER_GAPS, looks_like_number
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.tables.columns import folded

Rows = list[list[str]]


def header_index(
    rows: Rows, more: Callable[[], Rows], options: ReadOptions, schema: Schema | None
) -> int | None:
    """Which of the first rows names the columns. A title above it is a comment, or at least half empty."""
    full = [i for i, row in enumerate(rows) if 2 * sum(map(bool, row)) > len(row)]
    uncommented = [i for i in full if not rows[i][0].startswith("# ")]
    for index in dict.fromkeys([*uncommented[:1], *full[:1], 0]):
        if _names_groups(index, rows, more, options, schema):
            return index + 1
        if _has_names(rows[index], options, schema) or _is_header(rows[index], more()[index + 1 :], schema):
            return index
    return 0 if options.header else None


def _names_groups(
    index: int, rows: Rows, more: Callable[[], Rows], options: ReadOptions, schema: Schema | None
) -> bool:
    """Whether a row only groups the columns, with gaps where cells were merged, and the next names them."""
    groups, names = [*rows[index : index + 2], []][:2]
    if (
        all(groups[1:])
        or not all(map(_is_word, names[1:]))
        or sum(map(bool, names)) <= sum(map(bool, groups))
    ):
        return False
    if schema and schema.header:
        return _has_names(names, options, schema) and not _has_names(groups, options, schema)
    below = more()[index + 2 :]
    return any(map(_mostly_numbers, zip(*below, strict=True))) and _is_header(names, below, schema)


def completed_header(
    names: list[str], more: Callable[[], Rows], options: ReadOptions, schema: Schema | None
) -> tuple[str, ...] | None:
    """A header that is a cell short: R writes none above row names, and rows may end with a separator."""
    rows = more()
    firsts = [row[0] for row in rows]
    if len(names) < 2 or not all(map(_is_word, names)):
        return None
    if not any(row[-1] for row in rows):
        header = [*names, ""]
    elif len(set(firsts)) == len(firsts) and (all(map(str.isdecimal, firsts)) or all(map(_is_word, firsts))):
        header = ["", *names]
    else:
        return None
    return tuple(header) if _has_names(header, options, schema) or _is_header(header, rows, schema) else None


def may_name_the_text(rows: Rows, schema: Schema) -> bool:
    """Whether the first of one column's cells could be another name for a model's one text, or a text."""
    if list(schema.inputs.values()) != ["text"] or len(rows[0]) > 1:
        return False
    first, *below = (_is_like_a_name(row[0]) for row in rows)
    return first and 2 * sum(below) < len(below)


def _is_like_a_name(cell: str) -> bool:
    return cell.isascii() and cell.replace(" ", "_", 1).isidentifier()


def _has_names(row: list[str], options: ReadOptions, schema: Schema | None) -> bool:
    known = [*schema.columns] if schema else [options.target, options.weight, *options.kinds, *options.drop]
    names = {folded(str(name)) for name in [*known, options.id] if name is not None}
    cells = {folded(cell) for cell in row}
    return bool(schema and schema.header and names <= cells) or any(map(_is_word, names & cells))


def _is_header(row: list[str], below: Rows, schema: Schema | None) -> bool:
    if len(row) > 2 and row[:-1] == [str(i) for i in range(len(row) - 1)]:  # pandas' default names.
        return not any(other[:-1] == row[:-1] for other in below)
    if schema and schema.header and schema.inputs and set(schema.inputs) <= set(row):  # Years, perhaps.
        return not any(set(schema.inputs) <= set(other) for other in below)
    columns = list(zip(row, zip(*below, strict=True), strict=False))
    over_numbers = [cell for cell, column in columns if _mostly_numbers(column) and cell]
    words = sum(map(_is_word, over_numbers))
    if words < 2 and any(_is_sentence(cell) and any(map(_is_sentence, column)) for cell, column in columns):
        return False  # A row of text whose label is missing or bad.
    if over_numbers:
        if 2 * words >= len(over_numbers):
            return True
        # Years may name columns, while one word among numbers may be a bad cell.
        return words > 0 and not schema and _looks_like_names(row, below)
    return not schema and _looks_like_names(row, below) and not any(map(looks_like_number, row))


def _is_word(cell: str) -> bool:
    return cell.lower() not in NUMBER_GAPS and not looks_like_number(cell)


def _is_sentence(cell: str) -> bool:
    return len(cell.split()) >= 5


def _mostly_numbers(column: Sequence[str]) -> bool:
    return (
        sum(count * (looks_like_number(cell) - _is_word(cell)) for cell, count in Counter(column).items()) > 0
    )


def _looks_like_names(row: list[str], below: Rows) -> bool:
    """Names differ from each other and do not come again in their columns, as labels do."""
    names = [cell for cell in row if cell]
    if 10 * below.count(row) < len(below):  # Files that were joined repeat their header, now and then.
        below = [other for other in below if other != row]
    recurs = any(a and a == b for other in below for a, b in zip(row, other, strict=True))
    return not recurs and len(set(names)) == len(names) and all(len(cell) <= 200 for cell in row)
