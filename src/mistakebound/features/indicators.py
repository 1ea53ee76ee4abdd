"""A feature for each category, and for each column's missing cells. Later rows add more."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mistakebound.data.case import caseless
from mistakebound.data.cells import GAPS, SHEET_ERRORS, Notation, as_category
from mistakebound.data.form import Form
from mistakebound.data.labels import respelling
from mistakebound.data.table import Table, category_hash, names_in
from mistakebound.engine.jit import helper, lean_kernel
from mistakebound.engine.joined import Bound
from mistakebound.errors import InputError, listed, quoted
from mistakebound.features.block import GOLDEN, FeatureBlock, Sample, feature_name
from mistakebound.features.privacy import MIN_ROWS_TO_SPELL, hides_rare_values
from mistakebound.keywords import notices

if TYPE_CHECKING:
    from mistakebound.features.onnx_graph import Graph

log = notices(__name__)

MAX_CATEGORIES = 20_000  # a column stops growing here
ENOUGH_ROWS = 20  # to tell that a column has changed
RARE = "(a rare value)"

Category = str | int  # its spelling or, if that is not to be saved, its hash


@dataclass(frozen=True, eq=False)
class Indicators(FeatureBlock):
    known: dict[str, dict[Category, int]]  # by column and category, its feature; "" is a missing cell
    # By column, the categories that were rare when first met, and are spelled only while it has few values.
    rare: dict[str, list[str]]
    # A hash table of the categories: each slot has a hash and its feature plus 1, or is empty.
    slots: np.ndarray = field(repr=False)
    end: int = field(repr=False)
    exact_categories: bool  # as in the schema. If not, `known` has the first spelling of each.

    tag = "indicators"
    fills_rows = True

    @classmethod
    def learn(cls, sample: Sample, first: int) -> Self | None:
        kinds = sample.rows.kinds
        chosen = {*sample.columns("number"), *sample.columns("category")}.difference(sample.many_valued)
        columns = [name for name in kinds if name in chosen]
        empty = cls.restored(
            kinds, {"columns": columns, "first": first, "known": {}, "exact_categories": False}
        )
        return empty.extended(sample.rows, first) if columns else None

    @classmethod
    def restored(cls, kinds: dict[str, str], saved: dict[str, Any]) -> Self:
        columns, first = saved["columns"], saved["first"]
        slots, exact = np.zeros((1, 2), np.uint64), saved.get("exact_categories", True)
        empty = cls(kinds, columns, first, {name: {} for name in columns}, {}, slots, first, exact)
        known = {name: dict(values) for name, values in saved["known"].items()}
        for name, pairs in saved.get("unnamed", {}).items():
            known[name].update(pairs)
        return replace(empty._with(known), rare=saved.get("rare", {}))

    def saved(self) -> dict[str, Any]:
        spelled, unnamed = {}, {}
        for name, known in self.known.items():
            spelled[name] = {value: j for value, j in known.items() if isinstance(value, str)}
            if len(spelled[name]) < len(known):
                unnamed[name] = sorted([key, j] for key, j in known.items() if isinstance(key, int))
        return super().saved() | {"known": spelled, "unnamed": unnamed}

    @property
    def stop(self) -> int:
        return self.end

    def write(self, rows: Table, values: np.ndarray, columns: np.ndarray, ends: np.ndarray) -> None:
        if self._gaps.size:
            _write_gaps(rows.numbers, self._gaps, values, columns, ends)
        if self._places.size:
            _write_categories(rows.categories, self._places, self.slots, values, columns, ends)

    def bound(self, rows: Table, *into: np.ndarray) -> list[Callable[[], None]]:
        calls: list[Callable[[], None]] = []
        if self._gaps.size:
            calls.append(Bound(_write_gaps, rows.numbers, self._gaps, *into))
        if self._places.size:
            calls.append(Bound(_write_categories, rows.categories, self._places, self.slots, *into))
        return calls

    def bound_checks(self, rows: Table) -> list[Callable[[], bool]]:
        marks = np.empty((len(self._growing), len(rows)), bool)
        return [
            Bound(_mark_unseen, rows.categories, self._growing, self.slots, marks),
            Bound(_has_gap, rows.numbers, self._gapless),
        ]

    def extended(self, rows: Table, free: int) -> Self:
        met: dict[str, dict[Category, bool]] = {}
        for name, cells in self._unseen(rows, self._growing):
            hashes, counts = np.unique(cells, return_counts=True)
            met[name] = dict(zip(rows.spell(hashes), (counts < MIN_ROWS_TO_SPELL).tolist(), strict=True))
        if _has_gap(rows.numbers, self._gapless):
            names, gaps = names_in(self.kinds, "number"), np.isnan(rows.numbers).any(axis=0)
            met |= {names[place]: {"": False} for place in self._gapless if gaps[place]}
        return self._grown(met, free) if met else self

    def merged(self, other: Self, free: int) -> Self:
        taken, met = set(self.slots[:, 0].tolist()), {}
        for name, known in other.known.items():
            new = [value for value in known if value not in self.known[name]]
            met[name] = {
                value: isinstance(value, int) or value in other.rare.get(name, ())
                for value in new
                if hash_of(name, value, self.exact_categories) not in taken
            }
        return self._grown(met, free)

    @cached_property
    def unnamed(self) -> np.ndarray:
        return np.array(
            [key for known in self.known.values() for key in known if isinstance(key, int)], np.uint64
        )

    def misfits(self, rows: Table) -> Iterator[tuple[str, str]]:
        for name, cells in self._unseen(rows, self._places):
            cells = cells[cells != np.uint64(category_hash(name, ""))]
            unseen = sorted(rows.spell(np.unique(cells)))
            if unseen and (found := respelling(_spelled(self.known[name]), unseen)):
                yield name, found
            elif len(rows) >= ENOUGH_ROWS and 2 * len(cells) > len(rows):
                yield name, f"mostly categories that training never saw, such as {listed(unseen[:2])}"

    def name(self, feature: int) -> str | None:
        if not (found := self._by_feature.get(feature)):
            return None
        column, value = found
        return feature_name(column, "category", value if isinstance(value, str) else RARE)

    def sources(self, row: Table, features: np.ndarray) -> list[list[str]]:
        names = super().sources(row, features)
        for k, feature in enumerate(features.tolist()):
            column, value = self._by_feature.get(feature, ("", ""))
            if isinstance(value, int):
                names[k] = [feature_name(column, "category", row.column(column)[0])]
        return names

    def describe(self) -> dict[str, str]:
        phrases = {}
        for name, known in self.known.items():
            count = len(known) - ("" in known)
            values = [f"{count:,} value{'s' * (count != 1)}"] * (self.kinds[name] == "category")
            phrases[name] = ", ".join(values + ["some missing"] * ("" in known))
        return phrases

    def onnx_terms(self, graph: "Graph", weights: np.ndarray) -> list[str]:
        terms = []
        for name, known in self.known.items():
            if known:
                rows = np.pad(weights[list(known.values())], [(1, 0), (0, 0)])
                terms.append(graph.apply("Gather", rows, self._position(graph, name)))
        return terms

    def _position(self, graph: "Graph", column: str) -> str:
        """Each cell's position among the column's known values, from 1, or 0 if it is not there."""
        if self.kinds[column] == "number":
            return graph.cast(graph.apply("IsNaN", column), np.int64)
        # The gap comes first, so that a category `NA` takes that cell from it.
        values = sorted(
            enumerate(refuse_unnamed(column, self.known[column]), 1), key=lambda pair: bool(pair[1])
        )
        exact = self.exact_categories
        return graph.look_up(column, {cell: at for at, value in values for cell in spellings(value, exact)})

    def _grown(self, met: dict[str, dict[Category, bool]], free: int) -> Self:
        """With a feature for each of these new values, which come with whether they are rare."""
        added, known, rare = {}, dict(self.known), dict(self.rare)
        for name in filter(met.get, self.columns):
            own_rare = [
                *rare.pop(name, []),
                *(value for value in _spelled(met[name]) if value and met[name][value]),
            ]
            has_unnamed = any(isinstance(value, int) for value in (*met[name], *known[name]))
            hidden: dict[Category, int] = {}
            if has_unnamed or hides_rare_values(len(known[name]) + len(met[name]), len(own_rare)):
                hidden = {value: hash_of(name, value, self.exact_categories) for value in own_rare}
                known[name] = {hidden.get(value, value): j for value, j in known[name].items()}
            elif own_rare:
                rare[name] = sorted(own_rare)
            new, room = (
                self._in_order(hidden.get(value, value) for value in met[name]),
                MAX_CATEGORIES - len(known[name]),
            )
            if 0 < room <= len(new):
                log.warning(
                    "Column %r has reached %d categories; later ones count for nothing. Read it as text to"
                    " have it hashed.",
                    name,
                    MAX_CATEGORIES,
                )
            added[name] = {value: feature for feature, value in enumerate(new[:room], free)}
            free += len(added[name])
        return replace(self, known=known, rare=rare)._with(added) if any(added.values()) else self

    def _in_order(self, values: Iterable[Category]) -> list[Category]:
        """Alphabetically, and then the unnamed ones, whose order must not hint at their spelling."""
        values = list(values)
        spelled = sorted(_spelled(values), key=str if self.exact_categories else caseless)
        return [*spelled, *sorted(value for value in values if isinstance(value, int))]

    def _with(self, added: dict[str, dict[Category, int]]) -> Self:
        features = Counter(feature for values in added.values() for feature in values.values())
        if features and (min(features) < self.end or max(features.values()) > 1):
            raise ValueError("two indicators share a feature")
        known = self.known | {name: self.known[name] | values for name, values in added.items()}
        new = [
            (hash_of(name, value, self.exact_categories), feature + 1)
            for name, values in added.items()
            if self.kinds[name] == "category"
            for value, feature in values.items()
        ]
        slots, entries = self.slots.copy(), np.array(new, np.uint64).reshape(-1, 2)
        # Few slots are taken, so that a search nearly always ends at its first.
        if (size := 1 << max(10, (3 * sum(map(len, known.values()))).bit_length())) > len(slots):
            slots, entries = np.zeros((size, 2), np.uint64), np.vstack([slots[slots[:, 1] > 0], entries])
        _insert(slots, entries)
        return replace(self, known=known, slots=slots, end=max(features, default=self.end - 1) + 1)

    def _unseen(self, rows: Table, places: np.ndarray) -> Sequence[tuple[str, np.ndarray]]:
        """Of the category columns at `places`, each that has cells with no feature, and those cells."""
        marks = np.empty((len(places), len(rows.categories)), bool)
        if not _mark_unseen(rows.categories, places, self.slots, marks):
            return ()
        names = names_in(self.kinds, "category")
        found = zip(places, marks, strict=True)
        return [(names[place], rows.categories[marked, place]) for place, marked in found if marked.any()]

    @cached_property
    def _places(self) -> np.ndarray:
        return self.places("category")

    @cached_property
    def _growing(self) -> np.ndarray:
        names = names_in(self.kinds, "category")
        return self._places[[len(self.known[names[place]]) < MAX_CATEGORIES for place in self._places]]

    @cached_property
    def _gaps(self) -> np.ndarray:
        """The place and feature of each number column that has had a missing cell."""
        columns = enumerate(self.known.get(name) for name in names_in(self.kinds, "number"))
        return np.array([(place, known[""]) for place, known in columns if known], np.intp).reshape(-1, 2)

    @cached_property
    def _gapless(self) -> np.ndarray:
        return np.flatnonzero([self.known.get(name) == {} for name in names_in(self.kinds, "number")])

    @cached_property
    def _by_feature(self) -> dict[int, tuple[str, Category]]:
        return {j: (name, value) for name, known in self.known.items() for value, j in known.items()}


def hash_of(column: str, category: Category, exact: bool) -> int:
    return category if isinstance(category, int) else category_hash(column, category, exact)


def refuse_unnamed(column: str, categories: Collection[Category]) -> list[str]:
    """Their spellings, for ONNX, which needs them all."""
    if len(spelled := _spelled(categories)) < len(categories):
        raise InputError(
            f"Column {quoted(column)} has many values, and those in fewer than {MIN_ROWS_TO_SPELL} training"
            " rows are saved only as hashes, which ONNX cannot work out. To export, give its rare values"
            ' one name such as "other", or train with --drop for it.'
        )
    return spelled


def _spelled(categories: Iterable[Category]) -> list[str]:
    return [value for value in categories if isinstance(value, str)]


def spellings(category: str, exact: bool) -> list[str]:
    """The usual cells that the table reader takes for `category`, such as `NA` for a gap."""
    bases = [category, f"{category}.0"] if category else [*GAPS, "NaN"]
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    cells = {space + case(base) for base in bases for case in cases for space in ("", " ")}
    if exact:
        return sorted(cell for cell in cells if as_category(cell) == category)
    if not category:
        return sorted(cells | SHEET_ERRORS)
    read = Notation(form=Form(keeps_na=True)).category
    return sorted(cell for cell in cells if caseless(read(cell)) == caseless(category))


@helper
def _slot(slots: np.ndarray, key: np.uint64) -> np.uint64:
    """Where `key` is, or would go."""
    mask = np.uint64(len(slots) - 1)
    slot = key * GOLDEN >> np.uint64(32) & mask
    while slots[slot, 0] != key and slots[slot, 1]:
        slot = slot + np.uint64(1) & mask
    return slot


@lean_kernel
def _insert(slots: np.ndarray, entries: np.ndarray) -> None:
    for k in range(len(entries)):
        slot = _slot(slots, entries[k, 0])
        slots[slot, 0], slots[slot, 1] = entries[k, 0], entries[k, 1]


@lean_kernel
def _write_categories(
    categories: np.ndarray,
    places: np.ndarray,
    slots: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    ends: np.ndarray,
) -> None:
    for i in range(len(categories)):
        at = np.uint64(ends[i])
        for place in places:
            found = slots[_slot(slots, categories[i, np.uint64(place)]), 1]
            values[at], columns[at] = 1, np.int64(found) - 1
            at += np.uint64(found != 0)
        ends[i] = at


@lean_kernel
def _write_gaps(
    numbers: np.ndarray, gaps: np.ndarray, values: np.ndarray, columns: np.ndarray, ends: np.ndarray
) -> None:
    for i in range(len(numbers)):
        for k in range(len(gaps)):
            if np.isnan(numbers[i, gaps[k, 0]]):
                values[ends[i]], columns[ends[i]] = 1, gaps[k, 1]
                ends[i] += 1


@lean_kernel
def _mark_unseen(categories: np.ndarray, places: np.ndarray, slots: np.ndarray, marks: np.ndarray) -> bool:
    found = False
    for i in range(len(categories)):
        for k in range(len(places)):
            unseen = slots[_slot(slots, categories[i, np.uint64(places[k])]), 1] == 0
            marks[k, i] = unseen
            found |= unseen
    return found


@lean_kernel
def _has_gap(numbers: np.ndarray, places: np.ndarray) -> bool:
    found = False
    for i in range(len(numbers)):
        for place in places:
            found |= np.isnan(numbers[i, np.uint64(place)])
    return found
