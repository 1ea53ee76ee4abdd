import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mistakebound
from mistakebound.errors import InputError
from mistakebound.theory import oversample, rejection_sample, replicate


@pytest.mark.parametrize("form", [np.asarray, sparse.coo_matrix, sparse.csr_array, pd.DataFrame])
def test_replication_repeats_rows_with_their_labels(form):
    X, y = replicate(form(np.array([[1], [2], [3]])), ["a", "b", "c"], [2, 0, 1])
    assert sparse.csr_array(X).toarray().tolist() == [[1], [1], [3]]
    assert y.tolist() == ["a", "a", "c"]


def test_rejection_keeps_rows_in_proportion_to_their_weights():
    y = np.repeat(np.arange(4), 10_000)
    weights = np.array([0, 0.05, 0.25, 0.5])[y]
    X, kept = rejection_sample(y[:, None], y, weights)
    assert np.array_equal(X[:, 0], kept)
    np.testing.assert_allclose(np.bincount(kept) / 10_000, [0, 0.1, 0.5, 1], atol=0.015)
    assert np.array_equal(kept, rejection_sample(y[:, None], y, weights)[1])
    assert not np.array_equal(kept, rejection_sample(y[:, None], y, weights, random_state=1)[1])


def test_oversampling_evens_the_classes_and_keeps_every_row():
    y = np.repeat(["b", "a", "c"], [10, 3, 4])
    X, labels = oversample(np.arange(17)[:, None], y)
    assert np.array_equal(y[X[:, 0]], labels)
    assert np.unique(labels, return_counts=True)[1].tolist() == [10, 10, 10]
    copies = np.bincount(X[:, 0])
    assert [set(copies[y == label]) for label in "abc"] == [{3, 4}, {1}, {2, 3}]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 0.5], "use rejection_sample"),
        ([1, -1], "not negative"),
        ([0, 0], "above 0"),
        ([1, np.nan], "finite"),
        ([1], "Expected 2 weights"),
        ([1, 1e12], "more than"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(InputError, match=message):
        replicate([[1], [2]], [0, 1], weights)


def test_weighting_and_oversampling_each_double_the_recall_of_shirts(fashion_folder):
    def read(part):
        images = mistakebound.load_idx(fashion_folder / f"{part}-images-idx3-ubyte.gz")
        shirts = mistakebound.load_idx(fashion_folder / f"{part}-labels-idx1-ubyte.gz") == 6
        return images.reshape(len(images), -1) / np.float32(255), shirts

    def recall(X, y, **options):
        model = mistakebound.Perceptron(average=True, max_iter=5, **options).fit(X, y)
        return model.predict(X_test[y_test]).mean()

    (X, y), (X_test, y_test) = read("train"), read("t10k")
    assert recall(X, y) == pytest.approx(0.42, abs=0.04)
    assert recall(X, y, class_weight="balanced") > 0.8
    assert recall(*oversample(X, y)) > 0.8
