"""Reading files, and whole processes."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pandas as pd
import pyarrow as pa
import svmloader
from datasets import data_file, study_files
from pyarrow import csv, parquet
from race import Entry, duration, print_row, process, race, times
from sklearn.datasets import load_svmlight_file
from streams import MEGABYTE, libsvm_rows, write

from mistakebound import evaluate, load_libsvm

OURS, WABBIT = ("-m", "mistakebound"), ("-m", "vowpalwabbit", "--quiet")


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def release():
    """Python's arguments for the release's command."""
    source = Path(os.environ.get("MISTAKEBOUND_BEFORE", "before"), "src").resolve()
    if not (source / "mistakebound").is_dir():
        raise SystemExit("This needs $MISTAKEBOUND_BEFORE, as benchmarks/tiles.py describes.")
    start = f"import runpy, sys; sys.path.insert(0, {str(source)!r}); "
    return "-c", start + "runpy.run_module('mistakebound', run_name='__main__')"


def reading(rounds):
    short, random = study_files("phishing").train.read_text(), np.random.default_rng(0)
    long = "".join(
        " ".join([label, *(f"{pair.split(':')[0]}:{random.random():.17g}" for pair in pairs)]) + "\n"
        for label, *pairs in map(str.split, short.splitlines())
    )
    with scratch() as folder:
        path = folder / "rows.libsvm"
        entries = [
            Entry("mistakebound", lambda: load_libsvm(path)),
            Entry("svmloader", lambda: svmloader.load_svmfile(str(path), zero_based=False)),
            Entry("scikit-learn", lambda: load_svmlight_file(path)),
        ]
        for title, text in [("the phishing file repeated", short), ("17-digit values", long)]:
            write(path, "", [text.encode()], 100 * MEGABYTE)
            race(f"100 MB, {title}", entries, rounds)


def file_to_model(rounds):
    files, random = study_files("phishing"), np.random.default_rng(0)
    _file_to_model("phishing rows", files.train.read_text(), files.test.read_text(), rounds)
    lines = [f"{2 * label - 1:+} {row}\n" for label in (0, 1) for row in libsvm_rows(random, label)]
    lines = [lines[i] for i in random.permutation(len(lines))]
    _file_to_model("100,000 features", "".join(lines[5000:]), "".join(lines[:5000]), rounds)


def _file_to_model(title, train, test, rounds):
    with scratch() as folder:
        for name, text, copies in [("train", train, 1000 * MEGABYTE // len(train)), ("test", test, 1)]:
            _repeat(folder / f"{name}.libsvm", text, copies)
            _repeat(folder / f"{name}.vw", re.sub(r"(?m)^\+?(\S+)", r"\1 |", text), copies)
        entries = [
            _our_training("mistakebound", folder / "train.libsvm", folder / "test.libsvm"),
            _wabbits_training(folder),
        ]
        race(f"1 GB of LIBSVM, {title}", entries, rounds)


def _repeat(path, text, copies, header=""):
    with path.open("wb") as file:
        file.writelines([header.encode(), *[text.encode()] * copies])
    os.sync()  # Else the first rounds share the machine with the writing of this file.
    return path


def _our_training(name, data, test=None):
    model = data.with_suffix(".model")
    accuracy = test and (lambda _: evaluate(model, test)["accuracy"])
    command = "train", data, "--model", model, "--learner", "averaged", "--epochs", 1
    return process(name, *OURS, *command, accuracy=accuracy)


def _wabbits_training(folder, *options):
    """Its quickest learner: plain steps, on the hinge loss."""
    model, test, options = (
        folder / "vw.model",
        folder / "test.vw",
        ("--sgd", "--loss_function", "hinge", *options),
    )

    def accuracy(_):
        testing = ["-t", "-i", model, "-d", test, "--binary", "-p", folder / "labels"]
        subprocess.run([sys.executable, *WABBIT, *testing], check=True)
        truth = [float(line.split()[0]) for line in test.read_text(encoding="utf-8").split("\n")[:-1]]
        return np.mean(np.loadtxt(folder / "labels") == truth)

    training = ("-d", folder / "train.vw", "-f", model, *options)
    return process(f"Vowpal Wabbit, {' '.join(options)}", *WABBIT, *training, accuracy=accuracy)


def _both_formats(folder, name, copies, features):
    """The rows as they are published and, through the `features` of a frame, in Vowpal Wabbit's format."""
    train, test = (pd.read_csv(data_file(f"{name}/{part}.csv.gz")) for part in ("train", "test"))
    for part, frame, count in (("train", train, copies), ("test", test, 1)):
        signs = np.where(frame["label"] == train["label"].max(), "1 | ", "-1 | ")
        _repeat(
            folder / f"{part}.vw", "".join(signs + features(frame.drop(columns="label"), train) + "\n"), count
        )
    rows = train.to_csv(index=False, header=False)
    return _repeat(folder / "train.csv", rows, copies, ",".join(train) + "\n"), data_file(
        f"{name}/test.csv.gz"
    )


def _cells(frame, train):
    """Standardised numbers, and categories, under names of one letter."""
    cells = [
        ((column - train[name].mean()) / train[name].std()).map(f"{letter}:{{:.3f}}".format)
        if column.dtype.kind in "if"
        else letter + "=" + column.fillna("?")
        for letter, (name, column) in zip(ascii_lowercase, frame.items(), strict=False)
    ]
    return cells[0].str.cat(cells[1:], sep=" ")


def table_to_model(rounds, only_training=False):
    with scratch() as folder:
        data, test = _both_formats(folder, "tables/adult", 140, _cells)
        parquet.write_table(csv.read_csv(data), folder / "same.parquet")
        entries = [
            _our_training("mistakebound, CSV", data, test),
            _our_training("mistakebound, Parquet", folder / "same.parquet", test),
            _wabbits_training(folder),
        ]
        race("adult × 140 to a model", entries, rounds)
        if only_training:
            return
        testing = (
            "-t",
            "-i",
            folder / "vw.model",
            "-d",
            folder / "train.vw",
            "--binary",
            "-p",
            folder / "labels",
        )
        entries = [
            process("mistakebound, CSV", *OURS, "predict", folder / "train.model", data),
            process(
                "mistakebound, Parquet", *OURS, "predict", folder / "train.model", folder / "same.parquet"
            ),
            process("Vowpal Wabbit", *WABBIT, *testing),
        ]
        race("Predicting adult × 140", entries, rounds)


def text_to_model(rounds, copies=200):
    def words(frame, _):
        return frame["text"].str.lower().str.replace(r"[\s:|]+", " ", regex=True)

    with scratch() as folder:
        data, test = _both_formats(folder, "texts/tweets", copies, words)
        entries = [_our_training("mistakebound", data, test), _wabbits_training(folder, "--ngram", "2")]
        race(f"tweets × {copies} to a model", entries, rounds)


def weighted_text_beside_the_release(rounds, copies=60):
    options = (
        "--weighted-words",
        "--char-ngrams",
        "--learner",
        "arow",
        "--param",
        "average=true",
        "--epochs",
        1,
    )
    train, test = pd.read_csv(data_file("texts/tweets/train.csv.gz")), data_file("texts/tweets/test.csv.gz")
    with scratch() as folder:
        rows = train.to_csv(index=False, header=False)
        data = _repeat(folder / "train.csv", rows, copies, ",".join(train) + "\n")
        entries = [
            process(
                name,
                *(*command, "train", data, "--model", folder / name, *options),
                accuracy=lambda _, name=name: evaluate(folder / name, test)["accuracy"],
            )
            for name, command in {"mistakebound": OURS, "before": release()}.items()
        ]
        race(f"tweets × {copies}, one epoch of weighted words and n-grams", entries, rounds)


def in_proportion(_rounds):
    """Ten times as much of one thing should take at most ten times as long. More rows need no more memory."""
    adult, random = pd.read_csv(data_file("tables/adult/train.csv.gz")), np.random.default_rng(0)
    header, lines = ",".join(adult) + "\n", adult.to_csv(index=False, header=False).splitlines(keepends=True)

    def rows(path, copies):
        return _repeat(path, "".join(lines), copies, header)

    def columns(path, count):
        frame = pd.DataFrame(random.integers(100, size=(300, count))).add_prefix("x")
        frame.iloc[:, -1] %= 2
        return _repeat(path, frame.to_csv(index=False), 1)

    def files(path, count):
        path.mkdir()
        for number in range(count):
            (path / f"{number}.csv").write_text(header + "".join(lines[number % 300 :: 300]))
        return path

    def row_groups(path, count):
        table = pa.concat_tables([pa.table(adult)] * (count // 7))
        parquet.write_table(table, path, row_group_size=len(table) // count + 1)
        return path

    for title, make, least in [
        ("copies of adult", rows, 90),
        ("columns", columns, 2000),
        ("files", files, 200),
        ("row groups", row_groups, 98),
    ]:
        with scratch() as folder:
            entries = [_our_training(f"{n:,} {title}", make(folder / str(n), n)) for n in (least, 10 * least)]
            race(f"Ten times the {title}", entries, 1)


def start_up(rounds):
    entries = [process("`--help`", *OURS, "--help"), process("importing Typer", "-c", "import typer")]
    race("Help", entries, 4 * rounds)
    with scratch() as folder:
        data = _repeat(folder / "small.csv", "2.5,red,yes\n1.5,blue,no\n", 50, "size,colour,label\n")
        _our_training("", data).run()
        entries = [
            process("`predict`", *OURS, "predict", data.with_suffix(".model"), data),
            process("importing Numba, and one cached kernel", Path(__file__).with_name("one_kernel.py")),
        ]
        race("100 rows of CSV", entries, 4 * rounds)


def first_command(_rounds):
    """The README's, once, with an empty cache. The release needed --auto for the same work."""
    rows = Path(__file__).parents[1] / "examples" / "churn.csv"
    seconds = {}
    for name, command, options in (("mistakebound", OURS, ()), ("before", release(), ("--auto",))):
        with scratch() as folder:
            words = (*command, "train", rows, "--target", "churned", "--model", folder / "model", *options)
            empty, start = os.environ | {"NUMBA_CACHE_DIR": str(folder)}, time.perf_counter()
            subprocess.run([sys.executable, *words], env=empty, check=True, capture_output=True)
            seconds[name] = time.perf_counter() - start
    for name, own in seconds.items():
        is_ours = name == "mistakebound"
        ratio = "" if is_ours else times(own / seconds["mistakebound"])
        print_row(
            {
                "Work": "The first command" if is_ours else "",
                "By": name,
                "Time": duration(own),
                "Ratio": ratio,
            }
        )


def study(rounds):
    with scratch() as folder:
        entry = process("mistakebound", *OURS, "study", "fashion-mnist", "--out", folder)
        race("`study fashion-mnist`, with its reports", [entry], 1)
