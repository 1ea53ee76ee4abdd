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
from mistakebound.report.text import counted
from mistakebound.training.settings import settings_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Result = Mapping[str, Any]
_GUESSES = {
    "accuracy": "This model",
    "baseline": "The commonest label",
    "repeat_last": "Repeat the last label",
}
_SMOOTHED, _LEAST_ROWS = 8, 40  # the stretches and rows in a point of the curve


def summary_lines(result: Result) -> list[str]:
    rows = f"Predicted {counted(result['examples'], 'labelled row')}, each before learning it"
    lines = [rows + f", and {result['unlabelled']:,} with no label" * bool(result["unlabelled"]) + "."]
    lines += [f"{title:23}{result[key]:.4f}" for key, title in _GUESSES.items() if result["examples"]]
    return lines + [
        f"Accuracy fell from {drop['before']:.1%} to {drop['after']:.1%} at row {_place(drop)}."
        for drop in result["drops"]
    ]


def _place(drop: Result) -> str:
    return f"{drop['row']:,}" + (f" (ID {quoted(drop['id'])})" if "id" in drop else "")


def write_stream_report(run: Stream, command: str, folder: Path) -> None:
    from mistakebound.experiments.summary import versions
    from mistakebound.report.files import write_json
    from mistakebound.report.write import write_document

    stretches = [
        start | dict(zip(("examples", "right", "repeats"), counts, strict=True))
        for start, counts in zip(run.tally.starts, run.tally.stretches, strict=False)
    ]
    result: Result = run.tally.summary() | {
        "stretches": stretches,
        "command": command,
        "versions": versions(),
    }
    write_json(result, folder)
    blocks: list[Block] = [Paragraph(summary_lines(result)[0])]
    if result["examples"]:
        blocks = [
            Callout([_finding(result)]),
            *_over_time(result, np.array(run.tally.stretches)),
            *_drops(result),
        ]
    blocks += reproduction([command], [run.model.learner.seed], result["versions"])
    learner = "--auto" if run.model.challengers else f"the learner {settings_of(run.model).learner}"
    subtitle = f"{counted(result['examples'], 'labelled row')}, learnt one at a time with {learner}"
    write_document(Document(f"Learning live from {Path(run.source.name).name}", subtitle, blocks), folder)


def _finding(result: Result) -> Text:
    rival = max(("baseline", "repeat_last"), key=result.__getitem__)
    lead = 100 * (result["accuracy"] - result[rival])
    return prose(
        "The model was right on *{accuracy:.1%}* of the rows, each predicted before its label was seen. "
        "That is {verdict} {rival} ({theirs:.1%}), the better of the two guesses that need no model.",
        accuracy=result["accuracy"],
        verdict=f"{abs(lead):.1f} points {'above' if lead > 0 else 'below'}" if lead else "level with",
        rival="always giving the commonest label" if rival == "baseline" else "repeating the last label",
        theirs=result[rival],
    )


def _over_time(result: Result, counts: np.ndarray) -> list[Block]:
    from mistakebound.report.canvas import legend_below, picture, whole_numbers

    width = min(max(_SMOOTHED, -(-_LEAST_ROWS // counts[0, 0])), -(-len(counts) // 2))
    sums = np.vstack([[0, 0, 0], counts.cumsum(axis=0)])
    rows, hits, repeats = (sums[width:] - sums[:-width]).T
    ends = [each["row"] - 1 for each in result["stretches"][width:]]
    ends.append(result["examples"] + result["unlabelled"])

    def draw(axes: "Axes") -> None:
        axes.plot(ends, hits / rows, color=BLUE, label=_GUESSES["accuracy"], zorder=3)
        axes.plot(ends, repeats / rows, color=ORANGE, linewidth=0.9, label=_GUESSES["repeat_last"])
        axes.axhline(
            result["baseline"], color=GREY, linewidth=0.9, linestyle="--", label=_GUESSES["baseline"]
        )
        for number, drop in enumerate(result["drops"], 1):
            axes.axvline(drop["row"], color=VERMILION, linewidth=0.8, linestyle=":")
            above = {"xycoords": ("data", "axes fraction"), "ha": "center", "color": VERMILION}
            axes.annotate(str(number), (drop["row"], 1.02), **above)  # type: ignore[arg-type]
        axes.set(xlabel="Row", ylabel="Accuracy", xlim=(0, ends[-1]))
        axes.set_ylim(max(axes.get_ylim()[0], -0.01), min(axes.get_ylim()[1], 1.01))
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        whole_numbers(axes.xaxis)
        legend_below(axes, 3)

    chart = picture("accuracy", "Accuracy over time, beside two simple guesses", draw, wide=True, height=2.7)
    caption = f"Accuracy on the latest {counted(int(rows[0]), 'labelled row')}."
    caption += " The commonest label is that of the whole stream."
    caption += " Dotted lines mark the drops." * bool(result["drops"])
    return [Heading("Accuracy over time"), Figure([chart], caption)]


def _drops(result: Result) -> list[Block]:
    heading, drops = Heading("Where it dropped"), result["drops"]
    if not drops:
        return [heading, Paragraph("Accuracy never fell by 5 points or more, beyond what chance explains.")]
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
    header = ("Drop", "From row", "Labelled rows", "Accuracy before", "Accuracy there")
    return [heading, Table(header, rows, caption), Paragraph(advice)]
