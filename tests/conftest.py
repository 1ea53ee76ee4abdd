"""Fixtures that the whole suite shares: the command line, and real data where it is on the machine."""

import logging
import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from mistakebound.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
# A job that a shell starts in the background ignores Ctrl-C, which some tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):  # Under nohup, likewise.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _logger_as_in_a_library():
    """A command turns on notices, which a later test would else find among its warnings."""
    logger = logging.getLogger("mistakebound")
    logger.setLevel(logging.NOTSET)
    logger.handlers = []


@pytest.fixture
def cli(capsys):
    """Runs `mistakebound ARGUMENTS...` in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


def missing(reason):
    (pytest.fail if os.environ.get("MISTAKEBOUND_NO_SKIP") else pytest.skip)(reason)


def data_folder(name):
    root = os.environ.get("MISTAKEBOUND_DATA")
    if not root or not (Path(root) / name).is_dir():
        missing(f"$MISTAKEBOUND_DATA/{name} is not on this machine")
    return (Path(root) / name).resolve()


@pytest.fixture(scope="session")
def phishing_folder():
    return data_folder("phishing")


@pytest.fixture(scope="session")
def samples_folder():
    return data_folder("samples")


@pytest.fixture(scope="session")
def expected_folder():
    return data_folder("../expected")


@pytest.fixture(scope="session")
def fashion_folder():
    folder = Path("/usr/share/datasets/fashion-mnist")
    if not folder.is_dir():
        missing("Fashion-MNIST is not on this machine: install Debian's dataset-fashion-mnist")
    return folder
