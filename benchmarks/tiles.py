"""The default model of a large table, as whole processes: beside an earlier release, and beside LightGBM.

It repeats the rows of $MISTAKEBOUND_DATA/tables/adult. $MISTAKEBOUND_BEFORE is a checkout of the release:

    git worktree add ../before a2309d2
    MISTAKEBOUND_BEFORE=../before python benchmarks/speed.py tiles large-table
"""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

from automatic import LIGHTGBM, READ
from on_files import OURS, release, scratch
from race import process, race

from mistakebound import evaluate

ONE_EPOCH = ("--tiles", 320, "--learner", "arow", "--param", "average=true", "--epochs", 1)


def beside_the_release(rounds, copies=100):
    """One epoch with 320 tiles, and predicting the same file."""
    contestants = {"mistakebound": OURS, "before": release()}
    with scratch() as folder:
        rows, test = _adult(folder, copies)
        training = [
            process(
                name,
                *(*command, "train", rows, "--model", folder / name, *ONE_EPOCH),
                accuracy=lambda _, name=name: evaluate(folder / name, test)["accuracy"],
            )
            for name, command in contestants.items()
        ]
        race(f"adult × {copies}, one epoch with 320 tiles and AROW", training, rounds)
        predicting = [
            process(name, *command, "predict", folder / name, rows) for name, command in contestants.items()
        ]
        race("predicting that file", predicting, rounds)


def beside_lightgbm(rounds, copies=140):
    """The bare `train`. The peer's script also scores the small test file."""
    with scratch() as folder:
        (rows, test), model = _adult(folder, copies), folder / "model"
        peer = ("-c", READ + LIGHTGBM, rows, test)

        def its_accuracy(_):
            return json.loads(subprocess.check_output([sys.executable, *peer]))["accuracy"]

        entries = [
            process(
                "mistakebound",
                *(*OURS, "train", rows, "--model", model),
                accuracy=lambda _: evaluate(model, test)["accuracy"],
            ),
            process("LightGBM", *peer, accuracy=its_accuracy),
        ]
        race(f"adult × {copies}, the bare `train`", entries, rounds)


def _adult(folder, copies):
    """A file with so many copies of the training rows, and the test file."""
    own = Path(os.environ.get("MISTAKEBOUND_DATA", "data"), "tables", "adult")
    if not own.is_dir():
        raise SystemExit("This needs $MISTAKEBOUND_DATA/tables/adult, as benchmarks/automatic.py describes.")
    header, rows = gzip.decompress((own / "train.csv.gz").read_bytes()).split(b"\n", 1)
    with (folder / "rows.csv").open("wb") as file:
        file.writelines([header, b"\n", *[rows] * copies])
    return folder / "rows.csv", own / "test.csv.gz"
