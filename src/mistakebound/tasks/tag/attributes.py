"""Tags among the attributes of a CoNLL-U cell, as in `SpaceAfter=No|name=B-PER`. A bare one's name is ""."""

from collections import defaultdict
from collections.abc import Iterable

from mistakebound.errors import visible
from mistakebound.tasks.tag.sentences import Column
from mistakebound.tasks.tag.spans import OUTSIDE, mark_spans


def _attributes(cell: str) -> dict[str, str]:
    parts = (item.partition("=") for item in cell.split("|") if item != "_")
    return dict((name, value) if sign else ("", name) for name, sign, value in parts)


def values_by_name(cells: Iterable[str]) -> dict[str, set[str]]:
    found = defaultdict(set)
    for cell in cells:
        for name, value in _attributes(cell).items():
            found[name].add(value)
    return found


def tags_among(cells: Column, name: str) -> Column:
    """A token without the attribute is outside all spans or, where others say that they are, untagged."""
    tags = cells.mapped(lambda cell: _attributes(cell).get(name))
    given = set(tags.values) - {None}
    if given.intersection(OUTSIDE):
        return tags
    absent = "O" if mark_spans(given) or not given else "_"
    return tags.mapped(lambda tag: absent if tag is None else tag)


def with_tag(cell: str, name: str, tag: str) -> str:
    attributes = _attributes(cell) | {name: visible(tag)}
    if tag == "_":
        del attributes[name]
    return "|".join(f"{key}={value}" if key else value for key, value in attributes.items()) or "_"
