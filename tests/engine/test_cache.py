"""The compile cache is a miss or is right, whatever happens to it."""

import errno
import importlib
import os
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from mistakebound.engine import cache

SOURCES = {
    "constants": "FACTOR = 2\n",
    "unrelated": "",
    "shapes": """
from typing import NamedTuple
class Square(NamedTuple):
    side: int
    def area(self):
        return self.side ** 2
""",
    "kernels": """
from mistakebound.engine.jit import kernel, method
from mistakebound.scratch.constants import FACTOR
@kernel
def scaled(x):
    return FACTOR * x
@method
def area(shape): ...
@kernel
def area_of(shape):
    return area(shape)
""",
}


def refuse(*_, **__):
    raise PermissionError


class Scratch:
    """A folder of modules that counts as part of the package."""

    def __init__(self, root):
        self.folder = root / "scratch"
        self.folder.mkdir()
        for name, text in SOURCES.items():
            (self.folder / f"{name}.py").write_text(text)

    def edit(self, name, old, new):
        (self.folder / f"{name}.py").write_text(SOURCES[name].replace(old, new))

    def forget(self):
        for name in [name for name in sys.modules if name.startswith("mistakebound.scratch")]:
            del sys.modules[name]
        cache.source_digests.cache_clear()
        cache._read.cache_clear()

    def start(self):
        """Imports the kernels as a new process would."""
        self.forget()
        return importlib.import_module("mistakebound.scratch.kernels")

    def scaled(self, x=21):
        """The kernel's answer, and whether it came from the cache."""
        kernel = self.start().scaled
        return kernel(x), bool(kernel.stats.cache_hits)

    def entries(self):
        return sorted(self.folder.glob("__pycache__/*"))


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    package = sys.modules["mistakebound"]
    monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path)])
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(cache, "user_cache_dir", lambda *_: tmp_path / "user")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield (scratch := Scratch(tmp_path))
    scratch.forget()


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda code: code[:-100], lambda code: code[:500] + bytes(2000) + code[2500:]],
    ids=["empty", "cut", "zeroed"],
)
def test_a_damaged_entry_is_compiled_again_and_mended(scratch, damage):
    assert scratch.scaled() == (42, False)
    (entry,) = scratch.entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [scratch.scaled(), scratch.scaled()] == [(42, False), (42, True)]


def test_the_code_of_another_signature_is_never_run(scratch):
    """Two first runs could leave Numba's index pointing at each other's code."""
    assert [scratch.scaled(21), scratch.scaled(0.25)] == [(42, False), (0.5, False)]
    one, other = scratch.entries()
    codes = one.read_bytes(), other.read_bytes()
    other.write_bytes(codes[0])
    one.write_bytes(codes[1])
    assert [scratch.scaled(21), scratch.scaled(0.25)] == [(42, False), (0.5, False)]


def test_a_full_disk_is_a_miss_and_leaves_no_draft(scratch, monkeypatch):
    def fill(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill)
    assert scratch.scaled() == (42, False)
    assert scratch.entries() == []


def test_with_no_writable_folder_each_run_compiles(scratch, monkeypatch):
    monkeypatch.setattr(Path, "mkdir", refuse)
    assert [scratch.scaled(), scratch.scaled()] == [(42, False), (42, False)]


def test_only_an_edit_to_what_a_kernel_imports_compiles_it_again(scratch):
    scratch.scaled()
    scratch.edit("unrelated", "", "# new")
    os.utime(scratch.folder / "kernels.py", (0, 0))
    assert scratch.scaled() == (42, True)
    scratch.edit("constants", "2", "3")
    assert scratch.scaled() == (63, False)
    assert len(scratch.entries()) == 1


def test_an_edit_to_an_arguments_method_compiles_again(scratch):
    def area():
        return scratch.start().area_of(importlib.import_module("mistakebound.scratch.shapes").Square(3))

    assert area() == 9
    scratch.edit("shapes", "** 2", "** 3")
    assert area() == 27


def test_a_new_process_runs_an_entry_without_loading_the_compiler(tmp_path):
    (tmp_path / "program.py").write_text("""
import sys
import numpy as np
from mistakebound.engine.jit import kernel
@kernel
def total(n):
    return np.exp(np.zeros(n)).sum()
@kernel
def hashes_alike(text):
    return hash(text)
print(total(3), "numba.np.linalg" in sys.modules, hashes_alike("a") == hash("a"))
""")
    runs = [subprocess.check_output([sys.executable, tmp_path / "program.py"], text=True) for _ in range(2)]
    assert runs == ["3.0 True True\n", "3.0 False True\n"]


def test_a_read_only_folder_still_serves(scratch, monkeypatch):
    scratch.scaled()
    monkeypatch.setattr(Path, "mkdir", refuse)
    monkeypatch.setattr(Path, "write_bytes", refuse)
    assert scratch.scaled() == (42, True)


def test_a_package_that_cannot_be_written_to_uses_the_users_folder(scratch):
    (scratch.folder / "__pycache__").write_text("in the way")
    assert [scratch.scaled(), scratch.scaled()] == [(42, False), (42, True)]
