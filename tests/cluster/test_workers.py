"""The model does not depend on the workers: their number, their memory or their deaths."""

import os
import signal

import pytest
from unsearched import train

from mistakebound import inspect
from mistakebound.errors import InputError

pytest.importorskip("distributed")


def at_stage(wanted, action):
    """A progress callback that acts once."""
    actions = [action]

    def progress(stage, done, total, note=""):
        if stage.startswith(wanted) and actions:
            actions.pop()()

    return progress


def interrupt():
    raise KeyboardInterrupt


@pytest.fixture
def saved(rows_file, tmp_path):
    """Trains in six shards, and returns the bytes of the model file."""

    def run(cluster, name="model", **options):
        train(rows_file, model=tmp_path / name, cluster=cluster, **{"shards": 6, "epochs": 4} | options)
        return (tmp_path / name).read_bytes()

    return run


def test_a_third_worker_and_its_death_in_mid_epoch_change_nothing(processes, client, saved, caplog):
    def die_in_second_epoch():
        from mistakebound.learners.learner import Learner

        learn = Learner.learn

        def learn_and_die(learner, *arguments, **options):
            learn(learner, *arguments, **options)
            if learner.epochs == 1:
                os.kill(os.getpid(), signal.SIGKILL)

        Learner.learn = learn_and_die

    on_two = saved(client)
    third = processes.add_workers(1)
    assert saved(client) == on_two
    client.run(die_in_second_epoch, workers=third)
    assert saved(client) == on_two
    assert "Lost a worker" in caplog.text
    assert len(client.nthreads()) == 2
    assert on_two not in (saved(client, seed=1), saved(client, shards=5))


def test_a_local_cluster_of_one_gives_the_same_file(client, saved, cli, rows_file, tmp_path, monkeypatch):
    monkeypatch.setattr("mistakebound.cluster.connection.CPU_COUNT", 1)
    model = tmp_path / "local"
    result = cli(
        "train", "--no-auto", rows_file, "--model", model, "--cluster", "local", "--shards", 6, "--epochs", 4
    )
    assert result.status == 0
    assert model.read_bytes() == saved(client, params={})


@pytest.mark.usefixtures("as_if_large")
def test_shards_are_read_once_if_they_fit_and_else_every_epoch(client, saved, rows_file):
    def keep(share):
        from mistakebound.cluster import shard_cache

        before, shard_cache.KEPT_SHARE = shard_cache.KEPT_SHARE, share
        return before

    away = rows_file.with_name("away")
    take_file_away = {"progress": at_stage("Epoch 1", lambda: rows_file.rename(away))}
    kept = saved(client, shards=2, **take_file_away)
    away.rename(rows_file)
    usual, _ = client.run(keep, 0).values()
    try:
        assert saved(client, shards=2) == kept
        with pytest.raises((InputError, FileNotFoundError), match=r"rows\.svm"):
            saved(client, progress=at_stage("Epoch 2", rows_file.unlink))
    finally:
        client.run(keep, usual)


def test_each_epoch_leaves_a_checkpoint_that_resumes_to_the_same_file(client, saved, tmp_path):
    def fail():
        raise RuntimeError("no chance to save")

    with pytest.raises(RuntimeError):
        saved(client, "stopped", progress=at_stage("Epoch 3", fail))
    found = inspect(tmp_path / "stopped")
    assert (found["finished"], len(found["history"]["mistakes"])) == (False, 2)
    with pytest.raises(InputError, match="Resume it with `cluster`"):
        saved(None, "stopped", shards=None, resume=True)
    with pytest.raises(InputError, match="began with 6"):
        saved(client, "stopped", shards=2, resume=True)
    assert saved(client, "stopped", shards=None, resume=True) == saved(client)


@pytest.mark.parametrize("stage", ["Reading", "Epoch 1", "Epoch 3"])
def test_ctrl_c_leaves_a_model_to_resume(client, saved, stage):
    with pytest.raises(KeyboardInterrupt):
        saved(client, "stopped", checkpoint_every=3600, progress=at_stage(stage, interrupt))
    assert saved(client, "stopped", resume=True) == saved(client)


def test_a_run_leaves_nothing_on_the_workers(client, saved):
    def count_shards():
        import gc

        from mistakebound.cluster import shard_cache

        gc.collect()
        return sum(type(thing) is shard_cache.ShardCache for thing in gc.get_objects())

    def count():
        return sum(client.run(count_shards).values())

    during = []
    saved(client, progress=at_stage("Epoch 4", lambda: during.append(count())))
    assert during[0] >= 6
    assert any(count() == 0 for _ in range(20))
