"""`--task regress` from end to end, as its users meet it."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics

from mistakebound import evaluate, inspect, load, save, train
from mistakebound.errors import InputError
from mistakebound.tasks.regress.tally import ErrorSums
from mistakebound.tasks.regress.task import Regression

QUICK = {"tiles": 40}


def houses(n=600, seed=0):
    """Prices whose noise grows with them."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"area": rng.uniform(30, 200, n), "town": rng.choice(["ely", "rye", "wem"], n)})
    return X, X.area * X.town.map({"ely": 3, "rye": 2, "wem": 1}) * rng.lognormal(0, 0.05, n)


X, Y = houses()
X_NEW, Y_NEW = houses(2000, seed=1)


@pytest.fixture(scope="module")
def model():
    return train(X, Y, **QUICK)


def rmse(model, scale=1.0, shift=0.0):
    return metrics.root_mean_squared_error(Y_NEW, (model.predict(X_NEW) - shift) / scale)


def test_fractions_are_learnt_as_numbers_and_scored_as_scikit_learn_does(model):
    result, predicted = evaluate(model, (X_NEW, Y_NEW)), model.predict(X_NEW)
    expected = {
        "examples": len(Y_NEW),
        "rmse": metrics.root_mean_squared_error(Y_NEW, predicted),
        "mae": metrics.mean_absolute_error(Y_NEW, predicted),
        "r2": metrics.r2_score(Y_NEW, predicted),
        "baseline": np.std(Y_NEW),
    }
    assert {key: result[key] for key in expected} == pytest.approx(expected)
    assert model.score(X_NEW, Y_NEW) == result["r2"] > 0.98
    assert [worst["row"] - 1 for worst in result["worst_errors"]] == list(
        np.argsort(-abs(predicted - Y_NEW))[:10]
    )


def test_errors_summed_in_pieces_equal_those_summed_at_once():
    truth, predicted = np.random.default_rng(0).normal(1e6, 3, (2, 100))
    whole, in_pieces = ErrorSums(), ErrorSums()
    whole.add(truth, predicted)
    for rows in np.split(np.arange(100), [1, 1, 30]):
        in_pieces.add(truth[rows], predicted[rows])
    assert in_pieces.summary() == pytest.approx(whole.summary())


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_the_targets_scale_does_not_matter(model, scale, shift):
    other = train(X, Y * scale + shift, task="regress", **QUICK)
    assert rmse(other, scale, shift) == pytest.approx(rmse(model), rel=0.02)
    assert other.score(X_NEW, Y_NEW * scale + shift) > 0.98


@pytest.mark.parametrize("wild", [1e4, -1e12, 1e308])
def test_one_wild_target_is_left_out_and_named(model, wild, caplog):
    assert rmse(train(X, Y.mask(Y.index == 7, wild), **QUICK)) < 1.1 * rmse(model)
    assert (
        caplog.text.count(f"Leaving out 1 row of the table whose target, such as {wild:g}, is far beyond")
        == 1
    )


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(0).lognormal(0, 1.5, 5000),
        np.append(np.zeros(995), [3, 80, 900, 2000, 50_000]),
        np.append(np.zeros(50), np.linspace(1000, 1010, 950)),
    ],
    ids=["long tail", "mostly 0", "two levels"],
)
def test_a_skewed_target_loses_no_row(values):
    task = Regression.of(values)
    assert task.is_known(task.encode(values)).all()
    assert len(task.groups(values).counts()) > 1


def test_the_targets_of_rows_of_weight_0_count_for_nothing(caplog):
    weights = (Y.index % 5 > 0).astype(float)
    assert train(X, Y.mask(weights == 0, 1e9), sample_weight=weights, **QUICK).score(X_NEW, Y_NEW) > 0.97
    assert "Leaving out" not in caplog.text


def test_a_wild_feature_wrecks_no_model_and_no_prediction(model):
    spoilt = X.assign(area=X.area.mask(X.index == 7, 1e15))
    assert rmse(train(spoilt, Y, **QUICK)) < 1.2 * rmse(model)
    unscaled = train(X, Y, learner="pa", scale="none")
    low, high = sorted(unscaled.predict({"area": [-1e15, 1e15], "town": ["ely", "ely"]}))
    assert (low, high) == (0, pytest.approx(Y.max() + np.ptp(Y) / 2))


def test_intervals_cover_as_asked_and_widen_with_the_noise(model, tmp_path):
    save(model, tmp_path / "m")
    for coverage in (0.5, 0.9):
        low, high = (ends := model.predict_interval(X_NEW, coverage)).T
        assert ((low <= Y_NEW) & (high >= Y_NEW)).mean() == pytest.approx(coverage, abs=0.05)
        assert (high - low)[Y_NEW > 400].mean() > 2 * (high - low)[Y_NEW < 100].mean()
        np.testing.assert_array_equal(load(tmp_path / "m").predict_interval(X_NEW, coverage), ends)


def test_a_named_learner_has_intervals_only_if_calibrated():
    with pytest.raises(InputError, match="`calibrate=True`"):
        train(X, Y, learner="arow").predict_interval(X_NEW)
    low, high = train(X, Y, learner="arow", calibrate=True).predict_interval(X_NEW).T
    assert ((low <= Y_NEW) & (high >= Y_NEW)).mean() == pytest.approx(0.9, abs=0.06)


def test_an_explanation_adds_up_to_the_prediction(model):
    row = {"area": 180.0, "town": "ely"}
    parts = dict(model.explain(row))
    assert parts.keys() == {"(intercept)", "area", "town=ely"}
    assert sum(parts.values()) == pytest.approx(model.predict([row])[0])
    assert sum(dict(model.explain(row, top=1)).values()) == pytest.approx(model.decision_function([row])[0])


def test_inspect_gives_weights_in_the_targets_unit():
    rows = {"town": ["ely", "rye"] * 50}
    strongest = inspect(train(rows, [30.5, 10.5] * 50, task="regress", learner="arow"))["strongest"]
    (higher,), (lower,) = strongest["higher"], strongest["lower"]
    assert (higher["feature"], lower["feature"]) == ("town=ely", "town=rye")
    assert higher["weight"] + lower["weight"] == pytest.approx(20, abs=0.2)


def test_texts_and_sparse_matrices():
    rng = np.random.default_rng(0)
    marks, worth = rng.random((400, 30)) < 0.2, rng.normal(size=30)
    texts = [" ".join(f"word{j}" for j in np.flatnonzero(row)) + " and so on" for row in marks]
    for rows in (np.array(texts, object), sparse.csr_array(marks, dtype=float)):
        assert train(rows[:300], marks[:300] @ worth).score(rows[300:], marks[300:] @ worth) > 0.8


def test_a_resumed_run_gives_the_file_of_an_unbroken_one(tmp_path):
    X.assign(price=Y).to_csv(rows := tmp_path / "rows.csv", index=False)
    options = {"learner": "arow", "calibrate": True, **QUICK}
    train(rows, model=tmp_path / "whole", epochs=3, **options)
    train(rows, model=tmp_path / "parts", epochs=1, **options)
    train(rows, model=tmp_path / "parts", epochs=3, resume=True)
    assert (tmp_path / "parts").read_bytes() == (tmp_path / "whole").read_bytes()


@pytest.mark.parametrize("name", ["rows.csv", "rows.csv.gz"])
def test_input_past_memory_that_is_sorted_by_its_target(name, tmp_path, monkeypatch):
    for limit, size in [("WHOLE_INPUT_BYTES", 0), ("BLOCK_BYTES", 8000), ("WHOLE_MEMORY_BYTES", 0)]:
        monkeypatch.setattr(f"mistakebound.training.feed.{limit}", size)
    X_NEW.assign(price=Y_NEW).sort_values("price").to_csv(tmp_path / name, index=False)
    model = train(tmp_path / name, learner="arow", epochs=3, **QUICK)
    assert model.score(X, Y) > 0.95
    assert inspect(model)["history"]["updates"] == [len(Y_NEW)] * 3


def test_from_follows_targets_far_beyond_the_old_range(model, caplog):
    caplog.set_level("INFO", "mistakebound")
    further = train(X, Y * 20, from_=model)
    assert further.score(X_NEW, Y_NEW * 20) > 0.95
    old = metrics.root_mean_squared_error(Y * 20, model.predict(X))
    assert float(
        caplog.text.split("old model has RMSE ")[1].split()[0].replace(",", "")[:-1]
    ) == pytest.approx(old, rel=1e-3)


def test_a_lasting_change_of_level_is_soon_believed_row_by_row():
    task, believed = Regression.of(np.arange(100.0)), []
    for _ in range(12):
        task = task.extended(np.array([10_000.0]))
        believed.append(not np.isnan(task.target_of(10_000.0)))
    assert believed == sorted(believed)
    assert not believed[0]
    assert believed[-1]


def test_a_constant_target_is_predicted(caplog):
    constant = train(X, np.full(len(X), 2.5), task="regress")
    assert constant.predict_interval(X[:1]).tolist() == [[2.5, 2.5]]
    assert constant.score(X, np.full(len(X), 2.5)) == 1
    assert "Every row had the target 2.5" in caplog.text


def test_onnx_gives_the_predictions(model, cli, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    save(model, tmp_path / "m")
    assert cli("export", tmp_path / "m", tmp_path / "m.onnx").status == 0
    inputs = {"area": X_NEW.area.to_numpy(), "town": X_NEW.town.to_numpy(object)}
    (predicted,) = runtime.InferenceSession(tmp_path / "m.onnx").run(["prediction"], inputs)
    np.testing.assert_allclose(predicted, model.predict(X_NEW), rtol=1e-5)


def test_the_commands(cli, tmp_path):
    X.assign(price=Y).to_csv(rows := tmp_path / "rows.csv", index=False)
    trained = cli("train", rows, "--model", path := tmp_path / "m", "--tiles", 40)
    assert "for always giving the mean" in " ".join((trained.out + trained.err).split())
    lines = cli("predict", path, rows, "--interval", 0.8).out.splitlines()
    expected = np.column_stack([load(path).predict(rows), load(path).predict_interval(rows, 0.8)])
    assert [list(map(float, line.split(","))) for line in lines] == expected.tolist()
    assert json.loads(cli("evaluate", path, rows, "--json").out)["r2"] > 0.98
    assert "Worst errors" in cli("evaluate", path, rows).out
    assert "higher" in cli("inspect", path).out
    for arguments, cause in [
        (("predict", path, rows, "--proba"), "does not support --proba"),
        (("predict", path, rows, "--interval", 90), "between 0 and 1"),
        (("evaluate", path, rows, "--threshold", 0.5), "does not support --threshold"),
        (("train", rows, "--model", tmp_path / "n", "--learner", "voted"), "Choose from pa, arow"),
        (("train", rows, "--model", tmp_path / "n", "--metric", "f1"), "Choose from rmse, mae, r2"),
    ]:
        refused = cli(*arguments)
        assert (bool(refused.status), refused.out) == (True, "")
        assert cause in " ".join(refused.err.split())


def test_a_classifier_refuses_intervals():
    with pytest.raises(InputError, match="does not support intervals"):
        train(X, Y > 200, learner="pa").predict_interval(X)


def test_intervals_keep_their_width_if_the_search_saw_only_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr("mistakebound.data.source.SAMPLE_BYTES", 4 << 10)
    monkeypatch.setattr("mistakebound.data.files.BLOCK_BYTES", 4 << 10)
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000) * np.where(np.arange(3000) < 1000, 1, 4)  # The start varies less.
    rows = pd.DataFrame({"x": x.round(3), "price": (3 * x + rng.normal(size=3000)).round(3)})
    rows.to_csv(tmp_path / "d.csv.gz", index=False)
    low, high = train(tmp_path / "d.csv.gz", tiles=0).predict_interval({"x": [0.0]})[0]
    assert high - low == pytest.approx(2 * 1.645, rel=0.3)


@pytest.mark.parametrize("weight", [1e-5, 1e5])
def test_the_scale_of_the_weights_does_not_matter(model, weight):
    weighted = train(X, Y, sample_weight=np.full(len(Y), weight), **QUICK)
    assert rmse(weighted) == pytest.approx(rmse(model), rel=0.05)


@pytest.mark.parametrize("further", [False, True])
def test_placeholders_of_weight_0_do_not_widen_the_intervals(model, further):
    counts = np.arange(len(Y_NEW)) % 4 > 0
    options = {"from_": model} if further else {"learner": "arow", "calibrate": True, **QUICK}
    weighted = train(X_NEW, Y_NEW.where(counts, 0), sample_weight=counts.astype(float), **options)
    assert np.diff(weighted.predict_interval(X)).mean() < 1.5 * np.diff(model.predict_interval(X)).mean()


@pytest.mark.parametrize("options", [{"learner": "averaged"}, {"class_weight": "balanced"}])
def test_an_option_for_classes_names_the_other_task(options):
    with pytest.raises(InputError, match="`task='classify'`"):
        train(X, Y, **options)
