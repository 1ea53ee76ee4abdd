"""What the user asks of reading, and what reading the training input settles."""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from os import PathLike
from typing import Any

from mistakebound.data.limits import MAX_HASH_BITS
from mistakebound.errors import InputError

FORMATS = ("libsvm", "idx", "csv", "tsv", "parquet")
KINDS = ("number", "category", "text")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The user's choices. What is None is found from the input."""

    format: str | None = None
    header: bool | None = None
    target: str | None = None
    labels: str | PathLike[str] | None = None
    weight: str | None = None
    id: str | None = None
    kinds: Mapping[str, str] = field(default_factory=dict)
    drop: Sequence[str] = ()
    positive: Sequence[Any] = ()
    skip_bad: int = 0
    hash_bits: int | None = None
    encoding: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        for name in ("drop", "positive"):  # One name is not a list of its letters.
            value = getattr(self, name)
            lone = isinstance(value, str) or not isinstance(value, Iterable)
            object.__setattr__(self, name, () if value is None else (value,) if lone else tuple(value))
        _check_choice("--format", self.format, FORMATS)
        _check_choice("--decimal", self.decimal, (".", ","))
        for kind in self.kinds.values():
            _check_choice("--kind", kind, KINDS)
        if self.skip_bad < 0:
            raise InputError(f"--skip-bad must be 0 or more, not {self.skip_bad}.")
        if self.hash_bits is not None and not 1 <= self.hash_bits <= MAX_HASH_BITS:
            raise InputError(f"--hash-bits must be from 1 to {MAX_HASH_BITS}, not {self.hash_bits}.")
        try:
            codecs.encode("", self.encoding or "utf-8").decode(self.encoding or "utf-8")
        except (LookupError, TypeError, AttributeError):
            raise InputError(f"--encoding {self.encoding!r} is unknown. Try cp1252 or utf-16.") from None


def _check_choice(flag: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{flag} takes {' or '.join(map(repr, choices))}, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Schema:
    """How the training input was read, so that later input gives the same columns and labels."""

    format: str = "array"  # Or "libsvm", "idx" or "table".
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
    decimal: str | None = None
    literal_labels: bool = False  # Whether `NA` and `?` are classes, not gaps.

    def to_json(self) -> dict[str, Any]:
        # Pairs keep the features' order even if a writer sorts keys.
        lists = {name: list(value) for name, value in vars(self).items() if isinstance(value, tuple)}
        return asdict(self) | lists | {"kinds": [list(pair) for pair in self.kinds.items()]}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Schema":
        tuples = {name: tuple(value) for name, value in saved.items() if isinstance(value, list)}
        return cls(**{**saved, **tuples, "kinds": dict(saved["kinds"])})
