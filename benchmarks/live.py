"""One raw row at a time, beside River. The data is under $MISTAKEBOUND_DATA."""

import copy
from functools import partial

import numpy as np
import pandas as pd
from datasets import data_file
from race import Entry, race
from river import compose, forest, linear_model, preprocessing

from mistakebound import Model, train
from mistakebound.data.options import ReadOptions
from mistakebound.live.start import from_nothing
from mistakebound.live.stream import Stream


def _events(frame):
    return list(zip(frame.iloc[:, :-1].to_dict("records"), frame.iloc[:, -1].tolist(), strict=True))


def _predict(model, events):
    return np.mean([model.predict_one(row) == label for row, label in events])


def _learn(model, events):
    for row, label in events:
        model.learn_one(row, label)
    return model


def one_event(rounds, n_rows=5_000):
    frame, test = (pd.read_csv(data_file(f"tables/adult/{name}.csv.gz")) for name in ("train", "test"))
    for each in (frame, test):
        each["label"] = each["label"].str.startswith(">")  # River's two classes are True and False.
    numbers = list(frame.select_dtypes("number").columns)

    def river(**encoding):
        scaled = compose.Select(*numbers) | preprocessing.StandardScaler()
        encoded = compose.Discard(*numbers) | preprocessing.OneHotEncoder(**encoding)
        return _learn((scaled + encoded) | linear_model.PAClassifier(C=0.01), _events(known))

    known, events, tests = frame[:-n_rows], _events(frame[-n_rows:]), _events(test[:n_rows])
    models = {
        "River: scaler, one-hot encoder with drop_zeros, PA": river(drop_zeros=True),
        "River, with the encoder's defaults": river(),
        "`train`": train(known),
        "`train --learner pa`": train(known, learner="pa", params={"C": 0.01}),
        "`Model()`": _learn(Model(params={"C": 0.01}), _events(known)),
        "`Model(auto=True)`": _learn(Model(auto=True), _events(known)),
    }
    entries = [Entry(name, partial(_predict, model, tests), float) for name, model in models.items()]
    race("`predict_one`", entries, rounds, per=n_rows)

    # Each round has a copy that has not met these rows, since it would not step on rows that it knew.
    # It has learnt some others, so that the time is that of a stream under way.
    under_way = _events(test[n_rows : n_rows + 1_000])
    fresh = {
        name: [_learn(copy.deepcopy(model), under_way) for _ in range(rounds + 2)]
        for name, model in models.items()
    }
    entries = [
        Entry(name, lambda copies=copies: _learn(copies.pop(), events), partial(_predict, events=tests))
        for name, copies in fresh.items()
    ]
    race("`learn_one`", entries, rounds, per=n_rows)


def _stream(path):
    run = Stream(from_nothing(auto=True), [str(path)], ReadOptions())
    run.run(lambda *_: None)
    return run.summary()["accuracy"]


def _forest(events):
    model, hits = forest.ARFClassifier(seed=0), 0
    for row, label in events:
        hits += model.predict_one(row) == label
        model.learn_one(row, label)
    return hits / len(events)


def drift(rounds):
    for name in ("elec", "weather"):
        path = data_file(f"streams/{name}.csv.gz")
        events = _events(pd.read_csv(path))
        entries = [
            Entry("`stream --auto`, from the file", partial(_stream, path), float),
            Entry("River's adaptive random forest, from dicts", partial(_forest, events), float),
        ]
        race(
            f"A row of {name}",
            entries,
            rounds,
            per=len(events),
        )
