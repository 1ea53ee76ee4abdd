"""A category that few rows hold may be somebody's address, so a column of many values does not spell it."""

import json

import numpy as np
import pytest
from features.tables import by_number, table

from mistakebound import inspect, load, save, train
from mistakebound.errors import InputError
from mistakebound.features.encoding import learn_encoding
from mistakebound.features.options import FeatureOptions
from mistakebound.models.export import export_onnx

with_and_without_tiles = pytest.mark.parametrize("tiles", [0, 30])


def customers(people):
    """Each person has four rows, and the shop has five."""
    emails = [f"person{k}@secret.example" for k in people for _ in range(4)] + ["shop@open.example"] * 5
    labels = [["no", "yes"][k % 2] for k in people for _ in range(4)] + ["yes"] * 5
    return {"email": emails, "plan": ["basic"] * (len(emails) - 1) + ["gold"]}, labels


def trained(people, tiles):
    return train(*customers(people), learner="arow", tiles=tiles, kinds={"email": "category"})


def all_that_it_shows(model, path):
    save(model, path)
    return path.read_bytes().decode("latin-1") + json.dumps(inspect(path, top=10_000))


@with_and_without_tiles
@pytest.mark.parametrize("count", [25, 300, 1200])
def test_a_rare_value_is_not_spelled_but_counts_and_is_explained(count, tiles, tmp_path):
    shown = all_that_it_shows(trained(range(count), tiles), tmp_path / "m")
    assert "secret" not in shown
    assert "shop@open.example" in shown
    assert "gold" in shown
    model = load(tmp_path / "m")
    assert model.score(*customers(range(count))) > 0.99
    assert model.explain({"email": "person7@secret.example"})[0][0] == "email=person7@secret.example"


@with_and_without_tiles
@pytest.mark.parametrize("way", ["from", "learn_one"])
def test_a_column_that_grows_to_many_values_stops_spelling_the_rare_ones(way, tiles, tmp_path):
    assert "person1@secret" in all_that_it_shows(trained(range(6), tiles), tmp_path / "m")
    model, (rows, labels) = load(tmp_path / "m"), customers(range(6, 40))
    if way == "from":
        model = train(rows, labels, from_=model)
    else:
        for email, label in zip(rows["email"], labels, strict=True):
            model.learn_one({"email": email}, label)
    shown = all_that_it_shows(model, tmp_path / "m")
    assert "secret" not in shown
    assert "shop@open.example" in shown
    for person in ("person1@secret.example", "person39@secret.example"):
        assert dict(load(tmp_path / "m").explain({"email": person}))[f"email={person}"] > 0


def test_tiles_do_not_cut_at_a_rare_long_number():
    cards = np.random.default_rng(0).integers(4 * 10**15, 5 * 10**15, 200)
    knots = learn_encoding(table(card=cards), options=FeatureOptions(tiles=5)).blocks[-1].knots
    assert len(np.unique(knots)) > 190
    assert not np.isin(cards, knots).any()


def test_shards_agree_on_a_value_that_only_one_of_them_spells():
    first = learn_encoding(table(email=["a"]), sampled=True)
    few, many = table(email=["x1", "y"]), table(email=[f"x{k}" for k in range(99)])
    for one, other in ((few, many), (many, few)):
        merged = first.extended(one).merged(first.extended(other))
        assert {merged.feature_name(j) for j in range(merged.n_features)} == {"email=(a rare value)"}
        assert merged.n_features == 101
        assert len(np.unique([list(row) for row in by_number(merged, many)])) == 99


@with_and_without_tiles
def test_onnx_needs_every_spelling(tiles, tmp_path):
    export_onnx(trained(range(6), tiles)._parts(), tmp_path / "m.onnx")
    with pytest.raises(InputError, match="'email' has many values"):
        export_onnx(trained(range(99), tiles)._parts(), tmp_path / "m.onnx")
