"""Regression: the default `train` beside LightGBM as whole processes, and PA in memory beside scikit-learn.

$MISTAKEBOUND_DATA/regression holds a folder for each data set, with train.csv.gz and test.csv.gz, whose last
column is the target. Each contestant has one set of defaults for all of them.
"""

import json
import logging
import statistics
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
from datasets import data_file
from race import Entry, duration, print_row, race, times
from sklearn.linear_model import SGDRegressor

from mistakebound import PassiveAggressiveRegressor, train

OURS = """
import json, sys
from mistakebound import evaluate, train
print(json.dumps(evaluate(train(sys.argv[1], task="regress"), sys.argv[2])))
"""
# It gets dates as numbers, and no ID.
LIGHTGBM = """
import json, sys
import pandas as pd
from lightgbm import LGBMRegressor
X, X_test = (pd.read_csv(path).drop(columns="id", errors="ignore") for path in sys.argv[1:])
y, y_test = X.pop(X.columns[-1]), X_test.pop(X_test.columns[-1])
for name in X.select_dtypes(exclude="number"):
    if X[name].str.match(r"\\d{4}-?\\d\\d-?\\d\\d").all():
        X[name], X_test[name] = (pd.to_datetime(each[name]).astype("int64") for each in (X, X_test))
    else:
        X[name] = X[name].astype("category")
        X_test[name] = X_test[name].astype("category").cat.set_categories(X[name].cat.categories)
errors = LGBMRegressor(verbose=-1).fit(X, y).predict(X_test) - y_test
print(json.dumps({"rmse": (errors**2).mean() ** 0.5}))
"""
COVERAGE, EPOCHS = 0.9, 10


def _timed(script, files):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", script, *map(str, files)], check=True, capture_output=True)
    return time.perf_counter() - start, json.loads(done.stdout)["rmse"]


def _are_covered(train_file, test_file):
    """For each test row, whether its interval holds its target. This fills the compiler's cache too."""
    low, high = train(train_file, task="regress").predict_interval(test_file, COVERAGE).T
    truth = pd.read_csv(test_file).iloc[:, -1].to_numpy()
    return (low <= truth) & (truth <= high)


def tables(rounds):
    logging.getLogger("mistakebound").setLevel(logging.ERROR)  # Advice would land between the table's rows.
    ratios, covered, seconds = [], [], []
    for folder in sorted(data_file("regression").glob("*/")):
        files = folder / "train.csv.gz", folder / "test.csv.gz"
        covered.append(_are_covered(*files))
        (our_time, ours), (their_time, theirs) = _timed(OURS, files), _timed(LIGHTGBM, files)
        ratios.append(ours / theirs)
        seconds.append((our_time, their_time))
        _print_row(folder.name, f"{ours:,.6g}", f"{theirs:,.6g}", ratios[-1], covered[-1], *seconds[-1])
    ratio = statistics.geometric_mean(ratios)
    _print_row("geometric mean, pooled, or sum", "", "", ratio, np.concatenate(covered), *np.sum(seconds, 0))


def _print_row(name, ours, theirs, ratio, covered, our_time, their_time):
    cells = {"Data": name, "Our RMSE": ours, "LightGBM's": theirs, "Ratio": f"{ratio:.3f}"}
    cells |= {f"In the {COVERAGE:.0%} interval": f"{covered.mean():.3f}", "Its time": duration(their_time)}
    print_row(cells | {"Our script": f"{duration(our_time)}, {times(their_time / our_time)}"})


def in_memory(rounds, n_rows=200_000, n_features=200):
    """Shuffled epochs of PA-I, which is each library's default. The figure beside each is R²."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows, n_features), np.float32)
    y = X @ random.normal(0, n_features**-0.5, n_features) + random.normal(0, 0.1, n_rows)
    y = y.astype(np.float32)
    theirs = SGDRegressor("epsilon_insensitive", penalty=None, learning_rate="pa1", eta0=1.0, tol=None)
    models = {"mistakebound": PassiveAggressiveRegressor(), "scikit-learn": theirs}
    entries = [
        Entry(name, partial(model.set_params(max_iter=EPOCHS).fit, X, y), lambda fitted: fitted.score(X, y))
        for name, model in models.items()
    ]
    race(f"PA regression, {n_rows:,} × {n_features}, float32", entries, rounds)
