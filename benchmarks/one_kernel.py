"""The least that any program on Numba pays to start: it imports Numba, and runs one cached kernel."""

import numba


@numba.njit(cache=True)
def successor(n):
    return n + 1


successor(1)
