"""What models of text tell apart, and what they keep to themselves, through the public names."""

import json

import numpy as np
import pytest

from mistakebound import inspect, save, train

FEATURES = [{}, {"weighted_words": True, "char_ngrams": True}]


def among_words(marks, n=400):
    """Texts of common words and one of the `marks`, and which one that is."""
    random = np.random.default_rng(0)
    fill, labels = ["how", "to", "sort", "a", "list", "in", "fast"], random.integers(len(marks), size=n)
    texts = [" ".join(random.permutation([*random.choice(fill, 4), marks[k]])) for k in labels]
    return texts, labels


@pytest.mark.parametrize(
    "marks",
    [
        ["C", "C#", "C++", "F", "F#"],
        ["A", "A+", "A-", "A*"],
        ["NET", ".NET", "5", "-5", "5%"],
        ["https://example.com/shoes/red?id=1", "https://example.com/hats/red?id=1", r"C:\hats\blue_1.txt"],
    ],
)
def test_words_that_differ_in_a_sign_are_told_apart(marks):
    texts, labels = among_words(marks)
    model = train({"text": texts[:300]}, labels[:300], learner="averaged")
    assert np.mean(model.predict({"text": texts[300:]}) == labels[300:]) > 0.97


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize(
    ("lower", "capitals"),
    [("\u0131ş\u0131k bilgi", "IŞIK BİLGİ"), ("bi\u0307lgi\u0307", "BILGI"), ("καλός ήλιος", "ΚΑΛΟΣ ΗΛΙΟΣ")],
)
def test_capitals_score_as_small_letters_do(lower, capitals, features):
    texts, labels = among_words([lower, "other"], 60)
    model = train({"text": texts}, labels, learner="averaged", **features)
    scores = model.decision_function({"text": [lower, capitals]})
    assert scores[0] == scores[1] != 0


@pytest.mark.parametrize("features", FEATURES)
def test_what_few_rows_hold_is_not_spelled_but_still_counts(features, tmp_path):
    texts, labels = among_words(["refund", "thanks"], 1200)
    texts[0] = "card " + "4929770155318642 " * 9
    texts[1:5] = ["write to zqxjk@example.com"] * 4
    texts[5:10] = ["wombat"] * 5
    labels[:10] = 1
    owners = [f"owner{k}@example.org" for k in range(1190)] + ["shared@example.org"] * 10
    rows, kinds = {"text": texts, "owner": owners}, {"owner": "category"}
    model = train(rows, labels, kinds=kinds, learner="arow", **features)
    save(model, tmp_path / "model")
    for shown in ((tmp_path / "model").read_bytes(), json.dumps(inspect(model, top=10**6)).encode()):
        assert b"text: wombat" in shown
        assert b"owner=shared@example.org" in shown
        assert not any(part in shown for part in (b"text: 49", "…7701".encode(), b"zqxj", b"owner7"))
    row = {"text": "4929770155318642 zqxjk", "owner": owners[0]}
    named = dict(model.explain(row, top=100))
    assert {"text: 4929770155318642", "text: zqxjk", f"owner={owners[0]}"} <= named.keys()
