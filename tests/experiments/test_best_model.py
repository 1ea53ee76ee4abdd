"""What `compare` gives besides its report: a model, the columns as read, and a table for notebooks."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file, make_classification

from mistakebound import compare, curves, evaluate, inspect, load, train
from mistakebound.errors import InputError

QUICK = {"folds": 2, "cv_epochs": 2, "epochs": 4}
X, Y = make_classification(500, 6, n_informative=4, n_classes=3, flip_y=0.2, random_state=0)
FRAME = pd.DataFrame(X, columns=list("abcdef")).assign(f=np.where(X[:, 5] > 0, "up", "down"), label=Y)


@pytest.mark.parametrize("options", [{}, {"tiles": 20, "scale": "maxabs"}])
@pytest.mark.parametrize("suffix", ["csv", "libsvm"])
def test_the_saved_model_is_the_model_that_was_tested(tmp_path, suffix, options):
    old, new, path = tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}", tmp_path / "model"
    for file, rows in ((old, slice(300)), (new, slice(300, None))):
        if suffix == "csv":
            FRAME[rows].to_csv(file, index=False)
        else:
            dump_svmlight_file(X[rows], Y[rows], str(file), zero_based=False)
    result = compare(
        old, test=new, model=path, learners="perceptron,margin", init_scale=0.5, **QUICK, **options
    )
    best = result.learners[result.finding.best]
    assert evaluate(path, new)["confusion"] == list(map(list, best.confusion))
    assert inspect(path)["settings"]["epochs"] == best.best_epoch
    assert train(new, from_=path, epochs=1, **options).estimator.n_iter_ == best.best_epoch + 1
    with pytest.raises(InputError, match="not made by train"):
        train(old, model=path, resume=True)


def test_the_command_says_how_it_read_the_columns_and_saves(cli, tmp_path):
    FRAME.to_csv(data := tmp_path / "a.csv", index=False)
    flags = ["--learners", "averaged", "--epochs", 1, "--drop", "e", "--out", tmp_path]
    done = cli("compare", data, *flags, "--model", tmp_path / "m")
    lines = [" ".join(line.split()) for line in done.err.splitlines()]
    assert {"f category, 2 values", "e not used", "label label"} <= set(lines)
    assert load(tmp_path / "m").classes_.tolist() == [0, 1, 2]
    assert cli("compare", data, *flags, "--model", data).status == 1
    assert len(pd.read_csv(data)) == len(FRAME)


def test_a_notebook_shows_tables_in_which_labels_stay_text():
    rows = FRAME.assign(label=np.where(Y == 0, "a", "<b>"))
    result = compare(rows, learners="averaged", **QUICK)
    html = result._repr_html_()
    assert html.count("<table>") == 2
    assert f">{result.learners['averaged'].test_accuracy:.2%}</td>" in html
    assert "&lt;b&gt;" in html
    assert "<b>" not in html
    assert "<table>" in curves(rows, epochs=1, mistake_epochs=1, sizes=2)._repr_html_()
