"""The winner of `compare` as a `Model`: the one that was tested, with the first seed."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from mistakebound.data.labels import Classes
from mistakebound.experiments.entrants import Entrant
from mistakebound.experiments.examples import Data, encoded
from mistakebound.experiments.results import CompareRun, CompareSettings
from mistakebound.learners.learner import Learner
from mistakebound.models.predictor import Predictor
from mistakebound.models.record import Record
from mistakebound.tasks.classify.task import Classification
from mistakebound.training.settings import settings_of


def winner(entrant: Entrant, run: CompareRun, data: Data, settings: CompareSettings) -> Predictor:
    """It is fitted again, which spares keeping every learner's model until one has won."""
    params, train, encoding = (
        entrant.make(run.best_params, run.best_epoch, run.seed),
        data.train,
        data.encoding,
    )

    def new_learner() -> Learner:
        rows = train.rows
        return Learner.new(params, train.n_classes, rows.shape[1], rows.dtype, sparse=sparse.issparse(rows))

    learner = new_learner()
    if data.schema.first_index:  # A model keeps LIBSVM's empty column 0, which experiments leave out.
        raw = data.whole.take(data.training_rows)
        raw = replace(raw, rows=sparse.hstack([sparse.csr_matrix((len(raw), 1)), raw.rows], format="csr"))
        encoding, narrow = data.learn_encoding(raw), learner.linear
        train = encoded(raw, encoding)
        learner = new_learner()
        if narrow and learner.linear and settings.init_scale:
            weights, intercepts = narrow.coefficients()
            learner.linear.set_weights(np.pad(weights, [(0, 0), (1, 0)]), intercepts)
    list(learner.fit_epochs(train.rows, train.y, train.weights))
    task = Classification(classes=Classes(data.classes.names[: train.n_classes]))
    model = Predictor(learner, encoding, task, data.schema)
    kept = replace(settings_of(model), learner=entrant.name, scale=settings.scale, **settings.features)
    return replace(model, record=Record(settings=kept))
