"""Several labels for a row, from the file to the answers."""

import csv
import gzip
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score, log_loss, precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

from mistakebound import Model, evaluate, inspect, load, save, train

TOPICS = ("billing", "delivery", "login", "refund", "returns", "speed", "tax")


def tickets(n, seed=0, topics=TOPICS, noise=0.1):
    """Each label has a word, which a text may lack. A row has up to three labels."""
    random, texts, labels = np.random.default_rng(seed), [], []
    for _ in range(n):
        own = random.choice(topics, random.integers(min(4, len(topics) + 1)), replace=False).tolist()
        words = [f"{label}word" for label in own if random.random() >= noise]
        texts.append(" ".join(random.permutation([*words, *(f"w{k}" for k in random.integers(40, size=5))])))
        labels.append(own)
    return texts, labels


def write(name, texts, labels, separator="|"):
    lines = (f"{text},{separator.join(own)}\n" for text, own in zip(texts, labels, strict=True))
    Path(name).write_text("text,label\n" + "".join(lines))
    return name


@pytest.fixture(scope="module")
def trained():
    texts, labels = tickets(600)
    return train({"text": texts}, labels)


@pytest.fixture
def model(trained):
    save(trained, "m")
    return load("m")


def test_a_fasttext_file_needs_no_flag(ok):
    texts, labels = tickets(300)
    lines = (
        " ".join([*(f"__label__{k}" for k in own), text]) for text, own in zip(texts, labels, strict=True)
    )
    Path("tickets.train").write_text("\n".join(line for line in lines if "__label__" in line))
    assert "Micro-F1" in ok("train tickets.train --model m").out
    Path("new.txt").write_text("w1 taxword w2 loginword\nw1 w2 speedword w3\n")
    first, second = ok("predict m new.txt").out.splitlines()
    assert (set(first.split("|")), second) == ({"tax", "login"}, "speed")


def test_answers_are_the_labels_above_the_threshold_and_the_likeliest_is_first(model):
    texts, _ = tickets(200, seed=1)
    chances, names = model.predict_proba(texts), model.classes_
    assert chances.shape == (200, 7)
    for threshold in (model.threshold, 0.03, 0.97):
        model.threshold = threshold
        ranked = [[names[k] for k in np.argsort(-p, kind="stable") if p[k] >= threshold] for p in chances]
        assert model.predict(texts).tolist() == ranked
    labels, top = model.predict_top(texts, 3, proba=True)
    assert top.tolist() == np.sort(chances)[:, :-4:-1].tolist()
    assert labels[:, 0].tolist() == names[chances.argmax(axis=1)].tolist()
    assert model.predict_top(texts, 99).shape == (200, 7)


def test_the_top_labels_of_plain_classes():
    for names in (["a", "b"], ["a", "b", "c"]):
        model = train({"kind": names * 3}, names * 3, learner="pa")
        top = model.predict_top({"kind": names}, 3)
        assert top[:, 0].tolist() == names
        assert np.sort(top).tolist() == [names] * len(names)


def test_probabilities_match_how_often_a_label_is_right(model):
    texts, labels = tickets(2000, seed=2)
    truth, chances = MultiLabelBinarizer(classes=TOPICS).fit_transform(labels), model.predict_proba(texts)
    for rows in (chances < 0.1, chances > 0.5):
        assert truth[rows].mean() == pytest.approx(chances[rows].mean(), abs=0.03)
    assert log_loss(truth.ravel(), chances.ravel()) < 0.13


def test_the_metrics_equal_those_of_scikit_learn(model, caplog):
    texts, labels = tickets(300, seed=3, topics=(*TOPICS[1:], "new"))
    binarizer = MultiLabelBinarizer(classes=[*TOPICS, "new"]).fit([])
    truth, result = binarizer.transform(labels), evaluate(model, texts, labels)
    assert "never saw 'new'" in caplog.text
    given = binarizer.transform(model.predict(texts))
    for average in ("micro", "macro"):
        assert result[f"{average}_f1"] == pytest.approx(
            f1_score(truth, given, average=average, zero_division=0)
        )
    precision, recall, _, rows = precision_recall_fscore_support(truth, given, zero_division=0)
    assert result["classes"] == {
        name: pytest.approx({"examples": rows[k], "precision": precision[k], "recall": recall[k]})
        for k, name in enumerate(TOPICS)
    }
    first, five = (binarizer.transform(model.predict_top(texts, k)) for k in (1, 5))
    assert result["precision_at_1"] == (truth * first).sum() / 300 == model.score(texts, labels)
    assert result["recall_at_5"] == (truth * five).sum() / truth.sum()
    assert (result["examples"], result["unseen_labels"]) == (300, {"new": rows[-1]})
    best = result["best_thresholds"]["f1"]
    assert evaluate(model, texts, labels, threshold=best["threshold"])["micro_f1"] == pytest.approx(
        best["score"]
    )
    assert best["score"] >= result["micro_f1"] > 0.8


def test_the_commands(ok):
    ok("train", write("train.csv", *tickets(300), ";"), "--model m --label-separator ;")
    write("test.csv", ["w1 w2 w3 taxword loginword", "w1 w2 w3 w4 w5"], [["tax", "login"], []], ";")
    assert ok("predict m test.csv").out in ("tax;login\n\n", "login;tax\n\n")
    first, _ = csv.reader(io.StringIO(ok("predict m test.csv --top 2 --proba --explain").out))
    assert set(first[:2]) == {"tax", "login"}
    assert float(first[2]) >= float(first[3]) > 0.5
    assert first[4].startswith(f"text: {first[0]}word +")
    assert ok("predict m test.csv --top 2 --min-proba 0.5").out.splitlines()[1] == ","
    assert len(ok("predict m test.csv --proba").out.splitlines()[1].split(",")) == 1 + len(TOPICS)
    assert re.search(r"Micro-F1 +1.0000", ok("evaluate m test.csv --threshold 0.6 --save").out)
    assert json.loads(ok("evaluate m test.csv --json").out)["threshold"] == 0.6
    assert "Strongest for tax" in ok("inspect m").out


def test_inspect_gives_each_label_its_words(model):
    strongest = inspect(model)["strongest"]
    assert {name: words[0]["feature"] for name, words in strongest.items()} == {
        name: f"text: {name}word" for name in TOPICS
    }


def test_empty_and_repeated_labels_do_no_harm():
    texts, labels = tickets(100)
    untidy = [
        [*own, "", *own, *(label.upper() for label in own[: k % 7 == 0])] for k, own in enumerate(labels)
    ]
    clean, other = (train(write("rows.csv", texts, each), learner="arow") for each in (labels, untidy))
    assert clean.decision_function(texts).tolist() == other.decision_function(texts).tolist()


def test_numbers_as_features_and_labels():
    X = np.random.default_rng(0).normal(size=(400, 3))
    labels = [np.flatnonzero(row > 0.5).tolist() for row in X]
    for options in ({"auto": False}, {"learner": "arow", "tiles": 40, "calibrate": True}):
        model = train(X[:300], labels[:300], **options)
        assert evaluate(model, X[300:], labels[300:])["micro_f1"] > 0.85
        assert sorted(model.predict([[1.5, -1, 1.5]])[0]) == [0, 2]


def test_from_adds_labels_and_keeps_the_old(model):
    further = train(*tickets(150, seed=4, topics=("account", "tax")), from_=model)
    assert further.classes_.tolist() == [*TOPICS, "account"]
    assert further.predict(["w1 w2 w3 w4 accountword", "w1 w2 w3 w4 speedword"]).tolist() == [
        ["account"],
        ["speed"],
    ]


def test_a_resumed_run_equals_an_unbroken_one():
    rows = tickets(100)
    train(*rows, learner="arow", epochs=1, model="m")
    resumed, whole = train(*rows, epochs=3, model="m", resume=True), train(*rows, learner="arow", epochs=3)
    assert resumed.decision_function(rows[0]).tolist() == whole.decision_function(rows[0]).tolist()
    with pytest.raises(ValueError, match="has changed"):
        train(rows[0], rows[1][::-1], epochs=4, model="m", resume=True)


@pytest.mark.usefixtures("small_memory")
def test_input_past_memory_may_bring_labels_late():
    texts, labels = tickets(3000)
    for k in range(2000, 3000, 20):
        texts[k], labels[k] = f"{texts[k]} accountword", [*labels[k], "account"]
    Path("rows.csv.gz").write_bytes(gzip.compress(Path(write("rows.csv", texts, labels)).read_bytes()))
    model = train("rows.csv.gz", epochs=2)
    assert model.classes_.tolist() == [*TOPICS, "account"]  # The sample lacked it.
    assert model.predict(["w1 w2 w3 w4 accountword"]).tolist() == [["account"]]
    assert evaluate(model, *tickets(200, seed=5))["micro_f1"] > 0.85


def test_what_the_task_cannot_do_is_refused_by_name(refused, model):
    write("rows.csv", *tickets(50))
    assert "multilabel does not support export to ONNX" in refused("export m m.onnx")
    assert "multilabel does not support --class-weight" in refused(
        "train rows.csv --model n --task multilabel --class-weight balanced"
    )
    assert "no learner 'voted' for this task" in refused("train rows.csv --model n --learner voted")
    assert "multilabel does not support --cluster" in refused("train rows.csv --model n --cluster local")
    for command in ("compare", "curves"):
        assert "multilabel" in refused(command, "rows.csv")
    with pytest.raises(ValueError, match="'multilabel'` does not support intervals"):
        model.predict_interval(["w1"])
    with pytest.raises(ValueError, match="`calibrate=True`"):
        train("rows.csv", learner="arow").predict_proba(["w1"])
    with pytest.raises(ValueError, match="has a label"):
        train(["a b c d", "e f g h"], [[], []])


def as_dicts(texts):
    return [{"text": text} for text in texts]


@pytest.mark.parametrize("options", [{}, {"task": "multilabel", "learner": "arow"}, {"auto": True}], ids=str)
def test_a_model_from_nothing_learns_row_by_row_or_in_pieces(options):
    texts, labels = tickets(500)
    rows, labels, model, pieces = as_dicts(texts), [[], *labels[1:]], Model(**options), Model(**options)
    for row, own in zip(rows, labels, strict=True):
        model.learn_one(row, own)
    for some in (slice(0, 40), slice(40, 500)):
        save(pieces.partial_fit(rows[some], labels[some]), "m")
        pieces = load("m")
    texts, labels = tickets(100, seed=1)
    answers = [model.predict_one(row) for row in as_dicts(texts)]
    assert answers == model.predict(as_dicts(texts)).tolist() == pieces.predict(as_dicts(texts)).tolist()
    assert model.predict_proba_one(rows[0]) == pieces.predict_proba_one(rows[0])
    assert evaluate(model, as_dicts(texts), labels)["micro_f1"] > 0.8


def test_a_trained_model_takes_a_new_label_live_and_refuses_what_is_no_list(model):
    row = {"text": "w1 w2 w3 w4 taxword accountword"}
    before = model.predict_proba_one(row)
    for bad in (None, [["tax"]], [1.5], {"tax": 1}):
        with pytest.raises(ValueError, match="label"):
            model.learn_one(row, bad)
    assert model.predict_proba_one(row) == before
    for text, own in zip(*tickets(40, seed=6, topics=("account", "tax")), strict=True):
        model.learn_one({"text": text}, own)
    assert sorted(model.predict_one(row)) == ["account", "tax"]
    assert model.predict_one({"text": "w1 w2 w3 w4 speedword"}) == ["speed"]


def test_many_single_rows_of_a_table_get_the_answers_of_a_batch():
    model = train({"town": ["a", "b"] * 5}, [["x"], ["y"]] * 5, task="multilabel", learner="arow")
    for _ in range(5):
        model.learn_one({"town": "c"}, ["x", "z", "w"])
    (expected,) = model.predict([{"town": "c"}])
    assert [model.predict_one({"town": "c"}) for _ in range(300)] == [expected] * 300 != [[]] * 300


def test_a_stream_is_scored_as_scikit_learn_scores_its_answers(ok):
    texts, labels = tickets(300)
    lines = (json.dumps({"text": text, "label": own}) for text, own in zip(texts, labels, strict=True))
    Path("rows.jsonl").write_text("\n".join(lines) + "\n")
    answers = [[*filter(None, line.split("|"))] for line in ok("stream rows.jsonl").out.splitlines()]
    truth, given = map(MultiLabelBinarizer(classes=TOPICS).fit_transform, (labels, answers))
    result = json.loads(ok("stream rows.jsonl --json --model m").out)
    assert (result["examples"], result["classes"]["tax"]["examples"]) == (300, truth[:, -1].sum())
    for average in ("micro", "macro"):
        assert result[f"{average}_f1"] == pytest.approx(f1_score(truth, given, average=average))
    assert result["recall_at_5"] > result["precision_at_1"] > result["baseline"]
    assert load("m").predict_one({"text": "w1 w2 w3 w4 taxword"}) == ["tax"]


def test_there_is_no_estimator_for_several_labels():
    model = train(["red fox", "blue sky"], [["a", "b"], ["b"]])
    assert not hasattr(model, "estimator")
