"""What a run tells the user besides its progress: how the input was read, and what looks amiss in it."""

from collections import defaultdict

from mistakebound.data.table import Table, names_in
from mistakebound.errors import listed, quoted
from mistakebound.keywords import notices
from mistakebound.learners.parameters import Parameters, kind_of
from mistakebound.models.predictor import Predictor
from mistakebound.training.feed import Feed

log = notices(__name__)
MOST_LINES = 40
JUDGED_ROWS = 5_000
LABEL_NAMES = ("label", "target", "class", "y", "outcome")


def announce_input(model: Predictor, feed: Feed) -> None:
    count, name = f"{len(feed.sample):,}", feed.source.name
    if feed.is_sampled:
        log.info("Streaming %s. Kinds and scaling are fixed from a sample of %s rows:", name, count)
    else:
        log.info("Read %s rows of %s:", count, name)
    announce_columns(model.columns(), model.task.describe())


def announce_columns(columns: dict[str, str], target: tuple[str, str]) -> None:
    if len(columns) > MOST_LINES:
        alike = defaultdict(list)
        for column, words in columns.items():
            alike["category" if words.startswith("category") else words].append(column)
        columns = {words: listed(names) for words, names in alike.items()}
    lines = [*columns.items(), target]
    width = min(30, max(len(left) for left, _ in lines))
    for left, right in lines:
        log.info("  %s  %s", left.ljust(width), right)


def unlike_the_saved(params: Parameters) -> str:
    """What predicts in the end, if it is not the weights that an epoch's mistakes were made by."""
    if kind_of(params) == "VotedPerceptron":
        return ", before voting"
    return ", before averaging" if getattr(params, "average", False) else ""


def may_be_the_wrong_target(feed: Feed) -> bool:
    """Whether the target was taken only for being last, and the table has another column that could be it."""
    target, rows = feed.source.schema.target, feed.sample.rows
    if not isinstance(rows, Table) or target is None or target.casefold() in LABEL_NAMES:
        return False
    return len(names_in(rows.kinds, "text")) < len(rows.kinds)


def shows_skill_on_its_rows(model: Predictor, feed: Feed) -> bool:
    some = feed.sample.take(slice(None, None, 1 + len(feed.sample) // JUDGED_ROWS))
    return model.task.shows_skill(model.task.encode(some.labels), model.scores(some.rows))


def doubt_the_target(target: str | None) -> None:
    log.warning(
        "Is %s the label? The other columns tell nothing of it. Name another with --target.", quoted(target)
    )
