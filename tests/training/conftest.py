import subprocess
import sys

import numpy as np
import pytest

from mistakebound.data import files, source
from mistakebound.training import feed


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ok(cli):
    """Runs a command that must succeed. A string is split into words; a path is passed whole."""

    def run(*parts):
        outcome = cli(*_words(parts))
        assert outcome.status == 0, outcome.err
        return outcome

    return run


@pytest.fixture
def refused(cli):
    """Runs a command that must fail, and gives its message."""

    def run(*parts):
        outcome = cli(*_words(parts))
        assert outcome.status == 1, outcome.err
        message = outcome.err.partition("Error: ")[2]
        assert 1 <= len(message.splitlines()) <= 2
        return message

    return run


@pytest.fixture
def process():
    """Starts a command in a process of its own, with pipes."""
    started = []

    def start(*parts):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-m", "mistakebound", *map(str, _words(parts))]
        started.append(subprocess.Popen(command, text=True, **pipes))
        return started[-1]

    yield start
    for child in started:
        with child:
            child.kill()


def _words(parts):
    return [word for part in parts for word in (part.split() if isinstance(part, str) else [part])]


@pytest.fixture
def small_memory(monkeypatch):
    """Shrinks the sample and the blocks, so that a file of 100 KB is streamed as a huge one would be."""
    monkeypatch.setattr(source, "SAMPLE_BYTES", 16 << 10)
    monkeypatch.setattr(feed, "WHOLE_INPUT_BYTES", 0)
    for module in (feed, source, files):
        monkeypatch.setattr(module, "BLOCK_BYTES", 32 << 10)


@pytest.fixture
def write_blobs(tmp_path):
    """Writes overlapping classes with unscaled features, as LIBSVM or, by the file's name, CSV."""

    def write(name, rows=300, classes=2, *, seed=0, by_label=False, relabel=None):
        rng = np.random.default_rng(seed)
        y = rng.integers(classes, size=rows)
        y = np.sort(y) if by_label else y
        centres = np.random.default_rng(99).normal(size=(classes, 6))
        X = (centres[y] + 0.8 * rng.normal(size=(rows, 6))) * [1, 10, 100, 1000, 1, 1]
        labels = y if relabel is None else np.array(relabel)[y]
        if ".csv" in name:
            lines = ["a,b,c,d,e,f,label"]
            lines += [
                ",".join([*(f"{x:.4f}" for x in row), str(k)]) for row, k in zip(X, labels, strict=True)
            ]
        else:
            pairs = (" ".join(f"{j}:{x:.4f}" for j, x in enumerate(row, 1)) for row in X)
            lines = [f"{k} {row}" for row, k in zip(pairs, labels, strict=True)]
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return write
