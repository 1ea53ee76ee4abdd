"""`predict`, `evaluate` and `inspect`."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics
from unsearched import train

from mistakebound import evaluate, inspect, load, load_libsvm


def write(name, *lines):
    Path(name).write_text("".join(line + "\n" for line in lines))


@pytest.mark.parametrize("labels", [("yes", "no"), ("007", "7"), ("<=50K", ">50K"), ("True", "False")])
def test_labels_keep_their_spelling(ok, labels):
    write("d.csv", "x,label", *[f"1,{labels[0]}", f"9,{labels[1]}"] * 5)
    ok("train --no-auto d.csv --model m")
    assert ok("predict m d.csv").out.splitlines() == [*labels] * 5


def test_spellings_of_one_number_are_one_class(ok):
    write("d", "+1 1:1", "1 1:1", "1.0 1:1", "-1 2:1", "-1")
    ok("train --no-auto d --model m")
    assert ok("predict m d").out.split() == ["+1"] * 3 + ["-1"] * 2


def test_columns_agree_whatever_indices_a_file_uses(ok):
    write("d", "0 0:1", "1 1:1", "2 2:1", "3 3:1")
    ok("train --no-auto d --model m")
    write("lower", "1 1:1", "2 2:1")
    write("higher", "1 1:1 70:9", "3 3:1")
    assert ok("predict m lower higher").out.split() == ["1", "2", "1", "3"]
    assert evaluate("m", "lower")["accuracy"] == evaluate("m", "higher")["accuracy"] == 1


def test_raw_rows_come_in_any_order_with_new_categories_and_no_label(ok):
    write("d.csv", "size,colour,label", *["1,red,small", "9,blue,big", "2,blue,small", "8,red,big"] * 5)
    ok("train --no-auto d.csv --model m")
    write("new.csv", "Colour,extra,size", "green,x,9", "red,y,1", ",z,8")
    assert ok("predict m new.csv").out.split() == ["big", "small", "big"]


def test_headerless_text_gives_one_line_for_each_row(ok):
    texts = ["a fine thing to have", "broke on the first day", "fine, really fine", "it broke, sadly"]
    write("d.txt", *(f"{text} {i}\t{1 - i % 2}" for i, text in enumerate(texts * 10)))
    write("new.txt", *texts)
    ok("train --no-auto d.txt --model m")
    assert ok("predict m d.txt").out.split() == ["1", "0"] * 20
    assert ok("predict m new.txt").out.split() == ["1", "0"] * 2


def test_ids_and_scores_are_csv_that_runs_no_formula(ok):
    write("d.csv", "key,x,label", '"a,b",1,-1', "=1+1,9,@up", "007,2,-1", "\x1b[2J,8,@up")
    ok("train --no-auto d.csv --model m --id key")
    keys, labels, scores = zip(
        *csv.reader(ok("predict m d.csv --id key --scores").out.splitlines()), strict=True
    )
    assert keys == ("a,b", "'=1+1", "007", r"\x1b[2J")
    assert labels == ("-1", "'@up") * 2
    assert list(map(float, scores)) == load("m").decision_function("d.csv").tolist()


def test_predict_ends_quietly_on_a_closed_pipe(process, write_blobs):
    train(write_blobs("d", 20_000), model="m", epochs=1).predict("d")
    child = process("predict m d d d d d d")
    assert child.stdout.readline() in ("0\n", "1\n")
    child.stdout.close()
    assert child.stderr.read() == ""


def test_predict_loads_no_library_that_it_does_not_use(write_blobs):
    train(write_blobs("d"), model="m", calibrate=True)
    command = [sys.executable, "-X", "importtime", "-m", "mistakebound", "predict", "m", "d", "--proba"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " numba\n" in imports
    for module in ("pyarrow", "matplotlib", "sklearn.calibration", "sklearn.linear_model"):
        assert f" {module}\n" not in imports


@pytest.mark.usefixtures("small_memory")
@pytest.mark.parametrize("classes", [2, 4])
def test_evaluate_agrees_with_scikit_learn(ok, write_blobs, classes):
    model = train(write_blobs("d", classes=classes), model="m")
    truth = load_libsvm(write_blobs("test", 2000, classes, seed=1, by_label=True))[1]
    predicted = model.predict("test").astype(float)
    result = json.loads(ok("evaluate m test --json").out)
    assert result == evaluate(model, "test")
    assert result["examples"] == 2000
    assert result["accuracy"] == metrics.accuracy_score(truth, predicted)
    assert result["baseline"] == np.bincount(truth.astype(int)).max() / 2000
    assert result["confusion"] == metrics.confusion_matrix(truth, predicted).tolist()
    precision, recall, _, rows = metrics.precision_recall_fscore_support(truth, predicted)
    table = [list(each.values()) for each in result["classes"].values()]
    np.testing.assert_allclose(table, np.c_[rows, precision, recall])
    if classes == 2:
        assert result["auc"] == pytest.approx(metrics.roc_auc_score(truth, model.decision_function("test")))
    printed = ok("evaluate m test").out
    assert all(
        f"{value:.4f}" in printed for value in (result["accuracy"], result["auc"], *precision, *recall)
    )


@pytest.mark.usefixtures("small_memory")
def test_the_auc_of_huge_input_comes_from_a_fair_sample(write_blobs, monkeypatch):
    model, test = train(write_blobs("d")), write_blobs("test", 6000, by_label=True)
    exact = evaluate(model, test)["auc"]
    monkeypatch.setattr("mistakebound.tasks.classify.tally.AUC_SCORES", 2000)
    assert 0 < abs(evaluate(model, test)["auc"] - exact) < 0.02


@pytest.mark.usefixtures("small_memory")
def test_unseen_labels_are_reported_and_count_as_wrong(ok):
    write("d", "1 1:1", "2 2:1")
    write("test", *["3 1:1"] * 9000, *["1 1:1"] * 1000)
    ok("train --no-auto d --model m")
    outcome = ok("evaluate m test --json")
    result = json.loads(outcome.out)
    assert (result["accuracy"], result["unseen_labels"], result["auc"]) == (0.1, {"3": 9000}, None)
    assert result["classes"]["1"] == {"examples": 1000, "precision": 0.1, "recall": 1}
    assert "never saw '3'" in outcome.err
    assert "3 (never seen)" in ok("evaluate m test").out


@pytest.mark.parametrize("labels", [("<=50K.", ">50K."), ("<=50K", ">50K."), ("low", "high")])
def test_labels_spelled_another_way_stop_evaluate(ok, refused, labels):
    write("d.csv", "x,income", "1,<=50K", "9,>50K")
    write("test.csv", "x,income", f"9,{labels[1]}", f"1,{labels[0]}")
    ok("train --no-auto d.csv --model m")
    message = refused("evaluate m test.csv")
    assert any(
        repr(new) in message and repr(old) in message
        for new, old in zip(labels, ("<=50K", ">50K"), strict=True)
    )


def test_evaluate_refuses_no_rows(ok, refused):
    write("d", "1 1:1", "2 2:1")
    write("empty")
    ok("train --no-auto d --model m")
    assert "no rows" in refused("evaluate m empty")
    assert ok("predict m empty").out == ""


def test_inspect_names_what_speaks_for_each_class(ok):
    colours = {"red": "stop", "amber": "wait", "green": "[bold]go"}
    write("d.csv", "light,action", *[f"{colour},{action}" for colour, action in colours.items()] * 10)
    ok("train d.csv --model m --epochs 30 --learner aggressive")
    result = json.loads(ok("inspect m --json --top 1").out)
    assert result == inspect("m", top=1)
    assert {best["feature"]: name for name, (best,) in result["strongest"].items()} == {
        f"light={colour}": action for colour, action in colours.items()
    }
    assert result["history"] == load("m").estimator.history_
    assert "Strongest for [bold]go" in ok("inspect m").out


def test_evaluate_refuses_an_option_that_it_would_ignore():
    with pytest.raises(TypeError, match="positive"):
        evaluate(train(np.eye(3), [0, 1, 2]), np.eye(3), [0, 1, 2], positive=[2])
