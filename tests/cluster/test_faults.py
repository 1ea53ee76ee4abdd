"""A worker that pauses, and a scheduler that dies."""

import subprocess
import sys
from contextlib import contextmanager

import pytest
from unsearched import train

pytest.importorskip("distributed")


@contextmanager
def pausing(client, workers):
    """Gives a progress callback that puts these workers over their share of memory in the second epoch."""

    def set_share(share, dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = share

    def statuses():
        return {client.sync(client.scheduler.identity)["workers"][worker]["status"] for worker in workers}

    def switch(share, status):
        client.run(set_share, share, workers=workers)
        while statuses() != {status}:
            pass

    try:
        yield lambda stage, *_: stage.startswith("Epoch 2") and switch(1e-9, "paused")
    finally:
        switch(0.8, "running")


def test_the_others_go_on_when_a_worker_pauses(client, rows_file, caplog):
    usual = train(rows_file, cluster=client, epochs=4)
    with pausing(client, [min(client.nthreads())]) as progress:
        model = train(rows_file, cluster=client, epochs=4, progress=progress)
    assert (model.decision_function(rows_file) == usual.decision_function(rows_file)).all()
    assert caplog.text.count("has paused for lack of memory") == 1


def test_a_cluster_that_stays_paused_is_an_error(client, rows_file, monkeypatch):
    monkeypatch.setattr("mistakebound.cluster.scheduler.WAIT_SECONDS", 0.1)
    with pausing(client, list(client.nthreads())) as progress, pytest.raises(ValueError, match="more memory"):
        train(rows_file, cluster=client, epochs=4, progress=progress)


def test_a_killed_scheduler_is_one_line(idle_cluster, rows_file, tmp_path):
    command = ["train", rows_file, "--model", tmp_path / "m", "--cluster", idle_cluster.address]
    program = [sys.executable, "-m", "mistakebound", *command]
    with subprocess.Popen(program, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if line.startswith("Waiting for a worker"))
        idle_cluster.scheduler.kill()
        rest = run.stderr.read()
    assert (run.returncode, rest) == (1, "Error: Lost the scheduler. Once it is back, go on with --resume.\n")
