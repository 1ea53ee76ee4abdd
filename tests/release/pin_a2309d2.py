"""Wrote the pins of release a2309d2. It runs only on that release, and never needs to again.

With that commit checked out in OLD: `PYTHONPATH=OLD/src:tests python -m release.pin_a2309d2`.
"""

import gzip
import itertools
import json
import re
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest.mock import patch

from release import odd_rows, rows, survey

import mistakebound
from mistakebound import Model, inspect, load, save, train
from mistakebound.training.checkpoints import Checkpoints

HERE = Path(__file__).resolve().parent
OLD = Path(mistakebound.__file__).parents[2]
MANUAL = "\n".join(path.read_text("utf-8") for path in [OLD / "README.md", *OLD.glob("docs/*.md")])
WORDS_OF_CODE = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", MANUAL, re.DOTALL))))
# The manual has words such as `learner` and `columns` in other meanings, so these are listed.
SHOWN = {
    "Model": {"classes_", "decision_function", "estimator", "explain", "learn_one", "partial_fit", "predict"}
    | {"predict_one", "predict_proba", "predict_proba_one", "score", "threshold"},
    "Tagger": {"classes_", "fit", "get_params", "partial_fit", "predict", "predict_n_best", "score"}
    | {"set_params", "learner", "max_iter", "random_state", "shuffle", "cost", "params"},
}


def is_shown(owner, path):
    return path in SHOWN[owner] if owner in SHOWN else WORDS_OF_CODE.issuperset(path.split("."))


def read(part):
    return json.loads((HERE / f"{part}.json").read_text())


def write(part, entries):
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
    (HERE / f"{part}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def pin_interface():
    """Adds what the manual shows to the pins of the release before."""
    signatures = read("signatures")
    for name, signature in survey.signatures().items():
        owner, member = name.split(".")[-2:]
        # The manual does not name the arguments of a tagger's methods.
        if name in signatures or (owner != "Tagger" and is_shown(owner, member)):
            signatures[name] = signature
    write("signatures", signatures)
    write("flags", survey.flags())
    for part in ("attributes", "json_keys"):
        old = read(part)
        for owner, paths in getattr(survey, part)().items():
            old[owner] = sorted({*old.get(owner, ()), *(path for path in paths if is_shown(owner, path))})
        write(part, old)


def pin_further_training():
    """Of the release before's models. Only with `keep_average` does `from_` go on from the last weights."""
    models = read("models")
    for name, stages in models.items():
        if "further" in stages:
            Path(name).write_bytes(
                gzip.decompress((HERE / f"../models/format-1/{name}.model.gz").read_bytes())
            )
            model = train(rows.further(name), from_=name, keep_average=True, epochs=2)
            stages["further"] = rows.answers(model, name)
    write("models", models)


def stop_in_an_epoch(name, case):
    steps = itertools.count(1)

    def progress(stage, *_):
        if stage.startswith("Epoch 2") and next(steps) == 2:
            raise KeyboardInterrupt

    with (
        patch("mistakebound.training.run.STEP_PRODUCTS", 2000),
        patch("mistakebound.tagging.chain._sentences_per_call", lambda *_: 7),
        suppress(KeyboardInterrupt),
    ):
        train(case.training(), model=name, progress=progress, **case.options)
    assert not inspect(name)["finished"]
    assert b'\\"row\\":0' not in Path(name).read_bytes().replace(b" ", b"")


def stop_a_stream(name, case):
    def save_and_die(checkpoints, snapshot):
        checkpoints.save(snapshot())
        raise SystemExit

    with patch.object(Checkpoints, "save_if_due", save_and_die):
        survey.run(
            f"stream {case.training()} --model {name} {'--auto' if 'auto' in name else '--learner pa'}"
        )


def learn_live(name, model, records):
    for row in records:
        label = row.pop("outcome")
        model.learn_one(row, label)
    save(model, name)


def pin_model(name, case):
    if isinstance(case, odd_rows.Stream):
        stop_a_stream(name, case)
    elif name.startswith("unfinished"):
        stop_in_an_epoch(name, case)
    elif name.startswith("from-nothing"):
        learn_live(name, Model(auto="auto" in name), case.records())
    else:
        train(case.training(), model=name, **case.options)
    if name == "learnt-live":
        learn_live(name, load(name), case.records(seed=1)[:30])
    if name == "auto-threshold":
        assert load(name).threshold is not None
    (HERE / f"../models/format-2/{name}.model.gz").write_bytes(
        gzip.compress(Path(name).read_bytes(), mtime=0)
    )
    found = {"saved": case.answers(name)}
    if name.startswith("unfinished"):
        case.go_on(name)
        found["gone on"] = case.answers(name)
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write("format_2", {name: pin_model(name, case) for name, case in odd_rows.CASES.items()})
        pin_further_training()
        pin_interface()
