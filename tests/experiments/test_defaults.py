"""`compare` and `curves` read a table as `train` does, with no flag."""

import numpy as np
import pandas as pd
import pytest

from mistakebound import compare, curves

ROWS = 400


def ages(seed=0):
    rng = np.random.default_rng(seed)
    age = rng.uniform(20, 80, ROWS).round(1)
    noise = rng.normal(size=ROWS).round(2)
    return pd.DataFrame({"age": age, "noise": noise, "label": np.where(age > 50, "yes", "no")})


def dates():
    days = pd.Timestamp("2015-01-01") + pd.to_timedelta((ages().age * 40).round(), "D")
    return ages().assign(age=days.dt.strftime("%Y-%m-%d"))


def outliers():
    rows = ages()
    rows.loc[::100, "age"] = 999_999
    return rows


def letter_case():
    rows, is_odd = ages(), np.arange(ROWS) % 2 == 1
    label = rows.label.where(is_odd, rows.label.str.title())
    return rows.assign(age=np.where(rows.age > 50, "Old", "Young"), label=label)


def postcodes():
    place = np.random.default_rng(1).integers(20, size=ROWS)
    return pd.DataFrame({"depot": [f"0{2100 + k}" for k in place], "label": np.where(place % 2, "yes", "no")})


def label_first():
    return ages().assign(plan=np.tile(["a", "b"], ROWS // 2))[["label", "age", "plan"]]


def total():
    rows = ages().assign(label=(ages().age > 50).astype(int))
    rows.insert(0, "shop", np.tile(["north", "south"], ROWS // 2))
    rows.loc[ROWS] = ["Total", round(rows.age.sum(), 1), round(rows.noise.sum(), 2), rows.label.sum()]
    return rows


def scores(path, **options):
    """The test accuracy by `compare` and by `curves`, and the number of classes."""
    options |= {"learners": "averaged", "epochs": 5}
    compared = compare(path, folds=2, cv_epochs=1, grid={"eta0": 1}, **options)
    traced = curves(path, sizes=1, mistake_epochs=1, **options)
    accuracies = [compared.learners["averaged"].test_accuracy, traced.learners["averaged"].test_accuracy[-1]]
    return accuracies, len(compared.data.classes)


@pytest.mark.parametrize("table", [dates, outliers, letter_case, postcodes, label_first, total])
def test_an_awkward_table_is_learnt(tmp_path, table):
    table().to_csv(path := tmp_path / "rows.csv", index=False)
    accuracies, classes = scores(path)
    assert (min(accuracies) > 0.9, classes) == (True, 2)


@pytest.mark.parametrize("name", ["id", "customer_no", "Unnamed: 0"])
def test_a_counter_in_a_sorted_file_does_not_flatter(tmp_path, name):
    rows = ages().assign(label=["no"] * 200 + ["yes"] * 200)
    rows.insert(0, name, range(ROWS))
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    assert max(scores(path)[0]) < 0.7


def test_a_category_in_another_letter_case_is_the_same(tmp_path):
    rows = letter_case().assign(label=ages().label)
    rows.to_csv(old := tmp_path / "old.csv", index=False)
    rows.assign(age=rows.age.str.lower()).to_csv(new := tmp_path / "new.csv", index=False)
    assert min(scores(old, test=new)[0]) == 1
