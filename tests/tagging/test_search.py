"""The kernels against brute force, a plain loop and the multiclass learners."""

from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest

from mistakebound import AROW, PassiveAggressive, Perceptron, Tagger
from mistakebound.tasks.tag.index import Texts, packed

N_FEATURES = 12


def made_up(tags, n_sentences, longest, seed=0):
    """Values are drawn from a continuum, so that no two paths tie once the weights have moved."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, longest + 1, n_sentences)
    features = [f"f{j}" for j in range(N_FEATURES)]
    X = [[{str(f): rng.normal() for f in rng.choice(features, 9, False)} for _ in range(n)] for n in lengths]
    return X, [rng.choice(tags, n).tolist() for n in lengths]


def joint(sentence, path):
    """F(x, y)"""
    row = Counter((f"tag[-1]={before}", tag) for before, tag in pairwise(path))
    for token, tag in zip(sentence, path, strict=True):
        row.update({(name, tag): value for name, value in token.items()})
    return row


def score(weights, row):
    return sum(weights.get(key, 0.0) * value for key, value in row.items())


def weights_of(tagger):
    chain = tagger._chain
    spelled = [*(f"f{j}" for j in range(N_FEATURES)), *(f"\ttag[-1]={tag}" for tag in chain.tags)]
    names = [name.lstrip("\t") for name in spelled]
    table = chain.mean_weights(chain.index.find(Texts(packed(spelled)).hashes))
    return dict(zip(product(names, chain.tags), table.ravel().tolist(), strict=True))


def is_possible(path):
    """BIOES, spelled out."""
    for before, tag in pairwise(["O", *path, "O"]):
        if (before[0] in "BI") != (tag[0] in "IE") or (tag[0] in "IE" and before[2:] != tag[2:]):
            return False
    return True


@pytest.mark.parametrize(("n_tags", "longest"), [(2, 6), (3, 5), (9, 3), (17, 2), (50, 2)])
def test_viterbi_and_the_n_best_equal_brute_force(n_tags, longest):
    tags = [f"t{k:02}" for k in range(n_tags)]
    tagger = Tagger(max_iter=2).fit(*made_up(tags, 300, 6))
    weights, (X, _) = weights_of(tagger), made_up(tags, 8, longest, seed=1)
    for sentence, best, ranked in zip(X, tagger.predict(X), tagger.predict_n_best(X, 20), strict=True):
        scored = [(list(p), score(weights, joint(sentence, p))) for p in product(tags, repeat=len(sentence))]
        expected = sorted(scored, key=lambda pair: -pair[1])[:20]
        assert best == expected[0][0]
        assert [path for path, _ in ranked] == [path for path, _ in expected]
        assert [value for _, value in ranked] == pytest.approx([value for _, value in expected], abs=1e-3)


def test_the_n_best_are_the_possible_paths_and_no_others():
    tags = ["B-X", "B-Y", "E-X", "E-Y", "I-X", "O", "S-X"]
    possible = [list(path) for path in product(tags, repeat=4) if is_possible(path)]
    X = [sentence for sentence in made_up(tags, 400, 4)[0] if len(sentence) == 4]
    tagger = Tagger(max_iter=1).fit(X[: len(possible)], possible)
    weights = weights_of(tagger)
    for sentence in X[-5:]:
        expected = sorted(possible, key=lambda path: -score(weights, joint(sentence, path)))
        assert [path for path, _ in tagger.predict_n_best([sentence], 1000)[0]] == expected
        assert tagger.predict([sentence]) == expected[:1]


def test_tied_paths_each_come_once():
    tagger = Tagger().fit([[{"a": 1}], [{"b": 1}], [{"c": 1}]], [["x"], ["y"], ["z"]])
    (ranked,) = tagger.predict_n_best([[{}] * 3], 100)
    assert sorted(ranked) == [(list(path), 0.0) for path in product("xyz", repeat=3)]


def plain_loop(learner, cost, X, y, tags):
    """The mean weights after one pass, with every wrong path tried as the rival."""
    w, sigma, total = Counter(), {}, Counter()
    for sentence, truth in zip(X, y, strict=True):
        true_row = joint(sentence, truth)
        # Of paths that tie, the kernel takes the one last wrong soonest, then the lowest from the end.
        rivals = [path[::-1] for path in product(tags, repeat=len(truth)) if list(path[::-1]) != truth]
        rivals.sort(key=lambda path: max(t for t, tag in enumerate(path) if tag != truth[t]))
        gains = [
            score(w, joint(sentence, path)) + cost * sum(map(str.__ne__, path, truth)) for path in rivals
        ]
        gap, x = score(w, true_row) - max(gains), true_row.copy()
        x.subtract(joint(sentence, rivals[np.argmax(gains)]))
        if learner == "averaged" and gap <= 0:
            w.update(x)
        elif learner == "pa" and gap <= 1:
            tau = min(1.0, (1 - gap) / sum(value**2 for value in x.values()))
            w.update({key: tau * value for key, value in x.items()})
        elif learner == "arow" and gap < 1:
            v = sum(sigma.setdefault(key, 1.0) * value**2 for key, value in x.items())
            w.update({key: (1 - gap) / (v + 1) * sigma[key] * value for key, value in x.items()})
            sigma |= {key: sigma[key] - (sigma[key] * value) ** 2 / (v + 1) for key, value in x.items()}
        total.update(w)
    return {key: value / len(X) for key, value in total.items()}


@pytest.mark.parametrize("cost", [0.0, 2.0])
@pytest.mark.parametrize("learner", ["averaged", "pa", "arow"])
def test_training_equals_a_plain_loop(learner, cost):
    tags = ["a", "b", "c"]
    X, y = made_up(tags, 15, 4)
    found = weights_of(Tagger(learner, max_iter=4, cost=cost, shuffle=False).fit(X, y))
    expected = plain_loop(learner, cost, X * 4, y * 4, tags)
    assert found == pytest.approx(dict.fromkeys(found, 0.0) | expected, abs=1e-4)


@pytest.mark.parametrize(
    ("learner", "multiclass"), [("averaged", Perceptron), ("pa", PassiveAggressive), ("arow", AROW)]
)
def test_on_single_tokens_it_is_the_multiclass_learner(learner, multiclass):
    X, y = made_up(list("abcde"), 200, 1)
    rows = np.array([[token.get(f"f{j}", 0.0) for j in range(N_FEATURES)] for (token,) in X])
    peer = multiclass(average=True, fit_intercept=False, max_iter=3, random_state=5).fit(rows, np.ravel(y))
    tagger = Tagger(learner, max_iter=3, random_state=5, cost=0).fit(X, y)
    weights = weights_of(tagger)
    found = [[weights[f"f{j}", tag] for j in range(N_FEATURES)] for tag in tagger.classes_]
    np.testing.assert_allclose(found, peer.coef_, atol=1e-4)
    assert tagger._chain.history["updates"] == peer.history_["updates"]
    assert np.ravel(tagger.predict(X)).tolist() == peer.predict(rows).tolist()
