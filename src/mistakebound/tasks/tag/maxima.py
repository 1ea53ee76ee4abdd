"""The innermost loops of Viterbi's search, written as vectors. Every array has room for whole vectors."""

import math
from typing import Any

from numba import types
from numba.core import cgutils

from mistakebound.engine.jit import intrinsic
from mistakebound.engine.vectors import Vectors, number, opened


@intrinsic
def advance(typing: Any, before: Any, links: Any, own: Any, best: Any) -> Any:
    """`best[k] = own[k] + max(before[j] + links[j, k] for each j)`.

    Each maximum waits for the last, so several vectors of tags k are worked on side by side.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = Vectors(context, builder, types.float64)
        before, links, own, best = opened(context, builder, signature, arguments)
        width, done = builder.extract_value(links.shape, 1), number(0)
        rounded_up = builder.add(before.nitems, number(vectors.lanes - 1))
        for at_once in (7, 4, 3, 2, 1):
            stride = number(at_once * vectors.lanes)
            stop = builder.sub(rounded_up, builder.urem(builder.sub(rounded_up, done), stride))
            with cgutils.for_range_slice(builder, done, stop, stride) as (first, _):
                ks = [builder.add(first, number(n * vectors.lanes)) for n in range(at_once)]
                maxima = [_new_maximum(vectors) for _ in ks]
                with cgutils.for_range(builder, before.nitems) as j:
                    score = vectors.repeat(vectors.item(before.data, j.index))
                    for k, most in zip(ks, maxima, strict=True):
                        link = vectors.load(links.data, builder.add(builder.mul(j.index, width), k))
                        builder.store(_larger(builder, builder.fadd(score, link), builder.load(most)), most)
                for k, most in zip(ks, maxima, strict=True):
                    total = builder.fadd(builder.load(most), vectors.convert(vectors.load(own.data, k)))
                    vectors.store(total, best.data, k)
            done = stop
        return context.get_dummy_value()

    return types.none(before, links, own, best), generate


@intrinsic
def highest_sum(typing: Any, scores: Any, links: Any) -> Any:
    """`max(scores[j] + links[j] for each j)`"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = Vectors(context, builder, types.float64)
        scores, links = opened(context, builder, signature, arguments)
        most = _new_maximum(vectors)
        with cgutils.for_range_slice(builder, number(0), scores.nitems, number(vectors.lanes)) as (j, _):
            sums = builder.fadd(vectors.load(scores.data, j), vectors.load(links.data, j))
            is_tag = vectors.first_lanes(builder.sub(scores.nitems, j))
            sums = builder.select(is_tag, sums, vectors.type(-math.inf))
            builder.store(_larger(builder, sums, builder.load(most)), most)
        vector = builder.load(most)
        while half := vector.type.count // 2:
            halves = vectors.shuffle(vector, range(half)), vectors.shuffle(vector, range(half, 2 * half))
            vector = _larger(builder, *halves)
        return vectors.lanes_of(vector)[0]

    return types.float64(scores, links), generate


def _new_maximum(vectors: Vectors) -> Any:
    return cgutils.alloca_once_value(vectors.builder, vectors.type(-math.inf))


def _larger(builder: Any, new: Any, old: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", new, old), new, old)
