"""Shortens the first run: while it compiles its readers, a second process compiles what it will need next.

Numba compiles on one thread. The two processes meet in the cache, and the second starts with the
learner, which the first needs last, so that they seldom compile the same kernel.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from subprocess import DEVNULL

import numpy as np
from scipy import sparse

from mistakebound.data.block import with_width
from mistakebound.data.reader import cores
from mistakebound.data.table import Table
from mistakebound.engine.jit import watching_compilation
from mistakebound.engine.tiled import TiledMatrix
from mistakebound.features.block import HASH_BITS, Sample
from mistakebound.features.tiles import Tiles
from mistakebound.tasks.classify.task import Classification
from mistakebound.tasks.options import Settings

_FIRST_KERNEL = "mistakebound.data.splitter._split"  # It has one variant, so only an empty cache lacks it.


@contextmanager
def second_compiler() -> Iterator[None]:
    """Start the second process if the cache proves to be empty, and end it with the block."""
    started: list[subprocess.Popen] = []

    def start_if_first_run(kernel: str) -> None:
        if kernel == _FIRST_KERNEL and not started and cores() > 1:
            with suppress(OSError):  # The run then compiles alone.
                command = [sys.executable, "-P", "-m", __name__]
                started.append(subprocess.Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL))

    try:
        with watching_compilation(start_if_first_run):
            yield
    finally:
        for process in started:
            process.kill()
            process.wait()


def _compile_for_a_table() -> None:
    """Of two classes, which is the commonest first run."""
    codes = (np.arange(100) % 2).astype(np.int32)
    settings, task = Settings(learner="arow", params={"average": True}, tiles=32), Classification.of(codes)
    plain, places = (
        sparse.csr_matrix(np.ones((len(codes), 2), np.float32)),
        np.zeros((len(codes), 1), np.uint16),
    )
    X = TiledMatrix(with_width(plain, 3), places, np.array([2], np.uint32), np.float32(1))
    learner = task.new_learner(task.parameters(settings), X)
    list(learner.fit_epochs(X, codes))
    learner.scores(X)

    rows = Table.of({"x": np.linspace(0, 1, len(codes))}, {"x": "number"})
    tiles = Tiles.learn(Sample(rows, "standard", False, settings, HASH_BITS, codes, seed=0), first=2)
    if tiles:
        tiles.after(with_width(plain, tiles.stop), rows)


if __name__ == "__main__":
    _compile_for_a_table()
