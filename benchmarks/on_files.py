"""Reading files, and whole processes."""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import svmloader
from datasets import fashion_mnist, study_files
from race import Entry, process, race
from sklearn import linear_model
from sklearn.datasets import load_svmlight_file
from streams import MEGABYTE, libsvm_rows, write

from mistakebound import evaluate, load_libsvm


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def just_reading(path):
    def read():
        with path.open("rb", buffering=0) as file:
            buffer = bytearray(MEGABYTE)
            while file.readinto(buffer):
                pass

    return Entry("just reading the file", read)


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
            just_reading(path),
        ]
        for title, text in [("the phishing file repeated", short), ("17-digit values", long)]:
            write(path, "", [text.encode()], 100 * MEGABYTE)
            note = "We use both cores, and the others one."
            race(f"Reading 100 MB of LIBSVM: {title}", entries, min(rounds, 3), note=note, warm=True)


def file_to_model(rounds):
    files, random = study_files("phishing"), np.random.default_rng(0)
    _file_to_model("phishing rows", files.train.read_text(), files.test.read_text(), rounds)
    lines = [f"{2 * label - 1:+} {row}\n" for label in (0, 1) for row in libsvm_rows(random, label)]
    lines = [lines[i] for i in random.permutation(len(lines))]
    _file_to_model("100,000 features", "".join(lines[5000:]), "".join(lines[:5000]), rounds)


def _file_to_model(title, train, test, rounds):
    with scratch() as folder:
        for name, text, copies in [("train", train, 1000 * MEGABYTE // len(train)), ("test", test, 1)]:
            for suffix, its_text in [("libsvm", text), ("vw", re.sub(r"(?m)^\+?(\S+)", r"\1 |", text))]:
                with (folder / f"{name}.{suffix}").open("wb") as file:
                    file.writelines([its_text.encode()] * copies)
        os.sync()  # Else the first rounds share the machine with the writing of these files.
        ours, theirs, wabbit = (
            folder / "ours.model",
            folder / "theirs.model",
            ("-m", "vowpalwabbit", "--quiet"),
        )

        def wabbits_accuracy(_):
            testing = ["-t", "-i", theirs, "-d", folder / "test.vw", "--binary", "-p", folder / "labels"]
            subprocess.run([sys.executable, *wabbit, *testing], check=True)
            return np.mean(np.loadtxt(folder / "labels") == load_libsvm(folder / "test.libsvm")[1])

        entries = [
            process(
                "mistakebound",
                *("-m", "mistakebound", "train", folder / "train.libsvm", "--model", ours, "--epochs", 1),
                accuracy=lambda _: evaluate(ours, folder / "test.libsvm")["accuracy"],
            ),
            process(
                "Vowpal Wabbit, --sgd --loss_function hinge",
                *(*wabbit, "-d", folder / "train.vw", "-f", theirs, "--sgd", "--loss_function", "hinge"),
                accuracy=wabbits_accuracy,
            ),
            just_reading(folder / "train.libsvm"),
        ]
        note = "The same rows in each one's format, on two cores. Ours also scales, shuffles and averages."
        race(f"1 GB of text to a model: {title}", entries, min(rounds, 3), note=note)


def start_up(rounds):
    entries = [
        process("importing Typer and Rich", "-c", "import typer, rich.console"),
        process("mistakebound --help", "-m", "mistakebound", "--help"),
    ]
    race("Start-up (a ratio up to 1.5 is the aim)", entries, 4 * rounds)
    with scratch() as folder:
        (folder / "small.libsvm").write_text("+1 1:2 3:1\n-1 2:1\n" * 50)
        (folder / "small.csv").write_text("size,colour,label\n" + "2.5,red,yes\n1.5,blue,no\n" * 50)
        entries = [process("importing scikit-learn and Numba", "-c", "import sklearn, numba")]
        for data in (folder / "small.libsvm", folder / "small.csv"):
            process("", "-m", "mistakebound", "train", data, "--model", f"{data}.model").run()
            entries.append(
                process(f"predict {data.name}", "-m", "mistakebound", "predict", f"{data}.model", data)
            )
        race("Start-up (a ratio up to 1.5 is the aim)", entries, 2 * rounds)


def study(rounds):
    X, y, _, _ = fashion_mnist()
    theirs = linear_model.Perceptron(tol=None, max_iter=100, shuffle=False, n_jobs=2)
    with scratch() as folder:
        entries = [
            process(
                "study fashion-mnist, with its reports",
                "-m",
                "mistakebound",
                "study",
                "fashion-mnist",
                "--out",
                folder,
            ),
            Entry("100 ten-class epochs of scikit-learn", lambda: theirs.fit(X, y)),
        ]
        race("A whole study", entries, 1)
