"""The section on the results of `curves`."""

from collections.abc import Mapping

from mistakebound.experiments.results import CurvesResult, LearnerCurves
from mistakebound.report import observations, tables
from mistakebound.report.document import Block, Figure, Items, Picture, Text
from mistakebound.report.measures import MEASURES, Measure
from mistakebound.report.plots import BANDS, Line, line_chart

Learners = Mapping[str, LearnerCurves]
_SAME_MISTAKES = " The averaged perceptron makes the plain one's mistakes, and is in the next figure."


def curves_blocks(result: CurvesResult, prefix: str) -> list[Block]:
    learners, measure = result.learners, MEASURES[result.settings.metric]
    bands = BANDS if len(result.settings.seeds) > 1 else ""
    # Beside the perceptron, its average has a panel of its own and stays out of the first figure.
    pair = _plain_and_averaged(learners)
    others = {name: learner for name, learner in learners.items() if not (pair and name == "averaged")}
    finals = {name: [run.test_score[-1] for run in learner.runs] for name, learner in learners.items()}
    return [
        tables.curves_table(result),
        Items(list(observations.seed_spread(finals, measure))),
        _learning_figure(others, measure, prefix, bands + (_SAME_MISTAKES if pair else "")),
        _size_figure(learners, pair, measure, prefix, bands),
    ]


def _plain_and_averaged(learners: Learners) -> Learners:
    """The two perceptrons, if they differ in averaging alone."""
    plain, averaged = learners.get("perceptron"), learners.get("averaged")
    if plain and averaged and plain.params != averaged.params == plain.params | {"average": True}:
        return {"perceptron": plain, "averaged": averaged}
    return {}


def _learning_figure(learners: Learners, measure: Measure, prefix: str, note: str) -> Figure:
    panels: list[Picture] = []
    seen: list[Text] = []
    caption = f"{measure.title} after each epoch."
    if any(learner.mistakes for learner in learners.values()):
        lines = [Line(name, name, [run.mistakes for run in each.runs]) for name, each in learners.items()]
        title = "Mistakes while learning"
        panels.append(line_chart(f"{prefix}mistakes", title, lines, y_label="Mistakes", measure=None))
        seen += observations.mistakes({line.learner: line.runs for line in lines})
        caption = f"Mistakes made during each epoch, and {measure.name} measured after it."
    (train, test), stem = _score_lines(learners), measure.name.lower()
    if panels and len(learners) <= 3:
        panels.append(_chart(f"{prefix}{stem}", "Training and test", train + test, measure))
    else:
        panels.append(_chart(f"{prefix}train-{stem}", "Training", train, measure))
        panels.append(_chart(f"{prefix}test-{stem}", "Test", test, measure))
    finals = {name: learner.test_score[-1] for name, learner in learners.items()}
    seen += observations.lead(finals, f"these learners' final test {measure.name}", measure)
    seen += observations.train_test_gap(
        {name: learner.train_score for name, learner in learners.items()},
        {name: learner.test_score for name, learner in learners.items()},
        measure,
    )
    seen += observations.swing({line.learner: line.runs for line in test}, f"test {measure.name}", measure)
    return Figure(panels, caption + note, seen)


def _size_figure(learners: Learners, pair: Learners, measure: Measure, prefix: str, bands: str) -> Figure:
    panels: list[Picture] = []
    seen: list[Text] = []
    what = f"Test {measure.name}"
    caption = f"{what} after training on a part of the rows."
    if pair:
        (train, test), title = _score_lines(pair), "Plain against averaged"
        panels.append(
            line_chart(f"{prefix}averaging", title, train + test, y_label=measure.title, measure=measure)
        )
        seen += observations.averaging(pair["perceptron"].test_score, pair["averaged"].test_score)
        seen += observations.swing({line.learner: line.runs for line in test}, what.lower(), measure)
        caption = f"The perceptron's last weights against their average, and {caption.lower()}"
    lines = [
        Line(name, name, [run.by_size.test_score for run in each.runs]) for name, each in learners.items()
    ]
    sizes, title = next(iter(learners.values())).by_size.sizes, f"{what} by training size"
    panels.append(line_chart(f"{prefix}by-size", title, lines, y_label=what, measure=measure, sizes=sizes))
    for name, learner in learners.items():
        seen += observations.more_data(name, learner.by_size, measure)
    return Figure(panels, caption + bands, seen)


def _score_lines(learners: Learners) -> tuple[list[Line], list[Line]]:
    runs = {name: learner.runs for name, learner in learners.items()}
    return (
        [
            Line(name, f"{name}, training", [run.train_score for run in runs[name]], dashed=True)
            for name in runs
        ],
        [Line(name, f"{name}, test", [run.test_score for run in runs[name]]) for name in runs],
    )


def _chart(name: str, rows: str, lines: list[Line], measure: Measure) -> Picture:
    return line_chart(name, f"{rows} {measure.name}", lines, y_label=measure.title, measure=measure)
