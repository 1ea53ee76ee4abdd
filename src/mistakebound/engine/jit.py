"""Compiles kernels with one set of options and a disk cache that cannot go stale."""

import hashlib
import inspect
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event

# Sums may be reordered and fused, but NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, without the GIL, and keep the result on disk.

    Numba notices an edit to a kernel's own file, but not to a callee in another. So the cache entry is
    named after all the sources that a kernel may call: those of its own package and of the engine.
    """
    folders = (Path(inspect.getfile(function)).parent, Path(__file__).parent)
    function.__qualname__ += "_" + _digest(folders)
    try:
        return numba.njit(function, cache=True, nogil=True, **OPTIONS)
    except RuntimeError:  # No folder is writable, so compile in every process.
        return numba.njit(function, nogil=True, **OPTIONS)


def helper(function: Callable[..., Any]) -> Any:
    """Make `function` callable from kernels, as part of their code."""
    return numba.extending.register_jitable(forceinline=True, **OPTIONS)(function)


@cache
def _digest(folders: tuple[Path, ...]) -> str:
    sources = (path.read_bytes() for folder in folders for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


class _CompileNotice(event.Listener):
    """Explains the pause of a first run, once."""

    announced = False

    def on_start(self, compilation: event.Event) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("mistakebound") and not self.announced:
            self.announced = True
            logging.getLogger(__name__).info("Compiling for this machine. Later runs reuse the result.")

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
