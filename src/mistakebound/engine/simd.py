"""The innermost sums, written as LLVM vectors because the compiler does not keep a tile in registers.

Each sum is added up in an order that depends on the row alone, never on its place in a tile or in memory.
"""

from typing import Any

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_FEATURES = numba.config.CPU_FEATURES
_HAS_AVX512 = "+avx512f" in (binding.get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES)

VECTOR_BYTES = 64 if _HAS_AVX512 else 32
CACHE_LINE = 64
# Weights are read in whole vectors, so their tables need this many columns after the last feature's.
SPARE = 16
# A tile's sums, and one vector of each of its rows, just fit the registers.
TILE_ROWS = 4 if _HAS_AVX512 else 2
TILE_CLASSES = 5

_INT = ir.IntType(32)
_FUSE = ("contract",)


class _Vectors:
    """Writes instructions on vectors of one float type."""

    def __init__(self, context: Any, builder: Any, dtype: Any) -> None:
        self.context, self.builder, self.dtype = context, builder, dtype
        self.lanes = VECTOR_BYTES * 8 // dtype.bitwidth
        self.type = ir.VectorType(context.get_value_type(dtype), self.lanes)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)

    def line_starts(self, array_type: Any, array: Any, indices: Any) -> list[Any]:
        """The address of `array[i, 0]` for each `i` in a tuple."""
        view = self.context.make_array(array_type)(self.context, self.builder, array)
        width = self.builder.extract_value(view.shape, 1)
        return [
            self.builder.gep(view.data, [self.builder.mul(i, width)])
            for i in cgutils.unpack_tuple(self.builder, indices)
        ]

    def load(self, start: Any, offset: Any, dtype: Any, mask: Any = None) -> Any:
        """One vector of `dtype` values as floats. Lanes outside `mask` are 0, and are not read."""
        stored = ir.VectorType(self.context.get_value_type(dtype), self.lanes)
        address = self.builder.bitcast(self.builder.gep(start, [offset]), stored.as_pointer())
        if mask is None:
            values = self.builder.load(address, align=1, typ=stored)
        else:
            name = f"llvm.masked.load.v{self.lanes}{stored.element.intrinsic_name}.p0"
            values = self.call(name, stored, address, _INT(1), mask, stored(None))
        if dtype == self.dtype:
            return values
        return (self.builder.uitofp if dtype == types.uint8 else self.builder.fpext)(values, self.type)

    def shuffle(self, vector: Any, lanes: Any) -> Any:
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(_INT, len(lanes))(list(lanes)))

    def repeat(self, value: Any) -> Any:
        alone = self.builder.insert_element(ir.VectorType(value.type, 1)(None), value, _INT(0))
        return self.shuffle(alone, [0] * self.lanes)

    def first_lanes(self, count: Any) -> Any:
        lanes = ir.VectorType(_INT, self.lanes)(list(range(self.lanes)))
        return self.builder.icmp_signed("<", lanes, self.repeat(self.builder.trunc(count, _INT)))

    def new_sum(self) -> Any:
        return cgutils.alloca_once_value(self.builder, self.type(None))

    def add_product(self, total: Any, left: Any, right: Any) -> None:
        product = self.builder.fmul(left, right, flags=_FUSE)
        self.builder.store(self.builder.fadd(self.builder.load(total), product, flags=_FUSE), total)

    def add_up(self, totals: list[Any]) -> Any:
        vector, *others = (self.builder.load(total) for total in totals)
        for other in others:
            vector = self.builder.fadd(vector, other)
        while (half := vector.type.count // 2) > 0:
            halves = self.shuffle(vector, range(half)), self.shuffle(vector, range(half, 2 * half))
            vector = self.builder.fadd(*halves)
        return self.builder.extract_element(vector, _INT(0))

    def prefetch(self, start: Any, offset: Any) -> None:
        address = self.builder.bitcast(self.builder.gep(start, [offset]), cgutils.voidptr_t)
        self.call("llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))


@intrinsic
def dots(typing: Any, X: Any, rows: Any, weights: Any, classes: Any, upcoming: Any) -> Any:
    """`result[r][c] = X[rows[r]] · weights[classes[c]]`, while the `upcoming` rows of `X` are fetched.

    `weights` must be in C order, with `SPARE` columns more than `X`.
    """
    per_row = types.UniTuple(weights.dtype, len(classes))
    result = types.UniTuple(per_row, len(rows))
    # A lone product is split into several sums, so that each addition need not wait for the last.
    parts = 4 if len(rows) == 1 else 1

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = _Vectors(context, builder, weights.dtype)
        xs = vectors.line_starts(X, arguments[0], arguments[1])
        ws = vectors.line_starts(weights, arguments[2], arguments[3])
        later = vectors.line_starts(X, arguments[0], arguments[4])
        width = builder.extract_value(context.make_array(X)(context, builder, arguments[0]).shape, 1)
        sums = [[[vectors.new_sum() for _ in range(parts)] for _ in ws] for _ in xs]
        number, lanes = width.type, vectors.lanes

        def add_products(j: Any, part: int, mask: Any = None) -> None:
            x_vectors = [vectors.load(x, j, X.dtype, mask) for x in xs]
            for c, w in enumerate(ws):
                w_vector = vectors.load(w, j, weights.dtype)
                for r, x_vector in enumerate(x_vectors):
                    vectors.add_product(sums[r][c][part], x_vector, w_vector)

        whole = builder.and_(width, number(-lanes * parts))
        with cgutils.for_range_slice(builder, number(0), whole, number(lanes * parts)) as (j, _):
            for offset in range(0, lanes * parts, CACHE_LINE * 8 // X.dtype.bitwidth):
                for x in later:
                    vectors.prefetch(x, builder.add(j, number(offset)))
            for part in range(parts):
                add_products(builder.add(j, number(part * lanes)), part)
        with cgutils.for_range_slice(builder, whole, width, number(lanes)) as (j, _):
            for x in later:
                vectors.prefetch(x, j)
            add_products(j, 0, vectors.first_lanes(builder.sub(width, j)))
        for x in later:
            vectors.prefetch(x, builder.sub(width, number(1)))
        totals = [context.make_tuple(builder, per_row, [vectors.add_up(s) for s in row]) for row in sums]
        return context.make_tuple(builder, result, totals)

    return result(X, rows, weights, classes, upcoming), generate


@intrinsic
def sparse_dots(typing: Any, values: Any, columns: Any, weights: Any, scores: Any) -> Any:
    """`scores[k] = Σ values[p] · weights[k, columns[p]]` for all classes, a vector of them at a time.

    `weights` must be in Fortran order. It must have `SPARE` more columns, and `scores` as many more items.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = _Vectors(context, builder, weights.dtype)
        x, js, w, out = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(signature.args, arguments, strict=True)
        )
        n_classes = builder.extract_value(w.shape, 0)
        number = n_classes.type
        with cgutils.for_range_slice(builder, number(0), n_classes, number(vectors.lanes)) as (k, _):
            total = vectors.new_sum()
            with cgutils.for_range(builder, x.nitems) as entry:
                j, value = (builder.load(builder.gep(array.data, [entry.index])) for array in (js, x))
                j = context.cast(builder, j, columns.dtype, types.intp)
                value = context.cast(builder, value, values.dtype, weights.dtype)
                w_vector = vectors.load(w.data, builder.add(builder.mul(j, n_classes), k), weights.dtype)
                vectors.add_product(total, vectors.repeat(value), w_vector)
            address = builder.bitcast(builder.gep(out.data, [k]), vectors.type.as_pointer())
            builder.store(builder.load(total), address, align=1)
        return context.get_dummy_value()

    return types.none(values, columns, weights, scores), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to fetch the `index`th item in memory of `array`. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = context.make_array(array)(context, builder, arguments[0]).data
        _Vectors(context, builder, types.float64).prefetch(start, arguments[1])
        return context.get_dummy_value()

    return types.none(array, types.intp), generate
