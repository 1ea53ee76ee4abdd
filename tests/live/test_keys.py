"""What a model from nothing makes of its rows' keys and values."""

import json
import sys
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from live.events import state, taught

from mistakebound import Model, evaluate, inspect, load, save, train


def later_accuracy(rows, labels, model=None):
    """Of the second half of the rows, each predicted before it is learnt."""
    model, hits = model or Model(), []
    for row, label in zip(rows, labels, strict=True):
        hits.append(model.predict_one(row) == label)
        model.learn_one(row, label)
    return np.mean(hits[len(hits) // 2 :])


def normal(n, seed=0):
    return np.random.default_rng(seed).normal(size=n).tolist()


@pytest.mark.parametrize(
    "first",
    [[999_999_999], [0.1, -0.3, 1.2, 0.7, 999_999_999], [0] * 500 + [999_999_999], [1, 1e9, 2, -1e12, 3]],
    ids=["first", "fifth", "after zeros", "two"],
)
def test_a_wild_value_among_the_first_does_not_flatten_its_key(first):
    x = normal(400)
    model = taught(Model(), [{"x": value} for value in first], [k % 2 == 0 for k in range(len(first))])
    assert later_accuracy([{"x": value} for value in x], [value > 0 for value in x], model) > 0.9


def test_wild_values_that_keep_coming_do_not_flatten_a_key_but_a_new_level_is_followed():
    x = np.array(normal(3_000))
    wild = np.where(np.arange(len(x)) % 50 == 49, 9_999, x)
    model = Model().partial_fit({"x": wild}, x > 0)
    model.partial_fit({"x": x[:20]}, x[:20] > 0)
    assert model.score({"x": x}, x > 0) > 0.9
    model = Model().partial_fit({"x": x[:200] / 1_000}, x[:200] > 0)
    assert later_accuracy([{"x": value} for value in x[:600]], (x[:600] > 0).tolist(), model) > 0.9


@pytest.mark.parametrize("word", ["unknown", "pending"])
@pytest.mark.parametrize("spell", [float, str])
def test_a_first_word_does_not_make_categories_of_the_numbers_after_it(word, spell):
    x = normal(400)
    rows = [{"amount": word}] + [{"amount": spell(round(300 + 100 * value, 2))} for value in x]
    assert later_accuracy(rows, [True] + [value > 0 for value in x]) > 0.9


@pytest.mark.parametrize(
    "codes",
    [
        ["1091", "2204", "7702", "3044EW"],
        [1091, 2204, 7702, "SW1A 1AA"],
        ["30301", "60601", "94110", "02134"],
    ],
)
def test_codes_that_begin_like_numbers_are_categories(codes):
    places = [0, 1, 2] * 10 + [0, 1, 2, 3] * 50
    assert later_accuracy([{"area": codes[k]} for k in places], [k % 2 for k in places]) > 0.98


def test_a_word_among_numbers_is_refused_once_they_are_settled():
    model = taught(Model(), [{"age": str(age)} for age in range(20, 40)], [0, 1] * 10)
    with pytest.raises(ValueError, match="number column 'age'"):
        model.learn_one({"age": "many"}, 1)


def test_lengths_of_time_and_vectors_are_numbers():
    x = normal(300)
    labels = [value > 0 for value in x]
    assert later_accuracy([{"wait": timedelta(minutes=60 + 10 * value)} for value in x], labels) > 0.9
    rows = [{"e": [other, value]} for value, other in zip(x, normal(300, 1), strict=True)]
    model = Model()
    assert later_accuracy(rows, labels, model) > 0.9
    assert model.predict(rows).tolist() == [model.predict_one(row) for row in rows]


@pytest.mark.parametrize("first", [{"t": 0.5}, {"t": 0.5, "T": 0.5}])
def test_t_and_capital_t_are_two_keys_but_a_respelled_name_is_one(first):
    x, noise = normal(300), normal(300, 1)
    rows = [first] + [{"t": other, "T": value} for value, other in zip(x, noise, strict=True)]
    assert later_accuracy(rows, [True] + [value > 0 for value in x]) > 0.9
    model = taught(Model(), [{"Unit Price": 1.5}, {"unit_price": 2.5}], "ab")
    assert list(inspect(model)["columns"]) == ["Unit Price"]


def bags(n, n_words=2_400):
    """The words that tell the label first come after 1,200 others."""
    rng, half = np.random.default_rng(0), n_words // 2
    rows, labels = [{f"w{k}": 1 for k in range(start, start + 100)} for start in range(0, half, 100)], []
    labels += [0, 1] * (len(rows) // 2)
    for label in rng.integers(2, size=n).tolist():
        words = [*rng.integers(half, size=3), *(half + 2 * rng.integers(20, size=3) + label)]
        rows.append({f"w{word}": int(rng.integers(1, 3)) for word in words})
        labels.append(label)
    return rows, labels


@pytest.mark.parametrize("most_keys", [20_000, 500])
def test_keys_after_the_first_thousand_count(most_keys, monkeypatch, tmp_path):
    if most_keys < 20_000:
        monkeypatch.setattr("mistakebound.features.running.reader.MAX_KEYS", most_keys)
    rows, labels = bags(400)
    model = Model()
    assert later_accuracy(rows, labels, model) > 0.9
    assert len(inspect(model)["columns"]) <= most_keys
    save(model, path := tmp_path / "m")
    assert load(path).predict(rows).tolist() == [model.predict_one(row) for row in rows]
    lines = [json.dumps(row | {"y": label}) for row, label in zip(rows[-50:], labels[-50:], strict=True)]
    (file := tmp_path / "rows.jsonl").write_text("\n".join(lines))
    assert evaluate(path, file, target="y")["accuracy"] == model.score(rows[-50:], labels[-50:])


def test_a_file_of_over_a_thousand_columns_is_learnt(cli, tmp_path):
    X = np.zeros((120, 1_100), int)
    X[:, -1] = np.arange(len(X)) % 2
    pd.DataFrame(X).add_prefix("c").assign(label=X[:, -1]).to_csv(file := tmp_path / "wide.csv", index=False)
    assert json.loads(cli("stream", file, "--json").out)["accuracy"] > 0.9


def lines_run(work):
    lines = []

    def hook(frame, event, argument):
        lines.append(event)
        return hook

    usual = sys.gettrace()
    sys.settrace(hook)
    try:
        work()
    finally:
        sys.settrace(usual)
    return len(lines)


def test_a_row_costs_what_it_holds():
    def cost(n_keys):
        model, row = Model(auto=True), {"k0": 1.5, "k1": "a"}
        taught(model, [row | {f"k{k}": 0.5 for k in range(2, n_keys)}, *[row] * 9], [0, 1] * 5)
        return lines_run(lambda: (model.predict_one(row), model.learn_one(row, 0)))

    assert cost(999) < 1.5 * cost(3)


def test_a_value_that_few_rows_held_is_not_spelled(tmp_path):
    rows = [
        {
            "mail": f"person{k}@example.org",
            "note": f"card {7_000 + k}0001 again {7_000 + k}0001",
            "plan": "gold",
        }
        for k in range(40)
    ]
    model = taught(Model(), rows[:4] * 3 + rows, [0, 1] * 26)
    saved = state(model, tmp_path) + json.dumps(inspect(model, top=1_000)).encode()
    assert (b"@example" in saved, b"70010001" in saved, b"plan=gold" in saved) == (False, False, True)
    assert "mail=person1@example.org" in dict(model.explain(rows[1], top=100))
    model.learn_one(rows[1], 1)
    assert b"mail=person1@example.org" in state(model, tmp_path)


@pytest.mark.parametrize("make", [Model, lambda *data: train(*data, learner="pa")], ids=["new", "trained"])
def test_a_key_that_is_renamed_on_every_row_is_pointed_out_once(make, caplog):
    rows, labels = (
        [{"age": x, "size": y} for x, y in zip(normal(60), normal(60, 1), strict=True)],
        [0, 1] * 30,
    )
    model = taught(Model(), rows, labels) if make is Model else make(rows, labels)
    caplog.clear()
    for k, row in enumerate(rows * 2):
        model.predict_one({"size": 1.0, "extra": 1} | (row if k % 4 == 0 else {}))
    assert not caplog.messages
    for row in rows * 2:
        model.predict_one({"years": row["age"], "size": row["size"]})
    (message,) = caplog.messages
    assert "'age'" in message
    assert "'years'" in message
