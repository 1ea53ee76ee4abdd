"""`train`: from input of any size to a model, on this machine or on a cluster."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec
from typing import Any

from mistakebound.data.options import ReadOptions
from mistakebound.errors import InputError
from mistakebound.learners.mixing import check_mixable
from mistakebound.models.atomic import StrPath
from mistakebound.models.model import Model
from mistakebound.progress import Progress, quiet
from mistakebound.training.arguments import check_keywords, labelled
from mistakebound.training.begin import begin
from mistakebound.training.epochs import run_epochs
from mistakebound.training.finish import finish


def train(
    data: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    dev: Any = None,
    model: StrPath | None = None,
    learner: str | None = None,
    params: Mapping[str, Any] | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    shuffle: bool | None = None,
    fit_intercept: bool | None = None,
    class_weight: str | Mapping[Any, float] | None = None,
    scale: str | None = None,
    calibrate: bool | None = None,
    threshold: float | None = None,
    from_: Any = None,
    keep_average: bool = False,
    resume: bool = False,
    checkpoint_every: float | None = None,
    cluster: Any = None,
    shards: int | None = None,
    progress: Progress = quiet,
    **reading: Any,
) -> Model:
    """Train a `Model` on a path, a list of paths, a DataFrame, or an array or texts with labels `y`.

    The arguments are the flags of `mistakebound train`. One left as None takes its default (an averaged
    perceptron, 10 shuffled epochs, seed 0, scaled features), or the value in the model that is continued.

    Args:
        dev: Rows to score after each epoch: a path, a DataFrame or `(X, y)`. With the parameter
            `n_iter_no_change`, training stops when they do not improve, and keeps the best epoch.
        model: Where to save the result, and a checkpoint every `checkpoint_every` seconds (60, or after
            each epoch on a cluster) and on Ctrl-C.
        learner: A learner's name, such as "pa", with any of its parameters in `params`.
        calibrate: Hold rows out and fit probabilities on them. `threshold` then applies to those.
        from_: A model, an estimator or a model file to go on from. It is left as it is. Its average starts
            afresh unless `keep_average`.
        resume: Finish the run that was saving to `model`.
        cluster: A Dask scheduler's address, a `distributed.Client` or "local". The rows, which may then be a
            Dask array, are split into `shards` whose weights are mixed after each epoch.
        progress: Called with a stage, the work done, the total or None, and a note.
        reading: `target`, `positive`, `labels`, `format`, `header`, `kinds`, `drop`, `weight`, `id`,
            `hash_bits`, `skip_bad`, `encoding` and `decimal`.

    >>> rows = {"size": [900, 20, 750, 40], "fur": ["no", "yes", "no", "yes"]}
    >>> model = train(rows, ["whale", "cat", "whale", "cat"])
    >>> model.predict({"fur": ["yes"], "size": [30]}).tolist()
    ['cat']
    """
    check_keywords("train", reading, vars(ReadOptions()))
    chosen = {
        "learner": learner,
        "params": params,
        "epochs": epochs,
        "seed": seed,
        "shuffle": shuffle,
        "fit_intercept": fit_intercept,
        "class_weight": class_weight,
        "scale": scale,
        "calibrate": calibrate,
        "threshold": threshold,
    }
    if checkpoint_every is None:
        checkpoint_every = 60 if cluster is None else 0
    rows = labelled(data, y, sample_weight)
    prepare = partial(
        begin,
        chosen=chosen,
        reading=reading,
        dev=dev,
        model=model,
        from_=from_,
        keep_average=keep_average,
        resume=resume,
        checkpoint_every=checkpoint_every,
    )
    if cluster is not None:
        check_mixable(learner)
        return _cluster_trainer()(rows, prepare, cluster, shards, resume=resume, progress=progress)
    if shards is not None:
        raise InputError("--shards goes with --cluster.")
    run, checkpoints = prepare(rows)
    if run.shards:
        raise InputError("That run began on a cluster. Resume it with --cluster, or go on with --from.")
    return finish(run, run_epochs(run, progress), checkpoints)


def _cluster_trainer() -> Callable[..., Model]:
    if not (find_spec("dask") and find_spec("distributed")):
        raise InputError("--cluster needs Dask. Install it with: pip install 'mistakebound[dask]'")
    from mistakebound.cluster.epochs import train_on_cluster

    return train_on_cluster
