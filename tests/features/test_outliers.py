import numpy as np
import onnxruntime
import pytest
from features.tables import table
from numpy.testing import assert_allclose
from scipy import sparse

from mistakebound import load, save, train
from mistakebound.features.encoding import export_encoding, import_encoding, learn_encoding
from mistakebound.models.export import export_onnx

FORMS = {"table": lambda X: table(**{f"x{j}": X[:, j] for j in range(X.shape[1])})}
FORMS |= {"dense": np.asarray, "sparse": sparse.csr_array}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def people(n, seed=0):
    """Ages and incomes, which tell the label together."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(18, 80, n), rng.normal(50, 9, n)])
    return X, (X[:, 0] - 48) / 18 + (X[:, 1] - 50) / 30 > 0


def columns(X):
    return {"age": X[:, 0], "income": X[:, 1]}


@pytest.mark.parametrize(
    ("count", "value"),
    [(1, 999_999), (1, -1.7e308), (20, 9999), (100, -999), (20, np.geomspace(1e3, 1e9, 20))],
)
@pytest.mark.parametrize("rows", [columns, np.asarray, sparse.csr_array])
def test_outliers_in_training_do_not_flatten_their_column(rows, count, value):
    (X, y), (test, truth) = people(2000), people(1000, seed=1)
    X[:count, 0] = value
    assert train(rows(X), y, learner="averaged").score(rows(test), truth) > 0.95


@pytest.mark.parametrize("tiles", [0, 20])
def test_a_later_outlier_does_not_swamp_the_weights(tiles):
    (X, y), (test, truth) = people(2000), people(1000, seed=1)
    model = train(columns(X), y, learner="averaged", tiles=tiles)
    X[0, 0], y[0] = 999_999, False
    assert train(columns(X[:500]), y[:500], from_=model).score(columns(test), truth) > 0.95
    model.learn_one({"age": 999_999, "income": 50}, False)
    model.partial_fit(columns(X[1:200]), y[1:200])
    assert model.score(columns(test), truth) > 0.95


@every_form
@pytest.mark.parametrize("scale", ["standard", "maxabs"])
def test_flags_tails_and_mostly_zero_columns_are_kept_whole(form, scale):
    rng = np.random.default_rng(0)
    tail, is_rare = rng.lognormal(size=3000), rng.random(3000) < 0.02
    X = np.column_stack([tail, is_rare, is_rare * rng.lognormal(8, size=3000), rng.poisson(0.1, 3000)])
    scaled = dense(learn_encoding(form(X), scale=scale).transform(form(X)))
    assert_allclose([np.corrcoef(raw, own)[0, 1] for raw, own in zip(X.T, scaled.T, strict=True)], 1)


@every_form
@pytest.mark.parametrize("scale", ["standard", "maxabs"])
def test_an_outlier_does_not_flatten_a_mostly_zero_column(form, scale):
    X = np.array([[0.0]] * 900 + [[1]] * 90 + [[9999]] * 10)
    zero, one, wild = dense(learn_encoding(form(X), scale=scale).transform(form(X[[0, 900, -1]])))[:, 0]
    assert one - zero >= 0.8
    assert one < wild < 2 * one


@every_form
def test_a_trend_goes_on_beyond_the_training_range_but_not_for_ever(form):
    encoding = learn_encoding(form(np.arange(101.0)[:, None]), scale="standard")
    scaled = dense(encoding.transform(form(np.array([[-90.0], [50], [190], [1e9], [1e300]]))))[:, 0]
    assert_allclose(scaled[:3] * np.arange(101).std(), [-140, 0, 140], atol=1e-9)
    assert scaled[3] == scaled[4] < 6


def test_a_sparse_zero_is_clipped_like_a_dense_one():
    X = np.append(np.linspace(1990, 2010, 99), 0)[:, None]
    encoding = learn_encoding(X, scale="standard")
    assert_allclose(encoding.transform(sparse.csr_array(X)).toarray(), encoding.transform(X), atol=1e-9)
    assert encoding.transform(X)[:99].std() > 0.9


def test_indicators_are_clipped_too():
    encoding = learn_encoding(sparse.csr_array(np.eye(3)))
    assert encoding.transform(sparse.csr_array([[1, 1e9, 0]])).toarray().tolist() == [[1, 5, 0]]


def test_a_gap_counts_as_the_mean_of_the_clipped_values():
    rows = table(age=[*range(20, 61), 999_999, np.nan])
    assert learn_encoding(rows).blocks[0].fill == pytest.approx([40], abs=1)


def test_an_outlier_does_not_flatten_a_column_that_starts_late():
    block = table(debt=[*range(1, 41), 1e9])
    encoding = learn_encoding(table(debt=[0, 0]), sampled=True).extended(block)
    assert encoding.transform(block)[39, 0] == pytest.approx(0.8)


@every_form
def test_nothing_is_clipped_without_scaling_or_in_a_file_without_bounds(form):
    X, wild = people(99)[0], np.array([[1e9, -1e9]])
    assert_allclose(dense(learn_encoding(form(X), scale="none").transform(form(wild))), wild)
    state, arrays = export_encoding(learn_encoding(form(X)))
    del state["blocks"][0]["limit"], state["blocks"][0]["gain"], arrays["0.bounded"], arrays["0.bounds"]
    assert_allclose(
        dense(import_encoding(state, arrays).transform(form(wild))), (wild - X.mean(0)) / X.std(0)
    )


@pytest.mark.parametrize("rows", [columns, np.asarray])
def test_the_file_and_onnx_clip_alike(rows, tmp_path):
    X, y = people(200)
    X[0, 0] = 9999
    model, wild = train(rows(X), y, learner="averaged"), np.array([[1e6, 50], [-1e6, 1e6], [40, -1e6]])
    save(model, tmp_path / "m")
    export_onnx(model._parts(), tmp_path / "m.onnx")
    inputs = columns(wild) if rows is columns else {"X": wild.astype(np.float32)}
    scores = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["scores"], inputs)[0]
    assert_allclose(scores, model.decision_function(rows(wild)))
    assert_allclose(scores, load(tmp_path / "m").decision_function(rows(wild)))
    assert abs(scores).max() < 20 * abs(model.decision_function(rows(X[1:]))).max()


@pytest.mark.parametrize("values", [(0, 1), (1, 2), (-3, 0.1)])
def test_a_noisy_flag_never_gives_an_inverted_model(values):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        flag = rng.random(1000) < 0.45
        rows, y = {"member": np.take(values, flag)}, flag ^ (rng.random(1000) < 0.2)
        assert train(rows, y, learner="averaged").score(rows, y) > 0.75
