"""Several labels for a row, beside napkinXC and fastText, as whole processes with one set of settings each.

$MISTAKEBOUND_DATA/multilabel holds a folder for each data set, with train.csv.gz and test.csv.gz. The last
column has a row's labels, joined by "|". A peer's micro-F1 is at the threshold that is best on the test rows.
"""

import json
import subprocess
import sys
import time

import numpy as np
from datasets import data_file
from on_files import OURS, scratch
from race import duration, print_row, process, times
from streams import MEASURE, MEGABYTE

TEXTS = ("cooking", "goemotions", "nlupp", "reuters", "semeval", "stackoverflow")
OTHERS = ("netflix", "yeast", "delicious")

MISTAKEBOUND = """
import json, os, sys
from mistakebound import evaluate, train
result = evaluate(train(sys.argv[1], label_separator="|", model=sys.argv[3]), sys.argv[2])
print(json.dumps([result["precision_at_1"], result["micro_f1"], os.path.getsize(sys.argv[3])]))
"""
READ = """
import json, os, sys
import numpy as np
import pandas as pd
frames = [pd.read_csv(path, dtype=str, keep_default_na=False) for path in sys.argv[1:3]]
texts, test_texts = (frame.iloc[:, 0].tolist() for frame in frames)
sets, test_sets = ([set(filter(None, cell.split("|"))) for cell in frame.iloc[:, -1]] for frame in frames)
names = sorted(set().union(*sets))
codes = {name: code for code, name in enumerate(names)}
"""
# `ranked` has each test row's labels with their probabilities, the likeliest first.
SCORE = """
first = np.mean([bool(row) and row[0][0] in own for row, own in zip(ranked, test_sets)])
pairs = np.array([(p, name in own) for row, own in zip(ranked, test_sets) for name, p in row])
hits = pairs[np.argsort(-pairs[:, 0]), 1].cumsum()
f1 = 2 * hits / (np.arange(1, len(hits) + 1) + sum(map(len, test_sets)))
print(json.dumps([first, f1.max(), None]))
"""
NAPKINXC = """
from napkinxc.models import PLT
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union
words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, dtype=np.float32)
characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, dtype=np.float32)
union = make_union(words, characters)
X, X_test = union.fit_transform(texts).sorted_indices(), union.transform(test_texts).sorted_indices()
model = PLT(sys.argv[3], seed=0)
model.fit(X, [[codes[name] for name in own] for own in sets])
ranked = [[(names[code], p) for code, p in row] for row in model.predict_proba(X_test, top_k=10)]
"""
# The settings of its tutorial's one-against-all model, with that tutorial's cleaning of the text.
FASTTEXT = r"""
import re
import fasttext
def clean(text):
    return " ".join(re.sub(r"([.!?,'/()])", r" \1 ", text.lower()).split())
with open(sys.argv[3] + ".txt", "w", encoding="utf-8") as file:
    for text, own in zip(texts, sets):
        print(*(f"__label__{codes[name]}" for name in own), clean(text), file=file)
model = fasttext.train_supervised(
    file.name, lr=0.5, epoch=25, wordNgrams=2, bucket=200_000, dim=50, loss="ova", verbose=0
)
model.save_model(sys.argv[3])
# On NumPy 2, its `predict` refuses one text, and repeats each row's first probability for a list of them.
found = (model.f.predict(clean(text) + "\n", 10, 0.0, "strict") for text in test_texts)
ranked = [[(names[int(label.removeprefix("__label__"))], p) for p, label in row] for row in found]
"""
SCRIPTS = {
    "mistakebound": MISTAKEBOUND,
    "napkinXC": READ + NAPKINXC + SCORE,
    "fastText": READ + FASTTEXT + SCORE,
}
# Gives every row the same labels: as many of the training rows' commonest as is best for the test rows.
COMMONEST = """
from collections import Counter
counts = Counter(name for own in sets for name in own).most_common(100)
ranked = [[(name, -rank) for rank, (name, _) in enumerate(counts)]] * len(test_sets)
"""


def _run(script, name):
    """Precision at 1, micro-F1, the model file's bytes if it is ours, and the seconds."""
    files = [data_file(f"multilabel/{name}/{part}.csv.gz") for part in ("train", "test")]
    with scratch() as folder:
        start = time.perf_counter()
        done = subprocess.run([sys.executable, "-c", script, *files, folder / "model"], capture_output=True)
        seconds = time.perf_counter() - start
    if done.returncode:
        raise SystemExit(done.stderr.decode())
    return *json.loads(done.stdout.splitlines()[-1]), seconds


def texts(_rounds, names=TEXTS, contestants=tuple(SCRIPTS)):
    """One round, as the peers take minutes."""
    _run(MISTAKEBOUND, "nlupp")  # Fills the compiler's cache.
    figures = []
    for name in names:
        results = [_run(SCRIPTS[contestant], name) for contestant in contestants]
        figures.append([(first, f1, seconds) for first, f1, _, seconds in results])
        _print_row(name, contestants, figures[-1], f"{results[0][2] / MEGABYTE:.0f}")
    summed = np.sum(figures, axis=0) / [len(names), len(names), 1]
    _print_row("mean, or sum", contestants, summed, "")


def _print_row(name, contestants, figures, megabytes):
    cells, our_seconds = {"Data": name}, figures[0][2]
    for contestant, (first, f1, seconds) in zip(contestants, figures, strict=True):
        ratio = "" if contestant == contestants[0] else f", {times(seconds / our_seconds)}"
        cells[f"{contestant}: P@1, F1"] = f"{first:.3f}, {f1:.3f}"
        cells[f"{contestant}: time"] = duration(seconds) + ratio
    print_row(cells | {"Our model MB": megabytes})


def other_shapes(_rounds, names=OTHERS):
    for name in names:
        first, f1, _, seconds = _run(MISTAKEBOUND, name)
        guessed_first, guessed_f1, *_ = _run(READ + COMMONEST + SCORE, name)
        cells = {"Data": name, "mistakebound: P@1, F1": f"{first:.3f}, {f1:.3f}", "Time": duration(seconds)}
        print_row(cells | {"The commonest labels": f"{guessed_first:.3f}, {guessed_f1:.3f}"})


def write_made_up(path, n_rows, n_labels=5_000, n_words=50_000):
    """Each text has one to four labels, two of each label's five words, and six common words."""
    random = np.random.default_rng(0)
    letters = random.integers(ord("a"), ord("z") + 1, (n_words, 9), np.uint8)
    words = [
        bytes(row[:size]).decode() for row, size in zip(letters, random.integers(3, 10, n_words), strict=True)
    ]
    of_label = random.integers(n_words, size=(n_labels, 5))
    shares = 1 / (10 + np.arange(n_labels))
    labels = random.choice(n_labels, (n_rows, 4), p=shares / shares.sum())
    with path.open("w") as file:
        for own in labels:
            own = own[: random.integers(1, 5)]
            telling = of_label[own.repeat(2), random.integers(5, size=2 * len(own))]
            common = (n_words ** random.random(6)).astype(int) - 1
            text = (words[k] for k in random.permutation([*telling, *common]))
            print(*(f"__label__t{k}" for k in own), *text, file=file)
    return path


def many_labels(_rounds, sizes=(50_000, 100_000, 200_000)):
    """The bare `train` on 5,000 labels. Its time should follow the rows, and its memory stay under 2 GB."""
    with scratch() as folder:
        rows, model = folder / "rows.txt", folder / "model"
        process("", *OURS, "train", write_made_up(rows, 500), "--model", model).run()  # Fills the cache.
        for n_rows in sizes:
            command = sys.executable, *OURS, "train", write_made_up(rows, n_rows), "--model", model
            start = time.perf_counter()
            peak = int(
                subprocess.check_output([sys.executable, "-c", MEASURE, *command], stderr=subprocess.DEVNULL)
            )
            seconds = time.perf_counter() - start
            cells = {
                "Rows": f"{n_rows:,}",
                "Time": duration(seconds),
                "For a row": duration(seconds / n_rows),
            }
            print_row(
                cells
                | {"Peak MB": f"{peak / MEGABYTE:,.0f}", "Model MB": f"{model.stat().st_size / MEGABYTE:.0f}"}
            )
