"""Made-up rows. The pinned models were trained on them, so they must never change."""

import csv
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd

WORDS = {
    "bad": [
        "late",
        "COLD",
        "isn't",
        "Straße",
        "太慢了",
        "难吃",
        "まずい",
        "ужасно",
        "😡",
        "👎🏽",
        "?!",
        "№５",
    ],
    "good": [
        "quick",
        "Warm",
        "it’s",
        "ﬁne",
        "很好吃",
        "送餐快",
        "おいしい",
        "अच्छा",
        "😍",
        "👍",
        ":-)",
        "10/10",
    ],
}


def _pick(random, choices):
    return choices[int(random.random() * len(choices))]  # Only random() is the same in every Python.


def loans(count, seed=0, outcomes=("no", "yes")):
    random = Random(seed)
    return [
        {
            "age": 20 + 12 * (n % len(outcomes)) + int(30 * random.random()),
            "job": _pick(random, ["cook", "vet", " pilot ", "żeglarz", None]),
            "income": None if random.random() < 0.1 else round(9e4 * random.random(), 2),
            "outcome": outcomes[n % len(outcomes)],
        }
        for n in range(count)
    ]


def reviews(count, seed=0):
    random = Random(seed)
    return [
        {
            "review": " ".join(
                _pick(random, 2 * WORDS[mood] + WORDS["bad"] + WORDS["good"]) for _ in range(7)
            ),
            "day": f"2024-{1 + n % 12:02}-{1 + n % 28:02}",
            "mood": mood,
        }
        for n, mood in zip(range(count), ["bad", "good"] * count, strict=False)
    ]


def visits(count, seed=0):
    """More users than get an indicator each."""
    random = Random(seed)
    users = [int(4000 * random.random()) for _ in range(count)]
    return [
        {"user": f"ü{user}" if user % 50 else None, "shop": user % 7, "bought": "abc"[user % 3]}
        for user in users
    ]


def matrix(count, seed=0):
    random = Random(seed)
    y = np.arange(count) % 3
    return np.array([[round(random.random(), 3) for _ in range(5)] for _ in y]) + np.eye(5)[y], y


def write_csv(name, records):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, records[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(records)
    return name


def write_libsvm(name, count, seed=0, first=1, stride=1):
    lines = [
        f"{label} " + " ".join(f"{first + stride * j}:{x:.3f}" for j, x in enumerate(row) if x > 0.6)
        for row, label in zip(*matrix(count, seed), strict=True)
    ]
    Path(name).write_bytes("".join(f"{line}\n" for line in lines).encode())
    return name


# By the name of a pinned model: its rows for a count and a seed. Files go into the working folder.
OF_MODEL = {
    "text": lambda count, seed: write_csv(f"{seed}.csv", reviews(count, seed)),
    "categories": lambda count, seed: write_csv(f"{seed}.csv", visits(8 * count, seed)),
    "threshold": lambda count, seed: write_csv(f"{seed}.csv", loans(count, seed)),
    "one-based": lambda count, seed: write_libsvm(f"{seed}.svm", count, seed),
    "zero-based": lambda count, seed: write_libsvm(f"{seed}.svm", count, seed, first=0),
    "hashed-indices": lambda count, seed: write_libsvm(f"{seed}.svm", count, seed, stride=10**11),
    "added-class": lambda count, seed: write_csv(f"{seed}.csv", loans(count, seed, "abc" if seed else "bc")),
    "unfinished-csv": lambda count, seed: write_csv(f"{seed}.csv", loans(count, seed, "abc")),
    "unfinished-text": lambda count, seed: write_csv(f"{seed}.csv", reviews(count, seed)),
    "unfinished-libsvm": lambda count, seed: write_libsvm(f"{seed}.svm", count, seed),
    "unfinished-frame": lambda count, seed: pd.DataFrame(loans(count, seed)),
    "unfinished-array": matrix,
}


def training(name):
    return OF_MODEL[name](300, 0)


def further(name):
    return OF_MODEL[name](60, 1)


def answers(model, name):
    """What the model says of new rows, by class, because only a class's name is sure to stay."""
    data = OF_MODEL[name](6, 2)
    X = data[0] if isinstance(data, tuple) else data
    scores, classes = model.decision_function(X), [str(label) for label in model.classes_]
    columns = scores.T if scores.ndim == 2 else [-scores, scores]
    found = {
        "labels": model.predict(X).tolist(),
        "scores": {label: column.tolist() for label, column in zip(classes, columns, strict=True)},
    }
    return found | ({} if model.threshold is None else {"probabilities": model.predict_proba(X).tolist()})
