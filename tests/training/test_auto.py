import shlex
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import data_folder
from scipy import sparse

from mistakebound import evaluate, inspect, load, train
from mistakebound.auto import columns
from mistakebound.data.source import open_source
from mistakebound.errors import InputError
from mistakebound.training import pool


def rings(n, seed=0, classes=2):
    """No line parts these classes."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"x": rng.normal(size=n), "y": rng.normal(size=n), "side": rng.choice(["l", "r"], n)}
    )
    ring = (np.exp(-(frame.x**2 + frame.y**2) / 2) * classes).astype(int)
    return frame.assign(label=[f"ring {k}" for k in (ring + (frame.side == "l")) % classes])


def shops(n, seed=0):
    """The label follows the shop, whose number says nothing else. Sorted, the row's number gives it away."""
    rng, shop_rng = np.random.default_rng(seed), np.random.default_rng(9)
    shop, is_busy = rng.integers(400, size=n), shop_rng.random(400) < 0.5
    frame = pd.DataFrame(
        {"shop": 1000 + 7 * shop, "age": rng.integers(18, 80, n), "label": is_busy[shop] * 1}
    )
    frame = frame.sort_values("label", kind="stable")
    return frame.assign(row=range(n))[["row", "shop", "age", "label"]]


def choice_of(model):
    return inspect(model, top=0)["search"]


@pytest.mark.parametrize("classes", [2, 3])
def test_it_learns_what_plain_training_cannot_with_probabilities_that_agree(classes):
    rows, test = rings(1200, classes=classes), rings(1000, seed=1, classes=classes)
    model = train(rows, auto=True)
    accuracy, choice = evaluate(model, test)["accuracy"], choice_of(model)
    assert accuracy > 0.9 > 0.65 > choice["baseline"]
    assert choice["score"] == pytest.approx(accuracy, abs=0.04)
    assert model._parts().learner.total.examples == len(rows) * inspect(model)["settings"]["epochs"]
    probabilities = model.predict_proba(test)
    assert (model.classes_[probabilities.argmax(axis=1)] == model.predict(test)).all()
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)


def test_the_printed_command_repeats_the_choice_of_ids_codes_and_dates(ok, cli):
    days = pd.date_range("2024-01-01", periods=3000, freq="7h").astype(str)[::-1]
    rows = shops(3000).assign(when=np.random.default_rng(0).permutation(days), note="x")
    rows.to_csv("my shops.csv", index=False)
    done = ok(
        "train --verbose --target label --drop note --kind age=number --seed 3 --model auto",
        Path("my shops.csv"),
    )
    model, command = load("auto"), shlex.split(done.out.splitlines()[-1])
    assert model._parts().schema.kinds == {"shop": "category", "age": "number", "when": "date"}
    assert f"Accuracy {choice_of(model)['score']:.4f} on " in done.out
    assert "commonest label" in done.out
    assert "--auto" not in command
    assert cli(*command[1:], "--model", "plain").status == 0
    assert (load("plain").decision_function(rows) == model.decision_function(rows)).all()
    assert (load("plain").predict(rows) == model.predict(rows)).all()


def test_the_seed_and_not_the_threads_settles_the_file(monkeypatch):
    for name, seed, threads in (("first", 1, 1), ("again", 1, 3), ("other", 2, 1)):
        monkeypatch.setattr(pool, "cores", lambda threads=threads: threads)
        train(rings(300), auto=True, seed=seed, model=name)
    assert Path("first").read_bytes() == Path("again").read_bytes() != Path("other").read_bytes()


@pytest.mark.parametrize(
    "fixed",
    [
        {"learner": "averaged", "epochs": 2},
        {"params": {"r": 7.0, "average": False}},
        {"tiles": 0, "scale": "maxabs", "shuffle": False},
        {"tiles": 9, "tile_columns": 2, "class_weight": "balanced"},
    ],
)
def test_what_the_user_fixed_stays(fixed):
    settings = asdict(train(rings(200), auto=True, **fixed)._parts().record.settings)
    assert {name: settings[name] for name in fixed} == fixed


def test_a_kind_that_the_user_named_stays():
    model = train(shops(2000), auto=True, kinds={"row": "number", "SHOP": "number"})
    assert set(model._parts().schema.kinds.items()) == {(name, "number") for name in ("row", "shop", "age")}


def test_a_threshold_and_no_calibration_are_respected():
    test = rings(300, seed=1)
    model = train(rings(300), auto=True, threshold=0.9)
    assert ((model.predict(test) == "ring 1") == (model.predict_proba(test)[:, 1] >= 0.9)).all()
    assert {"calibrate": True, "threshold": 0.9}.items() <= inspect(model)["settings"].items()
    assert train(rings(300), auto=True, calibrate=False)._parts().task.calibration is None


def test_the_metric_steers_it_and_a_threshold_keeps_the_probabilities_true():
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    y = rng.random(6000) < 1 / (1 + np.exp(3 - x))
    rows, test = {"x": x[:3000]}, {"x": x[3000:]}
    usual, balanced = (train(rows, y[:3000], auto=True, metric=each) for each in (None, "balanced-accuracy"))
    assert usual.predict(test)[y[3000:]].mean() < 0.2 < 0.5 < balanced.predict(test)[y[3000:]].mean()
    assert balanced.predict_proba(test)[:, 1].mean() == pytest.approx(y.mean(), abs=0.02)
    assert (balanced.predict(test) == (balanced.decision_function(test) > 0)).all()


def test_f1_is_the_rarer_class_s_and_few_rows_bring_a_warning(ok):
    pd.DataFrame({"x": range(30), "y": ["churned"] * 3 + ["stayed"] * 27}).to_csv("a.csv", index=False)
    done = ok("train a.csv --auto --metric f1 --model m")
    assert "F1 of churned" in done.out
    assert choice_of(load("m"))["baseline"] == 0
    assert "only 3 outside" in done.err


def test_resuming_keeps_or_changes_the_threshold(ok):
    rings(100).to_csv("a.csv", index=False)
    ok("train a.csv --auto --epochs 2 --model m")
    ok("evaluate m a.csv --threshold 0.3 --save")
    assert train("a.csv", resume=True, model="m", epochs=3).threshold == 0.3
    assert train("a.csv", resume=True, model="m", epochs=4, threshold=0.6).threshold == 0.6


def test_dev_rows_choose_in_place_of_held_out_ones():
    dev = rings(333, seed=1)
    model = train(rings(500), auto=True, dev=dev)
    assert choice_of(model)["rows"] == 333
    assert choice_of(model)["score"] == pytest.approx(evaluate(model, dev)["accuracy"], abs=0.02)


def test_thirty_rows_and_an_outlier():
    x = np.random.default_rng(0).normal(size=(3000, 2))
    y, test = x[:, 0] > 0, ({"a": x[2000:, 0], "b": x[2000:, 1]}, x[2000:, 0] > 0)
    assert evaluate(train({"a": x[:30, 0], "b": x[:30, 1]}, y[:30], auto=True), test)["accuracy"] > 0.85
    x[np.argmax(y), 0] = 999_999
    assert evaluate(train({"a": x[:2000, 0], "b": x[:2000, 1]}, y[:2000], auto=True), test)["accuracy"] > 0.98


def test_many_columns_of_noise_do_not_flatter_the_score():
    rng = np.random.default_rng(0)
    assert choice_of(train(rng.normal(size=(100, 600)), np.arange(100) % 2, auto=True))["score"] < 0.68


@pytest.mark.parametrize("storage", [np.array, sparse.csr_matrix])
def test_a_matrix_gets_tiles(storage):
    X = np.random.default_rng(0).normal(size=(1000, 2))
    y = X.prod(axis=1) > 0
    model = train(storage(X[:600]), y[:600], auto=True)
    assert (model.predict(storage(X[600:])) == y[600:]).mean() > 0.9


def test_text_gets_character_ngrams_which_know_new_words():
    rng = np.random.default_rng(0)
    stems = ["".join(rng.choice(list("abcdefgh"), 6)) for _ in range(300)]
    texts, y = (
        [f"it is {stem}{('ing', 'ous')[k % 2]} here" for k, stem in enumerate(stems)],
        np.arange(300) % 2,
    )
    model = train(texts[:200], y[:200], auto=True)
    assert (model.predict(texts[200:]) == y[200:]).mean() > 0.95


def test_a_large_file_is_sampled_to_choose_and_streamed_to_learn(small_memory):
    rings(6000).to_csv("big.csv.gz", index=False)
    model = train("big.csv.gz", auto=True)
    assert choice_of(model)["rows"] < 1000
    assert model._parts().learner.total.examples == 6000 * model._parts().learner.epochs
    assert evaluate(model, rings(500, seed=1))["accuracy"] > 0.9


@pytest.mark.parametrize("again", [{}, {"auto": True}])
def test_a_stopped_run_resumes_with_its_choice(again):
    def stop(stage, *_):
        if stage.startswith("Epoch 2"):
            raise KeyboardInterrupt

    shops(2000).assign(note="x").to_csv("a.csv", index=False)
    options = {"target": "label", "drop": "note", "epochs": 3}
    train("a.csv", auto=True, model="whole", **options)
    with pytest.raises(KeyboardInterrupt):
        train("a.csv", auto=True, model="m", progress=stop, **options)
    resumed = train("a.csv", resume=True, model="m", **options, **again)
    assert (resumed.predict_proba("a.csv") == load("whole").predict_proba("a.csv")).all()


def test_its_model_trains_further():
    first, test = train(rings(150), auto=True), rings(1000, seed=1)
    assert (
        evaluate(train(rings(2000, seed=2), from_=first), test)["accuracy"]
        > evaluate(first, test)["accuracy"]
    )


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        (rings(50).assign(label="a"), {}, "has the label 'a'"),
        (rings(50), {"metric": "speed"}, "Unknown metric"),
        (rings(50), {"metric": "f1", "auto": False}, "`metric` guides the search"),
        (rings(50), {"from_": "old"}, "`from_` keeps"),
        (rings(50), {"params": {"depth": 3}}, "no parameter 'depth'"),
        (rings(50), {"learner": "tree"}, "no learner"),
        (rings(50, classes=3), {"threshold": 0.3}, "two classes"),
    ],
)
def test_refusals(rows, options, words):
    with pytest.raises(InputError, match=words):
        train(rows, **{"auto": True} | options)


def table_of(**cells):
    return open_source(cells, labelled=False).read_all().rows


def test_codes_are_whole_numbers_whose_neighbours_tell_nothing():
    rng = np.random.default_rng(0)
    code, amount, idle = rng.integers(200, size=(3, 5000))
    labels = (rng.normal(size=200)[code] + (amount - 100) / 50 + rng.normal(size=5000) > 0).astype(int)
    assert columns.codes(table_of(code=code, amount=amount, idle=idle, part=code + 0.5), labels) == ["code"]


def test_a_count_whose_effect_jumps_is_no_code():
    rng = np.random.default_rng(0)
    late = rng.choice(12, 5000, p=[0.4, 0.4, *[0.02] * 10])
    labels = (rng.random(5000) < np.where(late == 1, 0.7, 0.2)).astype(int)
    assert columns.codes(table_of(late=late), labels) == []


def test_it_does_without_scikit_learn():
    rings(50).to_csv("a.csv", index=False)
    script = (
        "import sys, mistakebound; mistakebound.train('a.csv', auto=True); sys.exit('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_codes_of_a_real_table_are_noticed():
    model = train(data_folder("tables") / "amazon/train.csv.gz", auto=True, metric="auc")
    assert model._parts().schema.kinds["RESOURCE"] == "category"
    assert choice_of(model)["score"] > 0.82
