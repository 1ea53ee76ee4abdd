"""What a run tells the user besides its progress: how the input was read, and what looks amiss in it."""

import logging
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from mistakebound.data.block import Block
from mistakebound.data.labels import Classes, Labels
from mistakebound.data.table import Table, names_in
from mistakebound.errors import listed, quoted
from mistakebound.learners.parameters import Parameters, kind_of
from mistakebound.learners.rows import Matrix
from mistakebound.models.model import Model
from mistakebound.training.feed import Feed
from mistakebound.training.options import Settings

log = logging.getLogger(__name__)
MOST_LINES = 40
STRAY_ROWS = 2
RARE = 0.3  # of an even share: 15% of two classes, 3% of ten
ENOUGH_CHANGES = ENOUGH_NUMBERS = 20
FAR, FAR_SCALED = 100, 10_000  # times the range of the other values, and times their spread
_ABOUT_OUTLIERS = "Correct such cells, or train with --auto."
ID_NAME = re.compile(r"(?i:(^|[\W_])id)$|[a-z]I[dD]$")


def announce_input(model: Model, feed: Feed, settings: Settings) -> None:
    sample, name = feed.sample, feed.source.name
    if feed.is_sampled:
        log.info(
            "Streaming %s. Kinds and scaling are fixed from a sample of %s rows:", name, f"{len(sample):,}"
        )
    else:
        log.info("Read %s rows of %s:", f"{len(sample):,}", name)
    announce_columns(model.columns(), model.classes)
    if isinstance(sample.rows, Table):
        point_out_ids(sample.rows)
        if not settings.tiles:
            _point_out_outliers(sample.rows)
    if len(model.classes) > max(50, len(sample) // 4):
        log.warning(
            "There are %s labels in %s rows. Is the target continuous, or an ID? Name it with --target.",
            *(f"{count:,}" for count in (len(model.classes), len(sample))),
        )
    if settings.class_weight is None and sample.weights is None:
        _suggest_balancing(model.classes, np.bincount(model.classes.encode(sample.labels)))


def announce_columns(columns: dict[str, str], classes: Classes) -> None:
    if len(columns) > MOST_LINES:
        alike = defaultdict(list)
        for column, words in columns.items():
            alike["category" if words.startswith("category") else words].append(column)
        columns = {words: listed(names) for words, names in alike.items()}
    lines = [*columns.items(), ("classes", listed(classes.names, 12))]
    width = min(30, max(len(left) for left, _ in lines))
    for left, right in lines:
        log.info("  %s  %s", left.ljust(width), right)


def point_out_ids(rows: Table) -> None:
    """An ID teaches nothing, or gives away the label of a sorted file."""
    for name in filter(ID_NAME.search, rows.kinds):
        if len(np.unique(rows.column(name))) == len(rows):
            log.warning("Column %s looks like an ID, but is a feature. Leave it out with --id.", quoted(name))


def _point_out_outliers(rows: Table) -> None:
    """A few values that make up most of a column's spread leave the others nearly equal once scaled."""
    few = 1 + len(rows) // 200
    for name, cells in zip(names_in(rows.kinds, "number"), rows.numbers.T, strict=True):
        cells = np.sort(cells[~np.isnan(cells)]) / 2  # Halves, whose differences cannot overflow.
        if rows.kinds[name] != "number" or len(cells) < ENOUGH_NUMBERS * few:
            continue
        low, high = cells[few], cells[-1 - few]
        farthest = cells[0] if low - cells[0] > cells[-1] - high else cells[-1]
        if 0 < high - low < abs(farthest - low) / FAR:
            log.warning(
                "Column %s holds %g, far from nearly all its values (%.3g to %.3g), which then count for"
                " little. %s",
                *(quoted(name), 2 * farthest, 2 * low, 2 * high, _ABOUT_OUTLIERS),
            )


def point_out_far_value(model: Model, X: Matrix) -> bool:
    """Whether rows that came after the scaling was fixed hold a value that will swamp the weights."""
    values = X if isinstance(X, np.ndarray) else X.data
    if max(values.max(initial=0), -values.min(initial=0)) <= FAR_SCALED:
        return False
    entry = abs(values).argmax()
    log.warning(
        "Column %s holds a value of %.2g times its usual spread, which drowns what the other rows teach. %s",
        quoted(model.encoding.feature_name(entry % X.shape[1] if values is X else X.indices[entry])),
        *(abs(values.flat[entry]), _ABOUT_OUTLIERS),
    )
    return True


def _suggest_balancing(classes: Classes, counts: np.ndarray) -> None:
    shares = counts / counts.sum()
    if shares.min() >= RARE / len(classes):
        return
    rarest = quoted(classes.names[shares.argmin()])
    if counts.min() <= STRAY_ROWS:
        log.warning(
            "The label %s occurs only %s. Is it a slip?", rarest, "once" if counts.min() == 1 else "twice"
        )
    else:
        log.info(
            "Only %.2g%% of the rows are %s. To find more of them, at the cost of more false alarms, "
            "add --class-weight balanced.",
            100 * shares.min(),
            rarest,
        )


def warn_of_absent_classes(old: Classes, feed: Feed) -> None:
    """Each new row moves the weights away from its rival, and only a class's own rows move them back."""
    absent = np.setdiff1d(np.arange(len(old)), old.encode(feed.sample.labels))
    if 2 * len(absent) >= len(old):
        log.warning(
            "No row of %s has the label %s, so the model may forget what it knew of %s. "
            "Give some of the older rows too, as one more file.",
            "the sample of " * feed.is_sampled + feed.source.name,
            listed(old.decode(absent).tolist()),
            "those" if len(absent) > 1 else "that",
        )


def unlike_the_saved(params: Parameters) -> str:
    """What predicts in the end, if it is not the weights that an epoch's mistakes were made by."""
    if kind_of(params) == "VotedPerceptron":
        return ", not their vote"
    return ", not their average" * bool(getattr(params, "average", False))


def doubt_the_target(model: Model, sample: Block, mistake_rate: float) -> None:
    """The label is the last column unless the user says otherwise. One that cannot be learnt may not be."""
    shares = np.bincount(model.classes.encode(sample.labels)) / len(sample)
    if mistake_rate > 0.85 * (1 - shares @ shares):
        log.warning(
            "The last epoch did little better than guessing. Is %s the label? Name another with --target.",
            quoted(model.schema.target),
        )


@dataclass
class Seen:
    """What some rows reveal besides a model: whether they are sorted, and how an older model does on them."""

    labels: Counter = field(default_factory=Counter)
    changes: int = 0  # of label, from one row to the next
    hits: int = 0

    @classmethod
    def of(cls, block: Block, old: Model | None) -> "Seen":
        labels = Labels.of(block.labels)
        hits = np.count_nonzero(old.predicted(block.rows) == old.classes.encode(labels)) if old else 0
        return cls(Counter(labels.counts()), int(np.count_nonzero(np.diff(labels.codes))), int(hits))

    def __add__(self, other: "Seen") -> "Seen":
        return Seen(self.labels + other.labels, self.changes + other.changes, self.hits + other.hits)

    @property
    def looks_sorted(self) -> bool:
        """Whether the label has changed far less often than it would by chance."""
        rows = self.labels.total()
        by_chance = rows - sum(count**2 for count in self.labels.values()) / max(rows, 1)
        return by_chance >= ENOUGH_CHANGES and self.changes < by_chance / 10

    def report_hits(self) -> None:
        rows = self.labels.total()
        log.info("The old model's accuracy on the %s new rows is %.4f.", f"{rows:,}", self.hits / rows)


def warn_of_sorted_rows(name: str, shuffle: bool) -> None:
    advice = "It can be shuffled only within blocks. Shuffle it first, or train from an uncompressed file."
    log.warning(
        "The rows of %s look sorted by label, which favours the last label. %s",
        *(name, advice if shuffle else "Leave out --no-shuffle."),
    )
