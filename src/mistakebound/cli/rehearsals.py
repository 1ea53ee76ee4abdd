"""Runs each default path on made-up rows, so that its kernels are compiled and cached."""

import csv
import json
import sys
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

Rows = list[dict[str, Any]]
COUNT = 400
FEW, MANY = 3, 40  # classes; with many, the weights of text go into lists


def _table(count: int = COUNT) -> Rows:
    """With each kind of column, some gaps, and more shops than get an indicator each."""
    rng = np.random.default_rng(0)
    return [
        {
            "customer": f"C{10_000 + k}",
            "joined": str(np.datetime64("2024-01-01") + rng.integers(700)),
            "plan": str(rng.choice(["basic", "Family", "größer"])),
            "shop": f"shop {rng.integers(count // 2)}".replace(" ", "-"),
            "age": int(rng.integers(18, 80)),
            "bill": round(float(rng.normal(40, 12)), 2) if k % 9 else None,
        }
        for k in range(count)
    ]


def _undated() -> Rows:
    return [{key: value for key, value in row.items() if key != "joined"} for row in _table()]


def _numbers() -> Rows:
    return [
        dict(zip("abc", row, strict=True))
        for row in np.random.default_rng(0).normal(size=(COUNT, 3)).tolist()
    ]


def _texts() -> Rows:
    words = np.random.default_rng(0).choice(["good", "bad", "très", "day", "C#", "out", "!"], (COUNT, 8))
    return [{"text": " ".join(each)} for each in words.tolist()]


def _both() -> Rows:
    return [row | text for row, text in zip(_table(), _texts(), strict=True)]


def _classes(count: int) -> Callable[[int], Any]:
    return lambda k: f"class {k * k // 7 % count}"


def _number(k: int) -> float:
    return k * k % 97 / 7


def _labels(k: int) -> list[str]:
    return [f"tag {k % 5}", f"tag {5 + k % MANY}"]


def _command(words: str) -> None:
    from mistakebound.cli import main

    try:
        main(words.split())
    except SystemExit as stop:
        if stop.code:
            raise


def _use(rows: Rows, target: Callable[[int], Any]) -> None:
    """Train, predict and go on learning, from a file and from Python."""
    from mistakebound import Model, load

    labelled = [row | {"label": target(k)} for k, row in enumerate(rows)]
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in labelled))
    name = "rows.jsonl" if isinstance(target(0), list) else "rows.csv"
    with Path("rows.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(labelled[0]))
        writer.writeheader()
        writer.writerows(labelled)
    _command(f"train {name} --model model")
    _command(f"train {name} --model other --tiles 0")  # The search may choose so on other rows.
    _live(load("other"), labelled)
    for words in ("evaluate model rows.jsonl", "inspect model", f"predict model {name} --explain"):
        _command(words)
    _command(f"train {name} --from model --model other")
    for options in ("--from model", "--auto", ""):
        _command(f"stream {name} --json {options}")
    _live(load("model"), labelled)
    task = "multilabel" if isinstance(target(0), list) else "regress" if target is _number else "classify"
    for auto in (False, True):
        _live(Model(task=task, auto=auto), labelled)


def _live(model: Any, labelled: Rows) -> None:
    """Enough rows for the model to join its calls, both before it has learnt any and after."""
    rows = [{key: value for key, value in row.items() if key != "label"} for row in labelled[:COUNT]]
    for row in rows:
        model.predict_one(row)
    for row, whole in zip(rows, labelled, strict=False):
        model.predict_one(row)
        model.learn_one(row, whole["label"])
    model.explain(rows[0])


def _tagging() -> None:
    Path("rows.conll").write_text("Ada N B-PER\nwrote V O\nit P O\n\nwe P O\nmet V O\nAlan N B-PER\n\n" * 20)
    for words in ("train rows.conll --model m", "evaluate m rows.conll", "predict m rows.conll", "inspect m"):
        _command(words)


Case = tuple[Callable[[], Rows], Callable[[int], Any]]
CASES: dict[str, list[Case]] = {
    "two-classes": [(_table, _classes(2)), (_undated, _classes(2))],
    "tables": [
        (_table, _classes(FEW)),
        (_numbers, _classes(2)),
        (_numbers, _classes(FEW)),
        (partial(_table, 4000), _classes(2)),
    ],
    "text": [(_texts, _classes(2)), (_texts, _classes(FEW)), (_texts, _classes(MANY)), (_both, _classes(2))],
    "regression": [(_table, _number), (_texts, _number), (_numbers, _number)],
    "multilabel": [(_texts, _labels), (_both, _labels)],
}

if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        if sys.argv[1] == "tagging":
            _tagging()
        for make_rows, target in CASES.get(sys.argv[1], ()):
            _use(make_rows(), target)
