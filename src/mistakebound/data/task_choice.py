"""Which task a target calls for: classes, a number, or a set of labels for each row."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mistakebound.data.cells import (
    Notation,
    has_no_value,
    is_gap,
    is_word,
    looks_like_number,
    proven_decimal,
    spelled,
    split_unit,
)
from mistakebound.data.form import PLAIN, Form
from mistakebound.data.label_sets import FASTTEXT_PREFIX, is_bracketed, labels_in
from mistakebound.data.labels import Labels, is_missing
from mistakebound.data.limits import FEW_VALUES, MAX_CLASSES
from mistakebound.data.number_forms import number_form
from mistakebound.data.options import ReadOptions
from mistakebound.data.quantities import are_quantities
from mistakebound.data.reader import spread
from mistakebound.errors import InputError, listed, quoted
from mistakebound.keywords import notices

logger = notices(__name__)
SEPARATORS = "|;,"
_WORD_SEPARATORS = " /+"  # These are common within the name of one class.
_CELLS_JUDGED, _FORMS_JUDGED = 2000, 200
_HOLDS = {"classify": "classes", "regress": "numbers", "multilabel": "sets of labels"}


@dataclass(frozen=True)
class TargetSample:
    """The targets of some training rows, as they are written. A list is a tuple here."""

    name: str  # What a message calls the target.
    cells: Labels
    whole: Callable[[], Labels] | None = None  # Reads every row's, if these may not be all.
    is_of_start: bool = False  # Whether they are the first rows, which in a sorted file have few values.
    is_categorical: bool = False  # Whether its type says that numbers in it are codes.
    decimal: str | None = None  # The mark, if something else than these cells tells it.


def choose_task(sample: TargetSample, options: ReadOptions) -> tuple[str, str | None]:
    """The task, and any text between the labels in a cell. What `options` leave open is announced."""
    if options.label_separator:
        return "multilabel", options.label_separator
    if options.task == "multilabel":
        return "multilabel", _likeliest_separator(_filled(sample.cells))
    if options.implied_task:
        return options.implied_task, None
    task, separator = _told(sample)
    between = f", with {separator!r} between them" if separator else ""
    logger.info("%s holds %s%s (--task %s).", sample.name, _HOLDS[task], between, task)
    return task, separator


def proven_separator(cells: Labels) -> str | None:
    """For a model that was trained on lists, and now meets text."""
    texts = {cell: count for cell, count in _filled(cells).items() if isinstance(cell, str)}
    if _are_written_lists(texts):
        return None
    return next((each for each in SEPARATORS if _are_sets(_split(texts, each), each)), None)


def target_form(cells: np.ndarray) -> Form:
    """Any unit that a target's numbers have, as in `71.9 kg` or `1:10:00`. A word is never a gap there."""
    judged = [spelled(cell).strip() for cell in cells[:: max(len(cells) // _FORMS_JUDGED, 1)]]
    filled = {text: 1 for text in judged if not has_no_value(text) and not is_word(text)}
    form = number_form("", filled, is_named=True) if filled else None
    return replace(form, has_words=False) if form else PLAIN


def _filled(cells: Labels) -> dict[Any, int]:
    return {
        cell.strip() if isinstance(cell, str) else cell: count
        for cell, count in cells.counts().items()
        if not (is_gap(cell.strip()) if isinstance(cell, str) else is_missing(cell))
    }


def _told(sample: TargetSample) -> tuple[str, str | None]:
    if sample.cells.names.dtype.kind in "biufm":
        return ("regress" if _holds_quantities(sample) else "classify"), None
    cells = _filled(sample.cells)
    if lists := [cell for cell in cells if isinstance(cell, tuple)]:
        _refuse_indicators(sample.name, lists)
        return "multilabel", None
    texts = {cell: cells[cell] for cell in spread(list(cells), _CELLS_JUDGED) if isinstance(cell, str)}
    if any(FASTTEXT_PREFIX in text[1:] for text in cells if isinstance(text, str)):
        return "multilabel", None
    if _are_written_lists(texts):
        _refuse_indicators(sample.name, [tuple(re.findall(r"[^\s,]+", text[1:-1])) for text in texts])
        return "multilabel", None

    numerals = [text for text in texts if looks_like_number(text)]
    if len(numerals) == len(texts) and (sample.decimal or not _may_be_pairs(numerals)):
        return ("regress" if _holds_quantities(sample) else "classify"), None
    if len(numerals) == len(texts) and _are_sets(_split(texts, ","), ",") is not False:
        raise InputError(
            f"{sample.name} has cells such as {listed([text for text in texts if ',' in text][:3])}, which "
            "may be numbers or lists.\nGive --decimal , for numbers, or --label-separator , for lists."
        )
    if separator := _separator_of_sets(sample.name, texts):
        return "multilabel", separator
    return ("regress" if _holds_quantities(sample) else "classify"), None


# Numbers


def _may_be_pairs(numerals: list[str]) -> bool:
    """Whether `1,5` may be the labels 1 and 5. Then some row has one label, and none has `3,05` or `5,5`."""
    parts = [numeral.split(",") for numeral in numerals]
    pairs = [each for each in parts if len(each) == 2]
    if proven_decimal(numerals) != "," or len(pairs) == len(parts) > FEW_VALUES:
        return False
    return all(a.isdecimal() and b.isdecimal() and a != b and not _is_padded(b) for a, b in pairs)


def _holds_quantities(sample: TargetSample) -> bool:
    if sample.is_categorical:
        return False
    values, counts = _numbers(sample)
    # A sample of a file that is sorted by its codes has runs and gaps, which would pass for a shape.
    may_be_codes = len(values) > FEW_VALUES and not (values % 1).any() and np.ptp(values) < 2 * MAX_CLASSES
    is_sorted = len(values) > 0 and not (np.diff(sample.cells.codes) < 0).any()
    if sample.whole and (may_be_codes or (is_sorted and sample.is_of_start)):
        values, counts = _numbers(replace(sample, cells=sample.whole()))
    verdict = are_quantities(values, counts)
    if verdict is None:
        raise InputError(
            f"{sample.name} has {len(np.unique(values)):,} different whole numbers from {values.min():,.0f} "
            f"to {values.max():,.0f}, which may be quantities or the codes of classes.\n"
            "Give --task regress to predict a number, or --task classify to predict a class."
        )
    return verdict


def _numbers(sample: TargetSample) -> tuple[np.ndarray, np.ndarray]:
    """The finite numbers, and the rows of each. There are none if most rows hold words, or codes like 007."""
    names = sample.cells.names
    counts = np.bincount(sample.cells.codes, minlength=len(names))
    if names.dtype.kind == "m":
        names = names / np.timedelta64(1, "s")
    elif names.dtype.kind not in "biuf":
        filled = _filled(sample.cells)
        texts, counts = (
            [cell if type(cell) is str else spelled(cell) for cell in filled],
            np.array(list(filled.values()), int),
        )
        judged = spread(texts, _FORMS_JUDGED)
        mark = sample.decimal or proven_decimal(split_unit(text)[0] for text in judged) or "."
        notation = Notation(mark, form=target_form(sample.cells.names))
        readable = sum(math.isfinite(notation.number(text)) or looks_like_number(text) for text in judged)
        if 2 * readable <= len(judged) or 20 * sum(map(_is_padded, judged)) > len(judged):
            return np.empty(0), np.empty(0)
        try:
            names = np.array(texts, float)
        except ValueError:
            names = np.array(list(map(notation.number, texts)))
    is_used = np.isfinite(names) & (counts > 0)
    return names[is_used].astype(float), counts[is_used]


def _is_padded(text: str) -> bool:
    return len(text) > 1 and text[0] == "0" and text.isdecimal()


# Sets of labels


def _refuse_indicators(name: str, lists: list[tuple[Any, ...]]) -> None:
    """As sets, they would all be the two labels 0 and 1."""
    is_grid = len(set(map(len, lists))) == 1 and len(lists[0]) > 1
    if is_grid and all(
        str(item) in ("0", "1", "0.0", "1.0", "True", "False") for row in lists for item in row
    ):
        raise InputError(
            f"{name} holds a 0 or 1 for each of {len(lists[0])} labels. "
            "List only the labels that a row has, by name or by number."
        )


def _are_written_lists(texts: Mapping[str, int]) -> bool:
    """Such as ['a', 'b'] and [1, 5], but not classes such as [unknown] or the bins [0, 9] and [10, 19]."""
    bracketed = {text: count for text, count in texts.items() if is_bracketed(text)}
    if 2 * sum(bracketed.values()) <= sum(texts.values()):
        return False
    if any(text[1:-1].strip()[:1] in ("", "'", '"') for text in bracketed):
        return True
    try:
        lists = {tuple(labels_in(text) or ()): count for text, count in bracketed.items()}
    except InputError:
        return False
    places = Counter(label for labels in lists for label in labels)
    return len(set(map(len, lists))) > 1 or max(places.values(), default=0) > 2


def _split(texts: Mapping[str, int], separator: str) -> Counter[tuple[str, ...]]:
    lists = Counter[tuple[str, ...]]()
    if any(separator in text for text in texts):
        for text, count in texts.items():
            lists[tuple(filter(None, map(str.strip, text.split(separator))))] += count
    return lists


def _are_sets(lists: Mapping[tuple[str, ...], int], separator: str) -> bool | None:
    """Whether cells' parts are labels, which combine freely, or None if in doubt.

    The parts of a class's name stay in their places, as in "Salem, OR" and "Portland, OR".
    """
    places, cells = defaultdict[str, set[int]](set), Counter[str]()
    for parts in lists:
        cells.update(set(parts))
        for place, part in enumerate(parts):
            places[part].add(place)
    several = {parts: count for parts, count in lists.items() if len(parts) > 1}
    if not any(cells[part] > 1 for parts in several for part in parts):
        return False
    moves = any(len(its_places) > 1 for its_places in places.values())
    if separator in _WORD_SEPARATORS:
        return None if moves and len(lists) > max(FEW_VALUES, 1.5 * len(cells)) else False
    shared = sum(count * sum(cells[part] > 1 for part in parts) for parts, count in several.items())
    if moves and shared >= 0.7 * sum(count * len(parts) for parts, count in several.items()):
        return True
    stands_alone = any((part,) in lists for parts in several for part in parts)
    return None if moves or stands_alone or separator == "|" else False


def _separator_of_sets(name: str, texts: Mapping[str, int]) -> str | None:
    for separator in SEPARATORS + _WORD_SEPARATORS:
        verdict = _are_sets(lists := _split(texts, separator), separator)
        if verdict:
            return separator
        if verdict is None:
            example = next(text for text in texts if separator in text)
            raise InputError(
                f"{name} has cells such as {quoted(example)}, which may be several labels or one class.\n"
                f"Give --label-separator {separator!r} for several labels, or --task classify for one class. "
                "If that column is not the target, name the right one with --target."
            )
        if separator in SEPARATORS and lists:
            logger.info(
                "A label such as %s is one class. If it is several, give --label-separator %r.",
                *(quoted(next(text for text in texts if separator in text)), separator),
            )
    return None


def _likeliest_separator(cells: Mapping[Any, int]) -> str | None:
    """Of cells that are known to hold sets of labels."""
    texts = {cell: count for cell, count in cells.items() if isinstance(cell, str)}
    if len(texts) < len(cells) or _are_written_lists(texts) or any(FASTTEXT_PREFIX in text for text in texts):
        return None
    for separator in SEPARATORS + " ":
        lists = _split(texts, separator)
        if lists and (separator != " " or _are_sets(lists, ",")):
            logger.info("Labels are split at %r. Name another mark with --label-separator.", separator)
            return separator
    return None
