"""The innermost sums on dense rows, written as vectors as the compiler does not keep a tile in registers.

Each sum is added up in an order that depends on the row alone, never on its place in a tile or in memory.
Rows that are due later are fetched a little at a time, so that reading overlaps with arithmetic.
"""

from typing import Any

from numba import types
from numba.core import cgutils

from mistakebound.engine.jit import intrinsic
from mistakebound.engine.vectors import CACHE_LINE, HAS_AVX512, Vectors, WholeVectors, number, opened

# A tile's sums, and one vector of each of its rows, just fit the registers.
TILE_ROWS = 4 if HAS_AVX512 else 2
TILE_CLASSES = 5


def _row_starts(builder: Any, matrix: Any, rows: Any) -> list[Any]:
    width = builder.extract_value(matrix.shape, 1)
    return [builder.gep(matrix.data, [builder.mul(i, width)]) for i in cgutils.unpack_tuple(builder, rows)]


@intrinsic
def dots(typing: Any, X: Any, rows: Any, weights: Any, classes: Any, upcoming: Any, share: Any) -> Any:
    """`result[r][c] = X[rows[r]] · weights[classes[c]]`, for weights in C order with `SPARE` more columns.

    It fetches the `upcoming` rows: whole, or part `share[0]` of `share[1]` if several calls share the work.
    """
    is_whole = weights.dtype == types.int16
    per_row = types.UniTuple(types.float32 if is_whole else weights.dtype, len(classes))
    result = types.UniTuple(per_row, len(rows))
    # A lone row's product is split into several sums, so that each addition need not wait for the last.
    parts = 1 if len(rows) > 1 or len(classes) > 2 else 2 if is_whole else 4

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = WholeVectors(context, builder) if is_whole else Vectors(context, builder, weights.dtype)
        matrix, rows, table, classes, upcoming, share = opened(context, builder, signature, arguments)
        xs, ws = _row_starts(builder, matrix, rows), _row_starts(builder, table, classes)
        width, lanes = builder.extract_value(matrix.shape, 1), vectors.lanes
        sums = [[[vectors.new_sum() for _ in range(parts)] for _ in per_row] for _ in xs]
        later, share = _row_starts(builder, matrix, upcoming), cgutils.unpack_tuple(builder, share)

        def fetch(j: Any) -> None:
            if share:  # (share[0]·width + j) / share[1], without a division in the loop
                fraction = builder.udiv(number(1 << 16), share[1])
                j = builder.mul(builder.add(builder.mul(share[0], width), j), fraction)
                j = builder.lshr(j, number(16))
            for x in later:
                vectors.prefetch(x, j)

        def add_products(j: Any, part: int, mask: Any = None) -> None:
            x_vectors = [vectors.load(x, j, mask) for x in xs]
            for c, w in enumerate(ws):
                w_vector = vectors.load(w, j)
                for r, x_vector in enumerate(x_vectors):
                    vectors.add_product(sums[r][c][part], x_vector, w_vector)

        whole = builder.and_(width, number(-lanes * parts))
        with cgutils.for_range_slice(builder, number(0), whole, number(lanes * parts)) as (j, _):
            for offset in range(0, lanes * parts, CACHE_LINE * 8 // X.dtype.bitwidth):
                fetch(builder.add(j, number(offset)))
            for p in range(parts):
                add_products(builder.add(j, number(p * lanes)), p)
        with cgutils.for_range_slice(builder, whole, width, number(lanes)) as (j, _):
            fetch(j)
            add_products(j, 0, vectors.first_lanes(builder.sub(width, j)))
        fetch(builder.sub(width, number(1)))
        totals = [context.make_tuple(builder, per_row, [vectors.add_up(s) for s in row]) for row in sums]
        return context.make_tuple(builder, result, totals)

    return result(X, rows, weights, classes, upcoming, share), generate


@intrinsic
def put_scores(typing: Any, scores: Any, classes: Any, products: Any) -> Any:
    """`scores[r, classes[c]] = products[r][c]`, without the branches of indexing a tuple."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table, classes, rows = opened(context, builder, signature, arguments)
        width = builder.extract_value(table.shape, 1)
        for r, row in enumerate(cgutils.unpack_tuple(builder, rows)):
            start = builder.mul(number(r), width)
            for k, product in zip(
                *(cgutils.unpack_tuple(builder, each) for each in (classes, row)), strict=False
            ):
                product = context.cast(builder, product, products.dtype.dtype, scores.dtype)
                builder.store(product, builder.gep(table.data, [builder.add(start, k)]))
        return context.get_dummy_value()

    return types.none(scores, classes, products), generate


@intrinsic
def run_of(typing: Any, first: Any, last: Any, like: Any) -> Any:
    """The tuple `(first, first + 1, ...)`, as long as `like`, in which no item is above `last`."""
    result = types.UniTuple(types.intp, len(like))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, last, _ = arguments
        items = (builder.add(first, number(step)) for step in range(len(like)))
        capped = [builder.select(builder.icmp_signed("<", item, last), item, last) for item in items]
        return context.make_tuple(builder, result, capped)

    return result(types.intp, types.intp, like), generate
