import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from mistakebound.errors import InputError
from mistakebound.features import scaling
from mistakebound.features.encoding import learn_encoding


@pytest.fixture
def X():
    """Features of very different ranges. The last three are 0 in most rows."""
    random = np.random.default_rng(0)
    X = random.normal([0, 2000, -5, 0, 3, 0], [1, 3, 0.01, 1e6, 1, 1e-6], (200, 6))
    X[:, 3:] *= random.random((200, 3)) < 0.2
    return X


def csr(rows):
    return sparse.csr_matrix(np.array(rows, dtype=float))


@pytest.mark.parametrize(("scale", "scaler"), [("standard", StandardScaler), ("maxabs", MaxAbsScaler)])
def test_dense_scaling_equals_scikit_learns(X, scale, scaler, monkeypatch):
    monkeypatch.setattr(scaling, "CHUNK_CELLS", 100)
    scaled = learn_encoding(X[:150], scale=scale).transform(X[150:])
    assert_allclose(scaled, scaler().fit(X[:150]).transform(X[150:]), atol=1e-9)


def test_sparse_rows_are_centred_only_in_features_that_most_rows_hold(X):
    scaled = learn_encoding(csr(X), scale="standard").transform(csr(X))
    assert scaled.nnz == np.count_nonzero(X)
    assert_allclose(scaled[:, :3].toarray(), StandardScaler().fit_transform(X[:, :3]), atol=1e-9)
    assert_allclose(scaled[:, 3:].toarray(), StandardScaler(with_mean=False).fit_transform(X[:, 3:]))


@pytest.mark.parametrize("scale", ["none", "standard", "maxabs"])
@pytest.mark.parametrize("training", [np.asarray, csr])
def test_dense_and_sparse_rows_encode_alike_and_are_left_as_they_were(X, scale, training):
    encoding, dense, rows = learn_encoding(training(X), scale=scale), X.copy(), csr(X)
    assert_allclose(encoding.transform(rows).toarray(), encoding.transform(dense), atol=1e-9)
    assert_array_equal(rows.toarray(), X)
    assert_array_equal(dense, X)


def test_rows_that_need_no_scaling_are_not_copied(X):
    assert learn_encoding(X, scale="none").transform(X) is X
    indicators = csr(np.eye(5))
    assert learn_encoding(indicators).transform(indicators) is indicators


def test_the_default_scale_suits_the_rows(X):
    assert learn_encoding(X[:, :3]).scale == learn_encoding(csr(X[:, :3])).scale == "standard"
    assert learn_encoding(X[:, 3:]).scale == learn_encoding(csr(X[:, 3:])).scale == "maxabs"
    assert learn_encoding(np.full((4, 4), 200, np.uint8)).scale == "maxabs"


@pytest.mark.parametrize(
    ("given", "result"),
    [(np.uint8, np.float32), (np.float32, np.float32), (np.int64, np.float64), (bool, np.float64)],
)
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_narrow_input_stays_narrow(given, result, storage):
    rows = storage(np.array([[0, 2], [4, 1], [4, 0]]).astype(given))
    assert learn_encoding(rows, scale="standard").transform(rows).dtype == result


def test_constant_empty_and_huge_features_stay_finite():
    X = np.array([[0.1, 0, 1e300], [0.1, 0, -1e300], [0.1, 0, 1e300], [0.1, 0, -1e300]])
    assert_allclose(learn_encoding(X, scale="standard").transform(X[:2]), [[0, 0, 1], [0, 0, -1]], atol=1e-12)


def test_sparse_rows_are_padded_or_cut():
    encoding = learn_encoding(csr([[2, 0, 4]]), scale="maxabs")
    assert encoding.transform(csr([[1]])).toarray().tolist() == [[0.5, 0, 0]]
    assert encoding.transform(csr([[1, 0, 1, 9]])).toarray().tolist() == [[0.5, 0, 0.25]]
    assert encoding.transform(np.array([[1.0]])).tolist() == [[0.5, 0, 0]]
    assert encoding.transform(np.array([[1.0, 0, 1, 9]])).tolist() == [[0.5, 0, 0.25]]


def test_dense_rows_of_another_width_are_refused(X):
    with pytest.raises(InputError, match="5 features, but the model has 6"):
        learn_encoding(X).transform(X[:, 1:])


def test_a_feature_first_seen_mid_stream_gets_its_own_scale_and_the_others_keep_theirs():
    first = learn_encoding(csr([[2, 0, 2]] * 20), scale="maxabs", sampled=True)
    block = csr([[8, 1000, 0, 0.01]] * 20)
    later = first.extended(block)
    assert later.transform(block)[0].toarray().tolist() == [[4, 1, 0, 1]]
    assert (first.n_features, later.n_features) == (3, 4)
    assert later.extended(block * 7) is later


def test_a_pixel_first_seen_mid_stream_gets_a_scale():
    first = learn_encoding(np.array([[200, 0]] * 20, np.uint8), sampled=True)
    block = np.array([[100, 250]] * 20, np.uint8)
    assert first.extended(block).transform(block)[0].tolist() == [0.5, 1]


def test_a_rare_features_small_first_value_does_not_inflate_its_later_ones():
    sample = csr([[100, 100, 0]] * 20 + [[0, 0, 0.001]])
    encoding = learn_encoding(sample, scale="maxabs", sampled=True).extended(csr([[0, 0, 0, 0.001]]))
    assert encoding.transform(csr([[50, 50, 50, 50]])).toarray().tolist() == [[0.5] * 4]


@pytest.mark.parametrize("storage", [np.array, csr])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused_by_feature(storage, value):
    with pytest.raises(InputError, match="Feature 1 holds NaN or infinity"):
        learn_encoding(storage([[1.0, value]]))


def test_an_unknown_scale_is_refused(X):
    with pytest.raises(InputError, match="none, standard, maxabs"):
        learn_encoding(X, scale="minmax")


def test_too_large_a_model_is_refused_before_allocating():
    vast = sparse.csr_matrix((1, 2**40))
    with pytest.raises(InputError, match="more than the limit"):
        learn_encoding(vast)
    with pytest.raises(InputError, match="more than the limit"):
        learn_encoding(csr([[2]])).extended(vast)


def test_sorting_the_scaled_rows_leaves_the_callers_alone():
    given = sparse.csr_array(([4.0, 2.0], [2, 0], [0, 2]), (1, 3))
    scaled = learn_encoding(csr([[1, 1, 8]]), scale="maxabs").transform(given)
    scaled.sum_duplicates()
    assert (given.toarray().tolist(), scaled.toarray().tolist()) == ([[2, 0, 4]], [[2, 0, 0.5]])
