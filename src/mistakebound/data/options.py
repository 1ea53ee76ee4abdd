"""What the user asks of reading, and what reading the training input settles."""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from mistakebound.data.form import PLAIN, Form, Guess
from mistakebound.data.limits import MAX_HASH_BITS
from mistakebound.errors import InputError
from mistakebound.options import Flag, option, pairs

FORMATS = ("libsvm", "idx", "csv", "tsv", "parquet", "jsonl", "fasttext")
TASKS = ("classify", "regress", "multilabel", "tag")
KINDS = ("number", "category", "text", "date")


def _labels(text: str) -> list[str]:
    return [label.strip() for label in text.split(",")]


def _kinds(items: list[str]) -> dict[str, str]:
    return pairs("--kind", items, "COLUMN=KIND")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The user's choices. What is None is found from the input."""

    target: str | None = option(
        None,
        Flag(
            "--target",
            "COLUMN",
            "A table's label column. By default, one so named, or the last.",
        ),
    )
    task: str | None = option(
        None, Flag("--task", "TASK", f"{', '.join(TASKS)}. By default, told from the target.")
    )
    label_separator: str | None = option(
        None, Flag("--label-separator", "TEXT", "What stands between several labels in a cell, as in a|b.")
    )
    positive: Sequence[Any] = option(
        (), Flag("--positive", "A,B", "Learn these labels against all the others.", parse=_labels)
    )
    labels: str | PathLike[str] | None = option(
        None, Flag("--labels", "FILE", "The labels of IDX images. Found by name for MNIST-style pairs.", Path)
    )
    format: str | None = option(
        None,
        Flag(
            "--format",
            "FORMAT",
            f"{', '.join(FORMATS)}; for a tagger conll, conllu or text. By default, detected.",
        ),
    )
    header: bool | None = option(
        None, Flag("--header/--no-header", None, "Whether a table's first row names its columns.", bool)
    )
    kinds: Mapping[str, str] = option(
        {}, Flag("--kind", "COLUMN=KIND", f"Read a column as {' or '.join(KINDS)}.", list[str], _kinds)
    )
    drop: Sequence[str] = option(
        (), Flag("--drop", "COLUMN", "Leave out a column. Repeat it for more.", list[str])
    )
    weight: str | None = option(
        None, Flag("--weight", "COLUMN", "The column that says how much each row counts.")
    )
    id: str | None = option(
        None, Flag("--id", "COLUMN", "A column that names the rows. It is no feature; predict copies it.")
    )
    hash_bits: int | None = option(
        None, Flag("--hash-bits", "B", "Hash LIBSVM indices, or a table's text, into 2^B features.", int)
    )
    skip_bad: int = option(0, Flag("--skip-bad", "N", "Skip up to N bad rows, and count them.", int))
    encoding: str | None = option(
        None, Flag("--encoding", "NAME", "The text's encoding, such as cp1252. By default, UTF-8.")
    )
    sheet: str | None = option(
        None, Flag("--sheet", "NAME", "A workbook's sheet. By default, the one that holds a table.")
    )
    first_index: int | None = option(
        None, Flag("--first-index", "0|1", "Where LIBSVM's indices start, for a model of a matrix.", int)
    )
    decimal: str | None = option(
        None, Flag("--decimal", ".|,", "A table's decimal mark. By default, detected.")
    )

    day_first: bool | None = option(
        None, Flag("--day-first/--month-first", None, "How to read a date such as 01/02/2024.", bool)
    )

    def __post_init__(self) -> None:
        for name in ("drop", "positive"):  # One name is not a list of its letters.
            value = getattr(self, name)
            lone = isinstance(value, str) or not isinstance(value, Iterable)
            object.__setattr__(self, name, () if value is None else (value,) if lone else tuple(value))
        _check_choice("--format", self.format, FORMATS)
        _check_choice("--task", self.task, TASKS)
        self._check_task()
        _check_choice("--decimal", self.decimal, (".", ","))
        for kind in self.kinds.values():
            _check_choice("--kind", kind, KINDS)
        if self.first_index not in (None, 0, 1):
            raise InputError(f"--first-index takes 0 or 1, not {self.first_index!r}.")
        if self.sheet is not None and not isinstance(self.sheet, str):
            raise InputError(f"--sheet takes a sheet's name, not {self.sheet!r}.")
        if self.skip_bad < 0:
            raise InputError(f"--skip-bad must be 0 or more, not {self.skip_bad}.")
        if self.hash_bits is not None and not 1 <= self.hash_bits <= MAX_HASH_BITS:
            raise InputError(f"--hash-bits must be from 1 to {MAX_HASH_BITS}, not {self.hash_bits}.")
        try:
            codecs.encode("", self.encoding or "utf-8").decode(self.encoding or "utf-8")
        except (LookupError, TypeError, AttributeError):
            raise InputError(f"--encoding {self.encoding!r} is unknown. Try cp1252 or utf-16.") from None

    @property
    def implied_task(self) -> str | None:
        return self.task or ("classify" if self.positive else None)

    def _check_task(self) -> None:
        separator = self.label_separator
        if separator is not None and not (isinstance(separator, str) and separator):
            raise InputError(f"--label-separator takes some text, such as '|', not {separator!r}.")
        if separator and self.task not in (None, "multilabel"):
            raise InputError(f"--label-separator is for --task multilabel, not {self.task}.")
        if self.positive and (separator or self.task in ("regress", "multilabel")):
            raise InputError(f"--positive is for --task classify, not {self.task or 'multilabel'}.")


def _check_choice(flag: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{flag} takes {' or '.join(map(repr, choices))}, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Schema:
    """How the training input was read, so that later input gives the same columns and labels."""

    format: str = "array"  # Or "libsvm", "idx" or "table".
    task: str = "classify"  # Or "regress" or "multilabel".
    label_separator: str | None = None  # Between the labels in a cell of text.
    positive: tuple[Any, ...] = ()

    # LIBSVM. Column j holds index j, so column 0 is empty where `first_index` is 1.
    first_index: int = 0
    hash_bits: int | None = None

    shape: tuple[int, ...] = ()  # Of one IDX image, or one row of an array.

    # Tables. `columns` names them all in the file's order, and `kinds` those that are features.
    columns: tuple[str, ...] = ()
    kinds: dict[str, str] = field(default_factory=dict)
    target: str | None = None
    weight: str | None = None
    header: bool = True
    separator: str | None = None
    single_quotes: bool = False  # Whether cells are quoted as 'a, b'.
    decimal: str | None = None
    day_first: bool | None = None
    optional_keys: tuple[str, ...] = ()  # Of JSON Lines: so few training rows had them that a file may not.
    literal_labels: bool = False  # Whether `NA` and `?` are classes, not gaps.
    forms: dict[str, Form] = field(default_factory=dict)  # Of the columns that are not written plainly.
    left_out: dict[str, str] = field(default_factory=dict)  # What each is, if the reader left it out unasked.
    # Whether `Male` and `male` are two categories and `#DIV/0!` is one, as in files of formats 1 and 2.
    exact_categories: bool = False

    def form(self, column: str) -> Form:
        return self.forms.get(column, PLAIN)

    @cached_property
    def inputs(self) -> dict[str, str]:
        """The kind of each column that features are read from. A vector is one, while `kinds` has many."""
        owners = self._owners
        return {owners.get(name, name): kind for name, kind in self.kinds.items()} if owners else self.kinds

    @cached_property
    def _owners(self) -> dict[str, str]:
        """For each number of a vector, its column."""
        vectors = {name: form for name, form in self.forms.items() if form.length}
        return {feature: name for name, form in vectors.items() for feature in form.features(name)}

    def with_column(self, name: str, guess: Guess) -> "Schema":
        """With one more feature column, or with another reading of one."""
        new = guess.kinds(name)
        gone = set(self.form(name).features(name)) - new.keys()
        forms = self.forms | {name: guess.form}
        return replace(
            self,
            columns=self.columns if name in self.columns else (*self.columns, name),
            kinds={feature: kind for feature, kind in self.kinds.items() if feature not in gone} | new,
            forms={column: form for column, form in forms.items() if form != PLAIN},
        )

    def roles(self, features: dict[str, str]) -> dict[str, str]:
        """What becomes of each of a table's columns, given the words for its `features`."""
        used: dict[str, str] = {}
        for feature, words in features.items():
            name = self._owners.get(feature, feature)
            kind, comma, rest = words.partition(",")
            used.setdefault(name, self.form(name).describe(kind) + comma + rest)
        reasons = {name: f"not used: {what}" for name, what in self.left_out.items()}
        roles = reasons | {self.target: "label", self.weight: "weight"}
        return {name: roles.get(name, "not used") for name in self.columns} | used

    def to_json(self) -> dict[str, Any]:
        # Pairs keep the features' order even if a writer sorts keys.
        lists = {name: list(value) for name, value in vars(self).items() if isinstance(value, tuple)}
        forms = {name: form.to_json() for name, form in self.forms.items()}
        return asdict(self) | lists | {"kinds": [list(pair) for pair in self.kinds.items()], "forms": forms}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Schema":
        tuples = {name: tuple(value) for name, value in saved.items() if isinstance(value, list)}
        forms = {name: Form(**form) for name, form in saved.get("forms", {}).items()}
        return cls(
            **{"exact_categories": True, **saved, **tuples, "kinds": dict(saved["kinds"]), "forms": forms}
        )


@dataclass(frozen=True)
class Request:
    """All that `open_source` was asked for."""

    options: ReadOptions
    schema: Schema | None
    labelled: bool
    live: bool = False
    as_dicts: bool = False
