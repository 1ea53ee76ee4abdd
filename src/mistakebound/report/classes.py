"""The figures that look at classes one by one: the confusion matrix, and weights as pictures."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from mistakebound.experiments.results import DataSummary, Outcome
from mistakebound.report.canvas import HALF, picture, text_width
from mistakebound.report.document import Confusion, Figure, Picture, Text, prose
from mistakebound.report.tables import MOST_CLASSES
from mistakebound.report.text import quoted, short_names, signed
from mistakebound.tasks.classify.metrics import recalls
from mistakebound.words import counted, shortened

_LONGEST_HEAD = 20  # characters above a column of the confusion matrix
_TILES_ACROSS = 5
_LABEL_POINTS = 6.3


def confusion_figure(learner: str, outcome: Outcome, classes: Sequence[str], note: str) -> Figure:
    counts = np.array(outcome.confusion)
    errors = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-errors, kind="stable")[:MOST_CLASSES])
    cells = np.ix_(shown, shown)
    # The square root lets the small shares, which are the errors, show.
    shades = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).round(2)
    names = heads = [shortened(classes[k], 60) for k in shown]
    if max(map(len, names)) > _LONGEST_HEAD:
        heads = [str(k + 1) for k in shown]
        names = [f"{name} ({head})" for name, head in zip(names, heads, strict=True)]
    if len(shown) < len(classes):
        note += f" Of {len(classes):,} classes, these {len(shown)} are involved in the most errors."
    caption = prose(
        "Test rows by true class and by the prediction of `{learner}`, "
        "shaded by share of the true class.{note}",
        learner=learner,
        note=note,
    )
    matrix = Confusion(names, heads, counts[cells].tolist(), shades[cells].tolist())
    return Figure([matrix], caption, list(confusion_observations(counts, classes)))


def confusion_observations(counts: np.ndarray, classes: Sequence[str]) -> Iterator[Text]:
    errors = counts - np.diag(counts.diagonal())
    if not errors.any():
        yield "Every test row is predicted correctly."
        return
    recall, present = recalls(counts), np.flatnonzero(counts.any(axis=1))
    worst, best = present[recall[present].argmin()], present[recall[present].argmax()]
    if worst == best:
        yield f"Every class among the test rows has a recall of {recall[best]:.1%}."
    else:
        yield (
            f"Recall runs from {recall[worst]:.1%} for {quoted(classes[worst])} "
            f"to {recall[best]:.1%} for {quoted(classes[best])}."
        )
    true, predicted = divmod(int(errors.argmax()), len(errors))
    opening = "The commonest error" if np.sum(errors == errors.max()) == 1 else "One of the commonest errors"
    error = f"{quoted(classes[true])} taken for {quoted(classes[predicted])}"
    if errors.sum() == 1:
        yield f"The one error is {error}."
    else:
        yield f"{opening} is {error}: {errors.max():,} of {errors.sum():,} errors."
    if ignored := [k for k in present.tolist() if not counts[:, k].any()]:
        others = f", nor {counted(len(ignored) - 1, 'other class', 'other classes')}" if ignored[1:] else ""
        yield f"No row is predicted to be {quoted(classes[ignored[0]])}{others}."


def weights_figures(prefix: str, ranked: Mapping[str, Outcome], data: DataSummary, note: str) -> list[Figure]:
    """For images, the weights of the first two learners that have any."""
    weights = [(name, outcome.weights) for name, outcome in ranked.items() if outcome.weights is not None][:2]
    if not weights or not data.image_shape:
        return []
    if len(data.classes) == 2:
        caption = (
            f"Red pixels speak for {quoted(data.classes[1])} and blue ones for {quoted(data.classes[0])}."
        )
    else:
        caption = "Red pixels speak for the class and blue ones against it."
    if len(data.classes) > MOST_CLASSES:
        note += f" These are the first {MOST_CLASSES} of {len(data.classes):,} classes."
    panels = [
        _weights_picture(f"{prefix}weights-{name}", name, rows[:MOST_CLASSES], data.image_shape, data.classes)
        for name, rows in weights
    ]
    observations = list(weights_observations(dict(weights), data.classes))
    return [Figure(panels, f"The weights as pictures. {caption}{note}", observations)]


def weights_observations(weights: Mapping[str, np.ndarray], classes: Sequence[str]) -> Iterator[Text]:
    (name, rows), *others = weights.items()
    if len(rows) == 1:
        yield prose(
            "In `{name}`, {up:.0%} of the pixels speak for {positive} and {down:.0%} for {negative}.",
            name=name,
            up=np.mean(rows > 0),
            down=np.mean(rows < 0),
            positive=quoted(classes[1]),
            negative=quoted(classes[0]),
        )
    else:
        firsts, seconds = np.triu_indices(len(rows), 1)
        cosines = (_unit(rows) @ _unit(rows).T)[firsts, seconds]
        alike, opposed = (
            f"{quoted(classes[firsts[pair]])} and {quoted(classes[seconds[pair]])} "
            f"(cosine {signed(cosines[pair])})"
            for pair in (cosines.argmax(), cosines.argmin())
        )
        sentence = "In `{name}`, the weights are most alike for {alike}, and least for {opposed}."
        yield prose(sentence, name=name, alike=alike, opposed=opposed)
    for other, other_rows in others:
        yield prose(
            "The weights of `{name}` and `{other}` have a cosine of {cosine}, where 1 is the same direction.",
            name=name,
            other=other,
            cosine=signed(_unit(rows.ravel()) @ _unit(other_rows.ravel())),
        )


def _unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def _weights_picture(
    name: str, learner: str, rows: np.ndarray, shape: tuple[int, int], classes: Sequence[str]
) -> Picture:
    """Tiles on one pair of axes, which is many times quicker to lay out than a pair for each."""
    across = min(len(rows), _TILES_ACROSS)
    down = math.ceil(len(rows) / across)
    width, height = 0.94 * shape[1] / max(shape), 0.94 * shape[0] / max(shape)
    reach = float(np.quantile(np.abs(rows), 0.995)) or 1.0  # a few outliers must not bleach the rest
    colours = Normalize(-reach, reach)

    def draw(axes: Axes) -> None:
        labels = _tile_labels(classes[: len(rows)], across) if len(rows) > 1 else [""]
        pitch = 1.04 + 0.18 * max(len(label.splitlines()) for label in labels)  # of the lines of tiles
        scale = _place(axes, down * pitch / across, min(1.3 * across, HALF - 0.1))
        for k, (row, label) in enumerate(zip(rows, labels, strict=True)):
            x, y = k % across + 0.5, (k // across + 1) * pitch
            extent = (x - width / 2, x + width / 2, y, y - height)
            tile = axes.imshow(row.reshape(shape), "RdBu_r", colours, extent=extent, interpolation="none")
            axes.text(x, y - height - 0.06, label, ha="center", fontsize=_LABEL_POINTS)
        axes.set(xlim=(0, across), ylim=(down * pitch, 0))
        axes.set_title(learner, loc="center")
        axes.set_axis_off()
        bar = axes.figure.colorbar(tile, cax=scale, orientation="horizontal", extend="both")
        bar.set_ticks([-reach, 0, reach], labels=[f"−{_rounded(reach)}", "weight 0", _rounded(reach)])
        bar.outline.set_visible(False)

    return picture(name, f"The weights of {learner} as images", draw)


def _place(axes: Axes, aspect: float, width: float) -> Axes:
    """Fits the figure around axes of a fixed shape, in inches, and returns axes for a scale below them."""
    figure, title, scale = axes.figure.figure, 0.24, 0.36
    height = title + aspect * width + scale
    figure.set(layout_engine="none", figheight=height)
    axes.set_position((0.5 - width / HALF / 2, scale / height, width / HALF, aspect * width / height))
    return figure.add_axes((0.2, 0.21 / height, 0.6, 0.07 / height))


def _tile_labels(classes: Sequence[str], across: int) -> list[str]:
    """The names on one or two lines, with as many characters as fit above a tile."""
    room = 0.92 * 72 * (HALF - 0.1) / across
    for width in range(20, 3, -1):
        labels = [_two_lines(name, width) for name in short_names(classes, 2 * width)]
        if all(text_width(line, _LABEL_POINTS) <= room for label in labels for line in label.splitlines()):
            break
    return labels


def _two_lines(name: str, width: int) -> str:
    lines = textwrap.wrap(name, width)
    return "\n".join(lines if len(lines) <= 2 else [name[:width], name[width:]])


def _rounded(number: float) -> str:
    return f"{float(f'{number:.3g}'):,g}"
