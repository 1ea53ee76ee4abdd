"""A shared model under Ctrl-C, signal handlers and forks. Nothing may hang, and no state be torn."""

import multiprocessing
import signal
import sys
import threading
from itertools import count

import numpy as np
import pytest
from live.events import events, state, taught

from mistakebound import Model, Perceptron, load, save

PATIENCE = 60


def signal_at_call(step, number, work, *arguments):
    """Raise a signal as the `step`-th function of the `work` is called or returns. Says whether it came."""
    steps = count()

    def hook(frame, event, argument):
        # Python runs no handler just before a call to C.
        if event != "c_call" and frame.f_code is not signal_at_call.__code__ and next(steps) == step:
            signal.raise_signal(number)

    sys.setprofile(hook)
    try:
        work(*arguments)
    except KeyboardInterrupt:
        pass
    finally:
        sys.setprofile(None)
    return next(steps) > step


@pytest.fixture
def handle_term():
    before = signal.getsignal(signal.SIGTERM)
    yield lambda handler: signal.signal(signal.SIGTERM, handler)
    signal.signal(signal.SIGTERM, before)


def finishes(work):
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(PATIENCE)
    return not thread.is_alive()


def numbers(n):
    x = np.random.default_rng(0).normal(size=n).tolist()
    return [{"x": value} for value in x], [value > 0 for value in x]


@pytest.fixture(params=[5, 10**9], ids=["one call", "plain"])
def _either_way(request, monkeypatch):
    monkeypatch.setattr("mistakebound.live.binding.SETTLED", request.param)


@pytest.mark.usefixtures("_either_way")
def test_ctrl_c_at_any_moment_leaves_no_lock_held_and_no_row_half_learnt(tmp_path):
    rows, labels = numbers(1_000)
    model, twin = (taught(Model(auto=True), rows[:20], labels[:20]) for _ in range(2))
    handler = signal.getsignal(signal.SIGINT)
    for step, row, label in zip(count(), rows[20:], labels[20:]):
        before = model.predict_proba_one(rows[0])
        came = signal_at_call(step, signal.SIGINT, model.learn_one, row, label)
        assert finishes(lambda: model.predict_one(rows[0]))
        if model.predict_proba_one(rows[0]) != before:
            twin.learn_one(row, label)
        if not came:
            break
    assert 20 < step < 900
    assert state(model, tmp_path) == state(twin, tmp_path)
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.mark.usefixtures("_either_way")
def test_a_handler_that_saves_gets_the_model_of_before_or_after_the_row(handle_term, tmp_path):
    rows, labels = numbers(100)
    model, saved = taught(Model(), rows[:20], labels[:20]), []
    handle_term(lambda *_: saved.append(state(model, tmp_path)))
    for step, row, label in zip([*range(24), *range(24, 120, 8)], rows[20:], labels[20:], strict=False):
        before = state(model, tmp_path)
        if signal_at_call(step, signal.SIGTERM, model.learn_one, row, label):
            assert saved.pop() in (before, state(model, tmp_path))


def test_a_handler_cannot_save_an_estimator_in_mid_fit_and_is_told_so(handle_term, tmp_path):
    X, y = np.eye(2), [0, 1]
    estimator, outcomes = Perceptron().fit(X, y), set()

    def handler(*_):
        try:
            save(estimator, tmp_path / "m")
            outcomes.add(tuple(load(tmp_path / "m").predict(X).tolist()))
        except RuntimeError as error:
            outcomes.add(str(error).split(",")[0])

    handle_term(handler)
    for step in range(0, 60, 3):
        signal_at_call(step, signal.SIGTERM, estimator.fit, X, y)
    assert outcomes == {(0, 1), "The model is in the middle of fit or partial_fit"}


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_beside_a_busy_thread_gets_a_whole_model(tmp_path):
    rows, labels = events(50)
    model, done = taught(Model(), rows, labels), threading.Event()
    model.predict(rows)

    def keep_learning():
        while not done.is_set():
            taught(model, rows, labels)

    def child():
        model.learn_one(rows[0], labels[0])
        save(model, tmp_path / "m")
        sys.exit(load(tmp_path / "m").score(rows, labels) < 0.9)

    (busy := threading.Thread(target=keep_learning)).start()
    try:
        for _ in range(3):
            (process := multiprocessing.get_context("fork").Process(target=child)).start()
            process.join(PATIENCE)
            process.kill()
            assert process.exitcode == 0
    finally:
        done.set()
        busy.join()
