"""The section on the results of `compare`."""

from mistakebound.experiments.results import CompareResult
from mistakebound.report import observations, plots, tables
from mistakebound.report.document import Block, Figure, Heading, Items
from mistakebound.report.measures import MEASURES


def compare_blocks(result: CompareResult, prefix: str) -> list[Block]:
    measure = MEASURES[result.settings.metric]
    grids = {name: learner.grid for name, learner in result.learners.items()}
    tests = {name: [run.test_score for run in learner.runs] for name, learner in result.learners.items()}
    means = {name: learner.test_score for name, learner in result.learners.items()}
    on_tests = [
        *observations.lead(means, f"test {measure.name}", measure),
        *observations.seed_spread(tests, measure),
    ]
    return [
        tables.scores_table(result),
        Items(on_tests),
        tables.choices_table(result),
        Heading("Dev curves", 2),
        _dev_figure(result, prefix),
        Heading("Cross-validation", 2),
        tables.grid_table(result),
        Items(list(observations.sensitivity(grids, measure))),
    ]


def _dev_figure(result: CompareResult, prefix: str) -> Figure:
    measure, learners = MEASURES[result.settings.metric], result.learners
    curves = {name: [run.dev_score_curve for run in learner.runs] for name, learner in learners.items()}
    scores = [score for runs in curves.values() for curve in runs for score in curve]
    panels = [
        plots.dev_chart(f"{prefix}dev-{name}", name, learner, measure, (min(scores), max(scores)))
        for name, learner in learners.items()
    ]
    what = f"dev {measure.name}"
    caption = f"Each learner's {what} after every epoch, on one scale. A ring marks the chosen epoch"
    caption += " of each seed." + plots.BANDS if len(result.settings.seeds) > 1 else "."
    chosen = {name: learner.dev_score for name, learner in learners.items()}
    return Figure(
        panels,
        caption,
        [
            *observations.lead(chosen, f"{what} at the chosen epoch", measure),
            *observations.swing(curves, what, measure),
            *observations.stopping(curves, measure),
        ],
    )
