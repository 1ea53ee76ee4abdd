"""Compiled reading of decimal numbers, rounded exactly as Python's `float` rounds them.

Short numbers need one exact division (Clinger, 1990). The others are multiplied by a 128-bit power of ten
(Lemire, "Number Parsing at a Gigabyte per Second", 2021). The rare number that neither settles comes back
as NaN, for the caller to hand to Python.

The text must end with a byte that is no part of a number. `mark` is the decimal mark.
"""

from typing import Any

import numpy as np

from mistakebound.data.simd import (
    ONE,
    WINDOW,
    U,
    bytes_outside,
    high_word,
    leading_number,
    leading_zeros,
    signed,
    trailing_zeros,
    word_at,
)
from mistakebound.engine.jit import helper

PLUS, MINUS, POINT, ZERO, NINE, LETTER_E = b"+-.09e"

_LOWEST, _HIGHEST = -326, 308
_MAX_DIGITS = 19  # As many as always fit in 64 bits.
_FLOAT_TENS = np.array([float(10**power) for power in range(23)])
_SIGNED_TENS = np.array([_FLOAT_TENS[:9], -_FLOAT_TENS[:9]])
_WHOLE_TENS = np.array([10**power for power in range(9)], np.uint64)


def _leading_bits(power: int) -> tuple[int, int]:
    """The first 128 bits of 10**power, rounded down, as two words."""
    scaled = 10**power << 128 if power >= 0 else (1 << 1300) // 10**-power
    return divmod(scaled >> (scaled.bit_length() - 128), 1 << 64)


_WIDE_TENS = np.array([_leading_bits(power) for power in range(_LOWEST, _HIGHEST + 1)], np.uint64)


@helper
def _nearest_float(digits: Any, power: int) -> float:
    """digits × 10**power for digits > 0, or NaN if it is too near a tie or outside the normal range."""
    if not _LOWEST <= power <= _HIGHEST:
        return np.nan
    shift = U(leading_zeros(digits))
    digits = digits << shift
    upper, lower = _WIDE_TENS[U(power - _LOWEST), 0], _WIDE_TENS[U(power - _LOWEST), 1]
    carry = high_word(digits, lower)
    low = digits * upper + carry
    high = high_word(digits, upper) + U(low < carry)

    # The product is short of the truth by less than 2 in `low`. Keep 53 bits and the one that rounds.
    top = high >> U(63)
    kept, dropped = high >> (top + U(9)), high & U(0x1FF)
    just_below_tie = dropped == U(0x1FF) and low >= ~ONE and kept & ONE == U(0)
    on_tie = dropped == U(0) and low == U(0) and kept & U(3) == ONE
    exponent = ((217706 * power) >> 16) + 1086 + signed(top) - signed(shift)  # 217706/2¹⁶ ≈ log₂10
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
    if at + U(WINDOW + 8) > U(len(text)):
        return read_digits(text, at, number)
    stop = at + U(trailing_zeros(bytes_outside(text, at, ZERO, NINE)))
    while at + U(8) < stop:
        number, at = number * _WHOLE_TENS[8] + leading_number(word_at(text, at), U(8)), at + U(8)
    if at < stop:
        number = number * _WHOLE_TENS[stop - at] + leading_number(word_at(text, at), stop - at)
    return read_digits(text, stop, number)


@helper
def read_short_decimal(
    text: np.ndarray, at: Any, length: Any, non_digits: Any, mark: int
) -> tuple[float, bool]:
    """The value of `length` bytes, and whether they are the common kind: up to 8 digits, no exponent.

    `non_digits` has a bit for each of those bytes, and 10 bytes must be readable. Nothing here branches on
    the text, so numbers of mixed lengths and signs cost no mispredictions.
    """
    sign = U(text[at] == MINUS)
    at, length, non_digits = at + sign, length - sign, non_digits >> sign
    whole = min(U(trailing_zeros(non_digits)), U(7))
    point = U(text[at + whole] == mark)
    count = length - point
    if count - ONE > U(7) or U(trailing_zeros(non_digits ^ (point << whole))) != length:
        return 0.0, False
    before_point = (point << (U(8) * whole)) - ONE
    digits = word_at(text, at) & before_point | word_at(text, at + ONE) & ~before_point
    return signed(leading_number(digits, count)) / _SIGNED_TENS[sign, (count - whole) * point], True


@helper
def _first_digits(text: np.ndarray, start: Any, stop: Any) -> tuple[Any, int]:
    """The first 19 significant digits of a long number, and how many more it has."""
    digits, dropped = U(0), 0
    while start < stop:
        if text[start] >= ZERO:
            if digits < U(10 ** (_MAX_DIGITS - 1)):
                digits = digits * U(10) + U(text[start]) - U(ZERO)
            else:
                dropped += 1
        start += ONE
    return digits, dropped


@helper
def read_decimal(text: np.ndarray, at: Any, mark: int) -> tuple[float, Any]:
    """The number at `at`, or NaN, and the position after it."""
    negative = text[at] == MINUS
    if text[at] < ZERO:
        at += U(negative | (text[at] == PLUS))
    start = at
    digits, at = read_digits(text, at, U(0))
    count, power = signed(at - start), 0
    if text[at] == mark:
        fraction = at + ONE
        digits, at = _read_many_digits(text, fraction, digits)
        power = -signed(at - fraction)
        count -= power
    stop = at
    if text[at] | 32 == LETTER_E:
        sign = text[at + ONE]
        first = at + ONE + U((sign == PLUS) | (sign == MINUS))
        exponent, at = read_digits(text, first, U(0))
        if not first < at <= first + U(4):
            return np.nan, at
        power += -signed(exponent) if sign == MINUS else signed(exponent)

    if 0 < count <= 15 and -22 <= power <= 0:
        value = signed(digits) / _FLOAT_TENS[U(-power)]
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
