"""The figure of the errors in predictions of a number."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from mistakebound.experiments.results import Errors
from mistakebound.report.canvas import picture, plain_numbers, whole_numbers
from mistakebound.report.colours import COLOURS, GREY
from mistakebound.report.document import Figure, Text, prose
from mistakebound.report.text import significant

_BINS = 41


def errors_figure(prefix: str, learner: str, errors: Errors, test_rows: int, note: str) -> Figure:
    true, predicted = errors.sample
    # A few wild errors must not squeeze the others into one bar.
    reach = min(errors.worst, 4 * errors.percentile_90) or errors.worst or 1.0

    def draw_predictions(axes: Axes) -> None:
        axes.plot(true, predicted, ".", color=COLOURS[learner], alpha=0.45, markeredgewidth=0, markersize=4)
        axes.axline((true.mean(), true.mean()), slope=1, color=GREY, linewidth=0.7)
        axes.set(title="Predicted against true", xlabel="True value", ylabel="Prediction")
        if np.ptp(errors.sample):
            margin = 0.04 * np.ptp(errors.sample)
            limits = errors.sample.min() - margin, errors.sample.max() + margin
            axes.set(xlim=limits, ylim=limits)
        plain_numbers(axes.xaxis)
        plain_numbers(axes.yaxis)

    def draw_errors(axes: Axes) -> None:
        shown = np.clip(predicted - true, -reach, reach)
        axes.hist(shown, bins=_BINS, range=(-reach, reach), color=COLOURS[learner])
        axes.axvline(0, color=GREY, linewidth=0.7)
        axes.set(title="Errors", xlabel="Prediction minus true value", ylabel="Rows")
        plain_numbers(axes.xaxis)
        whole_numbers(axes.yaxis)

    rows = "the test rows" if len(true) == test_rows else f"a random {len(true):,} of the test rows"
    if reach < np.abs(predicted - true).max():
        note = f" The outermost bars also hold all larger errors.{note}"
    caption = prose(
        "The predictions of `{learner}` for {rows}. On the grey lines they are exact.{note}",
        learner=learner,
        rows=rows,
        note=note,
    )
    panels = [
        picture(
            f"{prefix}predictions", f"The predictions of {learner} against true values", draw_predictions
        ),
        picture(f"{prefix}errors", f"A histogram of the errors of {learner}", draw_errors),
    ]
    return Figure(panels, caption, list(error_observations(errors)))


def error_observations(errors: Errors) -> Iterator[Text]:
    if not errors.worst:
        yield "Every test row is predicted exactly."
        return
    yield (
        f"Half of the test rows are predicted to within {significant(errors.median)}, and nine in ten to "
        f"within {significant(errors.percentile_90)}. The largest error is {significant(errors.worst)}."
    )
    side = "high" if errors.bias > 0 else "low"
    yield f"On average, a prediction is too {side} by {significant(abs(errors.bias))}."
