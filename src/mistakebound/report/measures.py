"""How scores, their differences and parameters are written."""

from collections.abc import Mapping
from dataclasses import dataclass

from mistakebound.report.text import signed, significant

TIE = 1e-12  # equal fractions differ by this much at most, once averaged in another order


@dataclass(frozen=True)
class Measure:
    """A score that is a fraction, and the higher the better."""

    name: str
    percent: bool = False
    is_bounded: bool = True  # by 0 and 1

    sign = 1  # A score times this is the higher the better.
    tie = TIE

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]

    def value(self, score: float) -> str:
        text = f"{score:.2%}" if self.percent else f"{score:z.4f}"
        return text.replace("-", "−").replace("inf", "∞")

    def span(self, low: float, high: float) -> str:
        return f"{self.value(low).removesuffix('%')}{' to ' if low < 0 else '–'}{self.value(high)}"

    def gap(self, difference: float) -> str:
        """The size of a difference, which never reads as 0 unless it is."""
        size = abs(difference)
        prefix, size = ("under ", 1e-4) if self.tie < size < 5e-5 else ("", size)
        return prefix + (f"{100 * size:.2f} points" if self.percent else f"{size:.4f}")

    def change(self, difference: float) -> str:
        """A difference with its sign."""
        return f"{signed(100 * difference)} points" if self.percent else self.value(difference)

    def versus(self, difference: float) -> str:
        """
        >>> ACCURACY.versus(0.0125), ACCURACY.versus(0), MEASURES["auc"].versus(-0.2)
        ('1.25 points above', 'level with', '0.2000 below')
        """
        if abs(difference) <= self.tie:
            return "level with"
        return f"{self.gap(difference)} {'above' if difference > 0 else 'below'}"

    def least_gain(self, score: float) -> tuple[float, str]:
        """The least improvement on this score that matters, and its name."""
        return 0.005, "half a point"


@dataclass(frozen=True)
class ErrorMeasure(Measure):
    """A score in the target's units, and the lower the better."""

    is_bounded: bool = False

    sign = -1
    tie = 0.0

    def value(self, score: float) -> str:
        return significant(score)

    def gap(self, difference: float) -> str:
        return significant(abs(difference))

    def least_gain(self, score: float) -> tuple[float, str]:
        return 0.01 * score, "1%"


ACCURACY = Measure("accuracy", percent=True)
MEASURES = {
    "accuracy": ACCURACY,
    "balanced-accuracy": Measure("balanced accuracy", percent=True),
    "f1": Measure("F1"),
    "auc": Measure("AUC"),
    "rmse": ErrorMeasure("RMSE"),
    "mae": ErrorMeasure("MAE"),
    "r2": Measure("R²", is_bounded=False),
}


def settings_text(params: Mapping[str, object]) -> str:
    """
    >>> settings_text({"eta0": 1.0, "decay": "epoch"})
    'eta0=1, decay=epoch'
    """
    pairs = (
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in params.items()
    )
    return ", ".join(pairs) or "defaults"
