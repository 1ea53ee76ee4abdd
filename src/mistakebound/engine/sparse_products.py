"""The innermost loops on a sparse row, written as vectors. A sum's order depends on the row alone."""

from collections.abc import Iterator
from typing import Any

from numba import types
from numba.core import cgutils

from mistakebound.engine.jit import intrinsic
from mistakebound.engine.vectors import Vectors, number, opened

_AT_ONCE = 4  # entries of a row. Eight are slower, even where a vector holds them.


@intrinsic
def sparse_dot(typing: Any, values: Any, columns: Any, weights: Any, ahead: Any) -> Any:
    """`Σ values[p] · weights[0, columns[p]]`. It fetches as many entries, `ahead` places further on.

    Scattered weights are slow to come, and moving them into lanes fills the processor with instructions that
    wait. So each weight multiplies the whole vector of values, into a sum of which only its own lane counts.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = Vectors(context, builder, weights.dtype, _AT_ONCE)
        x, js, w, ahead = opened(context, builder, signature, arguments)
        totals = [vectors.new_sum() for _ in range(_AT_ONCE)]
        whole = builder.and_(x.nitems, number(-_AT_ONCE))

        def fetch(p: Any) -> None:
            for array in (x, js):
                vectors.prefetch(array.data, builder.add(p, ahead))

        def add(some: Any, chosen: list[Any]) -> None:
            for total, j in zip(totals, chosen, strict=False):
                vectors.add_product(
                    total, some, vectors.repeat(vectors.item(w.data, builder.zext(j, number)))
                )

        with cgutils.for_range_slice(builder, number(0), whole, number(_AT_ONCE)) as (p, _):
            fetch(p)
            chosen = [vectors.item(js.data, builder.add(p, number(lane))) for lane in range(_AT_ONCE)]
            add(vectors.load(x.data, p), chosen)
        for more in (0, 8, 16):  # The row that is fetched may be the longer.
            fetch(builder.add(whole, number(more)))
        rest = vectors.first_lanes(builder.sub(x.nitems, whole))
        add(vectors.load(x.data, whole, rest), vectors.lanes_of(vectors.load(js.data, whole, rest))[:-1])
        a, b, c, d = (vectors.lanes_of(vectors.read_sum(total))[lane] for lane, total in enumerate(totals))
        return builder.fadd(builder.fadd(a, b), builder.fadd(c, d))

    return weights.dtype(values, columns, weights, types.intp), generate


@intrinsic
def sparse_dots(typing: Any, values: Any, columns: Any, weights: Any, scores: Any) -> Any:
    """`scores[k] = Σ values[p] · weights[k, columns[p]]` for all classes, a vector of them at a time.

    `weights` must be in Fortran order with `SPARE` more columns, and `scores` needs as many more items.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = Vectors(context, builder, weights.dtype)
        x, js, w, out = opened(context, builder, signature, arguments)
        for classes in _loop_over_classes(vectors, w):
            totals = [vectors.new_sum() for _ in classes]
            for value, start in _loop_over_entries(vectors, x, js, w):
                for total, k in zip(totals, classes, strict=True):
                    vectors.add_product(total, value, vectors.load(w.data, builder.add(start, k)))
            for total, k in zip(totals, classes, strict=True):
                vectors.store(vectors.read_sum(total), out.data, k)
        return context.get_dummy_value()

    return types.none(values, columns, weights, scores), generate


@intrinsic
def add_sparse_rows(typing: Any, values: Any, columns: Any, weights: Any, steps: Any, factor: Any) -> Any:
    """`weights[k, columns[p]] += factor · steps[k] · values[p]`, in whole vectors and Fortran order."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = Vectors(context, builder, weights.dtype)
        x, js, w, steps, factor = opened(context, builder, signature, arguments)
        for classes in _loop_over_classes(vectors, w):
            taus = [builder.fmul(vectors.repeat(factor), vectors.load(steps.data, k)) for k in classes]
            for value, start in _loop_over_entries(vectors, x, js, w):
                for tau, k in zip(taus, classes, strict=True):
                    at = builder.add(start, k)
                    vectors.store(vectors.plus_product(vectors.load(w.data, at), value, tau), w.data, at)
        return context.get_dummy_value()

    return types.none(values, columns, weights, steps, weights.dtype), generate


def _loop_over_classes(vectors: Vectors, weights: Any) -> Iterator[list[Any]]:
    """Writes a loop that takes three vectors at a time, then one for the rest. Yields their first classes."""
    builder, lanes = vectors.builder, vectors.lanes
    n_classes, three = builder.extract_value(weights.shape, 0), number(3 * lanes)
    in_threes = builder.mul(builder.udiv(builder.add(n_classes, number(lanes - 1)), three), three)
    with cgutils.for_range_slice(builder, number(0), in_threes, three) as (k, _):
        yield [builder.add(k, number(vector * lanes)) for vector in range(3)]
    with cgutils.for_range_slice(builder, in_threes, n_classes, number(lanes)) as (k, _):
        yield [k]


def _loop_over_entries(vectors: Vectors, values: Any, columns: Any, weights: Any) -> Iterator[tuple]:
    """Writes a loop over the row. Yields the value in every lane, and where its feature's weights start."""
    builder = vectors.builder
    with cgutils.for_range(builder, values.nitems) as entry:
        j = builder.zext(vectors.item(columns.data, entry.index), number)
        start = builder.mul(j, builder.extract_value(weights.shape, 0))
        yield vectors.repeat(vectors.item(values.data, entry.index)), start
