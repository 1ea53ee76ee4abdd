"""A run replaces no file but its own, and once finished the model at its path."""

import os
import shutil
from pathlib import Path

import pytest
from training.test_resume import files, interrupt
from unsearched import train

from mistakebound import inspect


@pytest.fixture
def data(write_blobs):
    return write_blobs("d")


def epochs_in(path):
    return len(inspect(path)["history"]["mistakes"])


def during_the_second_epoch(action):
    return lambda stage, *_: stage.startswith("Epoch 2/") and action()


def stop():
    raise KeyboardInterrupt


@pytest.mark.parametrize("is_model", [False, True], ids=["notes", "finished model"])
def test_another_file_with_a_checkpoints_name_is_kept(data, is_model):
    train(data, model="m.checkpoint", seed=2) if is_model else Path("m.checkpoint").write_text("my notes")
    theirs = Path("m.checkpoint").read_bytes()
    train(data, model="m", checkpoint_every=0)
    interrupt(data, 3, model="m", seed=1)
    train(data, model="m", resume=True)
    train(data, model="whole", seed=1)
    assert files() == {"m": Path("whole").read_bytes(), "m.checkpoint": theirs}


@pytest.mark.parametrize("seconds", [0, 60], ids=["saved before", "not yet saved"])
def test_a_run_that_stops_after_another_has_finished_replaces_nothing(data, seconds):
    def finish_another():
        train(data, model="m", seed=1)
        stop()

    with pytest.raises(KeyboardInterrupt):
        train(data, model="m", checkpoint_every=seconds, progress=during_the_second_epoch(finish_another))
    assert sorted(files()) == ["m", "m.checkpoint"]
    assert (inspect("m")["settings"]["seed"], inspect("m")["finished"]) == (1, True)
    train(data, model="m", resume=True)
    train(data, model="whole")
    assert files() == {"m": Path("whole").read_bytes()}


def test_starting_again_gives_notice_and_keeps_the_longer_run(ok, data, caplog):
    interrupt(data, 8, model="m")
    longer = Path("m").read_bytes()
    interrupt(data, 2, model="m")
    assert "m holds an unfinished run, which is kept" in caplog.text
    assert Path("m").read_bytes() == longer
    assert "Resuming m after 7 of 10" in ok("train --no-auto d --model m --resume").err


def test_a_finished_run_moves_an_unfinished_one_aside(ok, data):
    interrupt(data, 8, model="m", seed=1)
    assert "is now at m.checkpoint" in ok("train --no-auto d --model m --epochs 1").err
    assert (epochs_in("m"), epochs_in("m.checkpoint")) == (1, 7)
    ok("train --no-auto d --model m --resume --epochs 2")
    assert (epochs_in("m"), epochs_in("m.checkpoint")) == (2, 7)
    ok("train --no-auto d --model m --resume --seed 1")
    assert (epochs_in("m"), list(files())) == (10, ["m"])


def test_resume_finds_the_run_of_its_input(data, write_blobs):
    interrupt(data, 3, model="m")
    interrupt(write_blobs("other", seed=1), 5, model="m")
    train(data, model="m", resume=True)
    train(data, model="whole")
    assert files()["m"] == Path("whole").read_bytes()
    assert epochs_in("m.checkpoint") == 4


def test_resume_beside_an_older_model_says_that_there_is_no_run(ok, refused, data):
    ok("train --no-auto d --model m")
    assert refused("train d --model m --learner pa --resume").startswith("There is no run to resume at m.")
    ok("train d --model m --learner pa")


def test_a_file_that_appears_at_the_path_is_kept_and_so_is_the_model(data):
    write_notes = during_the_second_epoch(lambda: Path("m").write_text("my notes"))
    with pytest.raises(ValueError, match=r"saved as m\.rescued"):
        train(data, model="m", progress=write_notes)
    assert (Path("m").read_text(), epochs_in("m.rescued")) == ("my notes", 10)


def test_a_finished_model_is_kept_if_its_path_cannot_be_replaced(data):
    with pytest.raises(
        ValueError, match=r"^Cannot write m: it is a folder.\nThe model is saved as m\.rescued"
    ):
        train(data, model="m", progress=during_the_second_epoch(lambda: Path("m").mkdir(exist_ok=True)))
    assert epochs_in("m.rescued") == 10


def test_a_finished_model_is_kept_if_its_folder_has_gone(data, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    Path("out").mkdir()
    remove = during_the_second_epoch(lambda: shutil.rmtree("out", ignore_errors=True))
    with pytest.raises(ValueError, match=r"^Cannot write out/m: there is no folder") as refusal:
        train(data, model="out/m", progress=remove)
    assert epochs_in(str(refusal.value).partition("saved as ")[2].removesuffix(".")) == 10


def test_a_full_disk_names_the_model_and_leaves_no_draft(data, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ValueError, match=r"^Cannot write m: No space"):
        train(data, model="m", checkpoint_every=0)
    assert [path.name for path in Path().iterdir()] == ["d"]
