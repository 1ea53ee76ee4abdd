"""The commands `compare` and `curves`."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from mistakebound import compare, curves
from mistakebound.experiments.results import json_form
from mistakebound.experiments.studies import idx_bytes
from mistakebound.report.files import write_json

TABLE = {"target": "bought", "drop": ["row id"], "kinds": {"age": "number"}, "header": True}
CALLS = {
    "compare's defaults": (compare, "train", {}),
    "curves' defaults": (curves, "train", {}),
    "given splits": (compare, Path("train"), {"dev": "dev", "test": ["dev", "test"], "folds": Path("folds")}),
    "a grid": (
        compare,
        ["train", "dev"],
        {
            "learners": ["pa", "dynamic"],
            "grid": {"C": [1e-5, np.inf], "dynamic.decay": [None, "epoch"], "average": [True, False]},
            "folds": 3,
            "init_scale": 0.0,
            "positive": [0, 2],
            "class_weight": {-1: 2},
            "repeats": 2,
            "seed": 5,
        },
    ),
    "a table": (
        compare,
        "table.csv",
        TABLE | {"metric": "f1", "class_weight": "balanced", "scale": "maxabs"},
    ),
    "curves' options": (
        curves,
        "train",
        {"params": {"eta0": 0.5}, "shuffle": False, "fit_intercept": False, "sizes": 2, "mistake_epochs": 3},
    ),
}


@pytest.mark.parametrize("call", CALLS)
def test_the_recorded_command_reproduces_a_python_call(cli, files, without_reports, call):
    protocol, train, arguments = CALLS[call]
    result = protocol(train, **arguments)
    outcome = cli(*shlex.split(result.command)[1:])
    assert outcome.status == 0, outcome.err
    assert json.loads((files / "reports" / "results.json").read_text()) == json_form(result)
    assert result.command in outcome.out


def test_compare_prints_a_table_and_writes_its_reports(cli, files):
    outcome = cli("compare", "table.csv", "--target", "bought", "--learners", "averaged", "--out", "a/b")
    learner = json.loads((files / "a/b/results.json").read_text())["learners"]["averaged"]
    assert f"{100 * learner['test_accuracy']:.2f}" in outcome.out
    assert {"report.html", "report.pdf", "figures"} < {path.name for path in (files / "a/b").iterdir()}


def test_results_are_strict_json_with_the_documented_keys(splits, tmp_path):
    def written(result):
        write_json(result, tmp_path)
        return json.loads((tmp_path / "results.json").read_text(), parse_constant=pytest.fail)

    compared, traced = written(compare(**splits, epochs=2)), written(curves(splits["train"], epochs=2))
    keys = {
        "best_params",
        "cv_accuracy",
        "updates",
        "best_epoch",
        "dev_accuracy",
        "test_accuracy",
        "dev_curve",
    }
    assert keys < compared["learners"]["aggressive"].keys()
    assert compared["learners"]["aggressive"]["params"]["C"] == "inf"
    assert {"dev_accuracy", "test_accuracy"} < compared["baseline"].keys()
    assert {"mistakes", "train_accuracy", "test_accuracy"} < traced["learners"]["averaged"].keys()
    assert traced["learners"]["averaged"]["by_size"].keys() == {"sizes", "test_accuracy", "test_score"}


def test_idx_labels_can_be_named_for_each_split(cli, files, without_reports):
    y = np.arange(20) % 4
    (files / "pictures").write_bytes(idx_bytes(np.eye(4)[y].reshape(20, 2, 2)))
    (files / "right").write_bytes(idx_bytes(y))
    (files / "wrong").write_bytes(idx_bytes((y + 1) % 4))
    cli("curves", "pictures", "--labels", "right", "--test", "pictures", "--test-labels", "wrong")
    results = json.loads((files / "reports" / "results.json").read_text())
    learner = results["learners"]["perceptron"]
    assert (learner["train_accuracy"][-1], learner["test_accuracy"][-1]) == (1, 0)
    assert results["data"]["image_shape"] == [2, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare absent", "absent"),
        ("compare train --grid eta0", "--grid takes"),
        ("compare train --grid eta0=fast", "eta0"),
        ("compare train --folds dev", "dev is neither"),
        ("compare train --out dev", "dev is a file"),
        ("compare train --learners winnow", "Winnow cannot learn 3 classes"),
        ("curves train --param eta0=1,2", "eta0"),
        ("study mnist", "no study 'mnist'"),
    ],
)
def test_a_users_error_is_one_message(cli, files, arguments, message):
    outcome = cli(*arguments.split())
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err.partition("Error: ")[2]
