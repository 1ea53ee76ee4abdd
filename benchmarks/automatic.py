"""The bare `train` beside LightGBM on tables and beside TF-IDF with LinearSVC on texts, as whole processes.

$MISTAKEBOUND_DATA/tables and /texts hold a folder for each data set, with train.csv.gz and test.csv.gz,
whose last column is the label. Every contestant has one set of defaults for all of them.
If CatBoost is installed, the part `catboost` sets its defaults beside ours too. It takes long.
"""

import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from race import duration, print_row, times

from mistakebound import evaluate, train

OURS = """
import json, sys
from mistakebound import evaluate, train
print(json.dumps(evaluate(train(sys.argv[1]), sys.argv[2])))
"""
READ = """
import json, sys
import pandas as pd
X, X_test = (pd.read_csv(path, na_values=[" "]) for path in sys.argv[1:])
y, y_test = X.pop(X.columns[-1]), X_test.pop(X_test.columns[-1])
"""
LIGHTGBM = """
from lightgbm import LGBMClassifier
for name in X.select_dtypes(exclude="number"):
    X[name] = X[name].astype("category")
    X_test[name] = X_test[name].astype("category").cat.set_categories(X[name].cat.categories)
print(json.dumps({"accuracy": LGBMClassifier(verbose=-1).fit(X, y).score(X_test, y_test)}))
"""
CATBOOST = """
from catboost import CatBoostClassifier
names = list(X.select_dtypes(exclude="number"))
X[names], X_test[names] = (rows[names].fillna("").astype(str) for rows in (X, X_test))
model = CatBoostClassifier(cat_features=names, verbose=False, allow_writing_files=False).fit(X, y)
print(json.dumps({"accuracy": float((model.predict(X_test).ravel() == y_test).mean())}))
"""
LINEAR_SVC = """
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
model = make_pipeline(make_union(words, characters), LinearSVC()).fit(X.iloc[:, 0].fillna(""), y)
print(json.dumps({"accuracy": model.score(X_test.iloc[:, 0].fillna(""), y_test)}))
"""


def tables(rounds):
    _contest("tables", "LightGBM", READ + LIGHTGBM, 1)


def tables_beside_catboost(rounds):
    if not find_spec("catboost"):
        print("CatBoost is not installed.")
        return
    _contest("tables", "CatBoost", READ + CATBOOST, 1)


def texts(rounds):
    _contest("texts", "LinearSVC", READ + LINEAR_SVC, 1)  # The peer takes most of a minute.


def _timed(*commands):
    """The seconds that Python takes for these command lines, and the JSON that the last prints."""
    start = time.perf_counter()
    for arguments in commands:
        done = subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start, json.loads(done.stdout)


def _measure(folder, peer_script, rounds):
    files = folder / "train.csv.gz", folder / "test.csv.gz"
    plain = evaluate(train(files[0], auto=False), files[1])
    evaluate(train(files[0]), files[1])  # Fills the compiler's cache.
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model")
        training = ("-m", "mistakebound", "train", files[0], "--model", model)
        contestants = (
            [("-c", OURS, *files)],
            [training, ("-m", "mistakebound", "evaluate", model, files[1], "--json")],
            [("-c", peer_script, *files)],
        )
        runs = [[_timed(*commands) for commands in contestants] for _ in range(rounds)]
        megabytes = model.stat().st_size / 1e6
    (_, ours), _, (_, theirs) = runs[0]
    seconds = [statistics.median(each for each, _ in its_runs) for its_runs in zip(*runs, strict=True)]
    accuracies = (
        plain["accuracy"],
        ours["accuracy"],
        theirs["accuracy"],
        ours["accuracy"] - theirs["accuracy"],
    )
    return *accuracies, *seconds, megabytes, ours["auc"]


def _contest(kind, peer, peer_script, rounds):
    folders = sorted(Path(os.environ.get("MISTAKEBOUND_DATA", "data"), kind).glob("*/"))
    if not folders:
        raise SystemExit(f"This needs $MISTAKEBOUND_DATA/{kind}, as benchmarks/automatic.py describes.")
    logging.getLogger("mistakebound").setLevel(logging.ERROR)  # Advice would land between the table's rows.
    rows = []
    for folder in folders:
        rows.append(_measure(folder, peer_script, rounds))
        _print_row(folder.name, peer, *rows[-1])
    figures = np.array([row[:7] for row in rows])
    _print_row("mean, or sum", peer, *figures[:, :4].mean(axis=0), *figures[:, 4:].sum(axis=0))


def _print_row(name, peer, plain, ours, theirs, lead, script, commands, their_time, megabytes=None, auc=None):
    cells = {
        "Data": name,
        "`--no-auto`": f"{plain:.4f}",
        "`train`": f"{ours:.4f}",
        peer: f"{theirs:.4f}",
        "Lead": f"{lead:+.4f}",
    }
    cells |= {
        "Its time": duration(their_time),
        "Our script": f"{duration(script)}, {times(their_time / script)}",
    }
    cells |= {"Our two commands": f"{duration(commands)}, {times(their_time / commands)}"}
    print_row(
        cells | {"Model MB": f"{megabytes:.1f}" if megabytes else "", "AUC": f"{auc:.3f}" if auc else ""}
    )
