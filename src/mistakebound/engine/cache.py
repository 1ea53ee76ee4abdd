"""Compiled kernels on disk. An entry that is stale, damaged or cannot be written is only a miss.

Numba's own cache misses an edit to a callee in another file, lets two first runs mix up their entries, and
runs whatever it finds. Here a signature has a file of its own, which starts with a checksum of the code and
of all that the code was made from.
"""

import hashlib
import inspect
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, runtime, serialize, types

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from mistakebound\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
_CHECKSUM_BYTES = 32


class KernelCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._source = function, Path(inspect.getfile(function))
        source_digests(self._source)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            path, origin = self._entry(signature, context.codegen())
            content = path.read_bytes()
        except (OSError, RuntimeError):
            return None
        checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != hashlib.sha256(origin + code).digest():
            return None
        # Numba would now import its whole compiler, which takes a third of a short run. Machine code needs
        # only the allocator, unless it hashes strings.
        runtime.rtsys.initialize(context)
        if b"_numba_hashsecret" in code:
            context.refresh()
        return compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # Addresses hold only in this process.
            return
        with suppress(OSError, RuntimeError):
            path, origin = self._entry(signature, compiled.codegen)
            *parts, environments = compiled._reduce()
            # An empty one is never read, but loading it would import the part of the compiler that made it.
            code = serialize.dumps((*parts, [each for each in environments if each.consts]))
            draft = path.with_suffix(f".{os.getpid()}.tmp")
            try:
                draft.write_bytes(hashlib.sha256(origin + code).digest() + code)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    @cached_property
    def _folder(self) -> Path:
        """The first of Numba's usual folders that is writable. With none, it raises a RuntimeError."""
        return Path(caching.CompileResultCacheImpl(self._function).locator.get_cache_path())

    def _entry(self, signature: Any, codegen: Any) -> tuple[Path, bytes]:
        """The file for a signature on this machine, and what its code must have been made from."""
        function = self._function
        name = f"{self._source.stem}.{function.__name__}"
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        machine = codegen.magic_tuple(), sys.implementation.cache_tag, numba.config.BOUNDSCHECK  # type: ignore[attr-defined]
        variant = repr((function.__qualname__, closure, [str(each) for each in signature], machine)).encode()
        sources = [source_digests(path) for path in (self._source, *_tuple_sources(signature))]
        origin = repr((variant, numba.__version__, np.__version__, sources)).encode()
        return self._folder / f"{name}-{hashlib.sha256(variant).hexdigest()[:16]}.kernel", origin


@cache
def source_digests(path: Path) -> list[str]:
    """Of a file and all that it imports from the package. Call it on import, before the files can change."""
    digests: dict[Path, str] = {}
    waiting = [path]
    while waiting:
        if (path := waiting.pop()) not in digests:
            digests[path], imported = _read(path)
            waiting += imported
    return sorted(digests.values())


@cache
def _read(path: Path) -> tuple[str, list[Path]]:
    try:
        text = path.read_text(encoding="utf-8")
    except OSError:  # It was typed at a prompt, and has no folder for a cache either.
        return "", []
    imported = []
    for module, names in _IMPORT.findall(text):
        home = _PACKAGE.joinpath(*module.split("."))
        files = [home / name for name in re.findall(r"\w+", names)] if home.is_dir() else [home]
        imported += [file.with_suffix(".py") for file in files]
    return hashlib.sha256(text.encode()).hexdigest(), imported


def _tuple_sources(signature: Any) -> Iterator[Path]:
    """Where the named tuples among the arguments are defined, whose methods become part of the code."""
    for each in signature:
        if isinstance(each, types.NamedTuple | types.NamedUniTuple):
            yield Path(inspect.getfile(each.instance_class))
        if isinstance(each, types.BaseTuple):
            yield from _tuple_sources(each)
