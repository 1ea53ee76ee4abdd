"""A trained model in a few lines, for the end of `train` and for a notebook."""

from collections.abc import Iterator

from mistakebound.errors import listed, quoted
from mistakebound.keywords import for_caller
from mistakebound.models.predictor import Predictor
from mistakebound.tasks.output import Line
from mistakebound.tasks.record import Choice
from mistakebound.words import counted, figure

COLUMNS_NAMED = 5
LEAST_SHARE = 0.02  # of a column that is worth naming


def make_up(model: Predictor) -> str:
    """Such as "arow, 2 classes, 1,024 features, 3 epochs"."""
    facts = [model.task.size, counted(model.n_features, "feature"), counted(model.learner.epochs, "epoch")]
    if model.record:
        facts.insert(0, model.record.settings.learner)
    return ", ".join(facts)


def findings(model: Predictor) -> Iterator[Line]:
    """How well it did on rows that it had not learnt from, and what it rests on."""
    if not (record := model.record):
        return
    if record.choice and record.choice.rows:
        yield from _held_out_score(record.choice, model.task.baseline_title)
    if model.task.threshold is not None:
        yield Line(f"Its threshold is a probability of {model.task.threshold:.3f}.")
    if record.importance:
        shares = list(record.importance.items())[:COLUMNS_NAMED]
        named = ", ".join(f"{name} {share:.0%}" for name, share in shares if share >= LEAST_SHARE)
        if named:
            yield Line(f"It rests most on {named}.")
    if telltales := record.telltales:
        subject = f"{'Each of the columns' if len(telltales) > 1 else 'The column'} {listed(telltales)}"
        advice = "If it is not known when you predict, leave it out with --drop."
        yield Line(f"{subject} alone gives the label away. {for_caller(advice)}", bold=True)


def _held_out_score(choice: Choice, baseline_title: str) -> Iterator[Line]:
    title, rows = choice.metric_title, counted(choice.rows, f"{choice.held_out} row")
    if choice.time is not None:
        rows = f"the {rows} by {quoted(choice.time)}"
    yield Line(
        f"{title[0].upper()}{title[1:]} {_figure(choice.score)} on {rows}, "
        f"against {_figure(choice.baseline)} for {baseline_title}.",
        bold=True,
    )
    yield from map(Line, choice.remarks)


def _figure(score: float | None) -> str:
    return "unknown" if score is None else figure(score)
