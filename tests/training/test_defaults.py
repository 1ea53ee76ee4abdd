"""What the bare `train` does, says, and keeps."""

import gzip
import json
import os
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from mistakebound import evaluate, inspect, load, save, train
from mistakebound.errors import InputError
from mistakebound.tasks.classify.calibration import fit_softmax

EXAMPLES = Path(__file__).parents[2] / "examples"


def customers(n, seed=0, share=0.4):
    rng = np.random.default_rng(seed)
    bill, noise = rng.normal(size=(2, n))
    risk = bill + 0.6 * rng.normal(size=n)
    left = np.where(risk > np.quantile(risk, 1 - share), "yes", "no")
    return pd.DataFrame({"bill": bill, "noise": noise, "plan": rng.choice(["a", "b"], n), "left": left})


def blobs(n, classes, seed, spread=1.9):
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=n)
    return np.random.default_rng(1).normal(size=(classes, 20))[y] + spread * rng.normal(size=(n, 20)), y


def test_the_example_table_needs_no_flag(ok):
    done = ok("train", EXAMPLES / "churn.csv", "--target churned --model m")
    result = evaluate("m", EXAMPLES / "churn-test.csv")
    assert result["accuracy"] >= 0.79
    assert result["log_loss"] < 0.5
    assert "held-out rows, against 0.66" in done.out
    assert len(done.out.splitlines()) <= 4
    assert not any(word in done.err for word in ("Warning", "Epoch", "--tiles"))
    ok("train", EXAMPLES / "churn.csv", "--target churned --model m --learner averaged")
    assert evaluate("m", EXAMPLES / "churn-test.csv")["accuracy"] >= 0.68


@pytest.mark.parametrize("options", [{"learner": "pa"}, {"params": {"eta0": 0.5}}, {"auto": False}])
def test_a_named_learner_is_trained_with_no_search(options):
    facts = inspect(train(customers(60), **options))
    assert (facts["search"], facts["settings"]["tiles"], facts["settings"]["calibrate"]) == (None, 0, False)


def test_the_trials_are_behind_verbose_and_in_inspect(ok):
    customers(300).to_csv("a.csv", index=False)
    said, shown = ok("train a.csv --model m --verbose").err, ok("inspect m").out
    trials = json.loads(ok("inspect m --json").out)["search"]["trials"]
    assert len(trials) > 1
    assert all(trial["options"] in said and trial["options"] in shown for trial in trials)
    assert shown.split()[:2] == ["Column", "Importance"]
    assert "hashed tiles" not in shown
    names = [each["feature"] for each in inspect("m")["strongest"]["yes"]]
    assert len(set(names)) == len(names) > 5
    assert max(name.count("bill") for name in names) == 1
    assert next(iter(inspect("m")["importance"])) == "bill"


def test_a_notebook_shows_the_summary_with_users_text_as_text():
    html = train(customers(200).rename(columns={"bill": "<b>bill</b>"}))._repr_html_()
    assert "held-out rows" in html
    assert "&lt;b&gt;bill" in html
    assert "<b>" not in html


@pytest.mark.parametrize("rows", [2, 9, 12])
def test_tiny_input_has_probabilities(rows):
    x = np.arange(rows) % 2
    model = train({"x": x + np.arange(rows) / 100}, np.array(["a", "b"])[x], threshold=0.5)
    assert model.predict({"x": [0, 1.1]}).tolist() == ["a", "b"]
    assert model.predict_proba({"x": [0]})[0, 0] > 0.5


def test_calibrate_and_resume_need_no_new_flag(ok):
    customers(200).to_csv("a.csv", index=False)
    ok("train a.csv --model m --calibrate --threshold 0.3 --epochs 2")
    ok("train a.csv --model m --calibrate --threshold 0.3 --epochs 3 --resume")
    assert (load("m").threshold, load("m").estimator.n_iter_) == (0.3, 3)


@pytest.mark.parametrize("leak", ["category", "number", "gap"])
def test_a_column_that_gives_the_label_away_is_named(ok, leak):
    rows = customers(400)
    has_left, amounts = rows["left"] == "yes", np.random.default_rng(1).random(400)
    rows["refund"] = {
        "category": np.where(has_left, "sent", "none due"),
        "number": has_left + amounts,
        "gap": np.where(has_left, amounts, np.nan),
    }[leak]
    rows.to_csv("a.csv", index=False)
    assert "'refund' alone gives the label away" in ok("train a.csv --target left --model m").out


def test_copies_of_rows_make_no_column_a_telltale(ok):
    pd.concat([customers(100)] * 50).to_csv("a.csv", index=False)
    assert "gives the label away" not in ok("train a.csv --model m --no-auto").out


def test_a_rare_class_gets_its_recall_and_the_flag_that_helps(ok):
    customers(1000, share=0.06).to_csv("a.csv", index=False)
    said = ok("train a.csv --model m").out
    assert all(words in said for words in ("rare class 'yes'", "recall", "--metric f1"))


@pytest.mark.parametrize("options", ["", "--learner perceptron"])
def test_the_last_column_is_doubted_only_if_it_cannot_be_learnt(ok, options):
    rows = customers(600)
    rows.loc[0, "bill"] = 999_999
    rows.to_csv("right.csv", index=False)
    rows[["left", "bill", "noise", "plan"]].to_csv("wrong.csv", index=False)
    assert "Is 'left' the label?" not in ok("train right.csv --model m", options).err
    assert "Is 'plan' the label?" in ok("train wrong.csv --model m", options).err


@pytest.mark.parametrize("options", [{"tiles": 0}, {"learner": "averaged", "calibrate": True}])
def test_with_many_classes_an_answer_is_right_as_often_as_its_probability_says(options):
    model, (X, y) = train(*blobs(3000, 150, 0, 1.1), task="classify", **options), blobs(3000, 150, 2, 1.1)
    chances, is_right = model.predict_proba(X).max(axis=1), model.predict(X) == y
    for some in (chances <= 0.8, chances > 0.8):
        assert is_right[some].mean() == pytest.approx(chances[some].mean(), abs=0.07)


def test_the_temperature_is_the_one_that_the_labels_were_drawn_by():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20_000, 5))
    codes = (scores / 0.3 + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert fit_softmax(scores, codes).temperature == pytest.approx(0.3, rel=0.03)


def test_a_lone_text_is_not_taken_for_a_file():
    model = train(["it was a good day out", "it was a bad day out"], ["good", "bad"])
    with pytest.raises(InputError, match="give a list"):
        model.predict("was it good " * 100)


@pytest.mark.parametrize("learner", ["averaged", "arow"])
def test_further_rows_of_some_classes_or_a_few_rows_lose_nothing(learner):
    X, y = load_digits(return_X_y=True)
    for (X_old, y_old), (X_new, y_new), test in (
        [(X[k::3], y[k::3]) for k in range(3)],
        [blobs(2000, 10, seed) for seed in range(3)],
    ):
        old = train(X_old, y_old, learner=learner, params={"average": True})
        for rows in (y_new < 6, y_new < 3, slice(40)):
            assert train(X_new[rows], y_new[rows], from_=old).score(*test) > old.score(*test) - 0.03
        with pytest.raises(InputError, match="Every row of X has the label '4'"):
            train(X_new[y_new == 4], y_new[y_new == 4], from_=old)


@pytest.mark.parametrize("options", [{"learner": "averaged", "epochs": 1}, {"tiles": 0}])
def test_a_large_sorted_gzip_file_is_mixed(small_memory, write_blobs, monkeypatch, options):
    monkeypatch.setattr("mistakebound.data.spool.PIECE_BYTES", 256)
    test, accuracies = write_blobs("test.csv", 2000, 8, seed=1), []
    for by_label in (False, True):
        rows = write_blobs("d.csv", 6000, 8, by_label=by_label)
        Path("d.csv.gz").write_bytes(gzip.compress(rows.read_bytes()))
        accuracies.append(evaluate(train("d.csv.gz", **options), test)["accuracy"])
    assert accuracies[1] > accuracies[0] - 0.02


def test_a_mixed_file_keeps_its_text_and_categories_and_resumes_exactly(small_memory):
    def stop(stage, *_):
        if stage.startswith("Epoch 2"):
            raise KeyboardInterrupt

    rows = customers(4000).sort_values("left")
    rows.insert(
        0, "note", [f"the bill was {'high' if bill > 0 else 'löw'} that month" for bill in rows["bill"]]
    )
    rows.drop(columns="bill").to_csv("a.csv.gz", index=False)
    whole = train("a.csv.gz", learner="arow", epochs=2, model="whole")
    assert whole.score(rows) > 0.75
    assert "2 values" in inspect(whole)["columns"]["plan"]
    with pytest.raises(KeyboardInterrupt):
        train("a.csv.gz", learner="arow", epochs=2, model="m", progress=stop)
    train("a.csv.gz", model="m", resume=True)
    assert Path("m").read_bytes() == Path("whole").read_bytes()


def test_a_short_pipe_gives_the_model_of_its_file(process):
    rng = np.random.default_rng(0)
    shop = rng.integers(200, size=2000)
    rows = pd.DataFrame(
        {"shop": 7 * shop, "age": rng.normal(size=2000), "label": rng.random(200)[shop] < 0.5}
    )
    rows.sort_values("label").to_csv("a.csv", index=False)
    process("train - --model m").communicate(Path("a.csv").read_text())
    assert inspect("m")["columns"]["shop"].startswith("category")
    assert (load("m").predict_proba(rows) == train("a.csv").predict_proba(rows)).all()


def named_pipe(text):
    """A second reader finds it empty, where a real one would wait for ever."""
    reading, writing = os.pipe()

    def write():
        with os.fdopen(writing, "w") as file:
            file.write(text)

    threading.Thread(target=write, daemon=True).start()
    return f"/dev/fd/{reading}"


def counted_rows(n):
    """Sorted by label, with a counter whose order is another."""
    rng = np.random.default_rng(0)
    labels, times = np.arange(n) * 2 // n, rng.permutation(n)
    sign = np.where(times < 0.8 * n, 1, -1)  # The newest fifth follows the opposite rule.
    return pd.DataFrame({"at": times, "x": sign * (labels - 0.5) + rng.normal(0, 0.1, n), "label": labels})


def test_a_pipe_with_a_name_is_opened_only_once():
    text = counted_rows(200).to_csv(index=False)
    train(named_pipe(text), model="m", tiles=0)
    with pytest.raises(InputError, match="pipe"):
        train(named_pipe(text), model="m", resume=True)
    with pytest.raises(InputError, match="can be read only once"):
        train(named_pipe(text), time="at", drop=["at"])


def test_a_mixed_file_holds_out_the_newest_rows_by_a_dropped_column(small_memory):
    counted_rows(6000).to_csv("d.csv.gz", index=False)
    model = train("d.csv.gz", time="at", drop=["at"], tiles=0, epochs=1)
    assert model._parts().record.is_spooled
    assert inspect(model)["search"]["score"] < 0.75  # A third of the held-out rows, or more, are all wrong.


def test_further_rows_of_some_classes_leave_the_others_their_probabilities():
    def rows(seed, classes):
        labels = np.arange(600) % classes
        return np.eye(3)[labels] + np.random.default_rng(seed).normal(0, 0.2, (600, 3)), labels

    refitted = train(*rows(1, 3), from_=train(*rows(0, 3), tiles=0))
    X, y = rows(3, 3)
    assert train(*rows(2, 2), from_=refitted).predict_proba(X[y == 2])[:, 2].mean() > 0.8


def test_a_searched_model_that_has_learnt_live_is_not_resumed():
    counted_rows(200).to_csv("d.csv", index=False)
    model = train("d.csv", model="m", tiles=0)
    model.learn_one({"at": 3, "x": 0.5}, 1)
    save(model, "m")
    with pytest.raises(InputError, match="live rows"):
        train("d.csv", model="m", resume=True)
