"""`Model`: a learner with all that it takes to read raw rows and to name its answers."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from mistakebound.data.inputs import labelled
from mistakebound.data.labels import Classes
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.source import Source, open_source
from mistakebound.data.table import Table
from mistakebound.errors import InputError
from mistakebound.features.encoding import Encoding, unchanged
from mistakebound.learners.learner import Learner, by_code
from mistakebound.learners.parameters import Parameters, kind_of
from mistakebound.learners.recipes import parameters_of
from mistakebound.models import live
from mistakebound.models.calibration import Calibration
from mistakebound.models.explain import explanation
from mistakebound.models.pupils import AUTO, Rival
from mistakebound.options import check_threshold
from mistakebound.sharing import Shared, reads, reads_row, writes

if TYPE_CHECKING:
    from mistakebound.estimators.base import OnlineClassifier

log = logging.getLogger(__name__)
SCORES_AT_ONCE = 2**20
_NO_CODES = np.empty(0, np.intp)


class Model(Shared):
    """A learner with the encoding of its input. `train` and `load` make these, or it starts from nothing.

    Its methods take raw rows: a path, a list of paths, an array, a sparse matrix or a DataFrame. A table's
    columns may come in any order, and the label need not be among them. Threads may share a model.

    >>> from mistakebound import train
    >>> model = train({"legs": [4, 2, 2], "coat": ["fur", "down", ""]}, ["cat", "hen", "hen"])
    >>> model.predict([{"coat": "scales", "legs": 2}]).tolist()
    ['hen']

    `Model()` learns from its first row on. It takes a `learner`'s name and its `params`, and the `kinds` of
    any keys whose first value would mislead. With `auto` it adds tiles, and follows whichever of three
    learners has lately erred least, so that it needs no tuning for drift.

    >>> model = Model()
    >>> model.learn_one({"legs": 4, "coat": "fur"}, "cat")
    >>> model.learn_one({"legs": 2, "coat": "down", "call": "cluck"}, "hen")
    >>> model.predict_one({"coat": "down"})
    'hen'
    """

    # None of these parts is public.
    learner: Learner  # Its code k stands for `classes.names[k]`.
    encoding: Encoding
    classes: Classes
    schema: Schema
    calibration: Calibration | None = None
    training: dict[str, Any]  # The run's own JSON, kept as it is.
    rivals: Sequence[Rival] = ()  # Of a model that started from nothing with `auto`.
    _warned_of: frozenset[str] = frozenset()

    def __init__(
        self,
        learner: str = "pa",
        params: Mapping[str, Any] | None = None,
        kinds: Mapping[str, str] | None = None,
        auto: bool = False,
    ) -> None:
        if auto and (learner != "pa" or params):
            raise InputError("auto chooses the learner and its parameters. Leave them out, or leave it out.")
        if params and params.get("class_weight") is not None:
            raise InputError(
                "A model from nothing has no classes to weigh yet. Give each row a weight instead."
            )
        recipes = [parameters_of(*recipe) for recipe in (AUTO if auto else [(learner, params)])]
        live.start(self, recipes, dict(ReadOptions(kinds=kinds or {}).kinds), is_tiled=bool(auto))

    @property
    @reads
    def estimator(self) -> "OnlineClassifier":
        """The learner as a fitted estimator. Its rows are encoded, its classes places in `classes_`."""
        codes = Classes.by_value(np.arange(len(self.classes)))
        estimator = Bare(self.learner, self.learner.params, codes, False, None).as_estimator()
        estimator._turns, estimator._owner = self._turns, self
        return estimator

    @property
    def classes_(self) -> np.ndarray:
        """The labels, spelled as in the training input."""
        return self.classes.decode(slice(None)).copy()

    @property
    def threshold(self) -> float | None:
        """The probability from which `predict` answers `classes_[1]`. A calibrated model may be given one."""
        return vars(self).get("threshold")

    @threshold.setter
    def threshold(self, value: float | None) -> None:
        self._set_threshold(value)

    @writes
    def _set_threshold(self, value: float | None) -> None:
        if value is not None:
            self.require_calibration()
            check_threshold(value := float(value), len(self.classes))
        vars(self)["threshold"] = value
        if (settings := self.training.get("settings")) and settings["calibrate"]:
            self.training = self.training | {"settings": settings | {"threshold": value}}

    @reads
    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each row, that of `classes_[1]`; with more than two classes, one for each class."""
        scores = [self.scores(rows) for rows in self._raw(X)]
        return np.concatenate(scores) if scores else self.scores(np.empty((0, 0)))

    @reads
    def predict(self, X: Any) -> np.ndarray:
        """A label for each row."""
        return self.classes.decode(np.concatenate([_NO_CODES, *map(self.predicted, self._raw(X))]))

    @reads
    def predict_proba(self, X: Any) -> np.ndarray:
        """For each row, the probability of each of `classes_`. Only a calibrated model has them."""
        return self.require_calibration().probabilities(self.decision_function(X))

    @reads
    def explain(self, row: Any, top: int = 10) -> list[tuple[str, float]]:
        """The `top` columns and words that weigh most in one row's score, then "(the rest)" of it.

        The contributions add up to the score: that of `classes_[1]` or, of more classes, the predicted one's.
        `row` is as for `predict_one`.

        >>> from mistakebound import train
        >>> model = train({"coat": ["fur", "down"]}, ["cat", "hen"], learner="pa", fit_intercept=False)
        >>> model.explain({"coat": "down"})
        [('coat=down', 1.0)]
        """
        if top < 1:
            raise InputError(f"top must be 1 or more, not {top}.")
        self.require_classes()
        if type(row := live.as_row(self, row)) is dict:  # Other threads may be using the model's workspace.
            row = live.Workspace(self).reader.read(row)
        return explanation(self.learner, self.encoding, row, top)

    @reads
    def score(self, rows: Any, y: Any = None) -> float:
        """The share of the rows whose label is predicted. Without `y`, the labels are among the rows."""
        hits = total = 0
        for block in self.open(labelled(rows, y)).blocks():
            hits += int((self.predicted(block.rows) == self.classes.encode(block.labels)).sum())
            total += len(block)
        if not total:
            raise InputError("There are no rows to score.")
        return hits / total

    @reads_row
    def predict_one(self, row: Any) -> Any:
        """The label for a dict of raw values, or None until a label has been seen. A missing key is a gap."""
        is_ready = type(row) is dict and self.encoding.kinds
        return live.predict_row(self, row if is_ready else live.as_row(self, row))

    @reads_row
    def predict_proba_one(self, row: Any) -> dict[Any, float]:
        """Each label's probability. A model has them if it was calibrated, or once it has learnt live."""
        names = self.classes.names
        if len(names) < 2:
            return dict.fromkeys(names, 1.0)
        scores = live.score_row(self, live.as_row(self, row))
        calibration = self.require_calibration()
        if len(names) > 2:
            return dict(zip(names, calibration.probabilities(scores[None])[0].tolist(), strict=True))
        # NumPy would take twice as long for these two numbers as all the rest does.
        p = 1 / (1 + math.exp(min(float(calibration.a[0]) * scores.item() + float(calibration.b[0]), 700)))
        return {names[0]: 1 - p, names[1]: p}

    @writes
    def learn_one(self, row: Any, label: Any, weight: float = 1.0) -> None:
        """Learn a dict of raw values, with any new category or label. A bad row changes nothing."""
        if not (isinstance(weight, live.NUMBERS) and 0 <= weight < math.inf):
            raise InputError(f"A weight must be a finite number of 0 or more, not {weight!r}.")
        is_ready = type(row) is dict and self.encoding.kinds
        live.learn_row(self, row if is_ready else live.as_row(self, row), label, weight)

    @writes
    def partial_fit(self, rows: Any, y: Any = None) -> Self:
        """`learn_one` for each row in turn. Without `y`, the labels are among the rows.

        If a row in memory cannot be read, none is learnt. A file is checked a block at a time.
        """
        live.learn_rows(self, rows, y)
        return self

    @reads
    def __getstate__(self) -> dict[str, Any]:
        return Shared.__getstate__(self.but())

    def __repr__(self) -> str:
        size = f"{self.encoding.n_features:,} features and {len(self.classes):,} classes"
        return f"<Model of {size}: {kind_of(self.learner.params)}>"

    # The rest serves this package, and takes no turn: its callers do.

    @classmethod
    def of(cls, learner: Learner, encoding: Encoding, classes: Classes, schema: Schema) -> Self:
        model = cls.__new__(cls)
        model.learner, model.encoding, model.classes, model.schema = learner, encoding, classes, schema
        model.training = {}
        return model

    def but(self, **parts: Any) -> Self:
        """A model with these parts, which shares all others with this one."""
        model = type(self).__new__(type(self))
        vars(model).update(
            {name: part for name, part in vars(self).copy().items() if name != "_workspace"}, **parts
        )
        if model.threshold is not None:
            check_threshold(model.threshold, len(model.classes), calibrated=model.calibration is not None)
        return model

    @cached_property
    def _workspace(self) -> live.Workspace:
        return live.Workspace(self)

    @property
    def is_finished(self) -> bool:
        return self.training.get("finished", True)

    @property
    def n_features(self) -> int:
        """As users count them: without the empty column 0 of LIBSVM input that counts from 1."""
        return self.encoding.n_features - self.schema.first_index

    def columns(self) -> dict[str, str]:
        """How each column is read, in words. Input that is no table has the one entry "features"."""
        schema, described = self.schema, self.encoding.describe()
        if schema.format != "table":
            counts = (f"{count:,}" for count in (self.encoding.n_features, self.n_features))
            return described | {"features": described["features"].replace(next(counts), next(counts), 1)}
        return schema.roles(described)

    def open(self, data: Any, options: ReadOptions | None = None, *, labelled: bool = True) -> Source:
        """`data`, read as the training input was."""
        self.require_classes()
        return open_source(data, options or ReadOptions(), schema=self.schema, labelled=labelled)

    def _raw(self, X: Any) -> Iterator[Any]:
        if live.reads_texts(self.schema) and isinstance(X, list) and all(isinstance(x, str) for x in X):
            X = np.array(X, object)
        return (block.rows for block in self.open(X, labelled=False).blocks())

    def scores(self, rows: Any) -> np.ndarray:
        """The learner's scores for a block's raw rows."""
        if rows.shape[0] == 0:
            return self.learner.scores(rows)
        return np.concatenate([scores for _, scores in self.scored(rows)])

    def scored(self, rows: Any) -> Iterator[tuple[slice, np.ndarray]]:
        """The same for some rows at a time, so that neither their features nor their scores fill memory."""
        if not (count := rows.shape[0]):
            return
        for column, sign in self.encoding.misfits(rows):
            if column not in self._warned_of:
                self._warned_of |= {column}
                log.warning("Column %r has %s. Unseen categories count for nothing.", column, sign)
        width = len(self.classes)
        if isinstance(rows, Table):
            width += self.encoding.room[0] + self.encoding.room[1] * int(np.diff(rows.spans).sum()) // count
        for some, part in in_pieces(rows, width):
            yield some, self.learner.scores(self.encoding.transform(part))

    def predicted(self, rows: Any) -> np.ndarray:
        """The code of each raw row's predicted class."""
        return np.concatenate([_NO_CODES, *(self.codes(scores) for _, scores in self.scored(rows))])

    def codes(self, scores: np.ndarray) -> np.ndarray:
        """The code of each row's predicted class."""
        if self.threshold is not None:
            return (self.require_calibration().probabilities(scores)[:, 1] >= self.threshold).astype(np.intp)
        return self.learner.winners(scores)

    def require_classes(self) -> None:
        if not self.classes:
            raise InputError("This model has learnt nothing yet. Give it a row with learn_one, or stream.")

    def require_calibration(self) -> Calibration:
        if self.calibration is None:
            raise InputError(
                "This model gives scores, not probabilities. Train it with --calibrate, adding --from MODEL "
                "if the rows are new:\n  mistakebound train FILE --calibrate --model MODEL"
            )
        return self.calibration


def in_pieces(rows: Any, width: int) -> Iterator[tuple[slice, Any]]:
    """Runs of `rows` with their places, short enough to keep `width` numbers for each row."""
    count, step = rows.shape[0], 1 + SCORES_AT_ONCE // width
    for start in range(0, count, step):
        yield (some := slice(start, start + step)), rows if count <= step else rows[some]


class Bare(NamedTuple):
    """An estimator's parts, with which the commands can work without scikit-learn."""

    learner: Learner
    params: Parameters  # Its class weights are by label.
    classes: Classes
    declared: bool
    feature_names: Sequence[str] | None

    def as_estimator(self) -> "OnlineClassifier":
        return getattr(import_module("mistakebound.estimators.learners"), kind_of(self.params))._of(self)

    def as_model(self) -> Model:
        """A model whose encoding changes nothing. It finds a table's columns by any names that it has."""
        width, names = self.learner.n_features, self.feature_names
        schema = Schema(shape=(width,))
        if names is not None:
            schema = Schema(format="table", columns=tuple(names), kinds=dict.fromkeys(names, "number"))
        learner = replace(self.learner, params=by_code(self.params, self.classes.names))
        return Model.of(learner, unchanged(width, names), Classes(self.classes.names), schema)
