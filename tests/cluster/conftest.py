"""One real cluster for these tests: a scheduler and two workers, each a process that listens on loopback."""

import subprocess
import sys

import numpy as np
import pytest

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Processes:
    def __init__(self, folder):
        from distributed import Client

        self._folder, self._started = folder, []
        self._file = str(folder / "scheduler.json")
        self.scheduler = self._start("dask_scheduler", "--port", "0")
        self.client = Client(scheduler_file=self._file, timeout=120, set_as_default=False)
        self.address = self.client.scheduler.address

    def _start(self, program, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.{program}", "--scheduler-file", self._file]
        with (self._folder / f"{len(self._started)}.log").open("w") as log:
            self._started.append(subprocess.Popen([*command, *LOOPBACK, *arguments], stdout=log, stderr=log))
        return self._started[-1]

    def add_workers(self, count):
        """Returns the new workers' addresses."""
        before = set(self.client.nthreads())
        for _ in range(count):
            self._start("dask_worker", "--no-nanny", "--nthreads", "1", "--memory-limit", "4GB")
        self.client.wait_for_workers(len(before) + count, timeout=120)
        return sorted(set(self.client.nthreads()) - before)

    def close(self):
        self.client.close()
        for process in self._started:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    pytest.importorskip("distributed")
    started = Processes(tmp_path_factory.mktemp("cluster"))
    try:
        started.add_workers(2)
        yield started
    finally:
        started.close()


@pytest.fixture
def idle_cluster(tmp_path):
    """A scheduler of its own, with no worker."""
    pytest.importorskip("distributed")
    started = Processes(tmp_path)
    yield started
    started.close()


@pytest.fixture
def client(processes):
    return processes.client


@pytest.fixture
def address(processes):
    return processes.address


@pytest.fixture
def blobs():
    """Three overlapping classes in random order."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=600)
    return rng.normal(size=(600, 5)) + 2.5 * np.eye(3, 5)[y], y


@pytest.fixture
def write_libsvm(tmp_path):
    def write(X, y, name="rows.svm"):
        pairs = (" ".join(f"{j + 1}:{value!r}" for j, value in enumerate(row) if value) for row in X.tolist())
        (tmp_path / name).write_text("".join(f"{label} {row}\n" for label, row in zip(y, pairs, strict=True)))
        return tmp_path / name

    return write


@pytest.fixture
def rows_file(blobs, write_libsvm):
    return write_libsvm(*blobs)


@pytest.fixture
def as_if_large(monkeypatch):
    """Makes a few kilobytes too many to sample whole, or to hold as one block."""
    for name, size in {
        "data.source.SAMPLE_BYTES": 2048,
        "data.source.SAMPLE_PIECES": 4,
        "training.feed.WHOLE_INPUT_BYTES": 0,
        "training.feed.BLOCK_BYTES": 8192,
    }.items():
        monkeypatch.setattr(f"mistakebound.{name}", size)
