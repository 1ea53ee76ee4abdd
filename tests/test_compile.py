"""`compile`, and what a first run shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from llvmlite.binding import get_host_cpu_features

from mistakebound import train
from mistakebound.engine.cache import PORTABLE_FEATURES, runs_portable

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```(?:sh|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# Enough rows for its calls to be joined, in a sequence that no rehearsal has.
LIVE_WITH_OTHER_COLUMNS = """
>>> import csv, mistakebound
>>> model = mistakebound.train("examples/churn.csv", target="churned", drop=["joined", "bill"])
>>> for row in csv.DictReader(open("examples/churn.csv")):
...     label = row.pop("churned")
...     model.predict_one(row)
...     model.learn_one(row, label)
>>> assert model._predictor.workspace._events.steps
"""


def test_after_compile_the_readme_compiles_nothing_even_on_another_processor(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("mistakebound.cli.compile.REHEARSALS", ["two-classes"])  # All would take minutes.
    assert cli("compile").status == 0
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    if runs_portable(get_host_cpu_features().flatten()):  # No other test has left entries for this one.
        environment |= {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": PORTABLE_FEATURES}
    examples = EXAMPLE.findall((ROOT / "README.md").read_text(encoding="utf-8"))
    assert len(examples) > 1
    for code in (*examples, LIVE_WITH_OTHER_COLUMNS):
        lines = re.findall(r"^(?:>>>|\.\.\.) (.*)", code, re.MULTILINE)
        script = "\n".join(["import logging; logging.basicConfig(level='INFO')", *lines])
        command = [sys.executable, "-c", script] if lines else ["bash", "-ec", code]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert "Compiling" not in done.stderr, code


def test_a_notebook_shows_a_bar_and_takes_it_away(monkeypatch):
    shown = []
    handle = SimpleNamespace(update=lambda bundle, raw: shown.append(bundle))
    monkeypatch.setitem(sys.modules, "ipykernel", SimpleNamespace())
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=lambda *_, **__: handle))
    train({"x": [0.5, 1.5]}, ["a", "b"], auto=False)
    assert "<progress" in shown[0]["text/html"]
    assert shown[-1] == {"text/plain": ""}
