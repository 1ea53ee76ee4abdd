"""What a user's program sees of the package: its types, and what it imports."""

import subprocess
import sys
from pathlib import Path

import pytest

import mistakebound

WITHOUT_SCIKIT_LEARN = """
import sys
from mistakebound import evaluate, inspect, load, train
from mistakebound.cli import main

train("rows.csv", model="table", calibrate=True)
assert len(load("table").predict([{"size": 1, "colour": "red"}])) == 1
assert evaluate("table", "rows.csv")["accuracy"] == 1
for command in ("train rows.csv --model table", "predict table rows.csv",
                "evaluate table rows.csv", "inspect table", "predict bare rows.svm", "inspect bare"):
    try:
        main(command.split())
    except SystemExit as stop:
        assert not stop.code, command
assert not [name for name in sys.modules if name.startswith("sklearn")]
"""

SCRIPT = """
from mistakebound import Perceptron, train

reveal_type(train("rows.csv", epochs=2, target="label"))
reveal_type(Perceptron(0.5, average=True).fit([[0], [1]], [0, 1]).n_updates_)
Perceptron(avrage=True)
train("rows.csv", epoch=2)
train("rows.csv", epochs="2")
"""


def test_training_and_predicting_do_not_import_scikit_learn(tmp_path):
    (tmp_path / "rows.csv").write_text("size,colour,label\n" + "2.5,red,yes\n1.5,blue,no\n" * 20)
    (tmp_path / "rows.svm").write_text("1 0:1\n")
    mistakebound.save(mistakebound.Perceptron().fit([[0], [1]], [0, 1]), tmp_path / "bare")
    run = subprocess.run(
        [sys.executable, "-c", WITHOUT_SCIKIT_LEARN], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


def test_every_public_name_is_imported_for_type_checkers():
    source = Path(mistakebound.__file__).read_text()
    assert [name for name in mistakebound.__all__ if f"{name} as {name}" not in source] == []


def test_a_type_checker_knows_results_and_rejects_misspelt_arguments(tmp_path, monkeypatch):
    api = pytest.importorskip("mypy.api")
    (tmp_path / "script.py").write_text(SCRIPT)
    monkeypatch.setenv("MYPYPATH", str(Path(mistakebound.__file__).parents[1]))
    report = api.run([str(tmp_path / "script.py"), "--follow-imports=silent"])[0]
    assert 'Revealed type is "mistakebound.model.Model | Any"' in report
    assert 'int"' in report.splitlines()[1]
    assert 'Unexpected keyword argument "avrage" for "Perceptron"; did you mean "average"?' in report
    assert 'Unexpected keyword argument "epoch"' in report
    assert 'Argument "epochs" to "train" has incompatible type "str"' in report
