"""Compiled kernels on disk. An entry that is stale, damaged or cannot be written is only a miss.

Numba's own cache misses an edit to a callee in another file, lets two first runs mix up their entries, and
runs whatever it finds. Here a signature has a file of its own, which starts with a checksum of the code and
of all that the code was made from. A kernel with no entry for this very processor takes a portable one.
"""

import hashlib
import inspect
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, runtime, serialize, types
from numba.misc.appdirs import user_cache_dir

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from mistakebound\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
_CHECKSUM_BYTES = 32
# What every x86-64 processor with AVX2 has, as the variables NUMBA_CPU_NAME and NUMBA_CPU_FEATURES take it.
PORTABLE_NAME, PORTABLE_FEATURES = "x86-64-v3", "+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe"

Processor = tuple[str, str, str]  # LLVM's triple, name and features


class KernelCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._source = function, Path(inspect.getfile(function))
        source_digests(self._source)

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (code := self._saved_code(signature, context.codegen().magic_tuple())) is None:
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
        paths, origin = self._entry(signature, compiled.codegen.magic_tuple())
        *parts, environments = compiled._reduce()
        # An empty one is never read, but loading it would import the part of the compiler that made it.
        code = serialize.dumps((*parts, [each for each in environments if each.consts]))
        for path in paths:
            with suppress(OSError):
                _write(path, hashlib.sha256(origin + code).digest() + code)
                return

    def _saved_code(self, signature: Any, own: Processor) -> bytes | None:
        triple, _, features = own
        for processor in (
            [own, (triple, PORTABLE_NAME, PORTABLE_FEATURES)] if runs_portable(features) else [own]
        ):
            paths, origin = self._entry(signature, processor)
            for path in paths:
                with suppress(OSError):
                    content = path.read_bytes()
                    checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                    if checksum == hashlib.sha256(origin + code).digest():
                        return code
        return None

    def _entry(self, signature: Any, processor: Processor) -> tuple[list[Path], bytes]:
        """Where a signature's file may lie, the best place first, and what its code must be made from."""
        function, config = self._function, vars(numba.config)
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        machine = processor, sys.implementation.cache_tag, config["BOUNDSCHECK"]
        variant = repr((function.__qualname__, closure, [str(each) for each in signature], machine)).encode()
        sources = [source_digests(path) for path in (self._source, *_tuple_sources(signature))]
        origin = repr((variant, numba.__version__, np.__version__, sources)).encode()
        if not self._source.is_file():  # It was typed at a prompt.
            return [], origin

        def named(key: bytes) -> str:
            return f"{self._source.stem}.{function.__name__}-{hashlib.sha256(key).hexdigest()[:16]}.kernel"

        # Beside the source, a new entry replaces a stale one. Elsewhere, several releases may share a folder.
        if config["CACHE_DIR"]:
            return [Path(config["CACHE_DIR"], "mistakebound", named(origin))], origin
        beside = self._source.parent / "__pycache__" / named(variant)
        return [beside, Path(user_cache_dir("mistakebound", False), named(origin))], origin


@cache
def runs_portable(features: str) -> bool:
    return set(PORTABLE_FEATURES.split(",")) <= set(features.split(","))


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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
    except OSError:  # It was typed at a prompt.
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
