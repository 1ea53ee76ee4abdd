import gzip
import json

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_iris, load_svmlight_file

PETS = "height,coat,kind\n10,long,cat\n20,short,cat\n30,short,dog\n25,long,dog\n"


def answer(cli, *arguments):
    outcome = cli(*arguments, "--json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


@pytest.fixture
def iris(tmp_path):
    X, y = load_iris(return_X_y=True)
    dump_svmlight_file(X, y, str(tmp_path / "iris"), zero_based=False)
    return tmp_path / "iris"


def test_a_formula_gets_a_threshold_unit(cli):
    found = answer(cli, "separable", "x1 ∨ ¬x2 ∨ x3")
    assert (found["separable"], found["weights"], found["bias"]) == (True, {"x1": 1, "x2": -1, "x3": 1}, 1)
    assert "x1 - x2 + x3 + 1 > 0" in cli("separable", "x1 ∨ ¬x2 ∨ x3").out


def test_a_formula_gets_a_witness(cli):
    found = answer(cli, "separable", "größe xor red")
    assert (found["separable"], found["weights"]) == (False, None)
    assert found["witness"]["negative"] == [
        {"point": {"größe": bit, "red": bit}, "weight": 0.5, "fraction": "1/2"} for bit in (0, 1)
    ]
    assert "größe" in cli("separable", "größe xor [red]").out


def test_a_formula_may_be_longer_than_any_file_name(cli):
    assert answer(cli, "separable", " | ".join(["a"] * 5000))["weights"] == {"a": 1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a & & b"], "column 5"),
        (["data/missing.csv"], "No such file"),
        (["missing", "--target", "y"], "no file named 'missing'"),
    ],
)
def test_errors_name_their_cause(cli, arguments, message):
    outcome = cli("separable", *arguments)
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err


def test_a_mistyped_file_name_is_not_silently_a_formula(cli):
    assert "no file named 'heart_scale'" in cli("separable", "heart_scale").err


def test_more_than_two_classes_need_positive(cli, iris):
    for command in ("separable", "bound"):
        outcome = cli(command, iris)
        assert outcome.status == 1
        assert "3 classes" in outcome.err
        assert "--positive" in outcome.err


def test_weights_apply_to_the_files_own_numbers(cli, iris):
    X, y = load_svmlight_file(iris)
    found = answer(cli, "separable", iris, "--positive", "0")
    weights = [found["weights"][f"feature {index}"] for index in (1, 2, 3, 4)]
    assert np.array_equal(X @ weights + found["bias"] > 0, y == 0)
    assert "labelled 0," in cli("separable", iris, "--positive", "0").out


def test_a_witness_counts_rows_from_one(cli, iris):
    X, y = load_svmlight_file(iris)
    witness, means = answer(cli, "separable", iris, "--positive", "2")["witness"], []
    for side in ("positive", "negative"):
        assert all((y[entry["row"] - 1] == 2) == (side == "positive") for entry in witness[side])
        means.append(sum(entry["weight"] * X[entry["row"] - 1].toarray() for entry in witness[side]))
    np.testing.assert_allclose(*means, rtol=1e-14)


@pytest.mark.parametrize(
    "saved",
    [
        PETS.encode(),
        gzip.compress(PETS.encode()),
        ("\ufeff" + PETS.replace(",", ";").replace("\n", "\r\n")).encode(),
    ],
    ids=["plain", "gzip", "spreadsheet"],
)
def test_a_table_is_encoded_as_for_training(cli, tmp_path, saved):
    path = tmp_path / ("pets.csv.gz" if saved[0] == 0x1F else "pets.csv")
    path.write_bytes(saved)
    found = answer(cli, "separable", path, "--target", "kind")
    assert (found["positive"], found["examples"]) == ("dog", 4)
    for line in PETS.splitlines()[1:]:
        height, coat, kind = line.split(",")
        score = found["weights"]["height"] * int(height) + found["weights"][f"coat={coat}"] + found["bias"]
        assert (score > 0) == (kind == "dog")
    assert not answer(cli, "separable", path, "--drop", "height")["separable"]


def test_bound_scales_a_table_unless_told_not_to(cli, tmp_path):
    (tmp_path / "pets.csv").write_text(PETS)
    raw = answer(cli, "bound", tmp_path / "pets.csv", "--scale", "none")
    assert raw["radius"] == pytest.approx((30**2 + 1 + 1) ** 0.5)
    assert answer(cli, "bound", tmp_path / "pets.csv")["bound"] < raw["bound"]


def test_bound_on_separable_data(cli, iris):
    found = answer(cli, "bound", iris, "--positive", "0")
    assert found["converged"]
    assert 0 < found["mistakes"] <= found["bound"] == pytest.approx((found["radius"] / found["margin"]) ** 2)
    through_origin = answer(cli, "bound", iris, "--positive", "0", "--no-intercept")
    assert through_origin["radius"] ** 2 == pytest.approx(found["radius"] ** 2 - 1)
    assert "still making mistakes" in cli("bound", iris, "--positive", "0", "--epochs", "1").out


def test_real_files_get_a_witness_and_a_bound_worth_having(cli, samples_folder, phishing_folder):
    for path in (samples_folder / "a1a.t", phishing_folder / "phishing.train"):
        assert answer(cli, "separable", path)["witness"]["exact"]
        found = answer(cli, "bound", path)
        assert found["margin"] is None
        assert found["mistakes"] <= found["bound"] < found["examples"] / 2
