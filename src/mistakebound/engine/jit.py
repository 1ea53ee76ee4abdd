"""Compiles kernels with one set of options, and lets them call helpers and methods."""

import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from mistakebound.engine.cache import KernelCache, source_digests
from mistakebound.progress import Progress

# Sums may be reordered and fused, but NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` on first use, without the GIL, and keep the result on disk."""
    compiled: Any = numba.njit(function, nogil=True, **OPTIONS, **options)
    compiled._cache = KernelCache(function)
    return compiled


def lean_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, so that it need not count references to each row that it slices."""
    return kernel(function, _nrt=False)


def compiled_for(kernel: Any, *arguments: Any) -> Callable[..., Any]:
    """`kernel` for arguments of just these types. It does not check them, which saves microseconds."""
    return kernel.compile(tuple(map(numba.typeof, arguments)))


def helper(function: Callable[..., Any]) -> Any:
    """Make `function` callable from kernels, as part of their code."""
    source_digests(Path(inspect.getfile(function)))
    return numba.extending.register_jitable(forceinline=True, **OPTIONS)(function)


def intrinsic(definition: Callable[..., Any]) -> Any:
    """Numba's, for a function that writes LLVM code. Callers omit its first parameter."""
    return numba.extending.intrinsic(definition)


def method(declaration: Callable[..., Any]) -> Any:
    """Let kernels call a named tuple's method: `f(a, b)` compiles to `type(a).f(a, b)`.

    The choice is made while compiling. Unlike a function passed as an argument, it survives in the cache.
    """

    def choose(owner: Any, *_: Any, **__: Any) -> Any:
        return getattr(owner.instance_class, declaration.__name__)

    options: Any = {"forceinline": True, **OPTIONS}
    numba.extending.overload(declaration, jit_options=options, strict=False)(choose)
    return declaration


class _Compilations(event.Listener):
    """Tells its `watchers` the name of each kernel that is compiled, and explains the first pause."""

    def __init__(self) -> None:
        self.watchers: list[Callable[[str], None]] = []
        self._has_explained = False

    def on_start(self, compilation: event.Event) -> None:
        dispatcher = compilation.data["dispatcher"]
        if not isinstance(getattr(dispatcher, "_cache", None), KernelCache):
            return
        name, log = (
            f"{dispatcher.py_func.__module__}.{dispatcher.py_func.__name__}",
            logging.getLogger(__name__),
        )
        if not self._has_explained:
            self._has_explained = True
            log.info("Compiling what is new in this run. Later runs like it reuse the result.")
        for watcher in tuple(self.watchers):
            watcher(name)

    def on_end(self, compilation: event.Event) -> None:
        pass


_compilations = _Compilations()
event.register("numba:compile", _compilations)


@contextmanager
def watching_compilation(watcher: Callable[[str], None]) -> Iterator[None]:
    """It is called on the thread that compiles."""
    _compilations.watchers.append(watcher)
    try:
        yield
    finally:
        _compilations.watchers.remove(watcher)


def compilation_as_progress(progress: Progress) -> AbstractContextManager[None]:
    counts = count(1)
    return watching_compilation(lambda _: progress("Compiling, this once", 0, None, f"part {next(counts)}"))
