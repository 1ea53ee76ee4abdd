"""Wrote the pins of release a55cb94. It runs only on that release, and never needs to again.

With that commit checked out in OLD: `PYTHONPATH=OLD/src:tests python -m release.pin_a55cb94`.
"""

import gzip
import itertools
import json
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest.mock import patch

from release import rows, survey

from mistakebound import inspect, load, train

HERE = Path(__file__).resolve().parent
OPTIONS = {
    "text": {"kinds": {"review": "text"}},
    "categories": {"kinds": {"shop": "category"}, "epochs": 2},
    "threshold": {"learner": "pa", "calibrate": True, "threshold": 0.3, "class_weight": "balanced"},
    "one-based": {"learner": "arow"},
    "zero-based": {"positive": ["2"], "scale": "standard"},
    "hashed-indices": {"hash_bits": 6},
    "added-class": {},
    "unfinished-csv": {"class_weight": "balanced", "calibrate": True},
    "unfinished-text": {"kinds": {"review": "text"}, "learner": "pa"},
    "unfinished-libsvm": {"learner": "dynamic"},
    "unfinished-frame": {"learner": "arow", "seed": 7},
    "unfinished-array": {"learner": "voted"},
}


def stop_in_an_epoch(name):
    steps = itertools.count(1)

    def progress(*_):
        if next(steps) == 7:
            raise KeyboardInterrupt

    short_steps = patch("mistakebound.training.epochs._step_rows", lambda *_: 70)
    with short_steps, suppress(KeyboardInterrupt):
        train(rows.training(name), model=name, epochs=3, progress=progress, **OPTIONS[name])
    assert b'\\"row\\":0' not in Path(name).read_bytes().replace(b" ", b"")


def pin_model(name):
    if name.startswith("unfinished"):
        stop_in_an_epoch(name)
    else:
        train(rows.training(name), model=name, **OPTIONS[name])
    if name == "added-class":
        train(rows.further(name), model=name, from_=name)
    # Hashed models are megabytes of zeros.
    (HERE.parent / f"models/format-1/{name}.model.gz").write_bytes(
        gzip.compress(Path(name).read_bytes(), mtime=0)
    )
    strongest = inspect(name, top=3)["strongest"] or {}
    found = {
        "saved": rows.answers(load(name), name),
        "strongest": {label: [each["feature"] for each in top] for label, top in strongest.items()},
    }
    if name.startswith("unfinished"):
        return found | {"resumed": rows.answers(train(rows.training(name), model=name, resume=True), name)}
    return found | {"further": rows.answers(train(rows.further(name), from_=name, epochs=2), name)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        parts = (survey.signatures, survey.flags, survey.attributes, survey.json_keys)
        pins = {part.__name__: part() for part in parts}
        pins["models"] = {name: pin_model(name) for name in rows.OF_MODEL}
    del pins["signatures"]["mistakebound.Model"]  # It took only a private object.
    for part, entries in pins.items():
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
        (HERE / f"{part}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
