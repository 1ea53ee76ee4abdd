"""One raw row at a time, on trained models and on models that start from nothing."""

import copy
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from live.events import events, state, taught
from scipy import sparse
from unsearched import train

from mistakebound import Model, evaluate, inspect, load, save
from mistakebound.data.table import column_seed
from mistakebound.data.tables.columns import folded
from mistakebound.errors import InputError

THREE = ("no", "yes", "maybe")
MODELS = {
    "averaged": lambda: train(*events(60, seed=1)),
    "calibrated": lambda: train(*events(300, seed=1), learner="arow", calibrate=True),
    "tiled": lambda: train(*events(60, seed=1), learner="pa", tiles=20),
    "from nothing": Model,
    "auto": lambda: Model(auto=True),
}
every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def drifting():
    """A third label and a new key arrive in mid-stream."""
    (rows, labels), (later, more) = events(80), events(160, 2, THREE)
    return rows + [row | {"shop": f"s{i % 3}"} for i, row in enumerate(later)], labels + more


@every_model
def test_row_by_row_equals_one_partial_fit(make, tmp_path):
    rows, labels = drifting()
    model = taught(make(), rows, labels)
    assert state(model, tmp_path) == state(make().partial_fit(rows, labels), tmp_path)
    assert model.classes_.tolist() == ["maybe", "no", "yes"]
    tests, truth = events(200, 3, THREE)
    assert model.score(tests, truth) > 0.6
    assert [model.predict_one(row) for row in tests] == model.predict(tests).tolist()
    chances = [list(model.predict_proba_one(row).values()) for row in tests]
    np.testing.assert_allclose(chances, model.predict_proba(tests), rtol=1e-4)
    frame = pd.DataFrame(rows)
    by_frame = make().partial_fit(frame, labels)
    np.testing.assert_array_equal(by_frame.decision_function(tests), model.decision_function(tests))


@every_model
def test_saving_in_mid_stream_changes_nothing(make, tmp_path):
    rows, labels = drifting()
    model = make()
    for start, stop in zip(cuts := [0, 0, 1, 2, 50, 85, 240], cuts[1:], strict=False):
        save(taught(model, rows[start:stop], labels[start:stop]), tmp_path / "so far")
        model = pickle.loads(pickle.dumps(load(tmp_path / "so far")))
    assert state(model, tmp_path) == state(taught(make(), rows, labels), tmp_path)


@pytest.mark.parametrize("learner", ["averaged", "pa", "arow", "voted", "kernel", "winnow"])
def test_a_step_is_the_estimators_from_the_weights_and_average_as_they_stand(learner):
    rows, labels = events(120)
    rows = [{"size": row["size"], "colour": row["colour"][:5]} for row in rows]
    model = train(rows[:100], labels[:100], learner=learner)
    estimator = copy.deepcopy(model.estimator)
    X = model._parts().encoding.transform(next(model._parts().open(rows[100:], labelled=False).blocks()).rows)
    estimator.partial_fit(X, model._parts().task.encode(labels[100:]))
    taught(model, rows[100:], labels[100:])
    np.testing.assert_allclose(model.decision_function(rows[100:]), estimator.decision_function(X), atol=1e-9)
    assert taught(Model(learner), rows, labels).score(rows, labels) > 0.7


@every_model
@pytest.mark.parametrize(
    ("cells", "label", "weight", "cause"),
    [
        ({"size": "large"}, "new", 1, "number column 'size'"),
        ({"size": np.inf}, "new", 1, "number column 'size'"),
        ({}, None, 1, "label"),
        ({}, np.nan, 1, "label"),
        ({}, ["yes"], 1, "label"),
        ({}, "new", -1, "weight"),
        ({}, "new", "1", "weight"),
    ],
)
def test_a_bad_row_changes_nothing(make, cells, label, weight, cause, tmp_path):
    model = taught(make(), *events(20))
    before, row = state(model, tmp_path), {"size": 1.0, "colour": "unheard of", "key": "new"} | cells
    with pytest.raises(InputError, match=cause):
        model.learn_one(row, label, weight)
    if weight == 1 and not isinstance(label, list):
        with pytest.raises(InputError):
            model.partial_fit([{"size": 2.0, "other": 1}, row], ["yes", label])
    model.learn_one({"size": 1.0, "colour": "unheard of", "key": "new"}, "new", weight=0)
    assert state(model, tmp_path) == before


def test_an_overflow_adds_no_category_or_class(tmp_path):
    model = train(*events(60), learner="perceptron", scale="none")
    before = state(model, tmp_path)
    with pytest.raises(InputError):
        model.learn_one({"size": 1e308, "colour": "unheard of"}, "new")
    assert state(model, tmp_path) == before


def test_a_threshold_and_positive_labels_hold_for_single_rows(tmp_path):
    rows, labels = events(400, labels=THREE)
    model = train(rows, labels, positive="yes", calibrate=True, threshold=0.1)
    assert [model.predict_one(row) for row in rows] == model.predict(rows).tolist()
    by_row = taught(copy.deepcopy(model), rows, labels)
    assert state(by_row, tmp_path) == state(model.partial_fit(rows, labels), tmp_path)
    assert model.classes_.tolist() == [-1, 1]
    model = train(*events(300), calibrate=True, threshold=0.1)
    with pytest.raises(InputError, match="third class"):
        model.learn_one(rows[0], "maybe")


def test_models_of_numbered_features_take_sequences_sparse_rows_and_dicts(tmp_path):
    X = np.random.default_rng(0).normal(size=(50, 3))
    y = (X[:, 0] > 0).tolist()
    forms = [X.tolist(), [sparse.csr_matrix(x) for x in X], [dict(enumerate(x)) for x in X]]
    models = [taught(train(X[:9], y[:9], scale="none"), rows, y) for rows in forms]
    models.append(train(X[:9], y[:9], scale="none").partial_fit(X, y))
    assert len({state(model, tmp_path) for model in models}) == 1
    assert [models[0].predict_one(row) for row in forms[2]] == models[0].predict(X).tolist()
    assert Model().partial_fit(X, y).score(X, y) > 0.85


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("eta0", [1e-6, 1e4])
def test_probabilities_keep_up_at_any_scale_of_the_scores(n_classes, eta0):
    rng, model, said = np.random.default_rng(0), Model("averaged", {"eta0": eta0}), []
    for i in range(6_000):
        noise = 0.5 if i < 2_000 else 1.5
        label = int(rng.integers(n_classes))
        row = dict(zip("abc", (np.eye(3)[label] * 2 + noise * rng.normal(size=3)).tolist(), strict=True))
        if i >= 4_000:
            guess, chance = max(model.predict_proba_one(row).items(), key=lambda pair: pair[1])
            said.append((chance, guess == label))
        model.learn_one(row, label)
    for half in np.array_split(np.array(sorted(said)), 2):
        chance, right = half.mean(axis=0)
        assert chance == pytest.approx(right, abs=0.05)


def test_an_empty_model_answers_nothing_until_it_has_a_label():
    model = Model()
    assert (model.predict_one({"a": 1}), model.predict_proba_one({"a": 1})) == (None, {})
    with pytest.raises(InputError, match="learnt nothing"):
        model.predict([{"a": 1}])
    with pytest.raises(InputError, match="learnt nothing"):
        train(*events(9), from_=model)
    model.learn_one({}, "only")
    assert (model.predict_one({"b": 1}), model.predict_proba_one({})) == ("only", {"only": 1.0})
    for wrong in ({"learner": "svm"}, {"kinds": {"a": "word"}}, {"auto": True, "params": {"C": 1}}):
        with pytest.raises(InputError):
            Model(**wrong)


def test_kinds_are_picked_up_as_rows_come():
    model = Model(kinds={"zip": "category", "city": "category"})
    first = {
        "zip": 1234,
        "n": "12",
        "code": "007",
        "on": True,
        "note": "ok",
        "late": None,
        "user": {"age": 3},
    }
    model.learn_one(first | {"at": "2024-05-01 10:00"}, "a")
    long = "four words or more"
    model.learn_one({"zip": "SW1", "late": "x", "note": long, "city": long, "User": {"Age": 4}}, "b")
    kinds = {name: how.split(",")[0] for name, how in inspect(model)["columns"].items()}
    assert kinds == dict.fromkeys(["zip", "city", "code", "on", "late"], "category") | {
        "n": "number",
        "user.age": "number",
        "at": "date",
        "note": "text",
    }


def test_the_hour_of_a_time_and_the_presence_of_a_key_are_learnt():
    times = [datetime(2024, 1, 1) + timedelta(hours=7 * i) for i in range(400)]
    rows, labels = [{"at": at} for at in times], [at.hour < 12 for at in times]
    assert Model().partial_fit(rows[:300], labels[:300]).score(rows[300:], labels[300:]) > 0.95
    bags = taught(Model(), [{"good": 1}, {"bad": 1}] * 5, ["+", "-"] * 5)
    assert [bags.predict_one({word: 1}) for word in ("good", "bad")] == ["+", "-"]


def test_scaling_needs_no_units_and_outlasts_a_wild_cell():
    x = np.random.default_rng(0).normal(size=600)
    labels = (x > 0).tolist()
    plain, shifted = (Model().partial_fit({"x": cells}, labels) for cells in (x, 1e9 + 1e4 * x))
    np.testing.assert_allclose(
        plain.decision_function({"x": x}), shifted.decision_function({"x": 1e9 + 1e4 * x}), atol=1e-6
    )
    plain.learn_one({"x": 1e308}, True)
    assert plain.partial_fit({"x": x}, labels).score({"x": x}, labels) > 0.95


@pytest.mark.parametrize("auto", [False, True])
def test_a_model_from_nothing_works_like_any_other(auto, tmp_path):
    rows, labels = events(300)
    model = taught(Model(auto=auto), rows, labels)
    save(model, path := tmp_path / "live.model")
    pd.DataFrame(events(200, 5)[0]).assign(y=events(200, 5)[1]).to_csv(
        file := tmp_path / "t.csv", index=False
    )
    assert evaluate(path, file, target="y")["accuracy"] == model.score(*events(200, 5)) > 0.85
    names = {each["feature"] for each in inspect(path, top=5_000)["strongest"]["yes"]}
    assert {"size", "colour=tint1", "note: keen"} <= names
    parts = dict(model.explain(rows[0], top=100))
    assert sum(parts.values()) == pytest.approx(model.decision_function(rows[:1])[0])
    assert {"size", f"colour={rows[0]['colour']}"} <= parts.keys()
    before = state(model, tmp_path)
    assert train(file, target="y", from_=model).score(rows, labels) > 0.85
    assert state(model, tmp_path) == before


def test_auto_follows_a_quick_learner_when_the_last_rows_tell_most_and_else_a_slow_one():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3_000, 4))
    rows = [dict(zip("abcd", x, strict=True)) for x in X.tolist()]
    steady = (X[:, 0] * X[:, 1] > 0) ^ (rng.random(len(X)) < 0.1)
    swinging = X[:, 0] + 2 * np.sin(np.arange(len(X)) / 30) > 0
    for labels, learner, floor in ((steady, "arow", 0.75), (swinging, "pa", 0.87)):
        model, hits = Model(auto=True), []
        for row, label in zip(rows, labels.tolist(), strict=True):
            hits.append(model.predict_one(row) == label)
            model.learn_one(row, label)
        assert np.mean(hits[1_500:]) > floor
        assert inspect(model)["settings"]["learner"] == learner


def test_memory_is_flat_with_ever_new_categories_and_keys(monkeypatch):
    for name, limit in (("block.MAX_NAMES", 200), ("reader.MAX_KEYS", 20), ("reader.REMEMBERED", 40)):
        monkeypatch.setattr(f"mistakebound.features.running.{name}", limit)
    monkeypatch.setattr("mistakebound.live.binding.MOST_KNOWN", 100)
    model, sizes = Model(), []
    for turn in range(3):
        for i in range(2_000 * turn, 2_000 * (turn + 1)):
            model.learn_one({"user": f"u{i}", f"key{i}": "x"}, i % 2)
        tracemalloc.start()
        sizes.append(tracemalloc.get_traced_memory()[0])
    for cache in (folded, column_seed):  # Their 1,024 names are a limit too, but not one to lower here.
        cache.cache_clear()
    rest = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert sizes[2] < sizes[1] + 20_000
    assert rest < 100_000


@pytest.mark.parametrize("name", ["averaged", "auto"])
def test_threads_may_predict_and_save_while_one_learns(name, tmp_path):
    rows, labels = drifting()
    model = taught(MODELS[name](), rows[:9], labels[:9])
    with ThreadPoolExecutor(3) as pool:
        learning = pool.submit(taught, model, rows[9:], labels[9:])
        answers = pool.submit(lambda: [sum(model.predict_proba_one(row).values()) for row in rows])
        saves = pool.submit(lambda: [(save(model, tmp_path / "m"), load(tmp_path / "m")) for _ in range(3)])
    assert answers.result() == pytest.approx([1] * len(rows))
    assert len(saves.result()) == 3
    assert state(learning.result(), tmp_path) == state(taught(MODELS[name](), rows, labels), tmp_path)


@pytest.mark.parametrize("first", [(True, False), (1, 0)])
def test_true_and_1_are_one_class(first):
    rows, labels = [{"x": 9}, {"x": 1}] * 11, [*first, *[1, False, np.True_, 0.0] * 5]
    model = taught(Model(), rows, labels)
    chances = model.predict_proba_one({"x": 9})
    assert list(map(repr, chances)) == list(map(repr, first[::-1]))
    assert chances[1] == pytest.approx(1 - chances[0])
    assert model.score(rows[:2], [1, 0]) == model.score(rows[:2], [True, False]) == 1


def test_true_is_no_third_class_beside_yes_and_no():
    model = train({"x": ["a", "b"]}, ["no", "yes"])
    with pytest.raises(InputError, match="none of the classes 'no', 'yes'"):
        model.learn_one({"x": "a"}, True)


def test_labels_as_a_file_writes_them_make_no_new_ones():
    model = Model(task="multilabel")
    model.learn_one({"x": "a"}, ["bread", "baking"])
    model.learn_one({"x": "a"}, "__label__bread __label__baking")
    model.learn_one({"x": "a"}, ["__label__bread"])
    with pytest.raises(InputError, match="Give them as a list"):
        model.learn_one({"x": "a"}, "bread|baking")
    assert model.classes_.tolist() == ["baking", "bread"]


def test_true_from_a_file_is_pythons_true(tmp_path):
    (file := tmp_path / "a.csv").write_text("x,y\na,True\nb,False\n")
    model = taught(train(file), [{"x": "a"}], [True])
    assert (model.predict_one({"x": "a"}), len(model.classes_)) == (True, 2)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({}, "The row is empty"),
        (None, "a dict of values by name, not NoneType"),
        ({"size": 1e300}, "'size' is so large"),
        ({"size": "A17"}, "start a new model with `kinds={'size': 'category'}"),
    ],
)
def test_a_bad_row_is_refused_in_its_own_terms(row, message):
    model = train(*events(60, seed=1), learner="pa", tiles=20, scale="none")
    for call in (model.predict_one, lambda row: model.learn_one(row, "yes")):
        with pytest.raises(InputError, match=message):
            call(row)


def test_explain_takes_a_row_as_predict_one_does():
    rows, labels = events(60)
    model, frame = train(rows, labels), pd.DataFrame(rows[:2])
    for row in (rows[:1], frame[:1], frame.iloc[0], list(rows[0].values())):
        assert model.predict_one(row) == model.predict_one(rows[0])
        assert model.explain(row) == model.explain(rows[0])
    with pytest.raises(InputError, match="one row, not 2"):
        model.explain(frame)


def test_a_refused_first_table_leaves_an_empty_model_as_it_was(tmp_path):
    before = state(model := Model(), tmp_path)
    with pytest.raises(InputError):
        model.partial_fit(np.eye(2**18 + 3_000, 2).T, ["a", ""])
    assert state(model, tmp_path) == before
