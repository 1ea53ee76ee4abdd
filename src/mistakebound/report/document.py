"""The one description of a report, which the HTML and the PDF are both rendered from.

A plain `str` is always shown as the text that it is, so anything that came from a user goes in one.
Only `Math` and `Equation` are interpreted, as Typst mathematics: build those from literals and numbers.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import LiteralString


@dataclass(frozen=True)
class Math:
    """A formula within a line, such as `Math("w dot x + b > 0")`."""

    source: str


@dataclass(frozen=True)
class Strong:
    text: str


@dataclass(frozen=True)
class Mono:
    text: str


@dataclass(frozen=True)
class Swatch:
    """A dot of a colour such as "#0072b2", which ties a name to its curves."""

    colour: str


@dataclass(frozen=True)
class Break:
    """The end of a line."""


Span = str | Math | Strong | Mono | Swatch | Break
Text = Span | tuple[Span, ...]

_MARKED = re.compile(r"(\$[^$]+\$|\*[^*]+\*|`[^`]+`)")


def prose(template: LiteralString, /, **values: object) -> tuple[Span, ...]:
    """Running text with `$mathematics$`, `*bold*` and backticks, whose `{values}` stay plain text.

    >>> prose("{name} has $w = 0$", name="$x$")
    ('$x$ has ', Math(source='w = 0'))
    """
    spans: list[Span] = []
    for position, part in enumerate(_MARKED.split(template)):
        if position % 2 == 0:
            spans.append(part.format(**values))
        elif part[0] == "$":
            spans.append(Math(part[1:-1]))
        else:
            spans.append((Strong if part[0] == "*" else Mono)(part[1:-1].format(**values)))
    return tuple(span for span in spans if span)


def series(phrases: Sequence[tuple[Span, ...]]) -> tuple[Span, ...]:
    """The phrases as "a, b and c"."""
    spans = phrases[0]
    for position, phrase in enumerate(phrases[1:], 2):
        spans += (" and " if position == len(phrases) else ", ", *phrase)
    return spans


def plain(text: Text) -> str:
    """The words alone, for a terminal."""
    match text:
        case tuple():
            return "".join(map(plain, text))
        case Strong() | Mono():
            return text.text
        case Math():
            return text.source
        case Swatch():
            return ""
        case Break():
            return " "
    return text


@dataclass(frozen=True)
class Heading:
    """Level 1 is a numbered section, and level 2 a part of one."""

    text: str
    level: int = 1


@dataclass(frozen=True)
class Paragraph:
    text: Text


@dataclass(frozen=True)
class Callout:
    """What the reader should take away, set in a box: a finding or a theorem."""

    paragraphs: Sequence[Text]


@dataclass(frozen=True)
class Equation:
    """A displayed formula. `\\` breaks its line and `&` aligns; keep lines short enough for a phone."""

    source: str


@dataclass(frozen=True)
class Items:
    items: Sequence[Text]
    numbered: bool = False


@dataclass(frozen=True)
class Definitions:
    """Terms, each with what there is to say of it."""

    entries: Sequence[tuple[Text, Text]]


@dataclass(frozen=True)
class Code:
    """A command or pseudocode, with its line breaks and indentation."""

    text: str


@dataclass(frozen=True)
class Table:
    """`align` has an "l" or "r" for each column. By default the first is left and the others right."""

    header: Sequence[Text]
    rows: Sequence[Sequence[Text]]
    caption: Text = ""
    align: str = ""

    @property
    def alignments(self) -> str:
        return self.align or "l".ljust(len(self.header), "r")


@dataclass(frozen=True)
class Picture:
    """A drawing from `canvas.picture`. It is also written to `figures/NAME.svg`."""

    name: str
    description: str  # for readers who cannot see it
    svg: str
    wide: bool = False  # takes a whole line; otherwise two share one, where the screen allows


@dataclass(frozen=True)
class Confusion:
    """`counts[i][j]` rows of class i were predicted as class j; `shades`, from 0 to 1, tint the cells."""

    names: Sequence[str]
    heads: Sequence[str]  # of the columns: the names again, or numbers that stand for long ones
    counts: Sequence[Sequence[int]]
    shades: Sequence[Sequence[float]]


@dataclass(frozen=True)
class Figure:
    panels: Sequence[Picture | Confusion]
    caption: Text
    observations: Sequence[Text] = ()


Block = Heading | Paragraph | Callout | Equation | Items | Definitions | Code | Table | Figure


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    blocks: Sequence[Block]

    @property
    def pictures(self) -> list[Picture]:
        panels = (panel for block in self.blocks if isinstance(block, Figure) for panel in block.panels)
        return [panel for panel in panels if isinstance(panel, Picture)]
