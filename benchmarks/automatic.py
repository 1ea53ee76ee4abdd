"""`train --auto` beside LightGBM on tables and beside TF-IDF with LinearSVC on texts, as whole processes.

$MISTAKEBOUND_DATA/tables and /texts hold a folder for each data set, with train.csv.gz and test.csv.gz,
whose last column is the label. Every contestant has one set of defaults for all of them.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from mistakebound import evaluate, train

OURS = """
import json, sys
from mistakebound import evaluate, train
print(json.dumps(evaluate(train(sys.argv[1], auto=True), sys.argv[2])))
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
    _contest("tables", "LightGBM", READ + LIGHTGBM, min(rounds, 2))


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
    plain = evaluate(train(files[0]), files[1])
    evaluate(train(files[0], auto=True), files[1])  # Fills the compiler's cache.
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model")
        training = ("-m", "mistakebound", "train", files[0], "--auto", "--model", model)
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
    print(f"\n{kind:12}{'accuracy':>33}{'seconds to train and test':>44}")
    header = ("plain", "--auto", peer, "lead", "a script", "commands", peer, "model MB", "AUC")
    print(" " * 12 + "".join(f"{title:>11}" for title in header))
    rows = []
    for folder in folders:
        rows.append(_measure(folder, peer_script, rounds))
        _print_row(folder.name, rows[-1])
    figures = np.array([row[:7] for row in rows])
    script, commands, theirs = figures[:, 4:].sum(axis=0)
    _print_row("mean, sum", (*figures[:, :4].mean(axis=0), script, commands, theirs))
    print(f"  ({peer} takes {theirs / script:.2f} times as long as our script, and {theirs / commands:.2f}")
    print("  times as long as `train` and `evaluate`, which are two processes and save the model.)")


def _print_row(name, figures):
    forms = (".4f", ".4f", ".4f", "+.4f", ".1f", ".1f", ".1f", ".1f", ".4f")
    cells = (format(figure, form) for figure, form in zip(figures, forms, strict=False) if figure is not None)
    print(f"  {name:10}" + "".join(f"{cell:>11}" for cell in cells), flush=True)
