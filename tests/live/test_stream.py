"""The command `stream`, and the manual's web service."""

import http.client
import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import data_folder
from live.events import events, taught
from unsearched import train

from mistakebound import Model, load
from mistakebound.live.learning import LiveModel
from mistakebound.live.timeline import MOST_STRETCHES, Timeline


def written(folder, rows, labels, name="events.csv"):
    pd.DataFrame(rows).assign(label=labels).to_csv(folder / name, index=False)
    return folder / name


def started(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, *map(str, arguments)], text=True, bufsize=1, **pipes)


@pytest.mark.parametrize(("auto", "delay"), [(False, 0), (True, 0), (False, 7)])
def test_it_predicts_as_a_loop_of_single_rows_and_sums_that_up(cli, tmp_path, auto, delay):
    rows, labels = events(600, labels=("no", "yes", "maybe"))
    labels = [label if i % 10 else "" for i, label in enumerate(labels)]
    kinds = {"size": "number", "colour": "category", "note": "text", "age": "number"}
    model, expected, chances, repeats, last = Model(kinds=kinds, auto=auto), [], [], 0, None
    for i in range(len(rows) + delay):
        if i < len(rows):
            expected.append(model.predict_one(rows[i]) or "")
            if labels[i] in (forecast := model.predict_proba_one(rows[i])) and len(forecast) > 1:
                chances.append(forecast[labels[i]])
            repeats += labels[i] == last
        if i >= delay and labels[i - delay]:
            model.learn_one(rows[i - delay], last := labels[i - delay])
    command = "stream", written(tmp_path, rows, labels), *["--auto"] * auto, "--delay", delay
    assert cli(*command, "--model", tmp_path / "m").out.splitlines() == expected
    np.testing.assert_array_equal(load(tmp_path / "m").predict_proba(rows), model.predict_proba(rows))
    truth, said = np.array([pair for pair in zip(labels, expected, strict=True) if pair[0]]).T
    names, counts = np.unique(truth, return_counts=True)
    rare = names[counts.argmin()]
    assert json.loads(cli(*command, "--json").out) == {
        "examples": 540,
        "unlabelled": 60,
        "accuracy": np.mean(truth == said),
        "baseline": counts.max() / 540,
        "repeat_last": repeats / 540,
        "log_loss": pytest.approx(-np.log(np.clip(chances, 1e-15, 1)).mean()),
        "rare_class": rare,
        "precision": np.mean(truth[said == rare] == rare),
        "recall": np.mean(said[truth == rare] == rare),
        "drops": [],
    }


@pytest.mark.parametrize(("auto", "classes"), [(False, ("no", "yes")), (True, ("no", "yes", "maybe"))])
def test_rows_taken_at_once_give_the_answers_and_the_file_of_single_rows(
    cli, tmp_path, monkeypatch, auto, classes
):
    command = "stream", written(tmp_path, *events(1500, labels=classes)), *["--auto"] * auto
    taken, take = [], LiveModel._learn_many
    monkeypatch.setattr(LiveModel, "_learn_many", lambda *given: taken.append(take(*given)) or taken[-1])
    at_once, answers = cli(*command, "--json", "--model", tmp_path / "at once"), cli(*command).out
    assert sum(len(run.targets) for run in taken if run) > 2 * 1400
    monkeypatch.setattr(LiveModel, "_learn_many", lambda *_: None)
    assert cli(*command).out == answers
    singly = cli(*command, "--json", "--model", tmp_path / "singly")
    summary = json.loads(at_once.out)
    assert json.loads(singly.out) == summary | {"log_loss": pytest.approx(summary["log_loss"])}
    assert (tmp_path / "singly").read_bytes() == (tmp_path / "at once").read_bytes()


def test_a_row_is_predicted_before_its_label_is_seen(cli, tmp_path):
    rows, labels = events(300)
    answers = cli("stream", written(tmp_path, rows, labels), "--auto").out.splitlines()
    for at in (1, 100, 256):
        changed = labels[:at] + [f"other{label}" for label in labels[at:]]
        others = cli("stream", written(tmp_path, rows, changed), "--auto").out.splitlines()
        assert others[: at + 1] == answers[: at + 1]
        assert others[at + 1 :] != answers[at + 1 :]


def test_two_halves_equal_the_whole(cli, tmp_path):
    rows, labels = events(200)
    whole = cli("stream", written(tmp_path, rows, labels), "--auto", "--model", tmp_path / "whole").out
    first = cli("stream", written(tmp_path, rows[:90], labels[:90]), "--auto", "--model", tmp_path / "m").out
    again = "--from", tmp_path / "m", "--model", tmp_path / "m"
    assert first + cli("stream", written(tmp_path, rows[90:], labels[90:]), *again).out == whole
    assert (tmp_path / "m").read_bytes() == (tmp_path / "whole").read_bytes()
    assert "conflicts" in cli("stream", tmp_path / "events.csv", *again, "--learner", "voted").err


def test_it_goes_on_from_a_trained_model(cli, tmp_path):
    rows, labels = events(200)
    model = train(written(tmp_path, rows[:50], labels[:50]), model=tmp_path / "old")
    cli("stream", written(tmp_path, rows, labels), "--from", tmp_path / "old", "--model", tmp_path / "new")
    scores = taught(model, rows, labels).decision_function(rows)
    np.testing.assert_array_equal(load(tmp_path / "new").decision_function(rows), scores)


def test_ids_weights_and_positive_labels(cli, tmp_path):
    (file := tmp_path / "a.csv").write_text("id,w,x,y\n=1,1,a,p\n2,1,b,q\n3,0,a,r\n4,1,a,\n5,1,a,p\n")
    result = cli("stream", file, "--id", "id", "--weight", "w", "--positive", "p")
    assert result.out.split() == ["'=1,", "2,1", "3,1", "4,1", "5,1"]
    assert "4 labelled rows" in result.err


def test_libsvm_rows_widen_the_model(cli, tmp_path):
    (file := tmp_path / "a.libsvm").write_text("+1 1:1\n-1 7:1\n" * 5)
    assert cli("stream", file, "--model", tmp_path / "m").out.split()[-2:] == ["+1", "-1"]
    assert load(tmp_path / "m").predict(np.eye(7)[[0, 6]]).tolist() == [1, -1]


def test_a_pipe_is_answered_line_by_line_and_ctrl_c_saves(tmp_path):
    path = tmp_path / "m"
    options = "--target", "y", "--model", path, "--checkpoint-every", 0, "--skip-bad", 1
    with started("-m", "mistakebound", "stream", "-", *options) as process:

        def answer(**event):
            print(json.dumps(event), file=process.stdin)
            return process.stdout.readline().strip()

        assert [answer(a=1), answer(a=1, y="p"), answer(a=1, new={"key": "u"}, y="q")] == ["", "", "p"]
        print('{"a": "bad", "y": "r"}', file=process.stdin)
        assert answer(new={"key": "u"}) == "q"
        assert load(path).classes_.tolist() == ["p", "q"]  # A checkpoint.
        answer(a=2, y="s")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert "3 labelled rows, each before learning it, and 2 with no label" in process.stderr.read()
    assert load(path).classes_.tolist() == ["p", "q", "s"]
    assert [each.name for each in tmp_path.iterdir()] == ["m"]


def test_a_mistyped_target_on_a_pipe_is_pointed_out_and_saves_nothing(tmp_path):
    with started("-m", "mistakebound", "stream", "-", "--target", "z", "--model", tmp_path / "m") as process:
        print('{"a": 1, "y": "p"}', file=process.stdin)
        assert any("No row so far has a label in 'z'" in line for line in process.stderr)
        assert "Nothing was learnt" in process.communicate()[1]
    assert (process.returncode, list(tmp_path.iterdir())) == (1, [])


def test_an_error_keeps_the_old_model_and_leaves_a_checkpoint(cli, tmp_path):
    train(*events(20), model=(path := tmp_path / "m"))
    old, file = path.read_bytes(), written(tmp_path, {"x": [1, 2, 3, 4]}, ["a", "b", "a", "c"])
    result = cli("stream", file, "--model", path, "--overwrite", "--learner", "winnow")
    assert (result.status, len(result.out.splitlines()), path.read_bytes()) == (1, 3, old)
    assert "row 4: Only binary" in result.err
    assert load(f"{path}.checkpoint").classes_.tolist() == ["a", "b"]


def test_the_report_shows_where_accuracy_dropped(cli, tmp_path):
    x = np.random.default_rng(0).normal(size=4_000)
    at = np.arange(len(x))
    labels = np.where(at % 5, ((x > 0) ^ (at >= 2_500)).astype(str), "")
    command = "stream", written(tmp_path, {"x": x, "n": at + 1}, labels), "--id", "n", "--param", "C=0.1"
    result = json.loads(cli(*command, "--out", tmp_path / "r", "--json").out)
    (drop,) = result["drops"]
    assert drop["row"] == pytest.approx(2_500, abs=32)
    assert drop["id"] == str(drop["row"])
    assert f"from row {drop['row']:,} (ID '{drop['id']}')" in cli(*command).err
    assert f"{drop['row']:,} (ID " in (tmp_path / "r/report.html").read_text(encoding="utf-8")
    assert json.loads((tmp_path / "r/results.json").read_text()).items() > result.items()


def test_rows_counted_at_once_are_placed_as_single_rows_are():
    at_once, singly = Timeline(unlabelled=7), Timeline(unlabelled=7)
    at_once.add([1] * 1_000, [0] * 1_000)
    for _ in range(1_000):
        singly.add([1], [0])
    assert at_once.starts == singly.starts == [{"row": row} for row in range(8, 1_008, 4)]


def test_the_timeline_stays_small_and_finds_no_drop_in_a_steady_stream():
    rng = np.random.default_rng(0)
    for n, accuracy in ((50, 0.5), (400, 0.9), (3_000, 0.98), (3_000, 0.6), (50_000, 0.8)):
        timeline, hits = Timeline(), rng.random(n) < accuracy
        timeline.add(hits.tolist(), hits.tolist())
        assert len(timeline.stretches) <= MOST_STRETCHES
        assert (timeline.repeat_last(), timeline.drops()) == (hits.mean(), [])


@pytest.mark.parametrize(("name", "floor"), [("elec", 0.92), ("weather", 0.79)])
def test_auto_follows_real_streams(cli, name, floor):
    result = cli("stream", data_folder("streams") / f"{name}.csv.gz", "--auto", "--json")
    assert json.loads(result.out)["accuracy"] > floor


def test_the_manuals_service_predicts_takes_feedback_and_saves(tmp_path):
    page = (Path(__file__).parents[2] / "docs/reference/deploying.md").read_text(encoding="utf-8")
    code, path = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], tmp_path / "m"
    with started("-c", code, path, 0, 0.05) as process:
        try:
            port = int(process.stdout.readline().split()[-1])

            def post(route, **event):
                connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
                connection.request("POST", route, json.dumps(event))
                with connection.getresponse() as response:
                    return response.status, json.load(response)

            assert post("/predict", row={"x": 1}) == (200, {"label": None})
            for x in (1, 9) * 10:
                post("/feedback", row={"x": x}, label="high" if x > 5 else "low")
            assert post("/feedback", row={"x": "many"}, label="high")[0] == 400
            assert post("/feedback/", row={"x": 9}, label="low")[0] == 404
            assert post("/feedback", row={"x": 9}) == (400, {"error": "The request lacks the key 'label'."})
            assert post("/predict", row={"x": 9}) == (200, {"label": "high"})
            deadline = time.monotonic() + 30
            while not (path.exists() and load(path)._parts().learner.total.examples == 20):
                assert time.monotonic() < deadline
                time.sleep(0.05)
        finally:
            process.terminate()
    assert process.returncode == 0
    assert load(path).predict([{"x": 1}, {"x": 9}]).tolist() == ["low", "high"]
