"""The drawings of experiments' results. A learner keeps its colour and its marker in all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

from mistakebound.experiments.results import Curve, Interval, LearnerComparison
from mistakebound.report.canvas import legend_below, picture, plain_numbers, whole_numbers
from mistakebound.report.colours import COLOURS, GREY, INK, LIGHT
from mistakebound.report.document import Picture
from mistakebound.report.measures import Measure

BANDS = " Lines are means, and bands run from the lowest seed to the highest."
_MARKERS = dict(zip(COLOURS, "ov^DPXs<>*p", strict=True))


@dataclass(frozen=True)
class Line:
    learner: str
    label: str
    runs: Sequence[Curve]  # one for each seed
    dashed: bool = False


def line_chart(
    name: str,
    title: str,
    lines: Sequence[Line],
    *,
    y_label: str,
    measure: Measure | None,
    sizes: Sequence[int] | None = None,
) -> Picture:
    """Curves over epochs or, given `sizes`, over training rows. With no measure, they are counts."""

    def draw(axes: Axes) -> None:
        for line in lines:
            _draw_line(axes, line, sizes)
        axes.set(title=title, xlabel="Training rows" if sizes else "Epoch", ylabel=y_label)
        if sizes:
            whole_numbers(axes.xaxis)
        else:
            _epoch_ticks(axes, len(lines[0].runs[0]))
        if measure:
            _score_ticks(axes.yaxis, measure)
        else:
            whole_numbers(axes.yaxis)
        legend_below(axes, 1 if len(lines) <= 2 else 2)

    description = f"{title}: {', '.join(line.label for line in lines)}"
    return picture(name, description, draw, height=2.15 + 0.14 * max(2, (len(lines) + 1) // 2))


def dev_chart(
    name: str, learner: str, result: LearnerComparison, measure: Measure, limits: Interval
) -> Picture:
    def draw(axes: Axes) -> None:
        _draw_line(axes, Line(learner, learner, [run.dev_score_curve for run in result.runs]), None)
        chosen = zip(*((run.best_epoch, run.dev_score) for run in result.runs), strict=True)
        axes.plot(*chosen, "o", color=INK, fillstyle="none", markersize=8 if len(result.runs) == 1 else 5)
        margin = 0.1 * (limits[1] - limits[0]) or 0.01
        axes.set(title=learner, xlabel="Epoch", ylabel=f"Dev {measure.name}")
        axes.set_ylim(limits[0] - margin, limits[1] + margin)
        best = measure.value(result.dev_score)
        note = f"{best} at epoch {result.best_epoch}" if len(result.runs) == 1 else f"mean best {best}"
        axes.set_title(note, loc="right", fontsize=7, fontweight="normal", color=GREY)
        _epoch_ticks(axes, len(result.dev_score_curve))
        _score_ticks(axes.yaxis, measure)

    return picture(name, f"Dev {measure.name} of {learner} after each epoch", draw, height=1.7)


def score_bars(name: str, scores: Mapping[str, float], baseline: float, measure: Measure) -> Picture:
    def draw(axes: Axes) -> None:
        values = [*scores.values(), baseline]
        bars = axes.barh([*scores, "baseline"], values, 0.62, color=[*map(COLOURS.get, scores), LIGHT])
        axes.bar_label(bars, [measure.value(value) for value in values], padding=3, fontsize=7)
        _learner_rows(axes, len(values), "Against the baseline", measure)
        if measure.is_bounded:
            axes.set(xlim=(0, 1.24), xticks=[0, 0.25, 0.5, 0.75, 1])
            axes.spines["bottom"].set_bounds(0, 1)
        else:  # The margins hold the bars' labels.
            low, high = min(0, *values), max(0, *values)
            margin = 0.36 * (high - low) or 1
            axes.set_xlim(low - margin if low < 0 else 0, high + margin)
        axes.grid(False)

    return picture(name, f"Test {measure.name} beside the baseline's", draw, height=_rows_height(len(scores)))


def score_intervals(
    name: str, scores: Mapping[str, float], intervals: Mapping[str, Interval], measure: Measure
) -> Picture:
    def draw(axes: Axes) -> None:
        for row, (learner, score) in enumerate(scores.items()):
            axes.plot(intervals[learner], [row, row], "|-", color=COLOURS[learner], markersize=5)
            axes.plot(score, row, _MARKERS[learner], color=COLOURS[learner], markersize=5)
        axes.set_yticks(range(len(scores)), list(scores))
        _learner_rows(axes, len(scores), "95% confidence intervals", measure)

    return picture(
        name, f"Test {measure.name} with confidence intervals", draw, height=_rows_height(len(scores))
    )


def _draw_line(axes: Axes, line: Line, x: Sequence[int] | None) -> None:
    """The mean of the runs, in a band from the lowest to the highest."""
    runs, colour = np.array(line.runs), COLOURS[line.learner]
    x = x or range(1, runs.shape[1] + 1)
    if len(runs) > 1:
        axes.fill_between(x, runs.min(axis=0), runs.max(axis=0), color=colour, alpha=0.17, linewidth=0)
    axes.plot(
        x,
        runs.mean(axis=0),
        label=line.label,
        color=colour,
        linestyle=(0, (2.5, 1.5)) if line.dashed else "-",
        linewidth=1 if line.dashed else 1.3,
        marker=_MARKERS[line.learner],
        markersize=2.6 if len(x) <= 30 else 1.6,
        markeredgewidth=0.7,
        markerfacecolor="white" if line.dashed else colour,
    )


def _learner_rows(axes: Axes, count: int, title: str, measure: Measure) -> None:
    axes.set(title=title, xlabel=f"Test {measure.name}", ylim=(count - 0.5, -0.5))
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")
    _score_ticks(axes.xaxis, measure)


def _rows_height(learners: int) -> float:
    return 0.95 + 0.18 * learners


def _epoch_ticks(axes: Axes, epochs: int) -> None:
    """Round numbers, but from 1: there is no epoch 0."""
    ticks = MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]).tick_values(0, epochs)
    axes.set_xticks(sorted({max(1, round(tick)) for tick in ticks if tick <= epochs}))


def _score_ticks(axis: Axis, measure: Measure) -> None:
    def tick(score: float, _: object) -> str:
        if not -1e-9 < score < 1 + 1e-9:  # in the margin around the curves
            return ""
        return f"{round(100 * score, 6):g}%" if measure.percent else f"{round(score, 8):g}"

    plain_numbers(axis)
    if measure.is_bounded:
        axis.set_major_formatter(FuncFormatter(tick))
