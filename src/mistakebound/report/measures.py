"""How scores, their differences and parameters are written."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    name: str
    percent: bool

    def value(self, score: float) -> str:
        return f"{score:.2%}" if self.percent else f"{score:.4f}"

    def span(self, low: float, high: float) -> str:
        return f"{self.value(low).removesuffix('%')}–{self.value(high)}"

    def gap(self, difference: float) -> str:
        """The size of a difference, which never reads as 0 unless it is."""
        size = abs(difference)
        prefix, size = ("under ", 1e-4) if TIE < size < 5e-5 else ("", size)
        return prefix + (f"{100 * size:.2f} points" if self.percent else f"{size:.4f}")

    def versus(self, difference: float) -> str:
        """
        >>> ACCURACY.versus(0.0125), ACCURACY.versus(0), MEASURES["auc"].versus(-0.2)
        ('1.25 points above', 'level with', '0.2000 below')
        """
        if abs(difference) <= TIE:
            return "level with"
        return f"{self.gap(difference)} {'above' if difference > 0 else 'below'}"


TIE = 1e-12  # equal scores differ by this much at most, once averaged in another order
ACCURACY = Measure("accuracy", percent=True)
MEASURES = {
    "accuracy": ACCURACY,
    "balanced-accuracy": Measure("balanced accuracy", percent=True),
    "f1": Measure("F1", percent=False),
    "auc": Measure("AUC", percent=False),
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
