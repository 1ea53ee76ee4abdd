"""Numbers and sets of labels, live, and every task in River."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import data_folder
from live.events import events, state, taught

from mistakebound import Model, load, save, train


def prices(n, seed=0, slope=40):
    rng = np.random.default_rng(seed)
    size, is_new = rng.uniform(1, 9, n), rng.random(n) < 0.5
    rows = pd.DataFrame({"size": size, "state": np.where(is_new, "new", "used")}).to_dict("records")
    return rows, (1_000 + slope * size + 100 * is_new + rng.normal(size=n)).tolist()


def mae(model, rows, targets):
    return np.abs(model.predict(rows) - targets).mean()


@pytest.mark.parametrize("options", [{}, {"task": "regress"}, {"auto": True}], ids=str)
def test_numbers_are_learnt_from_nothing(options, tmp_path):
    rows, targets = prices(600)
    model = taught(Model(**options), rows, targets)
    assert mae(model, *prices(100, 1)) < 10
    assert model.predict_one(rows[0]) == pytest.approx(model.predict(rows[:1])[0])
    low, high = model.predict_interval(rows[:50]).T
    assert np.mean((low < targets[:50]) & (targets[:50] < high)) > 0.7
    broken = Model(**options)
    for start, stop in ((0, 0), (0, 4), (4, 300), (300, 600)):
        save(broken.partial_fit(rows[start:stop], targets[start:stop]) if stop else broken, tmp_path / "m")
        broken = load(tmp_path / "m")
    assert state(broken, tmp_path) == (before := state(model, tmp_path))
    for bad in (None, np.nan, np.inf, "dear", [1.0]):
        with pytest.raises(ValueError, match="finite number"):
            model.learn_one(rows[0], bad)
    assert state(model, tmp_path) == before


def test_whole_numbers_do_not_become_classes_in_silence():
    rows, targets = prices(100)
    with pytest.raises(ValueError, match="`task='regress'`"):
        taught(Model(), rows, map(round, targets))
    assert len(taught(Model(task="classify"), rows, map(round, targets)).classes_) > 21


def test_a_searched_regressor_adapts():
    model, tests = train(*prices(1_000), tiles=20), prices(200, 2, slope=-40)
    assert mae(model, *tests) > 200
    assert mae(model.partial_fit(*prices(500, 1, slope=-40)), *tests) < 30


def test_a_stream_of_numbers_is_summed_up_and_reported(cli, tmp_path):
    rows, targets = prices(300)
    pd.DataFrame(rows).assign(price=targets).to_csv(file := tmp_path / "rows.csv", index=False)
    errors = np.array([float(line or 0) for line in cli("stream", file).out.splitlines()]) - targets
    result = json.loads(cli("stream", file, "--json", "--out", tmp_path / "r").out)
    assert result == pytest.approx(
        {
            "examples": 300,
            "unlabelled": 0,
            "rmse": np.sqrt(np.mean(errors**2)),
            "mae": np.abs(errors).mean(),
            "r2": 1 - np.mean(errors**2) / np.var(targets),
            "baseline": np.std(targets),
            "repeat_last": np.abs(np.diff(targets, prepend=0)).mean(),
        }
    )
    assert "Mean absolute error over time" in (tmp_path / "r/report.html").read_text(encoding="utf-8")


def test_auto_follows_a_real_series(cli):
    result = cli("stream", data_folder("streams") / "bike.csv.gz", "--auto", "--task", "regress", "--json")
    assert json.loads(result.out)["mae"] < 45


def test_river_takes_it_in_pipelines_and_evaluations():
    from river import compose, evaluate, metrics

    model = Model()
    pipeline = compose.Discard("note") | model.as_river()
    data = list(zip(*events(300), strict=True))
    accuracy, entropy = evaluate.progressive_val_score(
        data, pipeline, metrics.Accuracy() + metrics.CrossEntropy()
    )
    assert accuracy.get() > 0.8
    assert entropy.get() < 1
    assert model.score(*events(100, 1)) > 0.8
    data = list(zip(*prices(600), strict=True))
    assert evaluate.progressive_val_score(data, Model(task="regress").as_river(), metrics.MAE()).get() < 25
