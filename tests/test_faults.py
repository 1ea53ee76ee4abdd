"""Faults of the surroundings, which must cost no work."""

import errno
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from mistakebound import Perceptron, load


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_signal_handler_from_c_is_left_in_place(monkeypatch):
    """Python knows such a handler only as None, and refuses to install that."""
    get, install = signal.getsignal, signal.signal
    monkeypatch.setattr(signal, "getsignal", lambda number: None if number == signal.SIGTERM else get(number))
    monkeypatch.setattr(
        signal,
        "signal",
        lambda number, new: install(number, new) if number != signal.SIGTERM else pytest.fail("replaced"),
    )
    assert Perceptron().partial_fit([[-1], [1]] * 5000, [0, 1] * 5000).predict([[1]]) == 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_the_model_is_saved_though_standard_error_is_full():
    Path("d").write_text("0 1:1\n1 2:1\n")
    with Path("/dev/full").open("w") as full:
        subprocess.run(
            [sys.executable, "-m", "mistakebound", "train", "d", "--model", "m"], stderr=full, check=True
        )
    assert load("m").predict("d").tolist() == load("m").classes_.tolist()


@pytest.mark.parametrize(
    ("command", "writing"),
    [
        ("train d.conll --model m", "mistakebound.tasks.tag.corpus.TemporaryFile"),
        ("curves d.csv --learners averaged --epochs 1 --sizes 1 --mistake-epochs 1", "shutil.copyfile"),
    ],
)
def test_a_full_temporary_folder_is_named(cli, monkeypatch, command, writing):
    def fill(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("d.conll").write_text("the DET\ncat NOUN\n\n" * 5)
    Path("d.csv").write_text("x,y\n" + "1,a\n2,b\n" * 20)
    monkeypatch.setattr(writing, fill)
    assert f"The temporary folder {tempfile.gettempdir()} is full" in cli(*command.split()).err
