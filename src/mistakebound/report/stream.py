"""What `stream` prints, and its report."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mistakebound.errors import quoted
from mistakebound.live.stream import Stream
from mistakebound.report.colours import BLUE, GREY, ORANGE, VERMILION
from mistakebound.report.document import (
    Block,
    Callout,
    Document,
    Figure,
    Heading,
    Paragraph,
    Table,
    Text,
    prose,
)
from mistakebound.report.reproduction import reproduction
from mistakebound.tasks.live import LiveTally
from mistakebound.training.settings import settings_of
from mistakebound.words import counted, figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Result = Mapping[str, Any]
_SMOOTHED, _LEAST_ROWS = 8, 40  # the stretches and rows in a point of the curve


def summary_lines(run: Stream) -> list[str]:
    result = run.summary()
    figures = run.tally.figures(result) if result["examples"] else []
    width = max((len(title) for title, _ in figures), default=0) + 2
    return [
        _rows_in_words(run),
        *(f"{title:{width}}{value}" for title, value in figures),
        *(
            f"{run.tally.measure_title} fell from {drop['before']:.1%} to {drop['after']:.1%} "
            f"in the {counted(drop['rows'], 'labelled row')} from row {_place(drop)}."
            for drop in result.get("drops", ())
        ),
    ]


def _rows_in_words(run: Stream) -> str:
    when = f"{counted(run.delay, 'row')} before" if run.delay else "before"
    words = f"Predicted {counted(run.timeline.labelled, 'labelled row')}, each {when} learning it"
    if run.timeline.unlabelled:
        words += f", and {run.timeline.unlabelled:,} with no label"
    return f"{words}."


def _place(drop: Result) -> str:
    return f"{drop['row']:,}" + (f" (ID {quoted(drop['id'])})" if "id" in drop else "")


def write_stream_report(run: Stream, command: str, folder: Path) -> None:
    from mistakebound.experiments.summary import versions
    from mistakebound.report.files import write_json
    from mistakebound.report.write import write_document

    titles = (
        ("examples", "right", "repeats") if run.tally.is_share else ("examples", "errors", "repeat_errors")
    )
    stretches = [
        start | dict(zip(titles, sums, strict=True))
        for start, sums in zip(run.timeline.starts, run.timeline.stretches, strict=False)
    ]
    result: Result = run.summary() | {"stretches": stretches, "command": command, "versions": versions()}
    write_json(result, folder)
    blocks: list[Block] = [Paragraph(_rows_in_words(run))]
    if result["examples"]:
        blocks = [
            Callout([_finding(result, run.tally)]),
            Table(("Measure", "Value"), run.tally.figures(result), _rows_in_words(run)),
            *_over_time(result, run.tally, np.array(run.timeline.stretches)),
            *(_drops(result, run.tally.measure_title) if run.tally.is_share else ()),
        ]
    blocks += reproduction([command], [run.model.learner.seed], result["versions"])
    learner = (
        "whichever of its learners had lately erred least"
        if run.model.challengers
        else f"the learner {settings_of(run.model).learner}"
    )
    subtitle = f"{counted(result['examples'], 'labelled row')}, learnt one at a time with {learner}"
    write_document(Document(f"Learning live from {Path(run.source.name).name}", subtitle, blocks), folder)


def _finding(result: Result, tally: LiveTally) -> Text:
    own = result[tally.measure]
    if not tally.is_share:
        return prose(
            "The model was off by *{own}* on average, with each row predicted before its target was seen. "
            "Repeating the last value was off by {theirs}.",
            own=figure(own),
            theirs=figure(result["repeat_last"]),
        )
    best = max(tally.guesses, key=result.__getitem__)
    lead = 100 * (own - result[best])
    return prose(
        "The model was right on *{own:.1%}* of the rows, each predicted before its label was seen. "
        "That is {verdict} {guess} ({theirs:.1%}), the better of the two guesses that need no model.",
        own=own,
        verdict=f"{abs(lead):.1f} points {'above' if lead > 0 else 'below'}" if lead else "level with",
        guess="repeating the last label" if best == "repeat_last" else "always giving the commonest label",
        theirs=result[best],
    )


def _over_time(result: Result, tally: LiveTally, stretches: np.ndarray) -> list[Block]:
    from mistakebound.report.canvas import legend_below, picture, whole_numbers

    width = min(max(_SMOOTHED, -(-_LEAST_ROWS // int(stretches[0, 0]))), -(-len(stretches) // 2))
    sums = np.vstack([[0, 0, 0], stretches.cumsum(axis=0)])
    rows, own, of_last = (sums[width:] - sums[:-width]).T
    ends = [each["row"] - 1 for each in result["stretches"][width:]]
    ends.append(result["examples"] + result["unlabelled"])
    title, guesses, drops = tally.measure_title, tally.guesses, result.get("drops", ())

    def draw(axes: "Axes") -> None:
        axes.plot(ends, own / rows, color=BLUE, label="This model", zorder=3)
        axes.plot(ends, of_last / rows, color=ORANGE, linewidth=0.9, label=guesses["repeat_last"])
        if "baseline" in guesses:
            axes.axhline(
                result["baseline"], color=GREY, linewidth=0.9, linestyle="--", label=guesses["baseline"]
            )
        for number, drop in enumerate(drops, 1):
            axes.axvline(drop["row"], color=VERMILION, linewidth=0.8, linestyle=":")
            above = {"xycoords": ("data", "axes fraction"), "ha": "center", "color": VERMILION}
            axes.annotate(str(number), (drop["row"], 1.02), **above)  # type: ignore[arg-type]
        axes.set(xlabel="Row", ylabel=title, xlim=(0, ends[-1]))
        if tally.is_share:
            axes.set_ylim(max(axes.get_ylim()[0], -0.01), min(axes.get_ylim()[1], 1.01))
            axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        else:
            axes.set_ylim(bottom=0)
        whole_numbers(axes.xaxis)
        legend_below(axes, 3)

    chart = picture(tally.measure, f"{title} over time, beside simple guesses", draw, wide=True, height=2.7)
    caption = [f"{title} on the latest {counted(int(rows[0]), 'labelled row')}."]
    if "baseline" in guesses:
        caption.append("The commonest label is that of the whole stream.")
    if drops:
        caption.append("Dotted lines mark the drops.")
    return [Heading(f"{title} over time"), Figure([chart], " ".join(caption))]


def _drops(result: Result, title: str) -> list[Block]:
    heading, drops = Heading("Where it dropped"), result["drops"]
    if not drops:
        return [heading, Paragraph(f"{title} never fell by 5 points or more, beyond what chance explains.")]
    rows = [
        (
            str(number),
            _place(drop),
            f"{drop['rows']:,}",
            f"{drop['before']:.1%}",
            f"{drop['after']:.1%}",
        )
        for number, drop in enumerate(drops, 1)
    ]
    caption = "The clearest drops: of 5 points or more, and beyond what chance explains."
    caption += " Each is measured on its own rows alone, so the curve, which takes in more, may dip less."
    advice = "Look at what changed in the data there: a new source or label, a season, or a fault upstream."
    header = ("Drop", "From row", "Labelled rows", f"{title} before", f"{title} there")
    return [heading, Table(header, rows, caption), Paragraph(advice)]
