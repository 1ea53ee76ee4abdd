"""Tokens that bring their own features, as python-crfsuite takes them.

A step of Python for each entry would take longer than ten epochs, so a kernel reads flat dicts through
Python's stable C interface. It knows an object by its address, as `id` gives it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numba.core.types import CPointer, ExternalFunction, float64, intc, intp, uint8, void

from mistakebound.engine.jit import helper, kernel
from mistakebound.errors import InputError, quoted
from mistakebound.tasks.tag.index import Texts
from mistakebound.tasks.tag.sentences import as_text

MAX_VALUE = 1e12  # Scores are sums of products of two such, in float32.
_BYTES_PER_ENTRY = 64  # a first guess
_NOT_FLAT, _NO_ROOM = -1, -2
_COLON = ord(":")

_take_gil: Any = ExternalFunction("PyGILState_Ensure", intc())
_release_gil: Any = ExternalFunction("PyGILState_Release", void(intc))
_list_item: Any = ExternalFunction("PyList_GetItem", intp(intp, intp))
_next_entry: Any = ExternalFunction("PyDict_Next", intc(intp, intp, intp, intp))
_is_instance: Any = ExternalFunction("PyObject_IsInstance", intc(intp, intp))
_as_utf8: Any = ExternalFunction("PyUnicode_AsUTF8AndSize", CPointer(uint8)(intp, intp))
_as_float: Any = ExternalFunction("PyFloat_AsDouble", float64(intp))
_has_failed: Any = ExternalFunction("PyErr_Occurred", intp())
_clear_error: Any = ExternalFunction("PyErr_Clear", void())


def entries_of(tokens: list) -> tuple[Texts, np.ndarray, np.ndarray]:
    """The name and the value of each of the tokens' features, and how many each token has."""
    found = _flat_entries(tokens) or _flat_entries(list(map(_flattened, tokens)))
    assert found
    text, values, lengths = found
    names, is_wild = Texts(text), ~(np.abs(values) <= MAX_VALUE)
    if is_wild.any():
        first = np.flatnonzero(is_wild)[:1]
        name = names.decoded(first)[0]
        raise InputError(f"Feature {quoted(name)} is {values[first[0]]}, not within ±{MAX_VALUE:g}.")
    return names, values.astype(np.float32), lengths


def _flat_entries(tokens: list) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """None unless each token is a dict from text to text or numbers."""
    values, lengths = np.empty(sum(map(len, tokens))), np.empty(len(tokens), np.int64)
    size, room = _NO_ROOM, _BYTES_PER_ENTRY * (len(values) + 1)
    while size == _NO_ROOM:
        text, room = np.empty(room, np.uint8), 4 * room
        size = _copy_entries(id(tokens), id(dict), id(str), text, values, lengths)
    return None if size == _NOT_FLAT else (text[:size], values[: lengths.sum()], lengths)


@kernel
def _copy_entries(
    tokens: int, dict_type: int, str_type: int, text: np.ndarray, values: np.ndarray, lengths: np.ndarray
) -> int:
    """A key and a text make one name, of value 1. A key and a number are a name and its value.

    Returns the size of the names, each with a NUL after it, or else the reason for giving up.
    """
    out = np.zeros(4, np.intp)  # Python writes here a place in a dict, its key and value, and a text's size.
    place, key, value = out.ctypes.data, out[1:].ctypes.data, out[2:].ctypes.data
    size = count = 0
    gil = _take_gil()
    for number in range(len(lengths)):
        token, first = _list_item(tokens, number), count
        if _is_instance(token, dict_type) != 1:
            size = _NOT_FLAT
        out[0] = 0
        while size >= 0 and count < len(values) and _next_entry(token, place, key, value):
            size = _append(out[1], text, size, out)
            if size >= 0 and _is_instance(out[2], str_type) == 1:
                text[size - 1], values[count] = _COLON, 1.0
                size = _append(out[2], text, size, out)
            elif size >= 0:
                values[count] = _as_float(out[2])
                if _has_failed():
                    size = _NOT_FLAT
            count += 1
        if size < 0:
            break
        lengths[number] = count - first
    _clear_error()
    _release_gil(gil)
    return size


@helper
def _append(string: int, text: np.ndarray, size: int, out: np.ndarray) -> int:
    out[3] = -1
    source = _as_utf8(string, out.ctypes.data + 3 * out.itemsize)
    length, nuls = out[3], 0
    if length < 0:
        return _NOT_FLAT
    if size + length >= len(text):
        return _NO_ROOM
    for at in range(length):
        text[np.uintp(size + at)] = source[at]
        nuls += source[at] == 0
    text[size + length] = 0
    return _NOT_FLAT if nuls else size + length + 1


def _flattened(token: Any) -> dict[str, float]:
    flat: dict[str, float] = defaultdict(float)
    for name, value in _entries(token):
        flat[name.replace("\0", "\ufffd").encode(errors="replace").decode()] += value
    return flat


def _entries(token: Any, prefix: str = "") -> Iterator[tuple[str, float]]:
    if not isinstance(token, Mapping):
        for name in token:
            if not isinstance(name, str | bytes):
                raise InputError(f"A list of features holds names, not {name!r}. Give numbers in a dict.")
            yield prefix + as_text(name), 1.0
        return
    for key, value in token.items():
        name = prefix + as_text(key)
        if isinstance(value, Mapping | list | set | tuple):
            yield from _entries(value, f"{name}:")
        elif isinstance(value, str | bytes):
            yield f"{name}:{as_text(value)}", 1.0
        elif isinstance(value, Real | np.bool_):
            yield name, float(value)
        else:
            raise InputError(f"Feature {quoted(name)} is {value!r}, not a text or a number.")
