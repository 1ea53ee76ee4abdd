import os

import pytest


@pytest.fixture
def write(tmp_path):
    """Saves text or bytes, and gives the path."""

    def save(content, name="rows"):
        (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def stdin(write):
    """Puts some bytes on this process's standard input."""
    original = os.dup(0)

    def feed(content):
        with write(content, "stdin").open("rb") as stream:
            os.dup2(stream.fileno(), 0)
        return "-"

    yield feed
    os.dup2(original, 0)
    os.close(original)


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Makes a few kilobytes behave as gigabytes do."""
    for name, size in {
        "files.BLOCK_BYTES": 500,
        "idx.BLOCK_BYTES": 500,
        "source.BLOCK_BYTES": 500,
        "source.SAMPLE_BYTES": 2000,
        "source.SAMPLE_PIECES": 8,
        "libsvm._PIECE_BYTES": 300,
        "tables.delimited.GRAIN": 100,
        "tables.delimited.BLOCK_BYTES": 500,
    }.items():
        monkeypatch.setattr(f"mistakebound.data.{name}", size)
