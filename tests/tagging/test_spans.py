import numpy as np
import pytest
from seqeval.metrics import classification_report

from mistakebound import Tagger
from mistakebound.tasks.tag.sentences import bounds_of, tags_of
from mistakebound.tasks.tag.spans import Tally, impossible_links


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


@pytest.mark.parametrize(
    "spell",
    [
        lambda role, kind: f"{role.translate(str.maketrans('ES', 'LU'))}-{kind}",
        lambda role, kind: f"{role.replace('I', 'M')}-{kind}",
        lambda role, kind: f"{role}_{kind}",
        lambda role, kind: f"{role.lower()}:{kind}",
        lambda role, kind: f"{kind}-{role}",
    ],
)
def test_every_spelling_is_scored_and_ruled_as_bioes_is(spell):
    rng = np.random.default_rng(0)
    spelled = {f"{role}-{kind}": spell(role, kind) for role in "BIES" for kind in ("PER", "ART")} | {"O": "O"}
    truth, guess = (rng.choice(list(spelled), (50, 6)).tolist() for _ in range(2))

    def respelled(sentences):
        return [[spelled[tag] for tag in tags] for tags in sentences]

    assert scores(respelled(truth), respelled(guess))["types"] == scores(truth, guess)["types"]
    y = respelled([["B-PER", "I-PER", "E-PER"], ["S-PER", "O"]] * 5)
    tagger = Tagger().fit([["first", "middle", "last"], ["lone", "out"]] * 5, y)
    assert {tags[0] for tags, _ in tagger.predict_n_best([["middle"]])[0]} == {spelled["S-PER"], "O"}


def test_bare_letters_and_a_few_other_tags_still_mark_spans():
    assert scores([["B", "M", "E", "S"]], [["B", "E", "S", "S"]])["f1"] == 0.4
    assert scores([["B-X", "I-X", "[PAD]"]], [["B-X", "I-X", "O"]])["f1"] == 1


@pytest.mark.parametrize("person", [["B-PER", "I-PER"], ["B-PER", "E-PER"]])
def test_a_type_that_was_seen_only_as_inside_is_predicted(person):
    X = [["Ada", "Byron", "won"]] * 9 + [["on", "Monday"]] * 2
    y = [[*person, "O"]] * 9 + [["O", "I-DAY"]] * 2
    tagger = Tagger().fit(X, y)
    assert tagger.predict(X) == y
    assert [person[1]] not in [tags for tags, _ in tagger.predict_n_best([["Byron"]])[0]]


def test_a_tagger_of_format_2_rules_out_only_what_it_did():
    seen = np.array([[0, 9, 0], [0, 0, 9], [9, 0, 0]])
    assert impossible_links(["B_X", "I_X"], seen).any()
    assert not impossible_links(["B_X", "I_X"], seen, format_2=True).any()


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
