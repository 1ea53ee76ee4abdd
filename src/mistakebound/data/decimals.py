"""Compiled reading of decimal numbers, rounded exactly as Python's `float` rounds them.

Short numbers need one exact division (Clinger, 1990). The others are multiplied by a 128-bit power of ten
(Lemire, "Number Parsing at a Gigabyte per Second", 2021). The rare number that neither settles comes back
as NaN, for the caller to hand to Python.

Positions are unsigned, which spares Numba's test for negative indices. The text must end with a line break.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numba.extending import intrinsic

from mistakebound.engine.jit import helper

U = np.uint64
ONE = U(1)
PLUS, MINUS, POINT, ZERO, NINE, LETTER_E = b"+-.09e"

_LOWEST, _HIGHEST = -326, 308
_MAX_DIGITS = 19  # As many as always fit in 64 bits.
_FLOAT_TENS = np.array([float(10**power) for power in range(23)])
_WHOLE_TENS = np.array([10**power for power in range(9)], np.uint64)


def _leading_bits(power: int) -> tuple[int, int]:
    """The first 128 bits of 10**power, rounded down, as two words."""
    scaled = 10**power << 128 if power >= 0 else (1 << 1300) // 10**-power
    return divmod(scaled >> (scaled.bit_length() - 128), 1 << 64)


_WIDE_TENS = np.array([_leading_bits(power) for power in range(_LOWEST, _HIGHEST + 1)], np.uint64)


@intrinsic
def _high_word(_context: Any, a: Any, b: Any) -> Any:
    """The upper half of the 128-bit product."""

    def generate(_context: Any, builder: Any, _signature: Any, words: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(word, wide) for word in words))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), generate


@helper
def _nearest_float(digits: Any, power: int) -> float:
    """digits × 10**power for digits > 0, or NaN if it is too near a tie or outside the normal range."""
    if not _LOWEST <= power <= _HIGHEST:
        return np.nan
    shift = U(leading_zeros(digits))
    digits = digits << shift
    upper, lower = _WIDE_TENS[U(power - _LOWEST), 0], _WIDE_TENS[U(power - _LOWEST), 1]
    carry = _high_word(digits, lower)
    low = digits * upper + carry
    high = _high_word(digits, upper) + U(low < carry)

    # The product is short of the truth by less than 2 in `low`. Keep 53 bits and the one that rounds.
    top = high >> U(63)
    kept, dropped = high >> (top + U(9)), high & U(0x1FF)
    just_below_tie = dropped == U(0x1FF) and low >= ~ONE and kept & ONE == U(0)
    on_tie = dropped == U(0) and low == U(0) and kept & U(3) == ONE
    exponent = ((217706 * power) >> 16) + 1086 + np.int64(top) - np.int64(shift)  # 217706/2¹⁶ ≈ log₂10
    if just_below_tie or on_tie or not 0 < exponent < 2046:
        return np.nan
    return U((U(exponent - 1) << U(52)) + ((kept + ONE) >> ONE)).view(np.float64)


@helper
def read_digits(text: np.ndarray, at: Any, number: Any) -> tuple[Any, Any]:
    """`number` with the digits at `at` appended, modulo 2⁶⁴, and the position after them."""
    while ZERO <= text[at] <= NINE:
        number = number * U(10) + U(text[at]) - U(ZERO)
        at += ONE
    return number, at


@helper
def _read_many_digits(text: np.ndarray, at: Any, number: Any) -> tuple[Any, Any]:
    """`read_digits`, eight at a time."""
    while at + U(8) <= U(len(text)):
        word = U(0)
        for byte in range(8):  # Compiles to one load.
            word |= U(text[at + U(byte)]) << U(8 * byte)
        word ^= U(0x3030303030303030)
        others = (word | (word + U(0x7676767676767676))) & U(0x8080808080808080)
        if others == U(0):
            number, at = number * _WHOLE_TENS[8] + _eight_digits(word), at + U(8)
            continue
        count = U(trailing_zeros(others)) >> U(3)
        return number * _WHOLE_TENS[count] + _eight_digits(word << U(8) << (U(56) - U(8) * count)), at + count
    return read_digits(text, at, number)


@helper
def _eight_digits(word: Any) -> Any:
    """The number whose digits are the bytes of `word`: neighbours are merged into 2, 4, then 8 digits."""
    word = (word * U(10 << 8 | 1)) >> U(8) & U(0x00FF00FF00FF00FF)
    word = (word * U(100 << 16 | 1)) >> U(16) & U(0x0000FFFF0000FFFF)
    return (word * U(10000 << 32 | 1)) >> U(32)


@helper
def _first_digits(text: np.ndarray, start: Any, stop: Any) -> tuple[Any, int]:
    """The first 19 significant digits of a long number, and how many more it has."""
    digits, dropped = U(0), 0
    while start < stop:
        if text[start] != POINT:
            if digits < U(10 ** (_MAX_DIGITS - 1)):
                digits = digits * U(10) + U(text[start]) - U(ZERO)
            else:
                dropped += 1
        start += ONE
    return digits, dropped


@helper
def read_decimal(text: np.ndarray, at: Any) -> tuple[float, Any]:
    """The number at `at`, or NaN, and the position after it."""
    negative = text[at] == MINUS
    if text[at] < ZERO:
        at += U(negative | (text[at] == PLUS))
    start = at
    digits, at = read_digits(text, at, U(0))
    count, power = np.int64(at - start), 0
    if text[at] == POINT:
        fraction = at + ONE
        digits, at = _read_many_digits(text, fraction, digits)
        power = -np.int64(at - fraction)
        count -= power
    stop = at
    if text[at] | 32 == LETTER_E:
        sign = text[at + ONE]
        first = at + ONE + U((sign == PLUS) | (sign == MINUS))
        exponent, at = read_digits(text, first, U(0))
        if not first < at <= first + U(4):
            return np.nan, at
        power += -np.int64(exponent) if sign == MINUS else np.int64(exponent)

    if 0 < count <= 15 and -22 <= power <= 0:
        value = np.int64(digits) / _FLOAT_TENS[U(-power)]
    elif count == 0:
        value = np.nan
    else:
        dropped = 0
        if count > _MAX_DIGITS:
            digits, dropped = _first_digits(text, start, stop)
        value = _nearest_float(digits, power + dropped) if digits else 0.0
        if dropped and value != _nearest_float(digits + ONE, power + dropped):
            value = np.nan
    return -value if negative else value, at
