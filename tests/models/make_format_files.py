"""Writes a model file of each kind in the current format, with the answers that it must always give.

Run it once for each new format version: `PYTHONPATH=tests python -m models.make_format_files`.
The files of a released version are never written again.
"""

import copy
import json
from pathlib import Path

from learner_table import make_learner
from models.examples import calibrated, loans, model_of, points
from scipy import sparse

from mistakebound import Model, Tagger, save, train
from mistakebound.data.options import ReadOptions
from mistakebound.features import encoding
from mistakebound.learners.recipes import RECIPES
from mistakebound.models.container import FORMAT_VERSION


def answers(model, rows):
    return {
        "rows": rows,
        "labels": model.predict(rows).tolist(),
        "scores": model.decision_function(rows).tolist(),
    }


def estimators():
    for name in RECIPES:
        n_classes = 2 if name in ("perceptron", "winnow") else 3
        model = make_learner(name).fit(*points(24, n_classes))
        rows, y = (part.tolist() for part in points(6, n_classes, seed=1))
        further = copy.deepcopy(model).partial_fit(rows, y)
        yield (
            name,
            model,
            answers(model, rows) | {"y": y, "further": further.decision_function(rows).tolist()},
        )


def models():
    X, y = points()
    model = model_of((sparse.csr_matrix(X * [1, 10, 100, 1000] + 5), y))
    yield "scaled", model, answers(model, X[:6].tolist())

    encoding.HASH_BITS = 8  # keeps the file small
    model = model_of(loans(notes=True), options=ReadOptions(kinds={"note": "text"}))
    model = calibrated(model, loans(seed=1, notes=True), threshold=0.3)
    rows = json.loads(loans(12, seed=2, notes=True).to_json(orient="records"))
    yield "table", model, answers(model, rows) | {"probabilities": model.predict_proba(rows).tolist()}

    model = train(loans(notes=True), auto=True, tiles=12, kinds={"note": "text"}, hash_bits=8)
    yield "auto", model, answers(model, rows) | {"probabilities": model.predict_proba(rows).tolist()}

    model = train(loans(notes=True, outcomes=("no", "late", "yes")), tiles=12, hash_bits=8)
    model.partial_fit(rows, ["no", "late", "yes"] * 4)
    yield "adapted", model, answers(model, rows) | {"probabilities": model.predict_proba(rows).tolist()}

    model = train(loans().dropna(), target="income", drop="outcome", tiles=12, hash_bits=8)
    yield "regression", model, answers(model, rows)

    table = loans(notes=True)
    labels = [
        [outcome, job or "idle"]
        for outcome, job in zip(table.pop("outcome"), table["job"].fillna(""), strict=True)
    ]
    model = train(table, labels, tiles=0, hash_bits=8)
    yield (
        "several-labels",
        model,
        answers(model, rows) | {"probabilities": model.predict_proba(rows).tolist()},
    )

    model = Model(auto=True).partial_fit(rows, ["no", "yes", "yes"] * 4)
    yield "live", model, answers(model, rows) | {"probabilities": model.predict_proba(rows).tolist()}


def best_scores(tagger, rows):
    return [score for ranked in tagger.predict_n_best(rows, 3) for _, score in ranked]


def taggers():
    words = [["Émile", "McCoy-22", "won"], ["in", "Łódź", "Ada", "sang", "."], ["Łódź", "won"]]
    y = [["B-PER", "I-PER", "O"], ["O", "B-LOC", "B-PER", "O", "O"], ["B-LOC", "O"]]
    for name, learner, token in [
        ("tagger", "arow", lambda word: (word, str(word.istitle()))),
        ("tagger-of-dicts", "averaged", lambda word: {"word": word, "length": len(word) / 4, "bias": True}),
    ]:
        rows = [list(map(token, sentence)) for sentence in words]
        model = Tagger(learner, max_iter=2).fit(rows, y)
        expected = {"rows": rows, "labels": model.predict(rows), "scores": best_scores(model, rows), "y": y}
        yield (
            name,
            model,
            expected | {"further": best_scores(copy.deepcopy(model).partial_fit(rows, y), rows)},
        )


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
    folder.mkdir(exist_ok=True)
    for name, model, expected in (*estimators(), *models(), *taggers()):
        save(model, folder / f"{name}.model")
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")
