"""Acting on a prediction: the best few labels, abstaining, explanations and thresholds."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from release import rows
from sklearn import metrics
from unsearched import train

from mistakebound import evaluate, inspect, load, save


def table(outcome):
    return list(csv.reader(outcome.out.splitlines()))


@pytest.mark.parametrize(("classes", "top"), [(2, 2), (5, 3), (3, 9)])
def test_top_gives_the_best_labels_with_their_scores_and_probabilities(ok, write_blobs, classes, top):
    model = train(write_blobs("d", classes=classes), model="m", calibrate=True)
    scores = model.decision_function("d")
    scores = scores if classes > 2 else np.c_[-scores, scores]
    best = np.argsort(-scores, axis=1)[:, :top]
    expected = [
        best,
        np.take_along_axis(scores, best, 1),
        np.take_along_axis(model.predict_proba("d"), best, 1),
    ]
    found = np.array(table(ok(f"predict m d --top {top} --scores --proba")), float)
    np.testing.assert_array_equal(found, np.hstack(expected))


def test_the_first_of_the_top_is_the_label_that_a_threshold_gives(ok, write_blobs):
    model = train(write_blobs("d"), model="m", calibrate=True, threshold=0.05)
    assert (model.predict("d") != model.classes_[(model.decision_function("d") > 0) * 1]).any()
    assert [line[0] for line in table(ok("predict m d --top 2"))] == model.predict("d").astype(str).tolist()


def test_min_proba_leaves_an_unsure_label_empty(ok, write_blobs):
    model = train(write_blobs("d", classes=4), model="m", calibrate=True)
    labels = model.predict("d")
    is_sure = model.predict_proba("d")[np.arange(300), labels.astype(int)] >= 0.8
    assert 0 < is_sure.mean() < 1
    expected = np.where(is_sure, labels, "").tolist()
    assert ok("predict m d --min-proba 0.8").out.splitlines() == expected
    assert table(ok("predict m d --min-proba 0.8 --top 2")) == [[label, ""] for label in expected]


@pytest.mark.parametrize(
    ("trained", "command", "cause"),
    [
        ("", "predict m d --min-proba 0.5", "Train it again with --calibrate"),
        ("--calibrate", "predict m d --min-proba 80", "from 0 to 1"),
        ("--learner voted", "predict m d --explain", "cannot be explained"),
        ("", "evaluate m d --threshold 0.5", "Train it again with --calibrate"),
        ("--calibrate", "evaluate m d --threshold 2", "below 1"),
        ("--calibrate", "evaluate m d --save", "--save goes with --threshold"),
    ],
)
def test_what_a_model_cannot_do_is_refused(ok, refused, write_blobs, trained, command, cause):
    ok("train --no-auto", write_blobs("d"), "--model m", trained)
    assert cause in refused(command)


def test_a_notice_gives_the_probability_at_which_a_weighted_label_turns(ok):
    x = np.random.default_rng(0).normal(size=3000) + 1.5 * (y := np.arange(3000) % 20 == 0)
    pd.DataFrame({"x": x, "y": np.where(y, "yes", "no")}).to_csv("d.csv", index=False)
    ok("train --no-auto d.csv --model m --class-weight balanced --calibrate")
    outcome = ok("predict m d.csv --proba")
    turn = float(outcome.err.split("turns to 'yes' at a probability of ")[1].split(",")[0])
    assert min(float(yes) for label, _, yes in table(outcome) if label == "yes") == pytest.approx(
        turn, abs=0.005
    )
    ok("evaluate m d.csv --threshold 0.5 --save")
    outcome = ok("predict m d.csv --proba")
    assert "turns" not in outcome.err
    assert all((label == "yes") == (float(yes) >= 0.5) for label, _, yes in table(outcome))


EXPLAINED = {
    "table": (rows.loans(200, outcomes="abc"), {}),
    "tiles": (rows.loans(200), {"tiles": 20, "learner": "arow"}),
    "hashed": (rows.visits(2000), {"epochs": 1}),
    "text": (rows.reviews(200), {"kinds": {"review": "text"}}),
    "n-grams": (
        rows.reviews(200),
        {"kinds": {"review": "text"}, "weighted_words": True, "char_ngrams": True},
    ),
}


@pytest.mark.parametrize("name", EXPLAINED)
def test_the_parts_of_an_explanation_add_up_to_the_score(name):
    records, options = EXPLAINED[name]
    model = train(pd.DataFrame(records), **options)
    for row in records[:5]:
        score, whole = model.decision_function([row]).max(), model.explain(row, top=1000)
        names, amounts = zip(*whole, strict=True)
        assert sum(amounts) == pytest.approx(score, rel=1e-4, abs=1e-5)
        assert list(amounts) == sorted(amounts, key=abs, reverse=True)
        assert not any("hashed" in each or "…" in each or each == "(the rest)" for each in names)
        assert model.explain(row, top=1) == [whole[0], ("(the rest)", pytest.approx(score - amounts[0]))]


def test_a_part_is_a_features_value_times_its_weight():
    X, y = rows.matrix(60)
    model = train(X, y > 0, scale="none")
    (weights,), (intercept,) = model.estimator.coef_, model.estimator.intercept_
    expected = {f"feature {j}": part for j, part in enumerate(weights * X[7])} | {"(intercept)": intercept}
    assert dict(model.explain(X[7])) == pytest.approx(expected)


def test_predict_explains_each_row_by_its_own_words(ok):
    texts = [f"the parcel {n} was {word} today" for n in range(20) for word in ("broken", "lovely")]
    model = train({"note": texts}, ["bad", "good"] * 20, model="m", kinds={"note": "text"}, char_ngrams=True)
    Path("new.csv").write_text("note\nit came: Broken!\nlovely parcel\n")
    (bad, against), (good, favour) = table(ok("predict m new.csv --explain"))
    assert (bad, good) == ("bad", "good")
    assert against.startswith("note: broken -")
    assert favour.startswith(f"note: lovely {model.explain('lovely parcel')[0][1]:+.4g}; ")


def test_a_suggested_threshold_is_the_best_and_gives_its_score(write_blobs):
    model = train(write_blobs("d.csv"), calibrate=True)
    test = pd.read_csv(write_blobs("test.csv", 400, seed=1))
    test = test[(test["label"] == 0) | (test.index % 4 == 0)]
    chances, best = model.predict_proba(test)[:, 1], evaluate(model, test)["best_thresholds"]
    scorers = metrics.accuracy_score, metrics.balanced_accuracy_score, metrics.f1_score
    assert best["f1"].pop("class") == "1"
    for (threshold, score), scorer in zip(map(dict.values, best.values()), scorers, strict=True):
        assert score == pytest.approx(scorer(test["label"], chances >= threshold))
        assert score == pytest.approx(max(scorer(test["label"], chances >= each) for each in chances))
    assert (
        evaluate(model, test, threshold=best["accuracy"]["threshold"])["accuracy"]
        == best["accuracy"]["score"]
    )
    assert model.threshold is None


def test_the_suggested_f1_is_the_rarer_class_s_and_an_absent_class_has_no_recall(ok, write_blobs):
    model = train(write_blobs("d.csv"), calibrate=True, model="m")
    test = pd.read_csv(write_blobs("test.csv", 400, seed=1))
    test = test[(test["label"] == 1) | (test.index % 4 == 0)]
    chances, best = model.predict_proba(test)[:, 1], evaluate(model, test)["best_thresholds"]["f1"]
    scores = [metrics.f1_score(test["label"] == 0, chances < each) for each in [best["threshold"], *chances]]
    assert best["score"] == pytest.approx(scores[0]) == max(scores)
    test.to_csv("test.csv", index=False)
    assert "f1 of 0" in ok("evaluate m test.csv").out
    test[test["label"] == 1].to_csv("test.csv", index=False)
    assert ["0", "0", "0.0000", "-"] in map(str.split, ok("evaluate m test.csv").out.splitlines())


@pytest.mark.parametrize("origin", ["auto", "live"])
def test_probabilities_from_elsewhere_and_their_threshold_last(ok, refused, write_blobs, origin):
    old = train(write_blobs("d.csv"), auto=origin == "auto")
    save(old.partial_fit("d.csv") if origin == "live" else old, "old")
    ok("evaluate old d.csv --threshold 0.3 --save")
    assert {"calibrate": True, "threshold": 0.3}.items() <= inspect("old")["settings"].items()
    refitted = train(write_blobs("many.csv", seed=1), from_="old")
    kept = train(write_blobs("few.csv", 30, seed=2), from_="old", model="kept")
    resumed = train("few.csv", resume=True, model="kept", epochs=12)
    assert refitted.threshold == kept.threshold == resumed.threshold == 0.3
    assert (
        refitted._parts().task.calibration.a
        != list(old._parts().task.calibration.a)
        == kept._parts().task.calibration.a
        == resumed._parts().task.calibration.a
    )
    assert train("few.csv", from_="old", calibrate=False)._parts().task.calibration is None
    assert "two classes" in refused("train", write_blobs("three.csv", 30, 3), "--from old --model m")


def test_a_column_that_a_whole_batch_of_dicts_lacks_is_pointed_out_once(caplog):
    model = train({"span": [1, 2, 8, 9], "coat": list("aabb")}, list("xxyy"))
    model.predict([{"coat": "a"}] * 5)
    model.predict([{"coat": "a"}] * 20 + [{"Span": 1}])
    assert "No row has" not in caplog.text
    model.predict([{"coat": "a"}] * 20)
    model.predict([{"coat": "b"}] * 20)
    assert caplog.text.count("No row has a key for 'span'") == 1


def test_a_threshold_is_saved_without_the_training_file(ok, write_blobs):
    data, test = write_blobs("d"), write_blobs("test", seed=1)
    train(data, model="whole", calibrate=True, threshold=0.2)
    model = train(data, model="m", calibrate=True)
    data.unlink()
    assert json.loads(ok("evaluate m test --threshold 0.2 --json").out) == evaluate("whole", test)
    assert load("m").threshold is None
    ok("evaluate m test --threshold 0.2 --save")
    model.threshold = 0.2
    save(model, "again")
    assert Path("m").read_bytes() == Path("again").read_bytes() == Path("whole").read_bytes()
    assert inspect("m")["settings"]["threshold"] == 0.2
    with pytest.raises(ValueError, match="below 1"):
        model.threshold = 20


@pytest.mark.usefixtures("small_memory")
@pytest.mark.parametrize("classes", [2, 6])
def test_evaluate_lists_the_most_confused_pairs_and_the_worst_errors(ok, write_blobs, monkeypatch, classes):
    model = train(write_blobs("d.csv", classes=classes), model="m")
    test = pd.read_csv(write_blobs("test.csv", 3000, classes, seed=1)).rename(index="k{}".format)
    test.to_csv("test.csv", index_label="key")
    scores, truth, predicted = model.decision_function(test), test["label"], model.predict(test).astype(int)
    leads = scores * (1 - 2 * truth) if classes == 2 else scores.max(axis=1) - scores[np.arange(3000), truth]
    monkeypatch.setattr("mistakebound.models.predictor.SCORES_AT_ONCE", 1000)
    result = evaluate("m", "test.csv", id="key")
    assert [list(error.values()) for error in result["worst_errors"]] == [
        [
            row + 1,
            f"k{row}",
            str(truth.iloc[row]),
            str(predicted[row]),
            pytest.approx(np.array(leads)[row]),
            None,
        ]
        for row in np.argsort(-np.array(leads))[:10]
    ]
    counts = test.assign(predicted=predicted)[truth != predicted].value_counts(["label", "predicted"])
    assert [pair["examples"] for pair in result["most_confused"]] == counts.tolist()[:10]
    for pair in result["most_confused"]:
        assert counts[int(pair["label"]), int(pair["predicted"])] == pair["examples"]
    assert result["worst_errors"][0]["id"] in ok("evaluate m test.csv --id key").out


@pytest.mark.parametrize(
    ("key", "cell"),
    [("=a", "'=a"), ("@a", "'@a"), ("+a", "'+a"), ("-a", "'-a"), ('a"', 'a"'), ("\a", "\\x07")],
)
def test_one_unusual_id_among_plain_ones_stays_text(ok, key, cell):
    pd.DataFrame({"key": ["k1", key], "x": [1, 9], "y": [0, 1]}).to_csv("d.csv", index=False)
    ok("train --no-auto d.csv --model m --id key")
    assert table(ok("predict m d.csv --id key")) == [["k1", "0"], [cell, "1"]]
