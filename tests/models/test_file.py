import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from learner_table import make_learner
from models.examples import calibrated, loans, model_of, points
from models.make_format_files import best_scores
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier

from mistakebound import PassiveAggressive, Perceptron, load, save
from mistakebound.data.options import ReadOptions
from mistakebound.errors import InputError
from mistakebound.learners.recipes import RECIPES
from mistakebound.models import container
from mistakebound.tasks.options import Settings
from mistakebound.tasks.record import Position, Record

KEPT = sorted(Path(__file__).parent.glob("format-*/*.model"))
TAGGERS = [kept for kept in KEPT if kept.stem.startswith("tagger")]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.model"


@pytest.fixture
def content(path):
    save(Perceptron().fit(*points()), path)
    return path.read_bytes()


def reloaded(model, path):
    save(model, path)
    return load(path)


def saved_bytes(model, path):
    save(model, path)
    return path.read_bytes()


@pytest.mark.parametrize("name", RECIPES)
def test_saving_between_epochs_changes_no_byte(name, path):
    X, y = points(n_classes=2 if name == "winnow" else 3)
    model = make_learner(name, {"max_iter": 1, "warm_start": True}).fit(X, y)
    loaded = reloaded(model, path)
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    assert saved_bytes(loaded.fit(X, y), path) == saved_bytes(model.fit(X, y), path)


@pytest.mark.parametrize("labels", [["no", "sí"], [-1, 1], [False, True], [1.0, 2.0], ["007", "7"]])
def test_labels_and_class_weights_keep_their_type(labels, path):
    X, y = points()
    model = PassiveAggressive(C=np.inf, class_weight={labels[1]: 3}).fit(X, np.array(labels)[y])
    loaded = reloaded(model, path)
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert loaded.get_params() == model.get_params()


def test_an_estimator_keeps_its_column_names(path):
    X, y = points()
    model = Perceptron().fit(pd.DataFrame(X, columns=list("abcd")), y)
    assert reloaded(model, path).feature_names_in_.tolist() == list("abcd")


def test_a_table_model_comes_back_whole(path):
    model = model_of(loans(notes=True), options=ReadOptions(kinds={"note": "text"}))
    model = calibrated(model, loans(seed=1, notes=True), threshold=0.3)
    model._parts().record = record = Record(settings=Settings(epochs=3), position=Position(2, 17))
    loaded, rows = reloaded(model, path), loans(seed=2, notes=True)
    assert_array_equal(loaded.predict_proba(rows), model.predict_proba(rows))
    assert_array_equal(loaded.predict(rows), model.predict(rows))
    assert loaded._parts().record == record
    assert saved_bytes(loaded, path) == saved_bytes(model, path)


@pytest.mark.parametrize("scale", ["none", "standard", "maxabs"])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_a_matrix_model_comes_back_whole(scale, storage, path):
    X, y = points()
    model = model_of((storage(100 * X + 7), y), scale=scale)
    assert_array_equal(reloaded(model, path).decision_function(X), model.decision_function(X))


@pytest.mark.parametrize("kept", TAGGERS, ids=lambda kept: f"{kept.parent.name}/{kept.stem}")
def test_kept_taggers_give_their_answers_and_train_further(kept):
    tagger, expected = load(kept), json.loads(kept.with_suffix(".json").read_text())
    rows = [[tuple(token) if isinstance(token, list) else token for token in row] for row in expected["rows"]]
    assert tagger.predict(rows) == expected["labels"]
    assert_allclose(best_scores(tagger, rows), expected["scores"], atol=1e-4)
    assert_allclose(
        best_scores(tagger.partial_fit(rows, expected["y"]), rows), expected["further"], atol=1e-4
    )


@pytest.mark.parametrize(
    "kept", sorted({*KEPT} - {*TAGGERS}), ids=lambda kept: f"{kept.parent.name}/{kept.stem}"
)
def test_files_of_every_format_version_give_their_answers(kept):
    model, expected = load(kept), json.loads(kept.with_suffix(".json").read_text())
    rows = expected["rows"]
    if kept.stem != "regression":  # Its answers are its scores.
        assert model.predict(rows).tolist() == expected["labels"]
    scores = model.decision_function(rows)
    rounding = 1e-6 if scores.dtype == np.float32 else 0  # It follows the order of a sum.
    if kept.stem == "regression":  # Its sums are in float32 too, and then scaled to the target.
        rounding = 1e-6 * abs(scores).max()
    assert_allclose(scores, expected["scores"], atol=1e-9 + rounding)
    if "probabilities" in expected:
        assert_allclose(model.predict_proba(rows), expected["probabilities"], atol=1e-9 + rounding)
    if "further" in expected:
        further = model.partial_fit(rows, expected["y"]).decision_function(rows)
        assert_allclose(further, expected["further"], atol=rounding)


def test_the_current_format_has_a_kept_file_for_every_learner():
    current = {kept.stem for kept in KEPT if kept.parent.name == f"format-{container.FORMAT_VERSION}"}
    assert current >= {*RECIPES, "table", "tagger"}


def test_safetensors_reads_the_file(path):
    model = Perceptron().fit(*points(n_classes=3))
    save(model, path)
    with safe_open(path, "numpy") as file:
        assert json.loads(file.metadata()["mistakebound"])["format_version"] == container.FORMAT_VERSION
        assert_array_equal(file.get_tensor("estimator.weights"), np.c_[model.coef_, model.intercept_])


def test_arrays_in_any_layout_come_back_the_same(path):
    square = np.arange(12.0).reshape(3, 4)
    arrays = {"fortran": np.asfortranarray(square), "sliced": square[:, ::2], "empty": square[:0]}
    container.write_container(path, {}, arrays)
    for name, array in container.read_container(path)[1].items():
        assert_array_equal(array, arrays[name], strict=True)


def test_every_truncation_is_called_one(content, path):
    for size in (0, *range(3, len(content))):
        path.write_bytes(content[:size])
        with pytest.raises(InputError, match="is truncated"):
            load(path)


def test_every_altered_byte_is_refused(content, path):
    for place in range(len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        with pytest.raises(InputError, match=r"saved\.model"):
            load(path)


@pytest.mark.parametrize("edit", [lambda old: old[:-1] + b"x", lambda old: old + b"x"], ids=["last", "added"])
def test_an_altered_file_is_called_altered(content, path, edit):
    path.write_bytes(edit(content))
    with pytest.raises(InputError, match=r"altered or damaged .* checksum"):
        load(path)


def test_a_newer_format_asks_for_an_upgrade(content, path):
    path.write_bytes(content.replace(rb"format_version\":3", rb"format_version\":4"))
    with pytest.raises(InputError, match=r"newer model format \(version 4.* Upgrade"):
        load(path)


@pytest.mark.parametrize(
    "foreign",
    [b"age,job\n1,vet\n", pickle.dumps(RidgeClassifier()), safetensors.numpy.save({"w": np.ones(3)})],
    ids=["csv", "pickle", "safetensors"],
)
def test_a_foreign_file_is_called_foreign(foreign, path):
    path.write_bytes(foreign)
    with pytest.raises(InputError, match="not a mistakebound model file"):
        load(path)


@pytest.mark.parametrize("change", [{"estimator": "collections.Counter"}, {"n_features": 1000}])
def test_a_sound_checksum_admits_neither_another_class_nor_other_sizes(content, path, change):
    description, arrays = container.read_container(path)
    description["estimator"] |= change
    container.write_container(path, description, arrays)
    with pytest.raises(InputError, match="holds no model that this release can read"):
        load(path)


def test_a_header_too_large_to_read_back_is_not_written(content, path, monkeypatch):
    monkeypatch.setattr(container, "MAX_TEXT_BYTES", 100)
    with pytest.raises(InputError, match="pass the limit"):
        save(model_of(points()), path)
    assert path.read_bytes() == content


def test_only_our_own_fitted_models_are_saved(path):
    with pytest.raises(NotFittedError):
        save(Perceptron(), path)
    with pytest.raises(TypeError, match="not RidgeClassifier"):
        save(RidgeClassifier().fit(*points()), path)
    assert not path.exists()
