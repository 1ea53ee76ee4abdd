"""What `train` learns, says and refuses."""

import gzip
import json
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from unsearched import train

from mistakebound import Perceptron, evaluate, inspect, load
from mistakebound.learners.recipes import RECIPES
from mistakebound.tasks.options import LEARNERS
from mistakebound.training import rows as row_course


def arrays(classes=3):
    rng = np.random.default_rng(0)
    return rng.normal(size=(200, 5)), rng.integers(classes, size=200)


def test_unscaled_training_is_the_estimators_fit():
    X, y = arrays()
    weights = np.arange(200) % 3 + 1.0
    model = train(X, y, sample_weight=weights, scale="none", epochs=3, seed=7, class_weight="balanced")
    plain = Perceptron(average=True, max_iter=3, random_state=7, class_weight="balanced").fit(X, y, weights)
    np.testing.assert_array_equal(model.estimator.coef_, plain.coef_)
    assert model.estimator.history_ == plain.history_


def test_short_steps_learn_what_one_step_does(monkeypatch):
    X, y = arrays()
    whole = train(X, y, sample_weight=y + 1, learner="pa")
    monkeypatch.setattr(row_course, "STEP_PRODUCTS", 500)
    stepped = train(X, y, sample_weight=y + 1, learner="pa")
    np.testing.assert_allclose(stepped.estimator.coef_, whole.estimator.coef_, atol=1e-9)


def test_python_and_the_command_write_the_same_file(ok, write_blobs):
    data = write_blobs("d.csv")
    ok("train d.csv --model a --learner pa --param C=0.1 --param average=true --epochs 2 --seed 3 --drop b")
    train(data, model="b", learner="pa", params={"C": 0.1, "average": True}, epochs=2, seed=3, drop=["b"])
    assert Path("a").read_bytes() == Path("b").read_bytes()


def test_a_frame_and_several_files_give_the_files_model(write_blobs):
    header, *rows = write_blobs("d.csv").read_text().splitlines(keepends=True)
    Path("1.csv").write_text(header + "".join(rows[:100]))
    Path("2.csv.gz").write_bytes(gzip.compress((header + "".join(rows[100:])).encode()))
    expected = train("d.csv").decision_function("d.csv")
    for data in (pd.read_csv("d.csv"), ["1.csv", "2.csv.gz"]):
        np.testing.assert_allclose(train(data).decision_function("d.csv"), expected)


@pytest.mark.parametrize("learner", RECIPES)
def test_every_learner_trains_by_name(ok, write_blobs, learner):
    write_blobs("d.csv")
    ok("train d.csv --model m --learner", learner)
    result = json.loads(ok("evaluate m d.csv --json").out)
    assert result["accuracy"] > result["baseline"] + 0.15
    assert json.loads(ok("inspect m --json").out)["settings"]["learner"] == learner
    assert learner in ok("inspect m").out


def test_the_help_lists_every_learner():
    assert sorted(LEARNERS.split(", ")) == sorted(RECIPES)


def test_flags_reach_the_estimator(ok, write_blobs):
    write_blobs("d", relabel=["+1", "-1"])
    flags = "--param decay=epoch --param eta0=.5 --no-intercept --no-shuffle --class-weight 1=3"
    ok("train --no-auto d --model m --epochs 2", flags)
    expected = Perceptron(
        average=True, decay="epoch", eta0=0.5, fit_intercept=False, shuffle=False, max_iter=2
    ).set_params(class_weight={1: 3.0})
    assert load("m").estimator.get_params() == expected.get_params()


def test_it_says_how_it_read_each_column_and_how_it_goes(ok):
    rows = [f"{i},{i % 7 / 2},{'xyz'[i % 3]},{i % 4},1,{'ny'[i % 2]}" for i in range(60)]
    Path("d.csv").write_text("\n".join(["key,size,colour,shop,w,sold", *rows]))
    said = ok("train --no-auto d.csv --model m --id key --kind shop=category --weight w").err
    words = " ".join(said.split())
    for fact in ("last column", "key not used", "size number", "colour category, 3", "shop category, 4"):
        assert fact in words
    assert "w weight sold label" in words
    assert f"Epoch 1/10: 60 rows, mistake rate {load('m').estimator.history_['mistakes'][0] / 60:.2%}" in said


def test_progress_reports_the_running_mistake_rate():
    calls = []
    model = train(*arrays(), epochs=2, progress=lambda *call: calls.append(call))
    rate = model.estimator.history_["mistakes"][1] / 200
    assert calls[-1] == ("Epoch 2/2", 1, 1, f"200 rows, mistake rate {rate:.2%}")


def test_idx_with_positive_labels(ok):
    labels = np.arange(90, dtype=np.uint8) % 3
    images = 255 * np.eye(4, dtype=np.uint8)[labels]
    Path("x-images-idx3-ubyte").write_bytes(struct.pack(">4I", 0x803, 90, 2, 2) + images.tobytes())
    Path("x-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, 90) + labels.tobytes())
    ok("train --no-auto x-images-idx3-ubyte --model m --positive 0,2")
    assert ok("predict m x-images-idx3-ubyte").out.split()[:3] == ["1", "-1", "1"]
    assert evaluate("m", "x-images-idx3-ubyte")["accuracy"] == 1


def test_early_stopping_keeps_the_epoch_that_fit_keeps():
    X, y = arrays()
    params = {"n_iter_no_change": 3}
    model = train(X[50:], y[50:], dev=(X[:50], y[:50]), params=params, epochs=99, scale="none")
    plain = Perceptron(average=True, max_iter=99, **params).fit(X[50:], y[50:], X_val=X[:50], y_val=y[:50])
    assert plain.n_iter_ < 99
    np.testing.assert_array_equal(model.estimator.coef_, plain.coef_)
    assert inspect(model)["history"]["val_accuracy"] == plain.history_["val_accuracy"][:-3]


def test_dev_accuracy_is_shown_for_the_epochs_that_had_it(ok, write_blobs):
    write_blobs("d")
    said = ok("train --no-auto d --model m --epochs 2 --dev", write_blobs("dev", seed=1)).err
    accuracy = f"{evaluate('m', 'dev')['accuracy']:.4f}"
    assert said.split("Epoch 2/2")[1].splitlines()[0].endswith(f"dev accuracy {accuracy}")
    ok("train d --model m --from m")
    assert accuracy in ok("inspect m").out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--learner svm", "no learner 'svm'"),
        ("--param C=1", "no parameter 'C'"),
        ("--param eta0=-1", "eta0"),
        ("--param eta0", "NAME=VALUE"),
        ("--param max_iter=3", "--epochs"),
        ("--param n_iter_no_change=2", "--dev"),
        ("--class-weight 7=2", "names '7'"),
        ("--class-weight 1=much", "'much'"),
        ("--scale log", "'log'"),
        ("--threshold 0.3", "--calibrate"),
        ("--threshold 0.3 --calibrate", "two classes"),
        ("--target a --task classify", "continuous"),
        ("--keep-average", "--from"),
        ("--resume", "no run to resume"),
        ("--model d.csv", "not overwritten"),
        ("--model nowhere/m", "nowhere"),
    ],
)
def test_bad_options_are_refused_before_training(refused, write_blobs, monkeypatch, options, cause):
    before = write_blobs("d.csv", classes=3).read_bytes()
    monkeypatch.delattr("mistakebound.learners.learner.Learner.learn")
    assert cause in refused("train --no-auto d.csv --model m", options)
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("1 1:2\n1 2:1\n", "Training needs two"),
        ("1 1:1\n-1 2:1 2:7\n", "d, line 2"),
        ("1 1:1\n+1 1:2.5e-013:4\n", "2.5e-013:4"),
        ("-1 1:1\n+1 3000000000:1\n", "--hash-bits"),
        ("".join(f"{label} 200000000:1\n" for label in range(5)), "limit"),
        ("".join(f"{label} 1:1\n" for label in range(10_001)), "continuous"),
    ],
    ids=range(7),
)
def test_bad_input_leaves_the_old_model(refused, text, cause):
    Path("d").write_text(text)
    train(*arrays(), model="m", epochs=1)
    old = Path("m").read_bytes()
    assert cause in refused("train --no-auto d --model m")
    assert Path("m").read_bytes() == old


def test_huge_indices_are_hashed_on_request(ok):
    Path("d").write_text("+1 3000000000:1\n-1 90000000000:1\n")
    ok("train --no-auto d --model m --hash-bits 10")
    assert ok("predict m d").out == "+1\n-1\n"


def test_only_its_own_kind_of_file_is_overwritten(ok, refused, write_blobs):
    write_blobs("d")
    before = write_blobs("keep.csv").read_bytes()
    for name in ("m", "m.onnx"):
        Path(name).touch()
    for _ in range(2):
        ok("train --no-auto d --model m")
        ok("export m m.onnx")
    assert "not overwritten" in refused("train --no-auto d --model keep.csv")
    assert "not overwritten" in refused("export m keep.csv")
    assert Path("keep.csv").read_bytes() == before


def test_training_outlasts_the_reader_of_its_notices(process, write_blobs):
    child = process("train --no-auto", write_blobs("d"), "--model m")
    child.stderr.close()
    assert child.stdout.read().startswith("Saved m")


def test_an_id_is_left_out_and_a_label_of_noise_is_pointed_out(ok):
    noise = np.random.default_rng(0).integers(2, size=400)
    rows = [f"{i},{i % 2},{i % 2},{'ab'[i % 2]},{label}" for i, label in enumerate(noise)]
    Path("d.csv").write_text("\n".join(["Customer ID,shop_id,x,kind,noise", *rows]))
    said = ok("train --no-auto d.csv --model m").err
    assert (said.count("not used: an ID"), "Is 'noise' the label?" in said) == (1, True)
    for options in ("--target noise", "--drop noise"):
        assert "Warning" not in ok("train --no-auto d.csv --model m --id 1", options).err


@pytest.mark.parametrize("form", [list, np.array, pd.Series])
def test_texts_with_their_labels(form):
    texts, y = form(["it is very good indeed", "it is very bad indeed"] * 9), ["up", "down"] * 9
    model = train(texts, y)
    assert model.predict(["so bad", "so good"]).tolist() == ["down", "up"]
    assert evaluate(model, texts, y)["accuracy"] == 1


def test_slips_in_the_call_are_named():
    with pytest.raises(TypeError, match=r"^train\(\) .* 'max_iter'"):
        train(*arrays(), max_iter=3)
    with pytest.raises(ValueError, match="target='sold'"):
        train({"x": [1, 2], "sold": [0, 1]}, "sold")
    with pytest.raises(ValueError, match="its own labels"):
        train(["a.csv"], [0, 1])


def test_a_stray_label_is_not_a_class_to_balance(ok):
    Path("d.csv").write_text("x,y\n" + "1,No\n9,Yes\n" * 50 + "1,N\n")
    said = ok("train --no-auto d.csv --model m").err
    assert "'N' occurs only once" in said
    assert "balanced" not in said


def test_dev_rows_may_be_skipped_too(ok, write_blobs):
    Path("dev").write_text(write_blobs("d").read_text() + "oops\n")
    assert "Skipped 1 bad row of dev" in ok("train --no-auto d --model m --dev dev --skip-bad 1").err
