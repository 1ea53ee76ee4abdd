"""The innermost sums, written as vectors because the compiler does not keep a tile in registers.

Each sum is added up in an order that depends on the row alone, never on its place in a tile or in memory.
Each also fetches rows that are due later, a little at a time, so that reading overlaps with arithmetic.
"""

from typing import Any

from numba import types
from numba.core import cgutils

from mistakebound.engine.jit import intrinsic
from mistakebound.engine.vectors import CACHE_LINE, HAS_AVX512, Vectors, WholeVectors

# Weights are read in whole vectors, so their tables need this many columns after the last feature's.
SPARE = 32
# A tile's sums, and one vector of each of its rows, just fit the registers.
TILE_ROWS = 4 if HAS_AVX512 else 2
TILE_CLASSES = 5

_number = cgutils.intp_t
import os
LEVEL = int(os.environ.get("LEVEL", 1))


def _arrays(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments, each array among them with its `data` and `shape` at hand."""
    return [
        context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _row_starts(builder: Any, matrix: Any, rows: Any) -> list[Any]:
    width = builder.extract_value(matrix.shape, 1)
    return [builder.gep(matrix.data, [builder.mul(i, width)]) for i in cgutils.unpack_tuple(builder, rows)]


@intrinsic
def dots(typing: Any, X: Any, rows: Any, weights: Any, classes: Any, upcoming: Any, share: Any) -> Any:
    """`result[r][c] = X[rows[r]] · weights[classes[c]]`, for weights in C order with `SPARE` more columns.

    Of each `upcoming` row, it fetches part `share[0]` of `share[1]` parts.
    """
    is_whole = weights.dtype == types.int16
    per_row = types.UniTuple(types.float32 if is_whole else weights.dtype, len(classes))
    result = types.UniTuple(per_row, len(rows))
    # A lone row's product is split into several sums, so that each addition need not wait for the last.
    parts = 4 if len(rows) == 1 and not is_whole else 1

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = WholeVectors(context, builder) if is_whole else Vectors(context, builder, weights.dtype)
        matrix, rows, table, classes, upcoming, share = _arrays(context, builder, signature, arguments)
        xs, ws = _row_starts(builder, matrix, rows), _row_starts(builder, table, classes)
        width, lanes = builder.extract_value(matrix.shape, 1), vectors.lanes
        sums = [[[vectors.new_sum() for _ in range(parts)] for _ in ws] for _ in xs]
        part, n_parts = cgutils.unpack_tuple(builder, share)
        later, fraction = _row_starts(builder, matrix, upcoming), builder.udiv(_number(1 << 16), n_parts)

        def fetch(j: Any) -> None:
            j = builder.lshr(builder.mul(builder.add(builder.mul(part, width), j), fraction), _number(16))
            for x in later:
                vectors.prefetch(x, j, LEVEL if len(xs) > 1 else 1)

        def add_products(j: Any, part: int, mask: Any = None) -> None:
            x_vectors = [vectors.load(x, j, mask) for x in xs]
            for c, w in enumerate(ws):
                w_vector = vectors.load(w, j)
                for r, x_vector in enumerate(x_vectors):
                    vectors.add_product(sums[r][c][part], x_vector, w_vector)

        whole = builder.and_(width, _number(-lanes * parts))
        with cgutils.for_range_slice(builder, _number(0), whole, _number(lanes * parts)) as (j, _):
            for offset in range(0, lanes * parts, CACHE_LINE * 8 // X.dtype.bitwidth):
                fetch(builder.add(j, _number(offset)))
            for p in range(parts):
                add_products(builder.add(j, _number(p * lanes)), p)
        with cgutils.for_range_slice(builder, whole, width, _number(lanes)) as (j, _):
            fetch(j)
            add_products(j, 0, vectors.first_lanes(builder.sub(width, j)))
        fetch(builder.sub(width, _number(1)))
        totals = [context.make_tuple(builder, per_row, [vectors.add_up(s) for s in row]) for row in sums]
        return context.make_tuple(builder, result, totals)

    return result(X, rows, weights, classes, upcoming, share), generate


@intrinsic
def sparse_dot(typing: Any, values: Any, columns: Any, weights: Any, ahead: Any) -> Any:
    """`Σ values[p] · weights[0, columns[p]]`. It fetches as many entries, `ahead` places further on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = Vectors(context, builder, weights.dtype)
        x, js, w, ahead = _arrays(context, builder, signature, arguments)
        total, whole = vectors.new_sum(), builder.and_(x.nitems, _number(-vectors.lanes))

        def fetch(p: Any) -> None:
            for array in (x, js):
                vectors.prefetch(array.data, builder.add(p, ahead))

        with cgutils.for_range_slice(builder, _number(0), whole, _number(vectors.lanes)) as (p, _):
            fetch(p)
            chosen = [vectors.item(js.data, builder.add(p, _number(lane))) for lane in range(vectors.lanes)]
            vectors.add_product(total, vectors.load(x.data, p), vectors.gather(w.data, chosen))
        for more in range(3):
            fetch(builder.add(whole, _number(more * vectors.lanes)))
        mask = vectors.first_lanes(builder.sub(x.nitems, whole))
        chosen = vectors.lanes_of(vectors.load(js.data, whole, mask))
        vectors.add_product(total, vectors.load(x.data, whole, mask), vectors.gather(w.data, chosen))
        return vectors.add_up([total])

    return weights.dtype(values, columns, weights, types.intp), generate


@intrinsic
def sparse_dots(typing: Any, values: Any, columns: Any, weights: Any, scores: Any) -> Any:
    """`scores[k] = Σ values[p] · weights[k, columns[p]]` for all classes, a vector of them at a time.

    `weights` must be in Fortran order with `SPARE` more columns, and `scores` needs as many more items.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = Vectors(context, builder, weights.dtype)
        x, js, w, out = _arrays(context, builder, signature, arguments)
        n_classes = builder.extract_value(w.shape, 0)
        with cgutils.for_range_slice(builder, _number(0), n_classes, _number(vectors.lanes)) as (k, _):
            total = vectors.new_sum()
            with cgutils.for_range(builder, x.nitems) as entry:
                j = builder.zext(vectors.item(js.data, entry.index), _number)
                w_vector = vectors.load(w.data, builder.add(builder.mul(j, n_classes), k))
                vectors.add_product(total, vectors.repeat(vectors.item(x.data, entry.index)), w_vector)
            vectors.store(vectors.read_sum(total), out.data, k)
        return context.get_dummy_value()

    return types.none(values, columns, weights, scores), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to fetch the `index`th item in memory of `array`. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items, index = _arrays(context, builder, signature, arguments)
        Vectors(context, builder, types.float64).prefetch(items.data, index)
        return context.get_dummy_value()

    return types.none(array, types.intp), generate


@intrinsic
def put_scores(typing: Any, scores: Any, first_row: Any, classes: Any, products: Any) -> Any:
    """`scores[first_row + r, classes[c]] = products[r][c]`, without the branches of indexing a tuple."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table, first_row, classes, rows = _arrays(context, builder, signature, arguments)
        width = builder.extract_value(table.shape, 1)
        for r, row in enumerate(cgutils.unpack_tuple(builder, rows)):
            start = builder.mul(builder.add(first_row, _number(r)), width)
            for k, product in zip(*(cgutils.unpack_tuple(builder, each) for each in (classes, row)), strict=False):
                product = context.cast(builder, product, products.dtype.dtype, scores.dtype)
                builder.store(product, builder.gep(table.data, [builder.add(start, k)]))
        return context.get_dummy_value()

    return types.none(scores, types.intp, classes, products), generate


@intrinsic
def run_of(typing: Any, first: Any, last: Any, like: Any) -> Any:
    """The tuple `(first, first + 1, ...)`, as long as `like`, in which no item is above `last`."""
    result = types.UniTuple(types.intp, len(like))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, last, _ = arguments
        items = (builder.add(first, _number(step)) for step in range(len(like)))
        capped = [builder.select(builder.icmp_signed("<", item, last), item, last) for item in items]
        return context.make_tuple(builder, result, capped)

    return result(types.intp, types.intp, like), generate
