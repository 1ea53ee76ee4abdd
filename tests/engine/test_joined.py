"""Kernels that run in one call."""

import gc

import numpy as np

from mistakebound.engine.jit import kernel, lean_kernel, watching_compilation
from mistakebound.engine.joined import Bound, joined


@lean_kernel
def start(given, total):
    total[0] = given


@kernel
def add(total, amounts, twice):
    total[0] += (amounts + amounts * twice)[0]  # It allocates, and counts references.


@lean_kernel
def is_over(total, limit):
    return total[0] > limit


def test_calls_run_in_turn_until_one_stops_them_and_any_order_is_free():
    total = np.zeros(1)

    def calls():
        return {
            "+": Bound(add, total, np.array([3.0]), True),
            "?": Bound(is_over, total, 10.0),
            "=": Bound(start, 0.0, total),
        }

    run = joined([calls()[sign] for sign in "=+?+"])
    gc.collect()
    assert (run(1.0), total[0]) == (False, 13.0)
    assert (run(5.0), total[0]) == (True, 11.0)
    compiled = []
    with watching_compilation(compiled.append):
        run = joined([calls()[sign] for sign in "=?+++"])
    assert (run(1.0), total[0], compiled) == (False, 19.0, [])
