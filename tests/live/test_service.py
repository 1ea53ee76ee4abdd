"""`stream` as a service: restarts, signals, quiet pipes and a second stream lose nothing."""

import json
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from live.events import events

from mistakebound import inspect, load


def lines_of(n, seed=0):
    return [json.dumps(row | {"y": label}) + "\n" for row, label in zip(*events(n, seed), strict=True)]


def started(*options):
    command = [sys.executable, "-m", "mistakebound", "stream", "-", "--target", "y", *map(str, options)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, text=True, bufsize=1, **pipes)


def feed(process, lines):
    process.stdin.writelines(lines)
    return [process.stdout.readline() for _ in lines]


def stated_rows(line):
    found = re.search(r"holds ([\d,]+) row", line)
    return found and int(found[1].replace(",", ""))


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "rows.jsonl").write_text("".join(lines_of(30)))
    return path


def test_a_model_is_replaced_only_when_asked(cli, file, tmp_path):
    command = "stream", file, "--target", "y", "--model", (path := tmp_path / "m")
    assert cli(*command, "--resume").status == 0
    first = path.read_bytes()
    for more in ((), ("--from", tmp_path / "other")):
        refused = cli(*command, *more)
        assert (refused.status, refused.out, path.read_bytes()) == (1, "", first)
        assert "--resume to go on from it with rows that it has not learnt, or --overwrite" in refused.err
    assert "which holds 60 rows, 30 of them from this run" in cli(*command, "--resume").err
    assert inspect(path)["rows_streamed"] == 60
    assert cli(*command, "--overwrite").status == 0
    assert path.read_bytes() == first
    assert "Give one of them" in cli(*command, "--resume", "--overwrite").err
    assert sorted(each.name for each in tmp_path.iterdir()) == ["m", "rows.jsonl"]


def test_a_killed_stream_that_is_resumed_from_the_stated_row_ends_as_an_unbroken_one(cli, file, tmp_path):
    lines, path = lines_of(300), tmp_path / "m"
    options = "--auto", "--resume", "--checkpoint-every", 0.05, "--delay", 3, "--model"
    with started(*options, tmp_path / "unbroken") as process:
        process.communicate("".join(lines))
    held = 0
    for quiet_at in np.random.default_rng(0).integers(40, 100, 2).cumsum().tolist():
        with started(*options, path) as process:
            feed(process, lines[held:quiet_at])
            # The pipe is now quiet, and the last three labels are still due.
            assert any(stated_rows(line) == quiet_at - 3 for line in process.stderr)
            assert "Another stream is saving" in cli("stream", file, "--resume", "--model", path).err
            feed(process, lines[quiet_at : quiet_at + 20])
            process.kill()
        held = max(inspect(each)["rows_streamed"] for each in tmp_path.glob("m*"))
    assert (tmp_path / "m.checkpoint").exists()
    with started(*options[:1], *options[2:], path, "--from", path) as process:
        said = process.communicate("".join(lines[held:]))[1]
    assert f"m.checkpoint, which holds {held} rows" in said
    assert path.read_bytes() == (tmp_path / "unbroken").read_bytes()
    assert sorted(each.name for each in tmp_path.iterdir()) == ["m", "rows.jsonl", "unbroken"]


def test_a_hang_up_saves(tmp_path):
    with started("--model", tmp_path / "m") as process:
        feed(process, lines_of(20))
        process.send_signal(signal.SIGHUP)
        process.wait(60)
    assert inspect(tmp_path / "m")["rows_streamed"] == 20


@pytest.mark.parametrize("bad", ["{broken\n", '{"size": "large", "y": "no"}\n'])
def test_every_row_before_a_bad_line_of_a_pipe_is_answered_and_saved(bad, tmp_path):
    with started("--model", tmp_path / "m") as process:
        answers, said = process.communicate("".join([*lines_of(210), bad, *lines_of(5)]))
    assert (process.returncode, len(answers.splitlines()), stated_rows(said)) == (1, 210, 210)
    assert load(tmp_path / "m").score(*events(210)) > 0.8


def test_every_row_before_a_bad_line_of_a_file_is_answered_and_saved(cli, tmp_path):
    (file := tmp_path / "rows.csv").write_text("x,y\n" + "1,a\n2,b\n" * 600 + "1,a,extra\n2,b\n")
    result = cli("stream", file, "--model", tmp_path / "m")
    assert (result.status, len(result.out.splitlines()), stated_rows(result.err)) == (1, 1_200, 1_200)
