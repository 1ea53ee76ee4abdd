import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pycrfsuite
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from mistakebound import Tagger, evaluate, inspect, load, save
from mistakebound.tasks.tag import chain
from mistakebound.tasks.tag.features import features_of


def split(sentences):
    return [[token[:-1] for token in each] for each in sentences], [
        [t[-1] for t in each] for each in sentences
    ]


def spelled(sentence):
    """Each token's features and their values."""
    features = features_of([sentence])
    names = features.names(np.arange(len(features.keys)))
    values, numbers, starts, _ = features.tokens
    entries = [(names[number], values[at] if values.size else 1) for at, number in enumerate(numbers)]
    return [dict(entries[starts[t] : starts[t + 1]]) for t in range(len(sentence))]


def test_dicts_mean_what_they_mean_to_crfsuite():
    flat = {"word": "Łódź", "title": True, "digit": False, "length": 4, "share": -0.25, "empty": ""}
    nested = {"a": {"b": "x", "c": {"d": 2.0}}, "list": ["p", "q"], "set": {"r"}}
    in_bytes = {b"word": "Łódź".encode(), "long": "x" * 1000, "small": np.float32(0.5)}
    for sentence in ([flat, {}], [flat, nested, ["just", b"names"]], [in_bytes], [{"long": "é" * 1000}]):
        assert spelled(sentence) == pycrfsuite.ItemSequence(sentence).items()


def test_a_nul_or_half_a_character_in_a_dict_is_replaced():
    assert spelled([{"a": "x\0y", "b\ud800": 2}]) == [{"a:x\ufffdy": 1, "b?": 2}]


def test_it_takes_what_sklearn_crfsuite_takes():
    X, y = [[{"word": "Łódź"}, {"word": "won"}]], [["B-LOC", "O"]]
    sequences = [pycrfsuite.ItemSequence(sentence) for sentence in X]
    tagger = Tagger().fit(X=sequences, y=[[b"B-LOC", b"O"]])
    assert tagger.predict_n_best(X=X) == Tagger().fit(X, y).predict_n_best(sequences)
    assert Tagger().fit([["Łódź".encode(), b"won"]], y).score(X=[["Łódź", "won"]], y=y) == 1


@pytest.mark.parametrize("token", [str, lambda word: {"word": word}])
def test_a_word_of_under_five_sentences_counts_but_is_not_spelled(token, tmp_path):
    words = [["to", "qzxjv", "qzxjv", "qzxjv"]] * 4 + [["to", "common"]] * 5
    X = [list(map(token, sentence)) for sentence in words]
    y = [["a", "c", "c", "c"]] * 4 + [["a", "b"]] * 5
    save(tagger := Tagger().fit(X, y), path := tmp_path / "model")
    assert load(path).predict(X) == y
    for shown in (path.read_bytes().decode("latin-1"), str(inspect(tagger, top=500))):
        assert "common" in shown
        assert not any(piece in shown for piece in ("qzx", "xjv"))
    assert "qzxjv" in str(inspect(tagger.partial_fit(X[:1] * 5, y[:1] * 5), top=500))


def test_built_in_features_stop_at_the_sentence_and_know_every_alphabet():
    first, second = spelled([("McCoy-22", "N"), ("E\u0301ВЫ", "V")])
    assert {"shape[0]=XxXx-d", "lower[-1]|lower[0]=<border>|mccoy-22", "column2[0]|column2[1]=N|V"} <= set(
        first
    )
    assert {"word[0]=ÉВЫ", "shape[0]=X", "suffix2[0]=вы", "prefix1[0]=é", "lower[1]=<border>"} <= set(second)


@pytest.mark.parametrize("learner", ["averaged", "perceptron", "pa", "arow"])
def test_batches_saving_and_pickling_change_nothing(learner, news, tmp_path):
    X, y = split(news(120))
    whole = Tagger(learner).partial_fit(X, y)
    save(Tagger(learner).partial_fit(X[:60], y[:60]), tmp_path / "half")
    parts = load(tmp_path / "half").partial_fit(X[60:61], y[60:61])
    parts = pickle.loads(pickle.dumps(parts)).partial_fit(X[61:], y[61:])
    assert type(parts) is Tagger
    assert parts.predict_n_best(X, 3) == whole.predict_n_best(X, 3)
    assert whole.predict(X) == [whole.predict([sentence])[0] for sentence in X]
    assert whole.score(*split(news(50, seed=1))) > 0.9


def test_a_new_tag_counts_at_once_and_the_old_ones_stay(news):
    X, y = split(news(1000))
    tagger, day = Tagger().fit(X, y), [("Ada", "N"), ("won", "V"), ("on", "P"), ("Monday", "N")]
    tagger.partial_fit([day] * 20, [["B-PER", "O", "O", "B-DAY"]] * 20)
    assert tagger.classes_ == ["B-DAY", "B-LOC", "B-PER", "I-PER", "O"]
    assert tagger.predict([day]) == [["B-PER", "O", "O", "B-DAY"]]
    assert tagger.score(X, y) > 0.97


def test_a_first_batch_may_have_one_tag_and_sentences_may_be_empty():
    tagger = Tagger().partial_fit([["a"], []], [[7], []])
    assert tagger.predict([[], ["b", "c"]]) == [[], [7, 7]]
    assert tagger.partial_fit([["b"]] * 5, np.full((5, 1), 3)).predict([["b"]]) == [[3]]
    assert (tagger.predict([]), tagger.predict_n_best([[]])) == ([], [[([], 0.0)]])


def test_a_feature_may_have_the_name_of_a_later_link(tmp_path):
    tagger = Tagger().fit([[{"a": 1}], [{"\ttag[-1]=z": 1}]], [["x"], ["y"]])
    save(tagger.partial_fit([[{"b": 1}]], [["z"]]), tmp_path / "model")
    assert load(tmp_path / "model").classes_ == ["x", "y", "z"]


def test_it_works_in_a_grid_search(news):
    grid = {"learner": ["averaged", "arow"], "cost": [0, 2]}
    search = GridSearchCV(Tagger(max_iter=2), grid, cv=2, error_score="raise").fit(*split(news(60)))
    assert search.score(*split(news(30, seed=1))) > 0.9
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_).predict([["a"]])


def test_memory_and_the_file_follow_the_features_in_use(tmp_path):
    X = [[{"same": 1, "rare": str(i)}] for i in range(20_000)]
    tagger = Tagger(cost=0).fit(X, [["a"]] * 19_999 + [["b"]])
    save(tagger, tmp_path / "model")
    assert inspect(tagger)["features"] < 50
    assert tagger._chain.tables["weights"].nbytes < 5000 > (tmp_path / "model").stat().st_size


def test_a_tagger_that_would_grow_past_the_limit_is_left_as_it_was(news, monkeypatch):
    X, y = split(news(200))
    tagger = Tagger().fit(X[:10], y[:10])
    monkeypatch.setattr(chain, "MAX_WEIGHTS", tagger._chain.tables["weights"].size)
    before = tagger.classes_, tagger.predict_n_best(X)
    with pytest.raises(ValueError, match="5 tags pass the limit"):
        tagger.partial_fit([*X, [("new", "N")]], [*y, ["B-NEW"]])
    assert (tagger.classes_, tagger.predict_n_best(X)) == before


def test_predicting_on_another_thread_does_not_disturb_learning(news):
    X, y = split(news(100))
    shared, alone = (Tagger().partial_fit(X[:20], y[:20]) for _ in range(2))
    with ThreadPoolExecutor(1) as pool:
        answers = pool.map(shared.predict, [X] * 20)
        for i in range(20, 100):
            for tagger in (shared, alone):
                tagger.partial_fit(X[i : i + 1], y[i : i + 1])
        assert all(len(answer) == 100 for answer in answers)
    assert shared.predict_n_best(X, 2) == alone.predict_n_best(X, 2)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (["a b"], [["x", "y"]], "list of tokens for each sentence"),
        ([["a", "b"]], ["xy"], "list of tags for each sentence"),
        ([["a"], ["b", "c"]], [["x"], ["y"]], "Sentence 1 has 2 tokens but 1 tags"),
        ([["a"], ["b"]], [["x"]], "2 sentences but 1 lists"),
        ([["a"]], [[None]], "not NoneType"),
        ([["a"]], [[1]], "all text or all whole numbers"),
        ([[]], [[]], "no tokens"),
        ([["a", ("b", "N")]], [["x", "y"]], "not str and tuple"),
        ([[("a",), ("b", "N")]], [["x", "y"]], "tuples of one length"),
        ([[("a", "N")]], [["z"]], "learnt from words, but these tokens are tuples of 2"),
        ([[{"a": None}]], [["x"]], "'a' is None"),
        ([[{"vector": [0.5, 0.25]}]], [["x"]], "holds names, not 0.5"),
        ([[{"a": np.nan}]], [["x"]], "'a' is nan"),
        ([[("a",) * 21]], [["x"]], "at most 20 columns"),
        ([["a"] * 10_001], [["x"] * 10_001], "limit is 10,000"),
        ([["a"] * 999], [list(map(str, range(999)))], "limit of 1,000"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(X, y, message):
    tagger = Tagger().fit([["a", "b"]], [["x", "y"]])
    before = tagger.predict_n_best([["a", "b"]])
    with pytest.raises(ValueError, match=message):
        tagger.partial_fit(X, y)
    assert tagger.predict_n_best([["a", "b"]]) == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learner": "kernel"}, "no learner 'kernel'"),
        ({"params": {"init_scale": 1}}, "no parameter 'init_scale'"),
        ({"cost": -1}, "cost must be"),
        ({"max_iter": 0}, "max_iter"),
        ({"params": {"n_iter_no_change": 2}}, "needs dev sentences"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        Tagger(**settings).fit([["a", "b"]], [["x", "y"]])


def test_evaluate_takes_sentences_and_counts_unseen_tags_as_wrong(caplog):
    tagger = Tagger().fit([["a", "b"]], [["B-X", "O"]])
    result = evaluate(tagger, [["a", "b"]], [["B-X", "B-Y"]])
    assert (result["accuracy"], result["precision"], result["recall"]) == (0.5, 1.0, 0.5)
    assert "never saw 'B-Y'" in caplog.text
