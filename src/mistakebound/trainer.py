"""`train`: from input of any size to a model, on this machine or on a cluster."""

from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, fields
from functools import partial
from importlib.util import find_spec
from typing import Any

from mistakebound.auto.choice import begin_auto
from mistakebound.data.inputs import labelled
from mistakebound.data.options import ReadOptions
from mistakebound.engine.jit import compilation_as_progress
from mistakebound.errors import InputError
from mistakebound.learners.mixing import check_mixable
from mistakebound.model import Model, public_form
from mistakebound.models.file import structured_task_of
from mistakebound.options import check_keywords, given, takes
from mistakebound.progress import Progress, is_in_notebook, notebook_bar, quiet
from mistakebound.tasks.options import Settings
from mistakebound.tasks.registry import STRUCTURED_TASKS
from mistakebound.tasks.structured import StructuredTask
from mistakebound.training.checkpoints import saved_runs
from mistakebound.training.options import RunOptions
from mistakebound.training.rows import RowCourse
from mistakebound.training.run import Run, begin_run
from mistakebound.training.settings import as_json
from mistakebound.training.start import Named, begin
from mistakebound.training.warm_up import second_compiler


@dataclass(frozen=True)
class _Arguments(ReadOptions, RunOptions, Settings):
    data: Any
    y: Any = None
    _: KW_ONLY
    sample_weight: Any = None
    progress: Progress = quiet


@takes(_Arguments, inherited=Settings)
def train(
    data: Any, y: Any = None, *, sample_weight: Any = None, progress: Progress = quiet, **options: Any
) -> Model | Any:  # Naming the tagger here would make type checkers refuse the methods that only a Model has.
    """Train a `Model` on a path, a list of paths, a DataFrame, or an array or texts with labels `y`.

    The arguments are the flags of `mistakebound train`. One left as None is chosen on held-out rows, or takes
    its default, or the value in the model that is continued.
    Tagged sentences give a tagger instead, with the methods of `Tagger`.

    Args:
        dev: Rows to score after each epoch: a path, a DataFrame or `(X, y)`. With the parameter
            `n_iter_no_change`, training stops when they do not improve, and keeps the best epoch.
        model: Where to save the result, and a checkpoint every `checkpoint_every` seconds (60, or after
            each epoch on a cluster) and on Ctrl-C.
        auto: Whether to choose what is not given here, by the `metric` of held-out rows or of `dev`. The
            model then has probabilities. By default it does, unless `learner` or `params` is given.
        time: A column of dates or numbers, by which the newest rows are those that are held out. By default
            it is a date column that the rows are sorted by, if there is one.
        learner: A learner's name, such as "pa", with any of its parameters in `params`.
        calibrate: Hold rows out and fit probabilities on them. `threshold` then applies to those.
        from_: A model, an estimator or a model file to go on from. It is left as it is. Its average starts
            afresh unless `keep_average`.
        resume: Finish the run that was saving to `model`.
        cluster: A Dask scheduler's address, a `distributed.Client` or "local". The rows, which may then be a
            Dask array, are split into `shards` whose weights are mixed after each epoch.
        progress: Called with a stage, the work done, the total or None, and a note. A notebook shows a bar.

    >>> rows = {"size": [900, 20, 750, 40], "fur": ["no", "yes", "no", "yes"]}
    >>> model = train(rows, ["whale", "cat", "whale", "cat"])
    >>> model.predict({"fur": ["yes"], "size": [30]}).tolist()
    ['cat']
    """
    check_keywords("train", options, (each.name for each in fields(_Arguments)))
    with ExitStack() as context:
        if progress is quiet and is_in_notebook():
            progress = context.enter_context(notebook_bar())
            context.enter_context(compilation_as_progress(progress))
        return _trained(data, y, sample_weight, progress, options)


def _trained(
    data: Any, y: Any, sample_weight: Any, progress: Progress, options: dict[str, Any]
) -> Model | Any:
    if task := _structured_task(data, options):
        asked = options | {"y": y, "sample_weight": sample_weight, "auto": options.get("auto") or None}
        task.refuse_others(asked, task.train_options, Settings, RunOptions, ReadOptions)
        run = begin_run(task.start(data, options), RunOptions(**given(RunOptions, options)))
        return public_form(run.finish(run.epochs(progress)))
    rows, how = labelled(data, y, sample_weight), RunOptions(**given(RunOptions, options))
    chosen, reading = as_json(given(Settings, options)), as_json(given(ReadOptions, options))
    start = partial(_begin_search, progress=progress) if _searches(how, chosen) else begin
    if how.cluster is not None:
        check_mixable(chosen.get("learner"))
        if not (find_spec("dask") and find_spec("distributed")):
            raise InputError("--cluster needs Dask. Install it with: pip install 'mistakebound[dask]'")
        from mistakebound.cluster.epochs import train_on_cluster

        return Model._of(
            train_on_cluster(rows, lambda data: start(data, chosen, reading, how), how, progress)
        )
    run = start(rows, chosen, reading, how)
    if run.course.record.shards:
        raise InputError("That run began on a cluster. Resume it with --cluster, or go on with --from.")
    return Model._of(run.finish(run.epochs(progress)))


def _begin_search(
    data: Any, chosen: Named, reading: Named, how: RunOptions, progress: Progress
) -> Run[RowCourse]:
    with second_compiler():
        return begin_auto(data, chosen, reading, how, progress)


def _searches(how: RunOptions, chosen: dict[str, Any]) -> bool:
    is_named = "learner" in chosen or bool(chosen.get("params"))
    searches = how.from_ is None and not is_named if how.auto is None else how.auto
    if (how.metric is not None or how.time is not None) and not searches:
        flag = "--metric" if how.metric is not None else "--time"
        cause = "--from" if how.from_ is not None else "--no-auto, --learner or --param"
        raise InputError(f"{flag} guides the search, and there is none with {cause}.")
    return searches


def _structured_task(data: Any, options: dict[str, Any]) -> type[StructuredTask] | None:
    """That of the model to go on from, or else the one that the input is for. Rows have none."""
    runs = saved_runs(options["model"]) if options.get("resume") and options.get("model") else []
    origin = runs[0].path if runs else options.get("from_")
    if origin is not None and (task := structured_task_of(origin)):
        return task
    return next((task for task in STRUCTURED_TASKS if task.claims(data, options)), None)
