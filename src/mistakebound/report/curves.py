"""The section on the results of `curves`."""

from collections.abc import Mapping

from mistakebound.experiments.results import CurvesResult, LearnerCurves
from mistakebound.report import observations, tables
from mistakebound.report.document import Block, Figure, Items, Picture, Text
from mistakebound.report.measures import ACCURACY
from mistakebound.report.plots import BANDS, Line, line_chart

Learners = Mapping[str, LearnerCurves]
_SAME_MISTAKES = " The averaged perceptron makes the plain one's mistakes, and is in the next figure."


def curves_blocks(result: CurvesResult, prefix: str) -> list[Block]:
    learners, bands = result.learners, BANDS if len(result.settings.seeds) > 1 else ""
    # Beside the perceptron, its average has a panel of its own and stays out of the first figure.
    pair = _plain_and_averaged(learners)
    rivals = {name: learner for name, learner in learners.items() if not (pair and name == "averaged")}
    finals = {name: [run.test_accuracy[-1] for run in learner.runs] for name, learner in learners.items()}
    return [
        tables.curves_table(result),
        Items(list(observations.seed_spread(finals, ACCURACY))),
        _learning_figure(rivals, prefix, bands + (_SAME_MISTAKES if pair else "")),
        _size_figure(learners, pair, prefix, bands),
    ]


def _plain_and_averaged(learners: Learners) -> Learners:
    """The two perceptrons, if they differ in averaging alone."""
    plain, averaged = learners.get("perceptron"), learners.get("averaged")
    if plain and averaged and plain.params != averaged.params == plain.params | {"average": True}:
        return {"perceptron": plain, "averaged": averaged}
    return {}


def _learning_figure(learners: Learners, prefix: str, note: str) -> Figure:
    lines = [Line(name, name, [run.mistakes for run in learner.runs]) for name, learner in learners.items()]
    panels = [
        line_chart(f"{prefix}mistakes", "Mistakes while learning", lines, y_label="Mistakes", measure=None)
    ]
    train, test = _accuracy_lines(learners)
    if len(learners) <= 3:
        panels.append(_accuracy_chart(f"{prefix}accuracy", "Training and test accuracy", train + test))
    else:
        panels.append(_accuracy_chart(f"{prefix}train-accuracy", "Training accuracy", train))
        panels.append(_accuracy_chart(f"{prefix}test-accuracy", "Test accuracy", test))
    finals = {name: learner.test_accuracy[-1] for name, learner in learners.items()}
    return Figure(
        panels,
        f"Mistakes made during each epoch, and accuracy measured after it.{note}",
        [
            *observations.mistakes({line.learner: line.runs for line in lines}),
            *observations.lead(finals, "these learners' final test accuracy", ACCURACY),
            *observations.train_test_gap(
                {name: learner.train_accuracy for name, learner in learners.items()},
                {name: learner.test_accuracy for name, learner in learners.items()},
            ),
            *observations.swing({line.learner: line.runs for line in test}, "test accuracy", ACCURACY),
        ],
    )


def _size_figure(learners: Learners, pair: Learners, prefix: str, bands: str) -> Figure:
    panels: list[Picture] = []
    seen: list[Text] = []
    caption = "Test accuracy after training on a part of the rows."
    if pair:
        train, test = _accuracy_lines(pair)
        panels.append(_accuracy_chart(f"{prefix}averaging", "Plain against averaged", train + test))
        seen += observations.averaging(pair["perceptron"].test_accuracy, pair["averaged"].test_accuracy)
        seen += observations.swing({line.learner: line.runs for line in test}, "test accuracy", ACCURACY)
        caption = f"The perceptron's last weights against their average, and {caption.lower()}"
    lines = [
        Line(name, name, [run.by_size.test_accuracy for run in learner.runs])
        for name, learner in learners.items()
    ]
    sizes = next(iter(learners.values())).by_size.sizes
    title = "Test accuracy by training size"
    panels.append(
        line_chart(f"{prefix}by-size", title, lines, y_label="Test accuracy", measure=ACCURACY, sizes=sizes)
    )
    for name, learner in learners.items():
        seen += observations.more_data(name, learner.by_size)
    return Figure(panels, caption + bands, seen)


def _accuracy_lines(learners: Learners) -> tuple[list[Line], list[Line]]:
    runs = {name: learner.runs for name, learner in learners.items()}
    return (
        [
            Line(name, f"{name}, training", [run.train_accuracy for run in runs[name]], dashed=True)
            for name in runs
        ],
        [Line(name, f"{name}, test", [run.test_accuracy for run in runs[name]]) for name in runs],
    )


def _accuracy_chart(name: str, title: str, lines: list[Line]) -> Picture:
    return line_chart(name, title, lines, y_label="Accuracy", measure=ACCURACY)
