"""`--from`, and calibration under further training."""

import json
from pathlib import Path

import numpy as np
import pytest
from unsearched import train

from mistakebound import Perceptron, evaluate, inspect, load, load_libsvm, save


def test_the_average_restarts_unless_kept(ok, write_blobs):
    write_blobs("month", 5000, relabel=[0, 1])
    today = write_blobs("today", 500, seed=1, relabel=[1, 0])
    ok("train --no-auto month --model old")
    before = Path("old").read_bytes()
    said = ok("train today --from old --model new").err
    assert f"500 new rows, the old model has accuracy {evaluate('old', today)['accuracy']:.4f}" in said
    ok("train today --from old --model kept --keep-average")
    assert evaluate("new", today)["accuracy"] > 0.8 > 0.3 > evaluate("kept", today)["accuracy"]
    assert Path("old").read_bytes() == before


def test_one_more_epoch_equals_two(write_blobs):
    data = write_blobs("d", classes=3)
    options = {"params": {"decay": "epoch"}, "seed": 5}
    old = train(data, epochs=1, **options)
    new = train(data, from_=old, keep_average=True)
    np.testing.assert_array_equal(new.estimator.coef_, train(data, epochs=2, **options).estimator.coef_)
    assert old.estimator.n_iter_ == 1


def test_the_encoding_stays_and_grows(ok):
    Path("old.csv").write_text("size,colour,kind\n" + "1,red,a\n9,blue,b\n" * 12 + "5,red,a\n" * 8)
    Path("new.csv").write_text("kind,colour,size\n" + "c,green,5\na,red,1\nb,blue,9\n" * 20)
    ok("train --no-auto old.csv --model m")
    assert "New label from new.csv: 'c'" in ok("train new.csv --from m --model m").err
    assert ok("predict m new.csv").out.split() == ["c", "a", "b"] * 20
    # The old rows' mean and deviation still scale the number.
    model = load("m")
    scores = model.decision_function({"size": [5, 5 + 12**0.5], "colour": ["", ""]})
    np.testing.assert_allclose(
        scores - model.estimator.intercept_, [[0, 0, 0], model.estimator.coef_[:, 0]], atol=1e-9
    )


@pytest.mark.parametrize(
    "options",
    [
        "--learner averaged",
        "--param C=2",
        "--scale none",
        "--no-intercept",
        "--class-weight balanced",
        "--target a",
        "--drop a",
        "--id a",
        "--kind a=category",
        "--weight a",
        "--positive 1",
    ],
)
def test_flags_that_conflict_are_refused(ok, refused, write_blobs, options):
    write_blobs("d.csv")
    ok("train d.csv --model old --learner pa --drop b")
    message = refused("train d.csv --from old --model new", options)
    assert options.split()[0] in message
    assert "conflicts" in message


def test_flags_that_agree_may_be_repeated(ok, write_blobs):
    write_blobs("d.csv")
    flags = (
        "--learner aggressive --param margin=2 --target LABEL --drop b --class-weight 1=2 --scale standard"
    )
    ok("train --no-auto d.csv --model m", flags)
    ok("train d.csv --model m --from m --epochs 2", flags)
    assert load("m").estimator.n_iter_ == 12


def test_a_missing_weight_column_is_pointed_out(ok):
    Path("old.csv").write_text("x,w,label\n1,2,a\n9,1,b\n")
    Path("new.csv").write_text("x,label\n1,a\n9,b\n")
    ok("train --no-auto old.csv --model m --weight w")
    assert "weight column" not in ok("train old.csv --from m --model m").err
    assert "lacks the weight column 'w'" in ok("train new.csv --from m --model m").err


def test_respelled_labels_are_not_taken_for_new_ones(ok, refused, write_blobs):
    ok("train --no-auto", write_blobs("old.csv", relabel=["no", "yes"]), "--model m")
    message = refused("train", write_blobs("new.csv", relabel=["no", "yes."]), "--from m --model m")
    assert "'yes.' where training had 'yes'" in message


def test_a_bare_estimator_goes_on_as_warm_start_would(ok, write_blobs):
    X, y = load_libsvm(write_blobs("d", classes=3, relabel=[-5, 3, 10]))
    estimator = Perceptron(average=True, max_iter=2, class_weight={10: 4}, warm_start=True).fit(X, y)
    save(estimator, "old")
    assert evaluate("old", "d")["accuracy"] == estimator.score(X, y)
    assert inspect("old")["settings"]["learner"] == "averaged"
    ok("train d --from old --model new --keep-average")
    np.testing.assert_array_equal(load("new").estimator.coef_, estimator.fit(X, y).coef_)
    np.testing.assert_array_equal(np.array(ok("predict new d").out.split(), float), estimator.predict(X))


def test_a_bare_estimator_reads_a_table_of_numbers(ok, write_blobs):
    table = np.loadtxt(write_blobs("d.csv"), delimiter=",", skiprows=1)
    estimator = Perceptron().fit(table[:, :-1], table[:, -1].astype(int))
    save(estimator, "m")
    assert ok("predict m d.csv --drop label").out.split() == list(map(str, estimator.predict(table[:, :-1])))
    assert evaluate("m", "d.csv")["accuracy"] == estimator.score(table[:, :-1], table[:, -1])


def test_calibration_rows_are_never_learnt():
    # Each row has a feature of its own, so only rows that were learnt look predictable.
    y = np.arange(400) % 2
    model = train(np.eye(400), y, calibrate=True, scale="none", fit_intercept=False)
    assert np.count_nonzero(model.estimator.coef_) == 320
    np.testing.assert_allclose(model.predict_proba(np.eye(400)), 0.5, atol=0.05)


def test_calibration_ignores_class_weights():
    rng = np.random.default_rng(0)
    y = rng.random(5000) < 0.1
    X = rng.normal(size=(5000, 2)) + y[:, None]
    chances = train(X, y, calibrate=True, class_weight="balanced").predict_proba(X)
    assert chances[:, 1].mean() == pytest.approx(0.1, abs=0.02)


def test_too_few_rows_to_calibrate_are_refused(refused, write_blobs):
    assert "5 rows each" in refused("train --no-auto", write_blobs("d", 8), "--model m --calibrate")


def test_every_command_uses_the_threshold(ok, write_blobs):
    write_blobs("d", 600)
    ok("train --no-auto d --model m --calibrate --threshold 0.05")
    labels, _, chances = np.loadtxt(ok("predict m d --proba").out.splitlines(), delimiter=",").T
    assert ((chances > 0.05) & (chances < 0.5)).any()
    np.testing.assert_array_equal(labels, chances >= 0.05)
    assert np.sum(json.loads(ok("evaluate m d --json").out)["confusion"], axis=0)[1] == labels.sum()
    assert inspect("m")["settings"]["threshold"] == 0.05
    ok("train --no-auto d --model m --resume --threshold 0.9")
    assert load("m").threshold == 0.9


def test_further_training_refits_or_drops_the_calibration(ok, refused, write_blobs):
    write_blobs("d", 600)
    Path("noise").write_text("".join(f"{i % 2} 1:{i // 2 % 5}\n" for i in range(1000)))
    ok("train --no-auto d --model old --calibrate --threshold 0.3")
    ok("train noise --from old --model refitted")
    assert load("refitted").threshold == 0.3
    np.testing.assert_allclose(load("refitted").predict_proba("noise"), 0.5, atol=0.15)
    assert "dropped" in ok("train noise --from old --model dropped --no-calibrate").err
    assert "--calibrate" in refused("predict dropped d --proba")
