"""Neither copies of rows nor drift flatter the score that the search or `compare` claims."""

import numpy as np
import pandas as pd
import pytest

from mistakebound import compare, curves, evaluate, inspect, train
from mistakebound.errors import InputError

QUICK = {"learners": "arow", "grid": {"r": 1}, "cv_epochs": 3, "epochs": 3, "folds": 3}


def noisy(count, seed=0):
    """No model gets much over 0.7."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(count, 5)).round(3), columns=list("abcde"))
    return rows.assign(label=np.where((rows.a > 0) ^ (rng.random(count) < 0.3), "yes", "no"))


def drifting(count=1200):
    """Each day has a label of its own, which tells nothing of later days."""
    rng, day = np.random.default_rng(0), np.arange(count) // 12
    dates = (pd.Timestamp("2021-01-01") + pd.to_timedelta(day, "D")).strftime("%Y-%m-%d")
    labels = rng.choice(["yes", "no"], count)[day]
    shops = [f"fair {number}" for number in day]
    return pd.DataFrame({"sold": dates, "shop": shops, "x": rng.normal(size=count).round(3), "label": labels})


def claimed(model):
    return inspect(model)["search"]


def test_copies_flatter_neither_the_search_nor_its_probabilities():
    model, new = train(pd.concat([noisy(400)] * 5)), noisy(2000, seed=1)
    accuracy = evaluate(model, new)["accuracy"]
    assert accuracy > 0.6
    assert claimed(model)["score"] < accuracy + 0.08
    assert model.predict_proba(new.drop(columns="label")).max(axis=1).mean() < accuracy + 0.08


def test_copies_beyond_the_searchs_sample_do_not_overfit_the_model(monkeypatch):
    monkeypatch.setattr("mistakebound.auto.trials.MOST_ROWS", 800)
    model, new = train(pd.concat([noisy(400)] * 60), tiles=100), noisy(2000, seed=1)
    accuracy = evaluate(model, new)["accuracy"]
    assert accuracy > 0.64
    assert model.predict_proba(new.drop(columns="label")).max(axis=1).mean() < accuracy + 0.06


def test_copies_do_not_flatter_compare():
    rows = pd.concat([noisy(300)] * 5)
    result = compare(rows, tiles=100, **QUICK)
    learner = result.learners["arow"]
    assert max(learner.cv_score, learner.dev_score, learner.test_score) < 0.8
    assert np.ptp(learner.test_score_interval) > 0.18  # as for 60 rows, not 300
    assert "Copies of a row (1,200 in all)" in result.data.notes[0]
    assert compare(rows, tiles=100, independent_rows=True, **QUICK).learners["arow"].test_score > 0.85


def test_a_table_of_a_few_categories_is_still_learnt_and_scored():
    city = np.random.default_rng(0).integers(12, size=600)
    rows = pd.DataFrame({"city": [f"c{k}" for k in city], "label": np.where(city % 3, "yes", "no")})
    assert claimed(train(rows))["score"] == 1
    assert compare(rows, **QUICK).learners["arow"].test_score == 1


@pytest.mark.parametrize("step", [1, -1])
def test_the_search_holds_out_the_newest_rows_and_then_learns_them(step):
    model = train(drifting()[::step])
    assert claimed(model)["score"] < 0.75
    assert claimed(model)["time"] == "sold"
    assert evaluate(model, drifting()[-240:])["accuracy"] > 0.9


def test_time_names_a_column_of_shuffled_rows(cli, tmp_path):
    drifting().sample(frac=1, random_state=0).to_csv(rows := tmp_path / "rows.csv", index=False)
    assert claimed(train(rows))["score"] > 0.9
    done = cli("train", rows, "--time", "sold", "--model", tmp_path / "m")
    assert claimed(tmp_path / "m")["score"] < 0.75
    assert "newest" in done.out + done.err
    with pytest.raises(InputError, match="`time` names 'shop'"):
        train(rows, time="shop")


def test_time_may_name_a_counter_that_is_no_feature():
    rows = drifting().drop(columns="sold").assign(id=range(1200)).sample(frac=1, random_state=0)
    assert claimed(train(rows, target="label", time="id"))["score"] < 0.75
    result = compare(rows, target="label", time="id", drop=["id"], **QUICK)
    assert (result.data.time, result.learners["arow"].test_score < 0.75) == ("id", True)


def test_experiments_test_on_the_newest_rows():
    result = compare(drifting(), **QUICK)
    learner = result.learners["arow"]
    assert max(learner.cv_score, learner.dev_score, learner.test_score) < 0.75
    assert result.data.time == "sold"
    assert "newest fifth" in result.data.notes[0]
    traced = curves(drifting(), learners="arow", epochs=2, mistake_epochs=1, sizes=1)
    assert traced.data.splits["test"] == result.data.splits["test"]


@pytest.mark.parametrize("rare", ["a", "z"])
def test_f1_is_that_of_the_rarer_class_in_the_search_and_in_compare(rare):
    rows = noisy(600)
    rows["label"] = np.where(rows.a + rows.b.to_numpy()[::-1] > 1.2, rare, "m")
    assert f"F1 of {rare}" in train(rows, metric="f1", tiles=0)._repr_html_()
    result = compare(rows, metric="f1", **QUICK)
    learner, code = result.learners["arow"], result.data.classes.index(rare)
    counts = np.array(learner.confusion)
    assert result.settings.f1_class == rare
    assert learner.test_score == pytest.approx(
        2 * counts[code, code] / (counts[code] + counts[:, code]).sum()
    )
    assert learner.test_score_interval[0] < learner.test_score < learner.test_score_interval[1]
    assert result.baseline.test_score == 0
