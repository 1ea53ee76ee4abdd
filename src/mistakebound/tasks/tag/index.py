"""Words and features are known by 64-bit hashes, which an index numbers as they first come."""

from collections.abc import Sequence

import numpy as np

from mistakebound.engine.jit import helper, kernel, lean_kernel
from mistakebound.engine.vectors import prefetch

_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_KEYS_PER_CALL = 1 << 16
_KEYS_AHEAD = 24  # Their slots are fetched early.


class Index:
    """Numbers distinct keys from 0. `origins` says how many keys, repeats included, came before each."""

    def __init__(self) -> None:
        self.size = self.seen = 0
        self._keys, self._origins = np.zeros(0, np.uint64), np.zeros(0, np.int64)
        self._slots = np.zeros(1, np.uint32)

    @property
    def keys(self) -> np.ndarray:
        return self._keys[: self.size]

    @property
    def origins(self) -> np.ndarray:
        return self._origins[: self.size]

    def add(self, keys: np.ndarray) -> np.ndarray:
        """The number of each key."""
        numbers = np.empty(len(keys), np.uint32)
        for start in range(0, len(keys), _KEYS_PER_CALL):
            some = keys[start : start + _KEYS_PER_CALL]
            self._reserve(self.size + len(some))
            self.size = _add(
                self._slots, self._keys, self._origins, self.size, self.seen, some, numbers[start:]
            )
            self.seen += len(some)
        return numbers

    def find(self, keys: np.ndarray) -> np.ndarray:
        """One more than the number of each key, or 0 for a key that was never added."""
        return _find(self._slots, self._keys, keys)

    def _reserve(self, size: int) -> None:
        if size > len(self._keys):
            keys, origins, room = self.keys, self.origins, 1 << size.bit_length()
            self._keys, self._origins = np.zeros(room, np.uint64), np.zeros(room, np.int64)
            self._slots = np.zeros(2 * room, np.uint32)
            _add(self._slots, self._keys, self._origins, 0, 0, keys, np.empty(len(keys), np.uint32))
            self._origins[: self.size] = origins


@helper
def mixed(key: np.uint64, other: np.uint64) -> np.uint64:
    key = (key ^ other) * _GOLDEN
    return key ^ key >> np.uint64(32)


@helper
def slot_of(slots: np.ndarray, keys: np.ndarray, key: np.uint64) -> np.uint64:
    """Where `slots` holds one more than the place of `key` in `keys`, or else the 0 that is to hold it."""
    mask = np.uint64(len(slots) - 1)
    slot = mixed(key, np.uint64(0)) & mask
    while slots[slot] and keys[slots[slot] - np.uint64(1)] != key:
        slot = slot + np.uint64(1) & mask
    return slot


@helper
def _fetch_ahead(slots: np.ndarray, keys: np.ndarray, i: int) -> None:
    prefetch(slots, np.intp(mixed(keys[min(i + _KEYS_AHEAD, len(keys) - 1)], np.uint64(0))) & len(slots) - 1)


@lean_kernel
def _add(
    slots: np.ndarray,
    keys: np.ndarray,
    origins: np.ndarray,
    size: int,
    seen: int,
    new: np.ndarray,
    numbers: np.ndarray,
) -> int:
    for i, key in enumerate(new):
        _fetch_ahead(slots, new, i)
        slot = slot_of(slots, keys, key)
        if not slots[slot]:
            keys[size], origins[size] = key, seen + i
            size += 1
            slots[slot] = size
        numbers[i] = slots[slot] - 1
    return size


@kernel
def _find(slots: np.ndarray, keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    found = np.empty(len(wanted), np.uint32)
    for i, key in enumerate(wanted):
        _fetch_ahead(slots, wanted, i)
        found[i] = slots[slot_of(slots, keys, key)]
    return found


@kernel
def hashed_spans(text: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """FNV-1a of each span of bytes."""
    hashes = np.empty(len(starts), np.uint64)
    for i in range(len(starts)):
        value = _FNV_START
        for at in range(starts[i], stops[i]):
            value = (value ^ text[at]) * _FNV_PRIME
        hashes[i] = value
    return hashes


@kernel
def spliced(text: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Spans of bytes, one after another."""
    result, size = np.empty((stops - starts).sum(), np.uint8), 0
    for i in range(len(starts)):
        for at in range(starts[i], stops[i]):
            result[size] = text[at]
            size += 1
    return result


def packed(texts: Sequence[str]) -> np.ndarray:
    """UTF-8, with a NUL after each text."""
    result = np.frombuffer(bytearray("\0".join(texts) + "\0" * bool(texts), "utf-8", "replace"), np.uint8)
    if len(result) - np.count_nonzero(result) > len(texts):
        return packed([text.replace("\0", "\ufffd") for text in texts])
    return result


def unpacked(texts: np.ndarray) -> list[str]:
    return texts.tobytes().decode().split("\0")[:-1]


class Texts:
    """Some `packed` texts, and their hashes."""

    def __init__(self, packed: np.ndarray) -> None:
        self.bytes, self.bounds = packed, np.append(0, np.flatnonzero(packed == 0) + 1)
        self.hashes = hashed_spans(packed, self.bounds[:-1], self.bounds[1:])

    def chosen(self, numbers: np.ndarray) -> np.ndarray:
        return spliced(self.bytes, self.bounds[numbers], self.bounds[numbers + 1])

    def decoded(self, numbers: np.ndarray) -> list[str]:
        return unpacked(self.chosen(numbers))
