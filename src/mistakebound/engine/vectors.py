"""Writes LLVM instructions on vectors as wide as this processor's."""

from typing import Any

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed

from mistakebound.engine.jit import intrinsic

_FEATURES = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
HAS_AVX512 = "+avx512f" in (binding.get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES)

VECTOR_BYTES = 64 if HAS_AVX512 else 32
CACHE_LINE = 64
# Weights are read in whole vectors, so their tables need this many columns after the last feature's.
SPARE = 32

number = cgutils.intp_t
_INT = ir.IntType(32)
_FUSE = ("contract",)


def opened(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """An intrinsic's arguments, each array among them with its `data` and `shape` at hand."""
    return [
        context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to fetch the `index`th item in memory of `array`. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items, index = opened(context, builder, signature, arguments)
        Vectors(context, builder, types.float64).prefetch(items.data, index)
        return context.get_dummy_value()

    return types.none(array, types.intp), generate


@intrinsic
def move(typing: Any, array: Any, start: Any, to: Any, count: Any) -> Any:
    """`array[to : to + count] = array[start : start + count]`, though the two may overlap."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items, start, to, count = opened(context, builder, signature, arguments)
        target, source = builder.gep(items.data, [to]), builder.gep(items.data, [start])
        cgutils.raw_memmove(builder, target, source, count, items.itemsize)
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp, types.intp), generate


@intrinsic
def between(typing: Any, array: Any, start: Any, stop: Any) -> Any:
    """`array[start:stop]` of a contiguous vector, without Python's care for bounds beyond its ends."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        part, start, stop = opened(context, builder, signature, arguments)
        part.data, part.nitems = builder.gep(part.data, [start]), builder.sub(stop, start)
        part.shape = cgutils.pack_array(builder, [part.nitems])
        return impl_ret_borrowed(context, builder, array, part._getvalue())

    return array(array, types.intp, types.intp), generate


class Vectors:
    """Sums of products of one float type."""

    def __init__(self, context: Any, builder: Any, dtype: Any, lanes: int = 0) -> None:
        self.context, self.builder, self.dtype = context, builder, dtype
        self.lanes = lanes or VECTOR_BYTES * 8 // dtype.bitwidth
        self.type = ir.VectorType(context.get_value_type(dtype), self.lanes)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)

    def item(self, start: Any, offset: Any) -> Any:
        return self.builder.load(self.builder.gep(start, [offset]))

    def load(self, start: Any, offset: Any, mask: Any = None) -> Any:
        """One vector of items, as they are stored. Lanes outside `mask` are 0, and are not read."""
        address = self.builder.gep(start, [offset])
        stored = ir.VectorType(start.type.pointee, self.lanes)
        address = self.builder.bitcast(address, stored.as_pointer())
        if mask is None:
            return self.builder.load(address, align=1)
        name = f"llvm.masked.load.v{self.lanes}{stored.element.intrinsic_name}.p0"
        return self.call(name, stored, address, _INT(1), mask, stored(None))

    def convert(self, vector: Any) -> Any:
        if vector.type == self.type:
            return vector
        is_bytes = isinstance(vector.type.element, ir.IntType)
        return (self.builder.uitofp if is_bytes else self.builder.fpext)(vector, self.type)

    def store(self, vector: Any, start: Any, offset: Any) -> None:
        address = self.builder.bitcast(self.builder.gep(start, [offset]), vector.type.as_pointer())
        self.builder.store(vector, address, align=1)

    def lanes_of(self, vector: Any) -> list[Any]:
        return [self.builder.extract_element(vector, _INT(lane)) for lane in range(vector.type.count)]

    def shuffle(self, vector: Any, lanes: Any) -> Any:
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(_INT, len(lanes))(list(lanes)))

    def interleaved(self, a: Any, b: Any) -> list[Any]:
        """Two vectors that hold a₀, b₀, a₁, b₁ and so on."""
        lanes = [lane + offset for lane in range(self.lanes) for offset in (0, self.lanes)]
        mask = ir.VectorType(_INT, self.lanes)
        return [self.builder.shuffle_vector(a, b, mask(lanes[k : k + self.lanes])) for k in (0, self.lanes)]

    def repeat(self, value: Any) -> Any:
        alone = self.builder.insert_element(ir.VectorType(value.type, 1)(None), value, _INT(0))
        return self.shuffle(alone, [0] * self.lanes)

    def first_lanes(self, count: Any) -> Any:
        lanes = ir.VectorType(_INT, self.lanes)(list(range(self.lanes)))
        return self.builder.icmp_signed("<", lanes, self.repeat(self.builder.trunc(count, _INT)))

    def new_sum(self) -> Any:
        return cgutils.alloca_once_value(self.builder, self.type(None))

    def plus_product(self, vector: Any, x: Any, w: Any) -> Any:
        return self.builder.fadd(vector, self.builder.fmul(self.convert(x), w, flags=_FUSE), flags=_FUSE)

    def add_product(self, total: Any, x: Any, w: Any) -> None:
        self.builder.store(self.plus_product(self.builder.load(total), x, w), total)

    def read_sum(self, total: Any) -> Any:
        return self.builder.load(total)

    def add_up(self, totals: list[Any]) -> Any:
        vector, *others = map(self.read_sum, totals)
        for other in others:
            vector = self.builder.fadd(vector, other)
        while (half := vector.type.count // 2) > 0:
            halves = self.shuffle(vector, range(half)), self.shuffle(vector, range(half, 2 * half))
            vector = self.builder.fadd(*halves)
        return self.lanes_of(vector)[0]

    def prefetch(self, start: Any, offset: Any) -> None:
        """Start to fetch an item into the level-2 cache, leaving level 1 to weights. Any offset is safe."""
        address = self.builder.bitcast(self.builder.gep(start, [offset]), cgutils.voidptr_t)
        self.call("llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(2), _INT(1))


class WholeVectors(Vectors):
    """Sums of bytes times 16-bit weights. One instruction adds two products into each 32-bit lane."""

    def __init__(self, context: Any, builder: Any) -> None:
        super().__init__(context, builder, types.int16)
        self.dtype, self.type = types.float32, ir.VectorType(_INT, self.lanes // 2)

    def plus_product(self, vector: Any, x: Any, w: Any) -> Any:
        wide = ir.VectorType(_INT, self.lanes)
        products = self.builder.mul(self.builder.zext(x, wide), self.builder.sext(w, wide))
        pairs = self.builder.add(*(self.shuffle(products, range(odd, self.lanes, 2)) for odd in (0, 1)))
        return self.builder.add(vector, pairs)

    def read_sum(self, total: Any) -> Any:
        return self.builder.sitofp(self.builder.load(total), ir.VectorType(ir.FloatType(), self.type.count))
