"""What goes wrong is one clear line."""

import logging
import socket
import sys

import numpy as np
import pytest
from unsearched import train

from mistakebound.errors import InputError

da = pytest.importorskip("dask.array")


@pytest.fixture
def refused(cli, rows_file, tmp_path):
    """Runs `train`, and returns the one line that it printed."""

    def run(*flags, rows=rows_file):
        result = cli("train", "--no-auto", rows, "--model", tmp_path / "model", *flags)
        assert (result.status, result.out, result.err.count("\n")) == (1, "", 1), result.err
        return result.err

    return run


def test_an_unreachable_scheduler(refused, monkeypatch):
    monkeypatch.setattr("mistakebound.cluster.connection.CONNECT_SECONDS", 0.3)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{own.getsockname()[1]}"
    assert f"No Dask scheduler answers at {address}" in refused("--cluster", address)


@pytest.mark.parametrize("address", ["", "pigeon://127.0.0.1:0", "tcp://127.0.0.1:port"])
def test_a_malformed_address(refused, address):
    assert "--cluster takes" in refused("--cluster", address)


def test_a_missing_extra(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "mistakebound[dask]" in refused("--cluster", "local")


@pytest.mark.parametrize("learner", ["voted", "arow", "kernel", "winnow"])
def test_other_learners(refused, learner):
    assert f"{learner!r} cannot train on a cluster" in refused("--cluster", "local", "--learner", learner)


def test_an_old_model_of_another_learner(client, rows_file):
    with pytest.raises(InputError, match="'arow' cannot train on a cluster"):
        train(rows_file, from_=train(rows_file, learner="arow", epochs=1), cluster=client)


def test_flags_that_do_not_fit(refused):
    assert "--shards goes with --cluster" in refused("--shards", 2)
    assert "--shards must be" in refused("--cluster", "local", "--shards", 0)
    assert "standard input" in refused("--cluster", "local", rows="-")


def test_a_run_from_one_machine_does_not_resume_on_a_cluster(client, rows_file, tmp_path):
    train(rows_file, model=tmp_path / "model", epochs=1)
    with pytest.raises(InputError, match="began on one machine"):
        train(rows_file, model=tmp_path / "model", epochs=2, resume=True, cluster=client)


@pytest.mark.usefixtures("as_if_large")
def test_bad_rows_are_named_or_counted_over_all_shards(address, cli, rows_file, tmp_path):
    lines = rows_file.read_text().splitlines(keepends=True)
    lines[100] = lines[101] = lines[103] = "1 2:oops\n"
    rows_file.write_text("".join(lines))
    command = ("train", rows_file, "--model", tmp_path / "model", "--cluster", address, "--epochs", 1)
    result = cli(*command, "--shards", 1)
    assert result.status == 1
    assert "rows.svm, line 10" in result.err.rpartition("Error: ")[2].splitlines()[0]
    assert "more bad rows than --skip-bad 2" in cli(*command, "--skip-bad", 2).err
    result = cli(*command, "--skip-bad", 3)
    assert (result.status, result.err.count("Skipped 3 bad rows")) == (0, 1)


def test_a_worker_with_other_files(client, rows_file, monkeypatch):
    for sizes, problem in [({rows_file: 1}, "another size"), ({rows_file.with_name("gone"): 1}, "missing")]:
        monkeypatch.setattr("mistakebound.cluster.epochs.file_sizes", lambda paths, sizes=sizes: sizes)
        with pytest.raises(InputError, match=f"{problem} on a worker"):
            train(rows_file, cluster=client)


def test_machines_with_another_version(client, rows_file, monkeypatch):
    monkeypatch.setattr("mistakebound.cluster.connection.VERSION", "0.0")
    with pytest.raises(InputError, match=r"The scheduler has .* Install version 0\.0"):
        train(rows_file, cluster=client)
    monkeypatch.setattr("mistakebound.cluster.connection._check_scheduler", lambda client: None)
    with pytest.raises(InputError, match=r"The worker .* Install version 0\.0"):
        train(rows_file, cluster=client)


def test_dask_arrays_that_do_not_fit(client):
    X, y = da.ones((10, 2), chunks=5), np.arange(10) % 2
    for data, options, message in [
        ([X], {}, "no labels"),
        ([X, y[:9]], {}, "10 rows, but the labels"),
        ([X[:, 0], y], {}, "two dimensions"),
        ([X[X[:, 0] > 0], y], {}, "compute_chunk_sizes"),
        ([X * np.nan, y], {}, "NaN"),
        ([X, y], {"target": "y"}, "`target` is for a table"),
    ]:
        with pytest.raises(InputError, match=message):
            train(*data, cluster=client, **options)


def test_no_workers_and_then_no_scheduler(idle_cluster, rows_file, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("mistakebound.cluster.scheduler.WAIT_SECONDS", 0)
        with pytest.raises(InputError, match="has had no worker"):
            train(rows_file, cluster=idle_cluster.address)

    def kill_scheduler(record):
        if "Waiting for a worker" in record.getMessage():
            idle_cluster.scheduler.kill()
        return True

    logger = logging.getLogger("mistakebound.cluster.scheduler")
    monkeypatch.setattr(logger, "filters", [kill_scheduler])
    monkeypatch.setattr(logger, "isEnabledFor", lambda level: True)
    monkeypatch.setattr("mistakebound.cluster.connection.CONNECT_SECONDS", 1)
    with pytest.raises(InputError, match="Lost the scheduler"):
        train(rows_file, cluster=idle_cluster.address)
