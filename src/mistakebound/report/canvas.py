"""The look that every figure shares, and the step from Matplotlib's axes to a `Picture`."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.rcsetup import cycler
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, MaxNLocator, StrMethodFormatter

from mistakebound.report.colours import BLUE, GREEN, GREY, INK, LIGHT, ORANGE, PINK, SKY, VERMILION
from mistakebound.report.document import Picture

HALF, WHOLE = 3.3, 6.7  # inches; the PDF shows figures at their own size

_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a label such as $x$ is text
    "svg.fonttype": "none",  # so that any script is shown, and can be searched for
    "svg.hashsalt": "mistakebound",  # the same results give the same file
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 7.5,
    "text.color": INK,
    "axes.titlesize": 8,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=[BLUE, VERMILION, GREEN, ORANGE, PINK, SKY]),
    "grid.color": LIGHT,
    "grid.linewidth": 0.5,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "legend.borderpad": 0.1,
}


@contextmanager
def _house_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # Matplotlib only measures the text. Whatever shows the picture finds a font for it.
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        yield


def picture(
    name: str, description: str, draw: Callable[[Axes], object], *, wide: bool = False, height: float = 2.3
) -> Picture:
    """Calls `draw` on fresh axes in the house style, whatever the user's own Matplotlib settings are."""
    with _house_style():
        figure = Figure(figsize=(WHOLE if wide else HALF, height), layout="constrained")
        draw(figure.add_subplot())
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Picture(name, description, svg.getvalue(), wide)


def text_width(text: str, size: float) -> float:
    """In points, like the size. For use while drawing a picture."""
    return text_to_path.get_text_width_height_descent(text, FontProperties(size=size), ismath=False)[0]


def whole_numbers(axis: Axis) -> None:
    """Ticks such as 5 and 10,000 on `axes.xaxis` or `axes.yaxis`, and never 2.5."""
    axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def plain_numbers(axis: Axis) -> None:
    """Ticks such as 0.25, 15,000 and 1.5M, with no common factor or offset set apart from them."""

    def tick(value: float, _: object) -> str:
        largest = max(map(abs, axis.get_view_interval()))
        if not value or largest < 1e5:
            text = f"{value:z,.10g}"
        elif largest < 1e6:
            text = f"{value / 1e3:.10g}k"
        else:
            text = f"{value / 1e6:.10g}M" if largest < 1e9 else np.format_float_scientific(value, 9, trim="-")
        return text.replace("-", "−")

    axis.set_major_locator(
        MaxNLocator(4 if isinstance(axis, XAxis) else 6, steps=[1, 2, 5, 10], min_n_ticks=3)
    )
    axis.set_major_formatter(FuncFormatter(tick))


def legend_below(axes: Axes, columns: int = 2) -> None:
    """A legend under the axes, where it can hide no data."""
    axes.figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=columns)
