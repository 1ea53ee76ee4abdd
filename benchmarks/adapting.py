"""Trains with the defaults on the first part of a stream, then predicts and learns each later row.

    python benchmarks/adapting.py                 # everything: about ten minutes
    python benchmarks/adapting.py streams numbers

Beside it stand the model that learns nothing more, and LightGBM refitted now and then on all rows so far.
The data is under $MISTAKEBOUND_DATA.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import data_file
from lightgbm import LGBMClassifier
from race import print_row

from mistakebound import train

REFITS = 6
HOTEL_TRAINING_ROWS = 86_561


def _as_written(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def _frozen_and_live(frame, known, groups):
    """Accuracies on the rows after the `known` ones. A group's labels come once it is all predicted."""
    with tempfile.TemporaryDirectory() as folder:
        frame[:known].to_csv(first := Path(folder, "first.csv"), index=False)
        model = train(first, target=frame.columns[-1])
    rows, labels = frame.iloc[known:, :-1].to_dict("records"), frame.iloc[known:, -1].tolist()
    frozen, said = model.predict(rows), []
    for start, stop in pairwise([0, *np.flatnonzero(groups[1:] != groups[:-1]) + 1, len(rows)]):
        said += map(model.predict_one, rows[start:stop])
        for row, label in zip(rows[start:stop], labels[start:stop], strict=True):
            model.learn_one(row, label)
    return [np.mean(np.char.lower(np.array(each, str)) == np.char.lower(labels)) for each in (frozen, said)]


def _refitted_lightgbm(path, known, groups):
    X = pd.read_csv(path)
    y = X.pop(X.columns[-1])
    for name in X.select_dtypes(exclude="number"):
        X[name] = pd.to_datetime(X[name]).astype("int64") if name == "arrival" else X[name].astype("category")
    firsts = np.flatnonzero(np.append(True, groups[1:] != groups[:-1]))
    starts = known + firsts[firsts.searchsorted(np.arange(REFITS) * len(groups) // REFITS)]
    said = [
        LGBMClassifier(verbose=-1).fit(X[:start], y[:start]).predict(X[start:stop])
        for start, stop in pairwise([*starts, len(X)])
    ]
    return np.mean(np.concatenate(said) == y[known:])


def streams():
    for name in ("elec", "weather", "hotel"):
        frame = _as_written(path := data_file(f"streams/{name}.csv.gz"))
        known = HOTEL_TRAINING_ROWS if name == "hotel" else len(frame) // 2
        groups = frame["arrival"].to_numpy()[known:] if name == "hotel" else np.arange(len(frame) - known)
        frozen, live = _frozen_and_live(frame, known, groups)
        scores = {"Learning on": live, "Frozen": frozen, "LightGBM": _refitted_lightgbm(path, known, groups)}
        cells = {"Stream": name, "Labels": "the next day" if name == "hotel" else "at once"}
        print_row(cells | {title: f"{score:.4f}" for title, score in scores.items()})


def tables():
    """Shuffled, so nothing drifts."""
    gains = []
    for folder in sorted(data_file("tables/adult/train.csv.gz").parents[1].iterdir()):
        frame = _as_written(folder / "train.csv.gz").sample(frac=1, random_state=0)
        known = len(frame) // 2
        frozen, live = _frozen_and_live(frame, known, np.arange(len(frame) - known))
        gains.append(live - frozen)
        print_row({"Table": folder.name, "Learning on": f"{live:.4f}", "Frozen": f"{frozen:.4f}"})
    print(f"\nOn the mean, learning on is {np.mean(gains):+.4f} beside frozen.")


def _summary(name, *options):
    command = (
        "-m",
        "mistakebound",
        "stream",
        data_file(f"streams/{name}.csv.gz"),
        "--auto",
        "--json",
        *options,
    )
    return json.loads(subprocess.check_output([sys.executable, *command], stderr=subprocess.DEVNULL))


def classes():
    """`stream --auto` from nothing."""
    for name in ("elec", "weather"):
        result = _summary(name)
        print_row(
            {"Stream": name} | {key: f"{result[key]:.4f}" for key in ("accuracy", "repeat_last", "log_loss")}
        )


def numbers():
    """`stream --auto` from nothing."""
    for name in ("bike", "metro", "beijing"):
        result = _summary(name, "--task", "regress")
        print_row(
            {"Stream": name, "MAE": f"{result['mae']:.1f}", "Last value": f"{result['repeat_last']:.1f}"}
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (streams, tables, classes, numbers)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    for part in parser.parse_args().parts or parts:
        parts[part]()
