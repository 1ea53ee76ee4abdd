"""Compiled steps that look at many bytes of text at once.

Positions are unsigned, which spares Numba's test for negative indices.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.cpython.unsafe import numbers

from mistakebound.engine.jit import helper

# Type checkers cannot follow what Numba makes of these.
intrinsic: Any = extending.intrinsic
leading_zeros: Any = numbers.leading_zeros
trailing_zeros: Any = numbers.trailing_zeros
U: Any = np.uint64
signed: Any = np.int64

ONE = U(1)
WINDOW = 32
PADDING = 2 * WINDOW  # The zeros after a text, which let kernels look past its end.
_BEYOND_WINDOW = U(2**64 - 2**WINDOW)


def padded(text: Any) -> np.ndarray:
    """A copy of some bytes, as kernels take them."""
    return np.concatenate([np.frombuffer(text, np.uint8), np.zeros(PADDING, np.uint8)])


@intrinsic
def high_word(_context: Any, a: Any, b: Any) -> Any:
    """The upper half of the 128-bit product."""

    def generate(_context: Any, builder: Any, _signature: Any, words: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(word, wide) for word in words))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), generate


@intrinsic
def _compare_window(_context: Any, text: Any, at: Any, low: Any, span: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vector, lanes = (ir.VectorType(ir.IntType(bits), WINDOW) for bits in (8, 32))
        data = context.make_array(text)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        low, span = (
            builder.shuffle_vector(
                builder.insert_element(vector(None), byte, lanes.element(0)), vector(None), lanes(None)
            )
            for byte in arguments[2:]
        )
        outside = builder.icmp_unsigned(">", builder.sub(builder.load(address, align=1), low), span)
        return builder.zext(builder.bitcast(outside, ir.IntType(WINDOW)), ir.IntType(64))

    return types.uint64(text, types.uint64, types.uint8, types.uint8), generate


@helper
def bytes_outside(text: np.ndarray, at: Any, low: int, high: int) -> Any:
    """Bit i is set unless low ≤ text[at + i] ≤ high. Every bit from WINDOW up is set."""
    text[at + U(WINDOW - 1)]  # Costs nothing, but lets Numba's bounds checking see the vector load.
    return _compare_window(text, at, np.uint8(low), np.uint8(high - low)) | _BEYOND_WINDOW


@helper
def bytes_equal(text: np.ndarray, at: Any, byte: int) -> Any:
    """Bit i is set if text[at + i] is `byte`, for 64 bytes."""
    first, second = bytes_outside(text, at, byte, byte), bytes_outside(text, at + U(WINDOW), byte, byte)
    return ~first | ~second << U(WINDOW)


@helper
def word_at(text: np.ndarray, at: Any) -> Any:
    """Eight bytes, the first lowest. This compiles to one load."""
    word = U(0)
    for byte in range(8):
        word |= U(text[at + U(byte)]) << U(8 * byte)
    return word


@helper
def leading_number(word: Any, count: Any) -> Any:
    """The number spelled by the first 1 to 8 bytes of `word`. Neighbours merge into 2, 4, then 8 digits."""
    word = (word << (U(64) - U(8) * count)) & U(0x0F0F0F0F0F0F0F0F)
    word = (word * U(10 << 8 | 1)) >> U(8) & U(0x00FF00FF00FF00FF)
    word = (word * U(100 << 16 | 1)) >> U(16) & U(0x0000FFFF0000FFFF)
    return (word * U(10000 << 32 | 1)) >> U(32)
