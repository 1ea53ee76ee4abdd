"""Reads a dict in compiled code, through Python's C API, if it holds only numbers and values met before."""

import math
from typing import Any

import numpy as np
from numba import types

from mistakebound.engine.jit import helper, intrinsic, lean_kernel
from mistakebound.engine.joined import Bound

# `key` is a number for the cell's key. A cell has a `number` or NaN, and the hash of a `category` or 0.
CELL = np.dtype([("key", np.int64), ("number", np.float64), ("category", np.uint64)])
Cell = tuple[int, float, int]
LARGEST = 1e300  # of the numbers that need no closer look
_LONGEST = 100  # characters of a value that is remembered

# Compiled code knows these objects by their addresses. As keys, True and 1 would be one value.
_TRUE, _FALSE = object(), object()
_OBJECTS = (float, int, str, dict, None, True, False, _TRUE, _FALSE)
_FLOAT, _INT, _STR, _DICT, _NONE, _IS_TRUE, _IS_FALSE, _FOR_TRUE, _FOR_FALSE = range(len(_OBJECTS))


class KnownCells:
    """What the values of each key mean, as a reader in Python found.

    `call` reads the dict whose `id` is in `row` into `cells`, in the order of their keys, and puts their
    number in `starts[1]`. It returns True instead if anything in the dict is not known.
    """

    def __init__(self, room: int) -> None:
        self._keys: dict[Any, dict[Any, Cell | None] | None] = {}
        self.size = 0
        self.row, self.cells, self.starts = np.zeros(1, np.intp), np.zeros(room, CELL), np.zeros(2, np.int64)
        objects, place = np.array([id(each) for each in _OBJECTS]), np.zeros(3, np.intp)
        self.call = Bound(_read, id(self._keys), objects, place, self.row, self.cells, self.starts)

    def ignore(self, key: Any) -> None:
        self._keys[key] = None
        self.size += 1

    def take_numbers(self, key: Any, number: int) -> None:
        """Let each int and float of this key stand for itself."""
        self._meanings(key)[float] = number, math.nan, 0

    def remember(self, key: Any, value: Any, cell: Cell | None) -> None:
        """With no `cell`, the value is a gap. None and NaN always are."""
        meanings = self._meanings(key)
        if type(value) is bool:
            value = _TRUE if value else _FALSE
        elif not (type(value) is int or (type(value) is str and len(value) <= _LONGEST)):
            return
        self.size += value not in meanings
        meanings[value] = cell

    def _meanings(self, key: Any) -> Any:
        return self._keys.setdefault(key, {})


def _api(name: str, result: Any, n_arguments: int) -> Any:
    return types.ExternalFunction(name, result(*[types.intp] * n_arguments))


_lock, _unlock = (
    _api("PyGILState_Ensure", types.int32, 0),
    types.ExternalFunction("PyGILState_Release", types.void(types.int32)),
)
_next_item, _look_up = _api("PyDict_Next", types.int32, 4), _api("PyDict_GetItem", types.intp, 2)
_tuple_item, _as_float = _api("PyTuple_GetItem", types.intp, 2), _api("PyFloat_AsDouble", types.float64, 1)
_as_int = _api("PyLong_AsLongLong", types.int64, 1)
_as_hash = _api("PyLong_AsUnsignedLongLong", types.uint64, 1)
_error, _clear_error = _api("PyErr_Occurred", types.intp, 0), _api("PyErr_Clear", types.void, 0)


@lean_kernel
def _read(
    keys: int, objects: np.ndarray, place: np.ndarray, row: np.ndarray, cells: np.ndarray, starts: np.ndarray
) -> bool:
    state = _lock()
    starts[1] = count = _read_items(keys, objects, place, row[0], cells)
    _unlock(state)
    return count < 0


@helper
def _read_items(keys: int, objects: np.ndarray, place: np.ndarray, row: int, cells: np.ndarray) -> int:
    """The number of cells, or -1. `place` gets the position in the dict, then an item's key and value."""
    place[0] = count = 0
    at = np.intp(place.ctypes.data)
    while True:
        if count < 0 or not _next_item(row, at, at + place.itemsize, at + 2 * place.itemsize):
            return count
        kind = _type_of(place[1])
        meanings = _look_up(keys, place[1]) if kind == objects[_STR] or kind == objects[_INT] else 0
        if meanings == 0 or count == len(cells):
            return -1
        count = _read_value(meanings, objects, place[2], cells, count)


@helper
def _read_value(meanings: int, objects: np.ndarray, value: int, cells: np.ndarray, count: int) -> int:
    """The number of cells with any that this value makes, or -1."""
    kind = _type_of(value)
    if kind == objects[_DICT]:
        return -1
    if meanings == objects[_NONE] or value == objects[_NONE]:
        return count
    if kind == objects[_FLOAT] or kind == objects[_INT]:
        number = _as_float(value)
        if number == -1 and _error() != 0:
            _clear_error()
            return -1
        if np.isnan(number):
            return count
        of_numbers = _look_up(meanings, objects[_FLOAT])
        if of_numbers != 0 and abs(number) < LARGEST:
            return _insert(cells, count, of_numbers, number)
    meaning = 0
    if kind == objects[_STR] or kind == objects[_INT]:
        meaning = _look_up(meanings, value)
    elif value == objects[_IS_TRUE] or value == objects[_IS_FALSE]:
        meaning = _look_up(meanings, objects[_FOR_TRUE if value == objects[_IS_TRUE] else _FOR_FALSE])
    if meaning == 0:
        return -1
    if meaning == objects[_NONE]:
        return count
    return _insert(cells, count, meaning, _as_float(_tuple_item(meaning, 1)))


@intrinsic
def _type_of(typing: Any, address: Any) -> Any:
    """The address of an object's type, which is the last word of the header that all objects have."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = context.get_value_type(types.intp)
        words = builder.inttoptr(arguments[0], word.as_pointer())
        return builder.load(builder.gep(words, [word(object.__basicsize__ // np.intp().itemsize - 1)]))

    return types.intp(types.intp), generate


@helper
def _insert(cells: np.ndarray, count: int, meaning: int, number: float) -> int:
    key, at = _as_int(_tuple_item(meaning, 0)), count
    while at > 0 and cells[at - 1].key > key:
        cells[at] = cells[at - 1]
        at -= 1
    cells[at].key = key
    cells[at].number = number
    cells[at].category = _as_hash(_tuple_item(meaning, 2))
    return count + 1
