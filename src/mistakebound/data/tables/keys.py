"""Rows that name their own cells, as dicts and JSON objects do: which column each key is for."""

import math
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import chain, filterfalse, islice
from typing import Any

from mistakebound.data.cells import spelled
from mistakebound.data.lists import LIST_TYPES, items_of
from mistakebound.data.options import ReadOptions, Request, Schema
from mistakebound.data.tables.columns import Finder
from mistakebound.errors import InputError, listed

Record = Mapping[Any, Any]
OTHER_KEYS = "(other keys)"  # A column that lists what a row's rare keys hold.
TELLING_ROWS = 20  # A key that so many rows all lack was more likely forgotten than a gap.
MAX_DEPTH = 100
_RARE_SHARE, _MOST_RARE_COLUMNS = 0.05, 100
_MOST_COMPARED = 10


def flat(record: Record, whole: Container[str] = ()) -> Record:
    """With the keys of nested dicts joined by dots, but for those that are to stay `whole`."""
    if dict not in map(type, record.values()):
        return record
    return dict(_leaves(record, "", whole, 1))


def _leaves(record: Record, prefix: str, whole: Container[str], depth: int) -> Iterator[tuple[str, Any]]:
    if depth > MAX_DEPTH:
        raise InputError(f"The row nests dicts more than {MAX_DEPTH} deep.")
    for key, value in record.items():
        name = f"{prefix}{key}"
        if type(value) is not dict:
            yield name, value
            continue
        leaves = list(_leaves(value, f"{name}.", whole, depth + 1))
        yield from [(name, value)] if name in whole else leaves


class Keys:
    """A key may respell a known name, as in a header. If OTHER_KEYS is a name, unknown keys go there."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(dict.fromkeys(names))
        self._finder = Finder(self.names)
        self.gathers = OTHER_KEYS in names

    def name(self, key: Any) -> str:
        index = self._finder.get(text := str(key).strip())
        if index is None:
            return OTHER_KEYS if self.gathers else text
        return self.names[index]

    def renamed(self, records: Sequence[Record]) -> Sequence[Record]:
        """Of two keys for one column, the one that is spelled as it counts."""
        names = {key: self.name(key) for key in dict.fromkeys(chain.from_iterable(records))}
        if all(key == name for key, name in names.items()):
            return records
        return [self._renamed(row, names) for row in records]

    def _renamed(self, row: Record, names: Mapping[Any, str]) -> Record:
        renamed = {
            names[key]: value for key, value in row.items() if names[key] == key or names[key] not in row
        }
        if self.gathers and OTHER_KEYS not in row:
            others = (_as_categories(str(key), row[key]) for key in row if names[key] == OTHER_KEYS)
            renamed[OTHER_KEYS] = list(chain.from_iterable(others))
        return renamed


def _as_categories(key: str, value: Any) -> list[str]:
    """What a rare key and its value count as. Saved models rely on it.

    >>> _as_categories("k", -5), _as_categories("k", "red"), _as_categories("k", None)
    (['k', 'k negative', 'k negative near 4'], ['k', 'k red'], [])
    """
    if not (text := spelled(value).strip()):
        return []
    if isinstance(value, LIST_TYPES):
        return [key, *(f"{key} {item}" for item in items_of(value) or ())]
    try:
        number = float(text)
    except ValueError:
        return [key, *(f"{key} {word}" for word in text.split())]
    if not number or not math.isfinite(number):
        return [f"{key} {number:g}"]
    sign, power = "negative" if number < 0 else "positive", min(round(math.log2(abs(number))), 1000)
    return [key, f"{key} {sign}", f"{key} {sign} near {2.0**power:g}"]


def keys_for(schema: Schema | None, request: Request) -> Keys:
    """Rows that are wanted as dicts keep the spelling of their features' keys."""
    columns = schema.columns if schema and not request.as_dicts else ()
    own = Finder(columns)
    named = named_in(request.options, schema) if schema or request.as_dicts else []
    return Keys([*columns, *(name for name in named if own.get(name) is None)])


def named_in(options: ReadOptions, schema: Schema | None = None) -> list[str]:
    """The keys that have a role of their own."""
    roles = (options.target, options.weight, options.id, *((schema.target, schema.weight) if schema else ()))
    return [str(name) for name in (*options.kinds, *options.drop, *roles) if name is not None]


def training_columns(counts: Counter[str], rows: int, first: Record, options: ReadOptions) -> tuple[str, ...]:
    """A column for each key, unless so many are rare that the table would be far larger than its rows.

    The first row's last key stays last, as it is the label unless another is named.
    """
    keys = list(counts)
    find = Finder(keys)
    named = {keys[index] for name in named_in(options) if (index := find.get(name)) is not None}
    rare = {key for key in keys if counts[key] < _RARE_SHARE * rows} - named
    if len(rare) > _MOST_RARE_COLUMNS:
        keys = [OTHER_KEYS, *(key for key in keys if key not in rare)]
    return with_last_key_last(keys, first)


def with_last_key_last(keys: Iterable[str], first: Record) -> tuple[str, ...]:
    names = dict.fromkeys(keys)
    last = [key for key in first if key in names][-1:]
    return (*(key for key in names if key not in last), *last)


def is_misspelt(absent: Iterable[str], strange: Iterable[str]) -> bool:
    """Whether a key that the model reads is absent, and one that it ignores is nearly the same."""
    names, keys = (list(map(_without_digits, islice(each, _MOST_COMPARED))) for each in (absent, strange))
    # Keys that differ only in a number, as address1 and address2 do, are meant to.
    return any(get_close_matches(name, [key for key in keys if key != name], 1, 0.85) for name in names)


def _without_digits(key: Any) -> str:
    return "".join(filterfalse(str.isdigit, str(key)))


def lacks_all(schema: Schema) -> str:
    return f"it has none of the training columns {listed(schema.inputs, 20)}."
