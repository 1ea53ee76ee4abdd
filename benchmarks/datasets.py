"""The benchmarks' data: the studies' own, and made-up rows of any size."""

import os
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

from mistakebound import load_idx
from mistakebound.data.named import find


def data_file(name):
    if not (path := Path(os.environ.get("MISTAKEBOUND_DATA", ""), name)).exists():
        raise SystemExit(f"This needs $MISTAKEBOUND_DATA/{name}.")
    return path


def study_files(name):
    if (found := find(name)) is None:
        raise SystemExit(f"This needs the {name} data: mistakebound study {name} --download")
    return found


@cache
def fashion_mnist():
    """The training images and labels, then the test ones."""
    found = study_files("fashion-mnist")
    return [
        array
        for path in (found.train, found.test)
        for array in (
            load_idx(path).reshape(-1, 784),
            load_idx(path.with_name(path.name.replace("images-idx3", "labels-idx1"))),
        )
    ]


def labelled(X, n_classes, random):
    """Labels from a linear model with a little noise, as training and test rows in the ratio 20 to 1."""
    scores = X @ random.normal(size=(X.shape[1], n_classes)).astype(X.dtype)
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    y, cut = (scores + random.normal(0, 0.1, scores.shape)).argmax(axis=1), X.shape[0] * 20 // 21
    return X[:cut], y[:cut], X[cut:], y[cut:]


def sparse_rows(n_rows, n_features, n_classes=2):
    """About 65 values a row. Like hashed words, features follow Zipf's law and are scattered."""
    random, n_rows = np.random.default_rng(0), n_rows * 21 // 20
    starts = np.append(0, random.poisson(74, n_rows).cumsum()).astype(np.int32)
    ranks = (n_features ** random.random(starts[-1])).astype(np.int32) - 1
    columns = random.permutation(n_features).astype(np.int32)[ranks]
    X = sparse.csr_array((random.random(starts[-1]), columns, starts), (n_rows, n_features))
    X.sum_duplicates()
    return labelled(X, n_classes, random)


def dense_rows(n_rows, n_features, n_classes=2):
    random = np.random.default_rng(0)
    return labelled(random.standard_normal((n_rows * 21 // 20, n_features), np.float32), n_classes, random)
