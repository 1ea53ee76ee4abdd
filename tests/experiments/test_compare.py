"""`compare` does what a plain loop over the public estimators does."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import confusion_matrix, get_scorer

from mistakebound import Perceptron, compare
from mistakebound.errors import InputError
from mistakebound.experiments.grid_search import fold_seed
from mistakebound.learners.recipes import RECIPES

QUICK = {"cv_epochs": 2, "epochs": 4}
SCORERS = {"accuracy": "accuracy", "balanced-accuracy": "balanced_accuracy", "f1": "f1", "auc": "roc_auc"}


@pytest.mark.parametrize("metric", SCORERS)
def test_every_stage_equals_a_plain_loop(files, splits, metric):
    (X, y), dev, test = ((X, y == 2) for X, y in splits.values())
    score, margins = get_scorer(SCORERS[metric]), [0.1, 3.0, 30.0]
    options = {"grid": {"margin": margins, "eta0": 0.5}, "metric": metric, "cv_epochs": 2, "epochs": 6}
    result = compare(
        "train", dev="dev", test="test", folds="folds", positive=[2], learners="perceptron", seed=3, **options
    )

    def fitted(margin, epochs, seed, rows=slice(None)):
        model = Perceptron(eta0=0.5, margin=margin, max_iter=epochs, init_scale=0.01, random_state=seed)
        return model.fit(X[rows], y[rows])

    folds = np.arange(240) // 80
    grid = [
        [score(fitted(m, 2, fold_seed(3, k), folds != k), X[folds == k], y[folds == k]) for k in range(3)]
        for m in margins
    ]
    margin = margins[np.argmax(np.mean(grid, axis=1))]
    models = [fitted(margin, epochs, 3) for epochs in range(1, 7)]
    curve = [score(model, *dev) for model in models]
    best = models[np.argmax(curve)]

    found = result.learners["perceptron"]
    np.testing.assert_allclose([point.fold_scores for point in found.grid], grid)
    assert found.best_params == {"eta0": 0.5, "margin": margin}
    assert found.dev_score_curve == pytest.approx(curve)
    assert found.dev_curve == pytest.approx([model.score(*dev) for model in models])
    assert (found.best_epoch, found.dev_score) == (best.n_iter_, pytest.approx(max(curve)))
    assert (found.updates, found.updates_to_best_epoch) == (models[-1].n_updates_, best.n_updates_)
    assert (found.test_score, found.test_accuracy) == pytest.approx((score(best, *test), best.score(*test)))
    assert np.array_equal(found.confusion, confusion_matrix(test[1], best.predict(test[0])))


def test_the_baseline_is_the_training_sets_commonest_label():
    X = np.arange(20.0).reshape(10, 2)
    train, held_out = (X, list("aaabbbbbbb")), (X, list("aaaaaaaabb"))
    baseline = compare(train, dev=train, test=held_out, metric="balanced-accuracy", **QUICK).baseline
    assert (baseline.label, baseline.dev_accuracy, baseline.test_accuracy) == ("b", 0.7, 0.2)
    assert baseline.test_score == 0.5


def test_ties_go_to_the_earliest_candidate_epoch_and_learner():
    X, y = np.tile([[1.0], [-1.0]], (20, 1)), [0, 1] * 20
    result = compare(X, y, learners=["averaged", "perceptron"], grid={"eta0": [0.5, 1, 2]}, **QUICK)
    learner = result.learners["perceptron"]
    assert (learner.dev_curve, learner.best_epoch, learner.best_params) == ((1, 1, 1, 1), 1, {"eta0": 0.5})
    assert result.finding.best == "averaged"


def test_the_test_rows_decide_nothing(splits):
    X, y = splits["test"]
    honest, scrambled = (compare(**splits | {"test": (X, labels)}, **QUICK) for labels in (y, (y + 1) % 3))
    assert honest.finding.best == scrambled.finding.best
    for first, second in zip(honest.learners.values(), scrambled.learners.values(), strict=True):
        assert (first.grid, first.best_epoch) == (second.grid, second.best_epoch)
        assert first.test_accuracy > second.test_accuracy


def test_threads_change_nothing(splits):
    one, three = (compare(splits["train"], repeats=2, threads=threads, **QUICK) for threads in (1, 3))
    assert one == three


def test_a_grid_in_lockstep_gives_the_same_as_one_by_one(splits, monkeypatch):
    given = {name: (sparse.csr_array(X), y % 2) for name, (X, y) in splits.items()}
    given |= {"learners": "perceptron,arow,margin,averaged,aggressive", **QUICK}
    calls = []
    together = compare(**given, progress=lambda *call: calls.append(call))
    assert {stage for stage, done, total in calls if done == total} == {"Cross-validating", "Training"}
    monkeypatch.setattr("mistakebound.learners.lockstep._MAX_WEIGHTS", 0)
    assert compare(**given) == together


def test_a_learners_results_do_not_depend_on_its_rivals(splits):
    alone = compare(**splits, learners="margin", **QUICK)
    assert alone.learners["margin"] == compare(**splits, **QUICK).learners["margin"]
    assert (alone.finding.runner_up, alone.finding.paired_test) == (None, None)


def test_repeats_are_the_runs_of_successive_seeds(files):
    given = {"dev": "dev", "test": "test", "folds": "folds", "learners": "perceptron", **QUICK}
    repeated = compare("train", repeats=3, seed=7, **given).learners["perceptron"]
    singles = [compare("train", seed=seed, **given).learners["perceptron"] for seed in (7, 8, 9)]
    assert repeated.runs == tuple(single.runs[0] for single in singles)
    assert len({run.dev_curve for run in repeated.runs}) == 3
    assert repeated.test_accuracy == pytest.approx(np.mean([single.test_accuracy for single in singles]))
    assert repeated.dev_curve == pytest.approx(np.mean([single.dev_curve for single in singles], axis=0))


@pytest.mark.parametrize("name", RECIPES)
def test_any_registered_learner_can_enter(splits, name):
    X, y = splits["train"]
    result = compare(X, y == 0, learners=[name], metric="auc", class_weight="balanced", **QUICK)
    assert result.learners[name].test_score > 0.6


def test_a_bare_parameter_goes_to_the_learners_that_tune_it(splits):
    result = compare(**splits, grid={"margin": np.array([2, 5]), "aggressive.margin": 7}, **QUICK)
    grids = {name: [point.params for point in learner.grid] for name, learner in result.learners.items()}
    assert grids["perceptron"] == [{"eta0": 1}, {"eta0": 0.1}, {"eta0": 0.01}]
    assert [params["margin"] for params in grids["margin"]] == [2, 5] * 3
    assert grids["aggressive"] == [{"margin": 7}]


def test_a_class_weight_equals_a_weight_on_that_classs_rows(splits):
    X, y = splits["train"]
    names = np.array(["x", "y", "z"])[y]
    by_class = compare(X, names, class_weight={"z": 5}, **QUICK)
    by_row = compare((X, names, np.where(y == 2, 5, 1)), **QUICK)
    assert [each.runs for each in by_class.learners.values()] == [
        each.runs for each in by_row.learners.values()
    ]
    assert by_class.learners["margin"].params["class_weight"] == {"z": 5}
    assert by_class.learners["margin"].runs != compare(X, names, **QUICK).learners["margin"].runs


def test_a_dataframe_equals_its_file(files):
    options = {"target": "bought", "drop": ["row id"], **QUICK}
    from_file, from_frame = compare("table.csv", **options), compare(pd.read_csv("table.csv"), **options)
    assert from_frame.learners == from_file.learners
    assert replace(from_frame.data, name="table.csv", splits=from_file.data.splits) == from_file.data
    assert from_frame.command.startswith("mistakebound.compare(train, cv_epochs=2, epochs=4, seed=0, drop=")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"learners": "perceptron,svm"}, "no learner 'svm'"),
        ({"learners": []}, "names no learner"),
        ({"metric": "recall"}, "Unknown metric 'recall'"),
        ({"grid": {"rate": [1]}}, "cannot set 'rate'.*eta0"),
        ({"grid": {"max_iter": [1]}}, "cannot set 'max_iter'"),
        ({"grid": {"fit_intercept": [False]}}, "cannot set 'fit_intercept'.*`fit_intercept=False`"),
        ({"grid": {"arow.r": [1]}}, "names 'arow'"),
        ({"grid": {"eta0": []}}, "no value for 'eta0'"),
        ({"grid": {"eta0": [-1]}}, "eta0"),
        ({"grid": {"margin": {"eta0": [1]}}}, "'margin.PARAMETER'"),
        ({"folds": 1}, "from 2"),
        ({"folds": 1000}, r"training rows \(144\)"),
        ({"folds": "nowhere"}, "nowhere is neither"),
        ({"epochs": 0}, "`epochs`"),
        ({"repeats": 1.5}, "`repeats`"),
        ({"repeats": 10**12}, "past the limit"),
        ({"threads": 0}, "`threads`"),
        ({"seed": -1}, "`seed`"),
        ({"scale": "minmax"}, "minmax"),
        ({"class_weight": {"cat": 2}}, "names 'cat'"),
        ({"positive": [0, 1, 2]}, "names every label"),
    ],
)
def test_a_bad_argument_is_named(splits, arguments, message):
    with pytest.raises(InputError, match=message):
        compare(splits["train"], **arguments)


def test_auc_refuses_a_fold_of_one_class(splits):
    X, y = splits["train"]
    held_out = (X, y == 0)
    with pytest.raises(InputError, match=r"the rows of fold \d all have the label 'False'"):
        compare(X, np.arange(240) < 3, dev=held_out, test=held_out, metric="auc")


def test_a_rare_class_is_pointed_out_until_it_is_weighted(splits, caplog):
    X, y = splits["train"]
    caplog.set_level("INFO", "mistakebound")
    compare(X, y == 0, **QUICK)
    compare(X, np.arange(240) < 20, class_weight="balanced", **QUICK)
    assert "`class_weight`" not in caplog.text
    compare(X, np.arange(240) < 20, **QUICK)
    assert "are 'True'. To find more of them, add `class_weight='balanced'` and `metric=" in caplog.text
