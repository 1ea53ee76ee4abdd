"""`run.sh`, with a stand-in for Python that makes a venv and writes down what it is asked."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PYTHON = """#!/bin/sh
echo "$*" >> "$CALLS"
if [ "$2" = venv ]; then mkdir -p "$3/$BIN" && cp "$0" "$3/$BIN/python"; fi
"""


@pytest.mark.parametrize("programs", ["bin", "Scripts"])
def test_it_installs_wheels_once_and_runs_in_either_kind_of_venv(tmp_path, programs):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for name in ("run.sh", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    python, calls = tmp_path / "python", tmp_path / "calls"
    python.write_text(PYTHON)
    python.chmod(0o755)
    environment = os.environ | {"PYTHON": str(python), "BIN": programs, "CALLS": str(calls)}
    for _ in range(2):
        subprocess.run([tmp_path / "run.sh", "inspect", "m"], env=environment, check=True)
    *_, install, first, second = calls.read_text().splitlines()
    assert "--prefer-binary --editable ." in install
    assert first == second == "-P -m mistakebound inspect m"
