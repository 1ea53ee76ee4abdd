"""No wrong answer is given in silence, and memory and waiting stay within bounds."""

import gzip
import json
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import log_loss
from unsearched import train

from mistakebound import Perceptron, evaluate, save
from mistakebound.evaluation.predictions import predicted_lines

CHANGES = {
    "cut": lambda path, content: path.write_bytes(content[: content.index(b"\n", len(content) // 2) + 1]),
    "emptied": lambda path, content: path.write_bytes(b""),
    "rewritten": lambda path, content: path.write_bytes(content.replace(b"1", b"0")),
    "edited": lambda path, content: path.write_bytes(
        content[:5000] + content[5000:5100][::-1] + content[5100:]
    ),
    "replaced": lambda path, content: (
        Path("new").write_bytes(content.replace(b"1", b"0")),
        Path("new").replace(path),
    ),
}


@pytest.fixture(params=CHANGES)
def change(request):
    """Changes a file, once."""
    changes = [CHANGES[request.param]]
    return lambda path: changes and changes.pop()(path, path.read_bytes())


@pytest.mark.usefixtures("small_memory")
@pytest.mark.parametrize("name", ["rows.svm", "rows.csv", "rows.csv.gz"])
def test_input_that_changes_during_training_is_an_error(write_blobs, change, name):
    data = write_blobs(name, 3000)
    if name.endswith(".gz"):
        data.write_bytes(gzip.compress(data.read_bytes(), mtime=0))
    with pytest.raises(ValueError, match=f"{name} was cut, edited or replaced"):
        train(data, model="m", epochs=3, progress=lambda stage, *_: stage == "Epoch 2/3" and change(data))
    assert not Path("m").exists()


@pytest.mark.usefixtures("small_memory")
@pytest.mark.parametrize("name", ["rows.svm", "rows.csv"])
def test_input_that_changes_during_predict_is_an_error(write_blobs, change, name):
    model = train(data := write_blobs(name, 8000), epochs=1)
    lines = predicted_lines(model._parts(), data)
    next(lines)
    change(data)
    with pytest.raises(ValueError, match=f"{name} was cut, edited or replaced"):
        list(lines)


@pytest.mark.parametrize(("name", "header"), [("d", ""), ("d.csv", "a,b,c,d,e,f,label\n")])
def test_predict_answers_each_line_of_a_pipe_before_the_next_comes(process, write_blobs, name, header):
    expected = train(data := write_blobs(name), model="m").predict(data)
    child = process("predict m -")
    child.stdin.write(header)
    for line, label in zip(data.read_text().splitlines()[bool(header) :][:20], expected, strict=False):
        print(line, file=child.stdin, flush=True)
        assert child.stdout.readline() == f"{label}\n"


def test_predict_writes_utf_8_whatever_the_locale(process, monkeypatch):
    Path("d.csv").write_text("x,y\n1,żółty\n9,b\n", encoding="utf-8")
    train("d.csv", model="m")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert process("predict m d.csv").stdout.buffer.read() == "żółty\nb\n".encode()


def peak_megabytes(*arguments):
    """Of a command, whose output goes to the file `out`. It gets a small parent, whose peak it inherits."""
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=open('out', 'w'), check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)"
    )
    command = [sys.executable, "-c", measure, sys.executable, "-m", "mistakebound", *arguments]
    return int(subprocess.check_output(command))


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of memory")
def test_200_000_rows_of_5_000_classes_take_under_700_mb():
    X, y = sparse.csr_array(np.random.default_rng(0).random((5000, 4))), np.arange(5000)
    save(model := Perceptron(max_iter=1).fit(X, y), "m")
    lines = [
        f"{label} " + " ".join(f"{j}:{x!r}" for j, x in enumerate(row))
        for label, row in zip(y, X.toarray().tolist(), strict=True)
    ]
    Path("d").write_text("\n".join(lines * 40))
    assert peak_megabytes("predict", "m", "d") < 700
    assert Path("out").read_text().split() == model.predict(X).astype(str).tolist() * 40
    assert peak_megabytes("evaluate", "m", "d", "--json") < 700
    with Path("out").open() as out:
        assert json.loads("".join(islice(out, 4)).rstrip(",\n") + "}")["accuracy"] == model.score(X, y)


def test_predicting_in_pieces_changes_no_line(write_blobs, monkeypatch):
    model = train(data := write_blobs("d.csv", classes=5), calibrate=True, id="a")
    asked = {"id": "a", "scores": True, "proba": True}
    whole, labels = list(predicted_lines(model._parts(), data, **asked)), model.predict(data).tolist()
    for module in ("models.predictor", "evaluation.predictions"):
        monkeypatch.setattr(f"mistakebound.{module}.SCORES_AT_ONCE", 500)
    pieces = list(predicted_lines(model._parts(), data, **asked))
    assert len(pieces) > len(whole)
    assert (b"".join(pieces), model.predict(data).tolist()) == (b"".join(whole), labels)


@pytest.mark.parametrize("seed", range(12))
def test_eight_held_out_rows_never_turn_the_probabilities_round(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(440, 3))
    y = X[:, 0] + 0.4 * rng.normal(size=440) > 0
    model = train(X[:40], y[:40], calibrate=True)
    scores, chances = model.decision_function(X[40:]), model.predict_proba(X[40:])[:, 1]
    assert (np.diff(chances[scores.argsort()]) >= 0).all()
    assert chances[y[40:]].mean() > chances[~y[40:]].mean()


def test_a_class_that_comes_later_takes_its_sorted_place(write_blobs):
    old = train(write_blobs("old.csv", relabel=["b", "c"]), calibrate=True)
    model = train(data := write_blobs("new.csv", classes=3, relabel=["b", "c", "a"]), from_=old)
    assert model.classes_.tolist() == ["a", "b", "c"]
    loss = log_loss(pd.read_csv(data)["label"], model.predict_proba(data))
    assert loss == pytest.approx(evaluate(model, data)["log_loss"])


def test_rows_of_only_a_new_class_are_refused_with_advice_that_works(ok, refused, write_blobs):
    rows = pd.read_csv(write_blobs("all.csv", 600, 4))
    rows[rows["label"] < 3].to_csv("old.csv", index=False)
    rows[rows["label"] == 3][:10].to_csv("new.csv", index=False)
    ok("train --no-auto old.csv --model old")
    assert "Add rows of other labels" in refused("train new.csv --from old --model old")
    ok("train new.csv old.csv --from old --model both")
    assert evaluate("both", "old.csv")["accuracy"] > evaluate("old", "old.csv")["accuracy"] - 0.02


X3 = np.eye(3)
REFUSED = {
    "a NaN among texts": (X3, ["a", "b", np.nan], {}),
    "None": (X3, ["a", "b", None], {}),
    "a NaN among numbers": (X3, [0, 1, np.nan], {}),
    "pandas' gap": (X3, pd.Series(["a", "b", pd.NA], dtype="string"), {}),
    "infinity": (X3, [0, 1, np.inf], {}),
    "continuous labels": (np.eye(60), np.linspace(0, 1, 60), {}),
    "one class": (X3, [1, 1, 1], {}),
    "too few labels": (X3, [0, 1], {}),
    "two labels a row": (X3, [[0, 1]] * 3, {}),
    "no rows": ([], [], {}),
    "no rows of three columns": (X3[:0], [], {}),
    "no columns": (X3[:, :0], [0, 1, 0], {}),
    "an infinite value": (X3 + np.inf, [0, 1, 0], {}),
    "complex values": (X3 + 1j, [0, 1, 0], {}),
    "all class weights 0": (X3, [0, 1, 0], {"class_weight": {0: 0, 1: 0}}),
    "a negative class weight": (X3, [0, 1, 0], {"class_weight": {0: -1}}),
    "the weight of no class": (X3, [0, 1, 0], {"class_weight": {7: 1}}),
    "all sample weights 0": (X3, [0, 1, 0], {"sample_weight": [0, 0, 0]}),
    "a negative sample weight": (X3, [0, 1, 0], {"sample_weight": [1, -1, 1]}),
    "a NaN sample weight": (X3, [0, 1, 0], {"sample_weight": [1, np.nan, 1]}),
    "too few sample weights": (X3, [0, 1, 0], {"sample_weight": [1, 1]}),
    "weight for one class only": (X3, [0, 1, 0], {"sample_weight": [1, 0, 1]}),
    "weights that cancel": (X3, [0, 1, 2], {"sample_weight": [1, 1, 0], "class_weight": {0: 0, 1: 0}}),
}


@pytest.mark.parametrize("case", REFUSED)
def test_train_and_fit_refuse_the_same_input(case):
    X, y, weights = REFUSED[case]
    with pytest.raises(ValueError, match=r"\w"):
        Perceptron(class_weight=weights.get("class_weight")).fit(X, y, weights.get("sample_weight"))
    with pytest.raises(ValueError, match=r"\w"):
        train(X, y, task="classify", **weights)


def test_an_epochs_line_says_whose_mistakes_it_counts(ok, write_blobs):
    assert "while learning, before averaging" in ok("train --no-auto", write_blobs("d"), "--model m").err
    assert "while learning\n" in ok("train d --model m --learner pa").err


@pytest.mark.usefixtures("small_memory")
@pytest.mark.parametrize("rows", [1, 5000], ids=["one block", "a block each"])
def test_libsvm_labels_007_and_7_are_two_classes_wherever_blocks_end(rows):
    Path("d").write_text("007 1:1\n" * rows + "7 2:1\n" * rows)
    assert train("d").classes_.tolist() == ["007", "7"]
