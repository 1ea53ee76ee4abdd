"""Small data for the experiments, in memory and in files."""

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, make_classification


@pytest.fixture(scope="session")
def splits():
    """Training, dev and test rows of three unequal classes that no line separates."""
    X, y = make_classification(
        400, 8, n_informative=5, n_classes=3, weights=[0.5, 0.3], flip_y=0.05, random_state=0
    )
    return {"train": (X[:240], y[:240]), "dev": (X[240:320], y[240:320]), "test": (X[320:], y[320:])}


@pytest.fixture
def files(splits, tmp_path, monkeypatch):
    """Works in a folder with LIBSVM files train, dev and test, the folds of train, and table.csv."""
    monkeypatch.chdir(tmp_path)
    for name, (X, y) in splits.items():
        dump_svmlight_file(X, y, name, zero_based=False)
    (tmp_path / "folds").mkdir()
    lines = (tmp_path / "train").read_text().splitlines(keepends=True)
    for number, fold in enumerate(np.array_split(lines, 3)):
        (tmp_path / "folds" / f"fold{number}").write_text("".join(fold))
    rows = [
        f"{i},{'yes' if label == 2 else 'no'},{1000 * x[0]:.1f},{x[1]:.3f},{'red' if x[2] > 0 else 'blue'}\n"
        for i, (x, label) in enumerate(zip(*splits["train"], strict=True))
    ]
    (tmp_path / "table.csv").write_text("row id,bought,income,age,colour\n" + "".join(rows))
    return tmp_path


@pytest.fixture
def without_reports(monkeypatch):
    """Spares a command the seconds that its figures and PDF take. It still writes results.json."""
    monkeypatch.setattr("mistakebound.report.write.write_document", lambda document, folder: None)
    monkeypatch.setattr("mistakebound.report.write.describe", lambda result: None)
