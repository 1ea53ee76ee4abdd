"""Where a file has its words and tags, and what a tagger asks of a file of any format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from mistakebound.tasks.tag.sentences import Column, Sentences

CONLLU = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")


@dataclass(frozen=True)
class Layout:
    """Which of a file's columns, counted from 0, a tagger reads and which holds the tags."""

    format: str  # "conll", "conllu", "lists", or "text" for a sentence a line
    width: int
    inputs: Sequence[int]
    target: int  # As much as `width` where the tags are yet to be added.
    names: Sequence[str] | None = None  # of the columns of "lists"
    attribute: str | None = None  # that holds the tag in a cell such as SpaceAfter=No|name=B-PER
    untagged: str | None = None  # what stands for a missing tag

    def roles(self) -> dict[str, str]:
        names = self.names or (CONLLU if self.format == "conllu" else map(str, range(1, self.width + 1)))
        roles = {column: f"column{n}" if n > 1 else "word" for n, column in enumerate(self.inputs, 1)}
        roles[self.target] = f"tag, after {self.attribute}=" if self.attribute else "tag"
        return {name: roles.get(place, "not used") for place, name in enumerate(names)}


class Page(Protocol):
    """Some whole sentences of a file."""

    layout: Layout
    bounds: np.ndarray

    @property
    def content(self) -> bytes:
        """By which a resumed run knows its input."""

    def sentences(self) -> Sentences: ...

    def tags(self) -> Column:
        """None stands for a token's missing tag."""

    def with_tags(self, tags: Column) -> bytes:
        """The text as it came, but for these tags."""


class TaggedFile(Protocol):
    """Its first lines give its layout. A tagger reads `n_inputs` columns, and `learnt` from such a layout."""

    def to_learn(self, target: Any, drop: Sequence[Any]) -> Layout: ...

    def to_score(self, learnt: Layout | None, n_inputs: int, target: Any) -> Layout: ...

    def to_tag(self, learnt: Layout | None, n_inputs: int, tags: Sequence) -> Layout: ...

    def pages(self, layout: Layout) -> Iterator[Page]: ...
