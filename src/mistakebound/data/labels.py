"""The one policy for labels: which are refused, when two are one class, and the order of classes."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from mistakebound.data.case import caseless
from mistakebound.data.limits import FEW_VALUES, MAX_CLASSES
from mistakebound.errors import InputError, listed, quoted, spelled
from mistakebound.keywords import notices

_NUMBER = re.compile(r"[+-]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][+-]?\d{1,2})?", re.ASCII)
_TRUTHS: dict[str, Hashable] = {"false": 0, "true": 1}
_FEW_LETTERS = 5  # Among so few classes, `y` is `Y`. Among more, as in an alphabet, it is another.
_LEADING_ZERO = re.compile(r"0\d")


class WrittenLabel(str):
    """A label as a file wrote it, which may stand for a number or a truth value. Python's text never does."""

    __slots__ = ()


def as_written(names: Iterable[Any]) -> np.ndarray:
    return np.fromiter((WrittenLabel(name) if isinstance(name, str) else name for name in names), object)


@dataclass(frozen=True, eq=False)
class Labels:
    """Row i has the label `names[codes[i]]`. A name need not be in use."""

    names: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, values: Any) -> "Labels":
        if isinstance(values, Labels):
            return values
        values = label_array(values)
        if values.dtype.kind in "iu" and values.ndim == 1 and len(values) > 1:
            least, most = int(values.min()), int(values.max())
            if max(-least, most) < len(values):  # Counting is several times as quick as sorting.
                is_used = np.bincount(offsets := values.astype(np.intp) - least) > 0
                names = (np.flatnonzero(is_used) + least).astype(values.dtype)
                return cls(names, offsets if is_used.all() else (is_used.cumsum() - 1)[offsets])
        if values.dtype != object:
            names = np.unique(values)
            return cls(names, np.searchsorted(names, values))
        seen = {name: code for code, name in enumerate(dict.fromkeys(values))}
        codes = np.fromiter(map(seen.__getitem__, values), np.intp, len(values))
        return cls(np.fromiter(seen, object, len(seen)), codes)

    @classmethod
    def joined(cls, pieces: Sequence["Labels"]) -> "Labels":
        merged = cls.of(np.concatenate([piece.names for piece in pieces]))
        starts = np.cumsum([0, *(len(piece.names) for piece in pieces)])
        codes = [merged.codes[start:][piece.codes] for start, piece in zip(starts, pieces, strict=False)]
        return cls(merged.names, np.concatenate(codes))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Labels":
        return Labels(self.names, self.codes[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.names[self.codes], dtype)

    def counts(self) -> dict[Any, int]:
        """The number of rows of each label in use."""
        counts = np.bincount(self.codes, minlength=len(self.names)).tolist()
        return {plain(name): n for name, n in zip(self.names, counts, strict=True) if n}

    def against_rest(self, positive: Sequence[Any]) -> "Labels":
        """1 for the rows with a `positive` label, and -1 for the others."""
        is_positive = np.array([is_among(name, positive) for name in self.names], np.intp)
        return Labels(np.array([-1, 1]), is_positive[self.codes])


def label_array(labels: Any) -> np.ndarray:
    if type(labels) is np.ndarray:
        return labels
    array = np.asarray(labels)
    if array.dtype.kind == "U" and array.ndim == 1 and not set(map(type, labels)) <= {str, np.str_}:
        return np.array(labels, object)  # NumPy would make plain text of a number, NaN or a `WrittenLabel`.
    return array


def plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def is_missing(value: Any) -> bool:
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>", "NaT"))


def identity(label: Any) -> Hashable:
    """What the spellings of one class share: `+1`, `1.0` and 1 agree, but `007` and `7` do not."""
    return _identity(str(label))


@lru_cache(maxsize=4 * MAX_CLASSES)
def _identity(text: str) -> Hashable:
    text = unicodedata.normalize("NFKC", text)
    if _NUMBER.fullmatch(text) and not _LEADING_ZERO.match(text) and Decimal(text) == int(Decimal(text)):
        return int(Decimal(text))
    return text.lower() if text.lower() in ("true", "false") else text


def loose_identity(label: Any, letters: bool = False) -> Hashable:
    """As `identity`, but `Yes` and `yes` agree, and so do true and 1. `A` and `a` do only with `letters`."""
    return _loose_identity(str(label), letters)


@lru_cache(maxsize=4 * MAX_CLASSES)
def _loose_identity(text: str, letters: bool) -> Hashable:
    key = _identity(text)
    if not isinstance(key, str) or (len(key) == 1 and not letters):
        return key
    return _TRUTHS.get(key, caseless(key))


def is_among(label: Any, names: Sequence[Any]) -> bool:
    """Whether a label is one of those that the user named, in any spelling."""
    return loose_identity(label) in map(loose_identity, names)


def _resemblance(label: Any) -> str:
    """What survives a careless respelling: of letter case, spaces, quotes, a full stop or leading zeros."""
    return re.sub(r"^0+(?=\d)", "", str(identity(label)).casefold().strip(" .'\"").replace(" ", ""))


def lookalikes(names: Iterable[Any], start: int = 0) -> str | None:
    """The first of `names` from `start` on that seems to respell an earlier one, with that one."""
    seen: dict[str, Any] = {}
    for position, name in enumerate(names):
        earlier = seen.setdefault(_resemblance(name), name)
        if position >= start and identity(earlier) != identity(name):
            return f"{quoted(earlier)} and {quoted(name)}"
    return None


def respelling(known: Iterable[Any], unseen: Iterable[Any]) -> str | None:
    """The first of `unseen` that seems to respell one of `known`, with that one."""
    alike = {_resemblance(name): name for name in known}
    for name in unseen:
        if _resemblance(name) in alike:
            return f"{quoted(name)} where training had {quoted(alike[_resemblance(name)])}"
    return None


def _in_order(names: list[Any]) -> list[Any]:
    if all(_NUMBER.fullmatch(str(identity(name))) for name in names):
        return sorted(names, key=lambda name: (float(str(identity(name))), str(name)))
    return sorted(names, key=str)


@dataclass(frozen=True)
class Classes:
    """The labels that a model knows, in order. A class's code is its position.

    A file has only text, so a `Model` matches labels by their `identity`, or failing that their
    `loose_identity`. An estimator has the `dtype` of its labels, and matches them by value, as scikit-learn
    requires. `names` are spelled as in the input, and `values` are what Python gets.
    """

    names: tuple[Any, ...] = ()
    dtype: np.dtype | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", tuple(map(plain, self.names)))

    @classmethod
    def of(cls, labels: Any) -> "Classes":
        return cls().extended(labels)

    @classmethod
    def by_value(cls, labels: Any) -> "Classes":
        labels = Labels.of(labels)
        return cls(dtype=labels.names.dtype).extended(labels)

    def __len__(self) -> int:
        return len(self.names)

    def _key(self, label: Any) -> Hashable:
        return identity(label) if self.dtype is None else label

    @cached_property
    def _codes(self) -> dict[Hashable, int]:
        return {self._key(name): code for code, name in enumerate(self.names)}

    @cached_property
    def _loose_codes(self) -> dict[Hashable, int]:
        keys = [loose_identity(name, len(self) <= _FEW_LETTERS) for name in self.names]
        return {key: code for code, key in reversed(list(enumerate(keys)))} if self.dtype is None else {}

    @cached_property
    def _are_written(self) -> bool:
        return any(isinstance(name, WrittenLabel) for name in self.names)

    @cached_property
    def values(self) -> tuple[Any, ...]:
        """The names, or the numbers or truth values that a file's labels all stand for."""
        return (self._are_written and _typed(self.names)) or tuple(map(_as_text, self.names))

    @cached_property
    def name_array(self) -> np.ndarray:
        return self._as_array(self.names)

    @cached_property
    def _value_array(self) -> np.ndarray:
        return self._as_array(self.values)

    def _as_array(self, labels: tuple[Any, ...]) -> np.ndarray:
        any_text = any(isinstance(label, str) for label in labels)
        return np.array(labels, object if any_text and self.dtype is None else self.dtype)

    def index(self, label: Any) -> int:
        """The code of `label`, or -1."""
        code = self._codes.get(self._key(label), -1)
        if code >= 0:
            return code
        if isinstance(label, float) and label in self.values:  # 2.5 is the value of the name 2.50.
            return self.values.index(label)
        return self._loose_codes.get(loose_identity(label, len(self) <= _FEW_LETTERS), -1)

    def to_json(self) -> dict[str, Any]:
        return {"classes": self.names} | ({"written_classes": True} if self._are_written else {})

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Classes":
        return cls(tuple(as_written(saved["classes"]) if saved.get("written_classes") else saved["classes"]))

    def encode(self, labels: Any) -> np.ndarray:
        """The code of each row's label, or -1."""
        if type(labels) is np.ndarray and len(labels) == 1:  # A stream of single rows.
            return np.array([self.index(labels.item())], np.int32)
        labels = Labels.of(labels)
        return np.array([self.index(name) for name in labels.names.tolist()], np.int32)[labels.codes]

    def decode(self, codes: Any) -> np.ndarray:
        """The `values` of some codes."""
        return self._value_array[codes]

    def places(self, fewer: "Classes") -> np.ndarray:
        """The code here of each of the `fewer` classes."""
        return np.array([self.index(name) for name in fewer.names])

    def unseen(self, labels: Any) -> dict[Any, int]:
        """The number of rows of each label that is not a class."""
        return {name: n for name, n in Labels.of(labels).counts().items() if self.index(name) < 0}

    def extended(self, labels: Any, *, keep_codes: bool = False) -> "Classes":
        """With the new classes among `labels`, each in its place or, to `keep_codes`, after the old ones."""
        labels = Labels.of(labels)
        if not (unseen := self.unseen(labels)):
            return self
        new = list(unseen) if self.dtype is not None else self._one_spelling_each(unseen)
        if gaps := list(filter(is_missing, new)):
            raise InputError(f"A label is missing: the labels hold {gaps[0]}. Fill it in or drop the row.")
        if self.dtype is not None:
            _refuse_as_scikit_learn(self.names, new, labels.names.dtype)
            return Classes(tuple(sorted([*self.names, *new])), np.result_type(self.dtype, labels.names.dtype))
        if any(isinstance(name, float) and np.isinf(name) for name in new):
            raise InputError("A label is infinite. These learners predict classes.")
        _refuse_continuous([*self.names, *new])
        names = (*self.names, *_in_order(new))
        if pair := lookalikes(names, start=len(self.names)):
            notices(__name__).warning("The labels %s look alike, but are two classes.", pair)
        return Classes(names if keep_codes else tuple(_in_order(list(names))))

    def _one_spelling_each(self, counts: dict[Any, int]) -> list[Any]:
        """Of spellings that differ in letter case, the commonest. Of a number's, the first."""
        letters = len({loose_identity(name, True) for name in (*self.names, *counts)}) <= _FEW_LETTERS
        groups: dict[Hashable, list[Any]] = {}
        for name in counts:
            groups.setdefault(loose_identity(name, letters), []).append(name)
        chosen = []
        for names in groups.values():
            if len(set(map(identity, names))) > 1:
                names.sort(key=lambda name: (-counts[name], str(name)))
                notices(__name__).info("The labels %s are one class.", listed(names))
            chosen.append(names[0])
        # A model that answers with text goes on doing so.
        return chosen if self._are_written or not self.names else list(map(_as_text, chosen))

    def check_weights(self, class_weight: Any) -> None:
        if not isinstance(class_weight, Mapping):
            return
        by_code = {self.index(label): weight for label, weight in class_weight.items()}
        strays = [plain(label) for label in class_weight if self.index(label) < 0]
        # An estimator's fold may lack a weighted class. A stray name beside an unweighted one is a slip.
        if strays and self.dtype is None:
            raise InputError(
                f"--class-weight names {listed(strays)}, but the labels are {listed(self.names)}."
            )
        if strays and len(by_code) <= len(self):
            raise InputError(
                f"class_weight names {spelled(strays)}, but the classes are {spelled(self.names)}."
            )
        if not any(by_code.get(code, 1) for code in range(len(self))):
            raise InputError("Every class weight is zero, so there is nothing to learn from.")

    def check(self, labels: Any, source: str) -> None:
        """Refuse labels that would be scored as wrong only because they are spelled another way."""
        unseen = self.unseen(labels)
        self.refuse_respellings(unseen, source)
        if unseen and sum(unseen.values()) == len(labels):
            raise InputError(
                f"{source} has the labels {listed(unseen)}, but training had {listed(self.names)}. "
                "Spell them alike."
            )

    def refuse_respellings(self, unseen: Iterable[Any], source: str) -> None:
        if found := respelling(self.names, unseen):
            raise InputError(f"{source} has the label {found}. Spell them alike.")


def _as_text(name: Any) -> Any:
    return str(name) if isinstance(name, WrittenLabel) else name


def _typed(names: Sequence[Any]) -> tuple[Any, ...]:
    """Nothing unless they are all truth values, or all numbers that their spelling adds nothing to."""
    keys = list(map(identity, names))
    if all(key in _TRUTHS for key in keys):
        return tuple(key == "true" for key in keys)
    if all(isinstance(key, int) for key in keys):
        return tuple(keys) if all(abs(key) < 2**63 for key in keys) else ()  # type: ignore[arg-type]
    if all(_NUMBER.fullmatch(str(key)) and not _LEADING_ZERO.match(str(key)) for key in keys):
        numbers = tuple(float(str(key)) for key in keys)
        return numbers if len(set(numbers)) == len(numbers) else ()
    return ()


def _refuse_as_scikit_learn(known: Sequence[Any], new: Sequence[Any], dtype: np.dtype) -> None:
    """An estimator's labels are all text, or all whole numbers in a numeric array."""
    if dtype.kind == "O" and (strays := [name for name in new if not isinstance(name, str)]):
        raise InputError(
            f"Unknown label type: y holds {strays[0]!r} in an array of objects. "
            "Labels must be all text or a numeric array, with none missing."
        )
    if dtype.kind in "fc" and (odd := [name for name in new if name.imag or not name.real.is_integer()]):
        raise InputError(
            f"Unknown label type: y is continuous, with values such as {odd[0]}. "
            "These learners predict classes."
        )
    if known and isinstance(known[0], str | bytes) != isinstance(new[0], str | bytes):
        raise InputError(f"Labels mix text and numbers: {spelled(new)} after {spelled(known)}.")


def _refuse_continuous(names: list[Any]) -> None:
    fractions = [name for name in names if _NUMBER.fullmatch(str(name)) and float(name) % 1]
    if len(names) > MAX_CLASSES:
        cause = f"There are {len(names):,} different labels, and the limit is {MAX_CLASSES:,} classes."
    elif len(fractions) > FEW_VALUES:  # Half-star ratings are classes; measurements are not.
        cause = f"There are {len(names):,} different labels, such as {listed(fractions[:3])}."
    else:
        return
    raise InputError(
        f"{cause} Is the target continuous, or an ID?\n"
        "To predict a number, train with --task regress. In a table, name the label column with --target."
    )
