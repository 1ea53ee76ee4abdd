import numpy as np
import pytest
from seqeval.metrics import classification_report

from mistakebound import Tagger
from mistakebound.tagging.sentences import bounds_of, tags_of
from mistakebound.tagging.spans import Tally


def scores(truth, guess, batch=7):
    tally = Tally()
    for start in range(0, len(truth), batch):
        bounds = bounds_of(list(map(len, truth[start : start + batch])))
        tally.add(*(tags_of(tags[start : start + batch], bounds) for tags in (truth, guess)), bounds)
    return tally.scores()


@pytest.mark.parametrize("roles", ["BI", "BIES", "I"])
def test_span_scores_equal_seqevals_even_on_broken_sequences(roles):
    rng = np.random.default_rng(0)
    tags = ["O", *(f"{role}-{name}" for role in roles for name in ("PER", "WORK-OF-ART"))]
    truth = [rng.choice(tags, n).tolist() for n in rng.integers(0, 9, 200)]
    guess = [[tag if rng.random() < 0.8 else str(rng.choice(tags)) for tag in some] for some in truth]
    found, expected = scores(truth, guess), classification_report(truth, guess, output_dict=True)
    assert set(found["types"]) == {"PER", "WORK-OF-ART"}
    for name, ours in [*found["types"].items(), ("micro avg", found)]:
        theirs = expected[name] | {"f1": expected[name]["f1-score"]}
        for measure in ours.keys() & theirs.keys():
            assert ours[measure] == pytest.approx(theirs[measure])


def test_spans_are_scored_even_if_all_have_one_token():
    assert scores([["S-X", "O", "S-X"]], [["S-X", "O", "O"]])["f1"] == 2 / 3
    assert scores([["S", "L"]], [["S", "L"]])["f1"] is None


def test_other_tags_get_no_span_scores():
    found = scores([["NOUN", "B-X", "VERB", "VERB"]], [["NOUN", "B-X", "VERB", "NOUN"]])
    assert (found["accuracy"], found["f1"], found["types"]) == (0.75, None, None)
    assert found["tags"]["VERB"] == {"precision": 1.0, "recall": 0.5, "f1": 2 / 3, "support": 2}


@pytest.mark.parametrize(("inside", "alone"), [("I-X", "B-X"), ("E-X", "S-X"), ("L-X", "U-X")])
def test_a_word_that_was_always_inside_a_span_cannot_begin_one(inside, alone):
    X = [[["first"], ["second"]], [["lone"], ["out"]]] * 5
    tagger = Tagger().fit(X, [["B-X", inside], [alone, "O"]] * 5)
    assert tagger.predict([[["second"]]]) in ([[alone]], [["O"]])
    assert tagger.predict([[["out"], ["second"]]]) != [["O", inside]]


def test_iob1_is_not_held_to_the_rules_of_bio():
    X, y = [["in", "Rome"], ["Oslo", "Rome"], ["Oslo"]], [["O", "I-X"], ["I-X", "B-X"], ["I-X"]]
    assert Tagger().fit(X, y).predict(X) == y
