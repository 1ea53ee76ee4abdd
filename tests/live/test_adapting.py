"""A model whose learner the search chose goes on learning as fast as its stream drifts."""

import copy
import json

import numpy as np
import pandas as pd
import pytest
from live.events import state, taught

from mistakebound import Model, evaluate, inspect, load, save, train
from mistakebound.live import binding, event


def rows_of(n, seed, turned=False, n_classes=2):
    """Once `turned`, the classes follow another column."""
    rng = np.random.default_rng(seed)
    X, shops = rng.normal(size=(n, 3)), rng.choice(["a", "b", "c"], n)
    told = X[:, int(turned)] + 0.2 * rng.normal(size=n)
    labels = np.digitize(told, [0] if n_classes == 2 else [-0.5, 0.5])
    return pd.DataFrame(X, columns=list("xyz")).assign(shop=shops).to_dict("records"), labels.tolist()


@pytest.fixture(scope="module")
def searched():
    models = {k: train(*rows_of(2_000, 0, n_classes=k), auto=True, tiles=20) for k in (2, 3)}
    return lambda n_classes=2: copy.deepcopy(models[n_classes])


def settle_after(rows, monkeypatch):
    monkeypatch.setattr(binding, "SETTLED", rows)


def log_loss(model, rows, labels):
    return -np.log(model.predict_proba(rows)[np.arange(len(rows)), labels]).mean()


@pytest.mark.parametrize(("n_classes", "accuracy", "loss"), [(2, 0.8, 0.5), (3, 0.7, 0.7)])
def test_it_follows_a_drift_with_its_probabilities(searched, n_classes, accuracy, loss):
    model, tests = searched(n_classes), rows_of(500, 2, True, n_classes)
    assert model.score(*tests) < 0.6
    taught(model, *rows_of(800, 1, True, n_classes))
    assert model.score(*tests) > accuracy
    assert log_loss(model, *tests) < loss


def test_it_is_no_worse_where_nothing_drifts(searched):
    model, tests = searched(), rows_of(3_000, 2)
    frozen = model.score(*tests), log_loss(model, *tests)
    model.partial_fit(*rows_of(1_000, 1))
    assert model.score(*tests) > frozen[0] - 0.005
    assert log_loss(model, *tests) < frozen[1] + 0.01


def test_a_threshold_keeps_its_meaning(searched):
    model, (tests, truth) = searched(), rows_of(1_000, 2, True)
    model.threshold = 0.1
    model.partial_fit(*rows_of(800, 1, True))
    said = model.predict(tests)
    assert said.tolist() == (model.predict_proba(tests)[:, 1] >= 0.1).tolist()
    assert said[np.array(truth) == 1].mean() > 0.95
    assert np.mean(said == truth) > 0.75


def test_a_new_class_is_soon_given(searched):
    model, row = searched(), {"x": 2.0, "y": 0.0, "z": 0.0, "shop": "d"}
    assert taught(model, [row] * 10, [7] * 10).predict_one(row) == 7


def test_predicting_adds_nothing_and_a_named_learner_keeps_its_rule(searched, tmp_path):
    before = state(model := searched(), tmp_path)
    for row in rows_of(150, 1)[0]:
        model.predict_one(row)
    assert state(model, tmp_path) == before
    named = train(*rows_of(300, 0), auto=True, learner="pa", tiles=0)
    settings = inspect(named)["settings"]
    named.partial_fit(*rows_of(300, 1, True))
    assert inspect(named)["settings"] == settings
    assert b"contest" not in state(named, tmp_path)


@pytest.mark.parametrize("kind", [2, 3, "threshold", "from nothing"])
def test_every_way_to_learn_gives_the_same_model(searched, kind, cli, monkeypatch, tmp_path):
    """The plain way, the one compiled call, rows at once, and saving in mid-stream."""
    n_classes = 3 if kind == 3 else 2
    first = Model(auto=True) if kind == "from nothing" else searched(n_classes)
    if kind == "threshold":
        first.threshold = 0.3
    rows, labels = rows_of(150, 1, False, n_classes)
    for part, more in zip((rows, labels), rows_of(450, 2, True, n_classes), strict=True):
        part += more

    def one_by_one(model):
        said = []
        for row, label in zip(rows, labels, strict=True):
            said.append((model.predict_one(row), model.predict_proba_one(row)))
            model.learn_one(row, label)
        return said, state(model, tmp_path)

    bound, learn = [], event.EventSteps.learn
    monkeypatch.setattr(event.EventSteps, "learn", lambda *row: bound.append(learn(*row)) or bound[-1])
    settle_after(20, monkeypatch)
    quick = one_by_one(copy.deepcopy(first))
    assert sum(bound) > 400
    settle_after(10**9, monkeypatch)
    assert one_by_one(copy.deepcopy(first)) == quick
    model = copy.deepcopy(first)
    for start in range(0, len(rows), 200):
        save(model.partial_fit(rows[start : start + 200], labels[start : start + 200]), tmp_path / "m")
        model = load(tmp_path / "m")
    assert state(model, tmp_path) == quick[1]
    if kind != "from nothing":
        save(first, tmp_path / "first")
        pd.DataFrame(rows).assign(label=labels).to_csv(file := tmp_path / "rows.csv", index=False)
        said = cli("stream", file, "--from", tmp_path / "first", "--target", "label").out.split()
        assert said == [str(answer) for answer, _ in quick[0]]


def test_one_compiled_call_predicts_as_a_batch_does(searched):
    rows = rows_of(300, 1)[0] + [{"x": None, "shop": "new"}, {"x": "1.5", "y": 1e300}]
    rows += [{"X": 2, "y": True, "z": 10**20, "shop": 1, "other": [1]}, {"x": np.nan, "shop": True}] * 2
    for model in (searched(2), searched(3)):
        assert [model.predict_one(row) for row in rows] == model.predict(rows).tolist()
        assert model._predictor.workspace._events.scorers
        with pytest.raises(ValueError, match="number column 'x'"):
            model.predict_one(rows[0] | {"x": np.inf})


def test_a_stream_from_it_adapts(searched, cli, tmp_path):
    save(searched(), tmp_path / "m")
    rows, labels = rows_of(1_500, 1, True)
    pd.DataFrame(rows).assign(label=labels).to_csv(file := tmp_path / "rows.csv", index=False)
    result = cli(
        "stream", file, "--from", tmp_path / "m", "--target", "label", "--json", "--model", tmp_path / "n"
    )
    assert json.loads(result.out)["accuracy"] > 0.8
    further = train(file, target="label", from_=tmp_path / "n")
    assert further.score(*rows_of(500, 2, True)) > 0.85


def test_several_labels_follow_a_drift_and_are_saved_whole(tmp_path):
    def labelled(n, seed, sign):
        X = np.random.default_rng(seed).normal(size=(n, 2))
        return X, [[name for name, value in zip("uv", sign * x, strict=True) if value > 0] for x in X]

    model, tests = train(*labelled(3_000, 0, 1), tiles=0), labelled(300, 1, -1)
    model.partial_fit(*labelled(100, 2, -1))
    save(model, tmp_path / "m")
    loaded = load(tmp_path / "m")
    for each in (model, loaded):
        each.partial_fit(*labelled(100, 3, -1))
    assert evaluate(model, *tests)["micro_f1"] > 0.8
    np.testing.assert_array_equal(loaded.predict_proba(tests[0]), model.predict_proba(tests[0]))
