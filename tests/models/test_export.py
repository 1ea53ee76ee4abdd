import sys

import numpy as np
import pandas as pd
import pytest
from learner_table import make_learner
from models.examples import calibrated, loans, model_of, points
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file
from unsearched import train

from mistakebound import Perceptron, load_libsvm, save
from mistakebound.data.options import ReadOptions
from mistakebound.learners.recipes import RECIPES

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

LINEAR = [name for name, recipe in RECIPES.items() if hasattr(type(make_learner(name)), "coef_")]


@pytest.fixture
def export(cli, tmp_path):
    def run(model, name="model.onnx", *flags):
        save(model, tmp_path / "saved.model")
        return cli("export", tmp_path / "saved.model", tmp_path / name, *flags)

    return run


@pytest.fixture
def served(export, tmp_path):
    """What ONNX Runtime answers for a matrix or a DataFrame, by output."""

    def run(model, rows, *flags):
        assert export(model, "model.onnx", *flags).status == 0
        onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
        if isinstance(rows, pd.DataFrame):
            feed = {given.name: cells(rows[given.name], given.type) for given in session.get_inputs()}
        else:
            feed = {"X": rows}
        return dict(
            zip([output.name for output in session.get_outputs()], session.run(None, feed), strict=True)
        )

    return run


def cells(column, onnx_type):
    return column.to_numpy(float) if onnx_type == "tensor(double)" else column.fillna("").to_numpy(object)


def assert_same_answers(answers, model, rows):
    assert answers["label"].tolist() == model.predict(rows).tolist()
    assert_allclose(answers["scores"], model.decision_function(rows), rtol=1e-4, atol=1e-4, strict=False)


@pytest.mark.parametrize("name", LINEAR)
def test_every_linear_learner_is_served_alike(name, served):
    model = make_learner(name).fit(*points(n_classes=2 if name == "winnow" else 3))
    rows = points(seed=1)[0].astype(np.float32)
    assert_same_answers(served(model, rows), model, rows)


@pytest.mark.parametrize("labels", [["no", "sí"], [False, True], [1.0, 2.0], ["a", "b", "c"], [5]])
def test_labels_keep_their_type_and_ties_go_to_the_first(labels, served):
    X, y = points(n_classes=len(labels))
    model = Perceptron(fit_intercept=False).partial_fit(X, np.array(labels)[y])
    rows = np.vstack([X, np.zeros(4)]).astype(np.float32)
    assert_same_answers(served(model, rows), model, rows)


@pytest.mark.parametrize("scale", ["none", "standard", "maxabs"])
@pytest.mark.parametrize("zero_based", [False, True])
def test_a_libsvm_model_takes_the_columns_of_load_libsvm(scale, zero_based, served, tmp_path):
    X, y = points()
    path = str(tmp_path / "rows")
    dump_svmlight_file((X * [1, 10, 100, 1000] + 50).round(), y, path, zero_based=zero_based)
    model = model_of(path, scale=scale)
    assert_same_answers(served(model, load_libsvm(path)[0].toarray().astype(np.float32)), model, path)


@pytest.mark.parametrize(("outcomes", "threshold"), [(("no", "yes"), 0.2), (("a", "b", "c"), None)])
def test_gaps_unseen_categories_probabilities_and_the_threshold(outcomes, threshold, served):
    model = calibrated(model_of(loans(outcomes=outcomes)), loans(outcomes=outcomes, seed=1), threshold)
    rows = loans(seed=2)
    rows.loc[:20, "job"], rows.loc[10:30, "age"] = "actor", np.nan
    rows.loc[31:34, "job"] = ["NA", "?", " vet", "Vet"]
    answers = served(model, rows)
    assert_same_answers(answers, model, rows)
    assert_allclose(answers["probabilities"], model.predict_proba(rows), atol=1e-9)


@pytest.mark.parametrize("columns", [["age"], ["job"]])
def test_a_table_of_one_kind_of_column(columns, served):
    rows = loans()[[*columns, "outcome"]]
    model = model_of(rows)
    assert_same_answers(served(model, rows), model, rows)


def test_an_output_gives_way_to_a_column_of_its_name(served):
    rows = loans().rename(columns={"age": "scores", "job": "constant_0"})
    model = model_of(rows)
    assert_allclose(served(model, rows)["scores_"], model.decision_function(rows), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "separator", "target"), [("bank.csv", ";", "y"), ("penguins.csv", ",", "species")]
)
def test_the_raw_rows_of_the_samples_get_the_same_labels(name, separator, target, served, samples_folder):
    path = samples_folder / name
    model = model_of(path, options=ReadOptions(target=target))
    assert_same_answers(served(model, pd.read_csv(path, sep=separator)), model, path)


@pytest.mark.parametrize("options", [{}, {"scale": "maxabs", "tiles": 20}])
def test_large_features_that_vary_little_get_float64(options, export, served):
    X = np.random.default_rng(0).normal([1.7e9, 0], [60, 1], (300, 2))
    model = train(X, X[:, 0] > 1.7e9, **options)
    assert "X is float64" in export(model).err
    assert_same_answers(served(model, X), model, X)
    assert not export(train(X - [1.7e9, 0], X[:, 0] > 1.7e9, **options)).err


def assert_refused(outcome, cause):
    assert outcome.status == 1
    assert cause in outcome.err.splitlines()[-1]


@pytest.mark.parametrize("name", [name for name in RECIPES if name not in LINEAR])
def test_a_learner_that_is_not_linear_is_refused_by_name(name, export, tmp_path):
    model = make_learner(name).fit(*points())
    assert_refused(export(model), f"{type(model).__name__} is not linear")
    assert not (tmp_path / "model.onnx").exists()


def test_a_hashed_model_is_refused_by_name(export, tmp_path):
    model = model_of(loans(notes=True), options=ReadOptions(kinds={"note": "text"}))
    assert_refused(export(model), "hashes 'note'")
    (tmp_path / "rows").write_text("+1 1:1\n-1 2:1\n")
    assert_refused(export(model_of(tmp_path / "rows", options=ReadOptions(hash_bits=8))), "--hash-bits")


def test_weighted_words_are_refused_by_name(export):
    model = train(loans(notes=True), kinds={"note": "text"}, weighted_words=True, char_ngrams=True)
    assert_refused(export(model), "weighted words of 'note'")


def test_the_model_is_not_overwritten(export):
    assert_refused(export(Perceptron().fit(*points()), "saved.model"), "not overwritten")


def test_a_missing_extra_is_one_line(export, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    for name in ("models.export", "features.onnx_graph"):
        monkeypatch.delitem(sys.modules, f"mistakebound.{name}", raising=False)
    assert_refused(export(Perceptron().fit(*points())), "pip install 'mistakebound[onnx]'")
