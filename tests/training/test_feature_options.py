"""The options that add features, on every way to a model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from features.tables import write_days, write_reviews
from training.test_resume import assert_resumes
from unsearched import train

from mistakebound import compare, curves, evaluate, inspect, load
from mistakebound.training.calibrating import held_out

TEXT = {"weighted_words": True, "char_ngrams": True, "kinds": {"review": "text"}}
FLAGS = "--weighted-words --char-ngrams --kind review=text"


def test_ngrams_learn_words_that_training_never_saw(ok):
    data, test = write_reviews("d.csv", 300), write_reviews("t.csv", 300, seed=1)
    ok("train --no-auto", data, "--model m", FLAGS)
    plain = train(data, kinds={"review": "text"})
    assert evaluate("m", test)["accuracy"] > 0.95 > 0.7 > evaluate(plain, test)["accuracy"]
    assert "review: …grea…" in ok("inspect m --top 1000").out


@pytest.mark.usefixtures("small_memory")
def test_a_stream_resumes_with_them():
    assert_resumes(write_reviews("d.csv", 3000), [1, 3], epochs=2, **TEXT)


def test_a_model_goes_on_with_its_own(ok, refused):
    ok("train --no-auto", write_reviews("d.csv", 300), "--model m", FLAGS)
    ok("train", write_reviews("e.csv", 300, seed=1), "--model n --from m")
    assert inspect("n")["columns"]["review"] == "text, weighted words, character n-grams"
    ok("train --no-auto d.csv --model plain --kind review=text")
    assert "--char-ngrams conflicts" in refused("train e.csv --model o --from plain --char-ngrams")


@pytest.mark.parametrize("experiment", [compare, curves])
def test_experiments_take_them(experiment):
    result = experiment(write_reviews("d.csv", 300), learners="averaged", epochs=3, **TEXT)
    learner = result.learners["averaged"]
    assert getattr(learner, "final", learner).test_accuracy > 0.9
    assert result.settings.features == {"weighted_words": True, "char_ngrams": True}
    assert "--char-ngrams --kind review=text --weighted-words" in result.command


def noisy_reviews(n, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    texts = [" ".join(f"w{k}" for k in rng.integers(8 * label, 60 + 8 * label, 6)) for label in y]
    return pd.DataFrame({"review": texts, "size": rng.normal(y / 2), "label": y})


@pytest.mark.parametrize("features", [TEXT, {"tiles": 20, "drop": ["review"]}])
def test_a_curve_by_size_owes_nothing_to_the_rows_it_leaves_out(features):
    rows, options = noisy_reviews(400, 0), {"test": noisy_reviews(500, 1), "shuffle": False, **features}
    curve, first_rows = (
        curves(rows[:n], learners="averaged", sizes=n // 100, epochs=2, mistake_epochs=2, **options)
        .learners["averaged"]
        .by_size.test_accuracy
        for n in (400, 200)
    )
    assert curve[:2] == first_rows


def test_a_curve_by_size_may_start_at_one_row():
    rows, test = noisy_reviews(12, 0), noisy_reviews(20, 1)
    result = curves(rows, test=test, learners="averaged", sizes=12, repeats=2, tiles=10, **TEXT)
    assert result.learners["averaged"].by_size.sizes == tuple(range(1, 13))


def test_they_owe_nothing_to_the_rows_that_probabilities_are_fitted_on():
    rows, options = noisy_reviews(300, 0), {"tiles": 20, "shuffle": False, "scale": "none", **TEXT}
    others = rows.drop(held_out(rows["label"].to_numpy(), 0, seed=0))
    calibrated, plain = train(rows, calibrate=True, **options), train(others, **options)
    assert np.array_equal(calibrated.decision_function(rows), plain.decision_function(rows))


def test_they_owe_nothing_to_the_labels_of_rows_of_weight_0():
    rows = noisy_reviews(300, 0).assign(w=np.arange(300) % 2)
    flipped = rows.assign(label=np.where(rows["w"], rows["label"], 1 - rows["label"]))
    a, b = (train(each, target="label", weight="w", tiles=20, **TEXT) for each in (rows, flipped))
    assert np.array_equal(a.decision_function(rows), b.decision_function(rows))


@pytest.mark.usefixtures("small_memory")
def test_weighted_text_uses_no_labels_where_a_stream_hides_the_held_out_rows():
    rows = noisy_reviews(3000, 0)
    rows.to_csv("d.csv", index=False)
    rows.assign(label=rows["label"].to_numpy()[::-1]).to_csv("e.csv", index=False)
    for calibrate in (True, False):
        a, b = (train(name, epochs=1, calibrate=calibrate, **TEXT) for name in ("d.csv", "e.csv"))
        assert (
            np.array_equal(a._parts().encoding.blocks[1].rarities, b._parts().encoding.blocks[1].rarities)
            == calibrate
        )


def test_the_same_seed_gives_the_same_file():
    for name in "ab":
        train(write_reviews("d.csv", 100), model=name, **TEXT)
    assert Path("a").read_bytes() == Path("b").read_bytes()


def test_emoji_are_learnt():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    faces = [["😞", ":("], ["😀", ":)"]]
    texts = [f"that was day {rng.integers(50)} of the trip {rng.choice(faces[k])}" for k in y]
    model = train({"text": texts[:100]}, y[:100], kinds={"text": "text"})
    assert (model.predict({"text": texts[100:]}) == y[100:]).mean() > 0.9


def test_hash_bits_apply_to_tables(ok):
    ok("train --no-auto", write_reviews("d.csv", 100), "--model m --hash-bits 9", FLAGS)
    ok("train d.csv --model n --from m --hash-bits 9")
    assert inspect("n")["features"] == 2 * 2**9


def test_a_dates_weekday_is_learnt(ok):
    ok("train --no-auto", write_days("d.csv", 0, 200), "--model m --kind day=date")
    assert evaluate("m", write_days("t.csv", 200, 100))["accuracy"] == 1
    assert inspect("m")["strongest"]["False"][0]["feature"] == "day on a Sunday"


@pytest.mark.parametrize("command", ["train", "stream"])
def test_later_dates_carry_the_trend_on(ok, command):
    ok("train --no-auto", write_days("d.csv", 0, 200), "--model m --kind day=date")
    ok(command, write_days("e.csv", 200, 100), "--model n --from m")
    assert evaluate("n", write_days("t.csv", 300, 100))["accuracy"] == 1
    old, new = (load(name)._parts().encoding.blocks[0] for name in "mn")
    assert (new.latest - old.latest, new.earliest) == (100 * 86_400, old.earliest)


@pytest.mark.usefixtures("small_memory")
def test_a_stream_of_dates_resumes():
    assert_resumes(write_days("d.csv", 0, 8000), [1, 3], epochs=2, kinds={"day": "date"})
    assert evaluate("m", "d.csv")["accuracy"] == 1
