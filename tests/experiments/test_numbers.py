"""`compare` and `curves` where the target is a number."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from mistakebound import compare, curves, evaluate, load
from mistakebound.errors import InputError
from mistakebound.experiments.results import json_form
from mistakebound.report.document import plain
from mistakebound.report.experiment import describe
from mistakebound.report.finding import finding

QUICK = {"cv_epochs": 2, "epochs": 4, "folds": 3}


def houses(count, seed=0, unit=1.0):
    rng = np.random.default_rng(seed)
    area, garden = rng.uniform(30, 200, count).round(1), rng.choice(["yes", "no"], count)
    price = 2000 * area + 30_000 * (garden == "yes") + rng.normal(0, 10_000, count)
    return pd.DataFrame({"area": area, "garden": garden, "price": unit * price})


@pytest.mark.parametrize(("metric", "best"), [("rmse", min), ("mae", min), ("r2", max)])
def test_the_least_error_is_chosen_at_each_stage_and_saved(tmp_path, metric, best):
    new, grid = houses(200, seed=1), {"C": [1e-6, 0.1]}
    result = compare(houses(300), test=new, metric=metric, grid=grid, model=tmp_path / "m", **QUICK)
    assert result.learners["pa"].best_params["C"] == 0.1
    assert result.finding.best == best(result.learners, key=lambda name: result.learners[name].dev_score)
    learner = result.learners[result.finding.best]
    assert learner.dev_score == best(learner.dev_score_curve)
    assert learner.test_score == best(learner.test_score, result.baseline.test_score)
    assert learner.test_score_interval[0] < learner.test_score < learner.test_score_interval[1]
    assert learner.test_score == pytest.approx(evaluate(tmp_path / "m", new)[metric])

    errors = load(tmp_path / "m").predict(new.drop(columns="price")) - new.price
    assert learner.errors.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert (learner.errors.bias, learner.errors.worst) == pytest.approx((errors.mean(), errors.abs().max()))
    assert learner.errors.rmse < 12_000
    assert (learner.test_accuracy, learner.dev_curve, learner.confusion) == (None, (), ())


def test_the_baseline_is_the_mean_of_the_training_rows():
    old, new = houses(100), houses(50, seed=1)
    baseline = compare(old, dev=new, test=new, **QUICK).baseline
    assert baseline.label == pytest.approx(old.price.mean())
    assert baseline.test_score == pytest.approx(np.sqrt(np.mean((new.price - old.price.mean()) ** 2)))


def test_the_targets_unit_changes_nothing():
    usual, tiny = (compare(houses(200, unit=unit), **QUICK) for unit in (1.0, 2.0**-80))
    assert tiny.finding.paired_test.p_value == pytest.approx(usual.finding.paired_test.p_value)
    for name, learner in tiny.learners.items():
        assert learner.best_params == usual.learners[name].best_params
        scaled = np.array(learner.test_score_interval) * 2.0**80
        assert scaled == pytest.approx(usual.learners[name].test_score_interval)
    assert "level with" not in " ".join(map(plain, finding(tiny)))


def test_a_clear_lead_in_error_is_a_lead_beyond_noise():
    result = curves(houses(300), params={"C": 1e-6}, epochs=3, sizes=3)
    assert (result.finding.best, result.finding.paired_test.significant) == ("arow", True)
    assert "That difference is beyond noise" in plain(finding(result)[1])
    learner = result.learners["arow"]
    assert (learner.mistakes, len(learner.train_score), learner.by_size.sizes) == ((), 3, (80, 160, 240))
    assert learner.by_size.test_score[-1] == learner.test_score[-1] == learner.final.test_score
    names = {picture.name for picture in describe(result).pictures}
    assert names == {"scores", "intervals", "train-rmse", "test-rmse", "by-size", "predictions", "errors"}


def test_the_command_reports_errors_and_the_rules_of_regression(cli, tmp_path):
    houses(200).to_csv(rows := tmp_path / "houses.csv", index=False)
    result = compare(rows, **QUICK)
    done = cli(*shlex.split(result.command)[1:], "--out", tmp_path)
    assert json.loads((tmp_path / "results.json").read_text()) == json_form(result)
    assert f"{result.learners['arow'].test_score:,.0f}" in done.out
    text = " ".join(page.extract_text() for page in PdfReader(tmp_path / "report.pdf").pages)
    assert all(words in text for words in ("Predicted against true", "standardised target", "R²"))
    assert not [word for word in ("accuracy", "class", "nan") if word in (text + done.out).lower().split()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"learners": "perceptron"}, "no learner 'perceptron'.*pa, arow"),
        ({"task": "regress", "metric": "f1"}, "rmse, mae, r2"),
        ({"task": "regress", "class_weight": "balanced"}, "`class_weight`"),
        ({"grid": {"margin": [1]}}, "cannot set 'margin'.*epsilon"),
    ],
)
def test_what_is_for_classes_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        compare(houses(100), **arguments)


@pytest.mark.parametrize("experiment", [compare, curves])
def test_sets_of_labels_are_refused_by_name(experiment):
    with pytest.raises(InputError, match="`task='multilabel'`"):
        experiment(houses(60).assign(price=["a|b", "b", "a|c"] * 20), label_separator="|")


def test_a_wild_target_is_left_out_but_a_trend_beyond_the_training_rows_is_not(caplog):
    old, new = houses(200), houses(100, seed=1)
    later = compare(old, test=new.assign(price=new.price + 1e7), **QUICK)
    assert later.data.splits["test"].examples == 100
    assert later.learners["arow"].test_score == pytest.approx(1e7, rel=0.01)
    old.loc[7, "price"] = new.loc[7, "price"] = 1e12
    result = compare(old, test=new, **QUICK)
    assert [split.examples for split in result.data.splits.values()] == [160, 39, 99]
    assert result.learners["arow"].test_score < 13_000
    assert caplog.text.count("Leaving out 1 row") == 2
