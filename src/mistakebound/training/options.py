"""The options of `train` that do not shape the model."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from mistakebound.errors import InputError
from mistakebound.options import Flag, option


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Where a run starts from, where it works, and where it saves."""

    model: str | PathLike[str] | None = option(
        None, Flag("--model", "MODEL", "Where to save the model.", Path)
    )
    dev: Any = option(
        None,
        Flag(
            "--dev",
            "FILE",
            "Rows to score after each epoch; --param n_iter_no_change=N stops on them.",
            list[str],
        ),
    )
    auto: bool | None = option(
        None,
        Flag(
            "--auto/--no-auto",
            None,
            "Whether to choose the features, learner, parameters and epochs on held-out rows.",
            bool,
            shown_default="yes, unless --learner or --param is given",
        ),
    )
    metric: str | None = option(
        None,
        Flag(
            "--metric",
            "NAME",
            "What the search goes by: accuracy, balanced-accuracy, f1 or auc; for a number rmse, mae or r2; "
            "for several labels f1 or precision-at-1.",
            shown_default="the first of each",
        ),
    )
    time: str | None = option(
        None,
        Flag(
            "--time",
            "COLUMN",
            "Score on the newest rows by this column of dates or numbers. The model then learns them too.",
            shown_default="a date that the rows are sorted by",
        ),
    )
    from_: Any = option(None, Flag("--from", "OLD", "Train this model further, on new rows.", Path))
    keep_average: bool = option(
        False, Flag("--keep-average", None, "With --from, do not restart the average.", bool)
    )
    resume: bool = option(False, Flag("--resume", None, "Finish the run that was saving to MODEL.", bool))
    checkpoint_every: float | None = option(
        None,
        Flag(
            "--checkpoint-every",
            "SECONDS",
            "The time between checkpoints.",
            float,
            shown_default="60; an epoch on a cluster",
            limits=(0, None),
        ),
    )
    cluster: Any = option(None, Flag("--cluster", "ADDRESS", "A Dask scheduler, or local to start one here."))
    shards: int | None = option(
        None,
        Flag(
            "--shards", "N", "How many parts learn side by side.", int, shown_default="one a file; 4 of one"
        ),
    )

    def __post_init__(self) -> None:
        if self.keep_average and self.from_ is None:
            raise InputError("--keep-average goes with --from.")
        if self.auto and self.from_ is not None:
            raise InputError(
                "--auto makes a new model, and --from keeps the old one's choices. Give one of them."
            )
        if self.time is not None and self.dev is not None:
            raise InputError("--time holds out the newest rows, and --dev names others. Give one of them.")
        if self.shards is not None and self.cluster is None:
            raise InputError("--shards goes with --cluster.")
