"""`curves` shares one run between its curves, and gives what separate fits give."""

import numpy as np
import pytest
from sklearn.base import clone

from mistakebound import PassiveAggressive, Perceptron, curves
from mistakebound.errors import InputError
from mistakebound.learners.recipes import RECIPES

QUICK = {"mistake_epochs": 5, "epochs": 3, "sizes": 4}
PLAIN = {
    "perceptron": Perceptron(),
    "pa-on-mistakes": PassiveAggressive(C=np.inf, update_on="mistake"),
    "averaged": Perceptron(average=True),
}


@pytest.mark.parametrize(("mistake_epochs", "epochs"), [(5, 3), (2, 4)])
@pytest.mark.parametrize("name", PLAIN)
def test_every_curve_equals_separate_fits(splits, name, mistake_epochs, epochs):
    (X, y), test = splits["train"], splits["test"]
    result = curves(X, y, test=test, mistake_epochs=mistake_epochs, epochs=epochs, sizes=4, shuffle=False)

    def fitted(epochs, size=None):
        return clone(PLAIN[name]).set_params(max_iter=epochs, shuffle=False).fit(X[:size], y[:size])

    found, models = result.learners[name], [fitted(epoch + 1) for epoch in range(epochs)]
    assert list(found.mistakes) == fitted(mistake_epochs).history_["mistakes"]
    assert list(found.train_accuracy) == [model.score(X, y) for model in models]
    assert list(found.test_accuracy) == [model.score(*test) for model in models]
    assert found.by_size.sizes == (60, 120, 180, 240)
    assert list(found.by_size.test_accuracy) == [fitted(epochs, n).score(*test) for n in (60, 120, 180, 240)]
    assert np.trace(found.final.confusion) / 80 == found.final.test_accuracy == found.test_accuracy[-1]


def test_a_file_sorted_by_label_is_sampled_fairly_unless_order_is_asked_for():
    y = np.repeat([0, 1, 2], 40)
    rows = (np.eye(3)[y], y)
    shuffled, in_order = (curves(rows, test=rows, shuffle=shuffle, **QUICK) for shuffle in (True, False))
    assert shuffled.learners["perceptron"].by_size.test_accuracy[0] == 1
    assert in_order.learners["perceptron"].by_size.test_accuracy[0] == pytest.approx(1 / 3)


def test_threads_change_nothing_and_repeats_are_averaged(splits):
    one, three = (curves(splits["train"], repeats=2, threads=threads, **QUICK) for threads in (1, 3))
    assert one == three
    learner = one.learners["perceptron"]
    assert learner.runs[0].mistakes != learner.runs[1].mistakes
    assert learner.mistakes == pytest.approx(np.mean([run.mistakes for run in learner.runs], axis=0))


@pytest.mark.parametrize("name", RECIPES)
def test_any_registered_learner_can_enter(splits, name):
    X, y = splits["train"]
    learner = curves(X, y == 0, learners=name, **QUICK).learners[name]
    assert (len(learner.mistakes), len(learner.by_size.sizes)) == (5, 4)
    assert max(learner.train_accuracy) > 0.6


def test_parameters_reach_their_learner(splits):
    result = curves(splits["train"], learners="arow,perceptron", params={"r": 10}, **QUICK)
    assert result.learners["arow"].params["r"] == 10
    with pytest.raises(InputError, match="one value"):
        curves(splits["train"], params={"eta0": [1, 2]})


def test_fewer_rows_than_sizes():
    rows = (np.arange(4.0).reshape(4, 1), [0, 0, 1, 1])
    assert curves(rows, test=rows, epochs=2).learners["averaged"].by_size.sizes == (1, 2, 3, 4)


def test_progress_reaches_its_total(splits):
    calls = []
    curves(splits["train"], progress=lambda *call: calls.append(call), **QUICK)
    stage, done, total = calls[-1]
    assert (stage, done) == ("Training", total)
