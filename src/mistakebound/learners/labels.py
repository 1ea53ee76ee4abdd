"""Labels of any type, as indices into the sorted classes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from mistakebound.errors import InputError

UNKNOWN = -1
_FEW = 32
_COMPARABLE = [{"b"}, {"i"}, {"u"}, {"f"}, {"U"}, {"i", "u"}]


def check_labels(y: Any, n_rows: int) -> np.ndarray:
    if y is None:
        raise InputError("Learning requires y to be passed, but the target y is None.")
    if type(y) is not np.ndarray:
        given, y = y, np.asarray(y)
        if y.dtype.kind == "U" and y.ndim == 1 and not all(isinstance(label, str) for label in given):
            y = np.array(given, object)  # NumPy would spell a stray number or NaN as text.
    if y.ndim != 1:
        y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise InputError(f"X and y have inconsistent numbers of samples: {n_rows} rows and {len(y)} labels.")
    return y


def distinct(y: np.ndarray) -> np.ndarray:
    """The sorted classes in `y`. Labels are whole numbers or text, as in scikit-learn."""
    if y.dtype == object:
        labels = set(y)
        if strays := [label for label in labels if not isinstance(label, str)]:
            raise InputError(
                f"Unknown label type: y holds {strays[0]!r} in an array of objects. "
                "Labels must be all text or a numeric array, with none missing."
            )
        return np.array(sorted(labels), dtype=object)
    classes = np.unique(y)
    if classes.dtype.kind in "fc":
        if not np.isfinite(classes).all():
            raise InputError(f"y holds NaN or infinity at row {np.argmin(np.isfinite(y))} (counting from 0).")
        if (is_fraction := classes != classes.real.round()).any():
            raise InputError(
                f"Unknown label type: y is continuous, with values such as {classes[is_fraction][0]}. "
                "These learners predict classes."
            )
    return classes


def class_indices(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's place in `classes`, or `UNKNOWN`."""
    if len(y) > _FEW and {y.dtype.kind, classes.dtype.kind} in _COMPARABLE:
        places = np.searchsorted(classes[:-1], y).astype(np.int32)
        places[classes.take(places) != y] = UNKNOWN
        return places
    if len(y) == 1 and (label := y.item()) in (known := classes.tolist()):  # A stream of single rows.
        return np.array([known.index(label)], np.int32)
    place_of = {label: place for place, label in enumerate(classes.tolist())}
    return np.array([place_of.get(label, UNKNOWN) for label in y.tolist()], np.int32)


def check_weighted_labels(class_weight: Any, classes: np.ndarray) -> None:
    if not isinstance(class_weight, Mapping):
        return
    known = classes.tolist()
    # A fold may lack a weighted class. But a stray name beside an unweighted class is a misspelling.
    if (strays := class_weight.keys() - known) and set(known) - class_weight.keys():
        raise InputError(f"class_weight names {spelled(strays)}, but the classes are {spelled(known)}.")
    if not any(class_weight.get(label, 1) for label in known):
        raise InputError("Every class weight is zero, so there is nothing to learn from.")


def merged(classes: np.ndarray, new: np.ndarray) -> np.ndarray:
    if (classes.dtype.kind in "biuf") != (new.dtype.kind in "biuf"):
        raise InputError(f"Labels mix text and numbers: {spelled(new)} after {spelled(classes)}.")
    return np.union1d(classes, new)


def spelled(labels: Iterable[Any]) -> str:
    """The first few labels, for a message."""
    names = [repr(label.item() if isinstance(label, np.generic) else label) for label in labels]
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
