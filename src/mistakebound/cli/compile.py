"""The command `compile`."""

import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import typer

from mistakebound.cli.console import progress_bar
from mistakebound.errors import InputError

app = typer.Typer()
MOST_PROCESSES = 4
# Of rehearsals.py. Neighbours run side by side, so they are chosen to have few kernels in common.
REHEARSALS = ("two-classes", "tagging", "text", "tables", "regression", "multilabel")


@app.command("compile")
def compile_kernels() -> None:
    """Compile now what the usual commands would at first use. It serves any x86-64 machine with AVX2."""
    from llvmlite.binding import get_host_cpu_features

    from mistakebound.data.reader import cores
    from mistakebound.engine.cache import PORTABLE_FEATURES, PORTABLE_NAME, runs_portable

    is_portable, environment = runs_portable(get_host_cpu_features().flatten()), dict(os.environ)
    if is_portable:
        environment |= {"NUMBA_CPU_NAME": PORTABLE_NAME, "NUMBA_CPU_FEATURES": PORTABLE_FEATURES}

    def rehearse(name: str) -> None:
        """In a process of its own, as Numba compiles on one thread, and for one kind of processor."""
        command = [sys.executable, "-P", "-m", "mistakebound.cli.rehearsals", name]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            cause = (done.stderr.strip().splitlines() or [f"status {done.returncode}"])[-1]
            raise InputError(f"Compiling for {name} failed: {cause}")

    with progress_bar() as progress, ThreadPoolExecutor(min(cores(), MOST_PROCESSES)) as pool:
        progress("Compiling", 0, len(REHEARSALS))
        for done, _ in enumerate(pool.map(rehearse, REHEARSALS), 1):
            progress("Compiling", done, len(REHEARSALS))
    machines = "any x86-64 machine with AVX2" if is_portable else "this kind of processor"
    logging.getLogger(__name__).info("Compiled for %s.", machines)
