"""CoNLL columns and CoNLL-U: a token a line, and an empty line after each sentence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mistakebound.data.files import Chunk, File
from mistakebound.engine.jit import kernel
from mistakebound.errors import InputError, listed, quoted, visible
from mistakebound.tasks.tag.attributes import tags_among, values_by_name, with_tag
from mistakebound.tasks.tag.index import Index, hashed_spans, spliced
from mistakebound.tasks.tag.layout import CONLLU, Layout
from mistakebound.tasks.tag.sentences import MAX_TOKENS, Column, Sentences, bounds_of
from mistakebound.tasks.tag.spans import mark_spans

_WITH_ATTRIBUTES = ("FEATS", "MISC")  # Here _ means that a token has none, and is no missing tag.
_UP_TO_LAST_GAP = re.compile(rb"(?s).*\n[ \t\r]*\n")
_ID = re.compile(r"\d+([-.]\d+)?")  # 1-2 is a token of two words, and 8.1 a word that is not there.
_NUMBER = re.compile(r"[-+]?[\d.,]+")
_TOO_LONG = f"this sentence has more than the limit of {MAX_TOKENS:,} tokens."
_TAB, _NEWLINE, _SPACE = b"\t\n "


@kernel
def _split(text: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's start and stop, each line's first cell, and whether tabs or spaces part its cells."""
    n_lines = np.count_nonzero(text == _NEWLINE)
    starts, stops = np.empty(len(text) // 2 + 1, np.int64), np.empty(len(text) // 2 + 1, np.int64)
    firsts, tabbed = np.zeros(n_lines + 1, np.int64), np.zeros(n_lines, np.bool_)
    at = n_cells = 0
    for line in range(n_lines):
        end = at
        while text[end] != _NEWLINE:
            end += 1
        following = end + 1
        while end > at and text[end - 1] <= _SPACE:
            end -= 1
        while at < end and text[at] <= _SPACE:
            at += 1
        for ahead in range(at, end):
            if text[ahead] == _TAB:
                tabbed[line] = True
                break
        separator = _TAB if tabbed[line] else _SPACE
        while at < end:
            starts[n_cells] = at
            while at < end and text[at] != separator:
                at += 1
            stop = at
            while text[stop - 1] <= _SPACE:
                stop -= 1
            stops[n_cells] = stop
            n_cells += 1
            while at < end and text[at] <= _SPACE:
                at += 1
        firsts[line + 1], at = n_cells, following
    return starts[:n_cells], stops[:n_cells], firsts, tabbed


class Lines:
    """Some of a file's text, cut into lines and cells."""

    def __init__(self, chunk: Chunk) -> None:
        try:
            chunk.text.decode()
        except UnicodeDecodeError:
            raise chunk.not_utf8() from None
        self.chunk, self.text = chunk, chunk.codes[: chunk.size]
        self.starts, self.stops, firsts, self.tabbed = _split(self.text)
        self.firsts, self.widths = firsts[:-1], np.diff(firsts)
        self.gaps = (self.widths == 0) | self.begin_with(b"-DOCSTART-")

    def begin_with(self, prefix: bytes, cell: int = 0) -> np.ndarray:
        """Whether each line reads so from one of its cells on."""
        lines = np.flatnonzero(self.widths > cell)
        for offset, byte in enumerate(prefix):
            lines = lines[self.text[self.starts[self.firsts[lines] + cell] + offset] == byte]
        return np.bincount(lines, minlength=len(self.widths)) > 0

    def column(self, lines: np.ndarray, cell: int) -> Column:
        cells, index = self.firsts[lines] + cell, Index()
        starts, stops = self.starts[cells], self.stops[cells]
        codes = index.add(hashed_spans(self.text, starts, stops))
        spans = zip(starts[index.origins].tolist(), stops[index.origins].tolist(), strict=True)
        return Column([self.chunk.text[start:stop].decode() for start, stop in spans], codes)

    def error(self, line: Any, problem: str) -> InputError:
        return InputError(f"{self.chunk.place(self.starts[self.firsts[line]])}: {problem}")


class ConllPage(Lines):
    """Whole sentences. `tokens` are the lines that hold one."""

    def __init__(self, chunk: Chunk, layout: Layout) -> None:
        super().__init__(chunk)
        self.layout = layout
        tokens = np.flatnonzero(~self.gaps & ~self._comments())
        if (self.widths[tokens] != layout.width).any():
            self._restore_blank_cells(tokens)
        self.tokens = self._words(tokens) if layout.format == "conllu" else tokens
        lengths = np.bincount(np.cumsum(self.gaps)[self.tokens])
        self.bounds = bounds_of(lengths[lengths > 0])
        if len(too_long := self.bounds[:-1][np.diff(self.bounds) > MAX_TOKENS]):
            raise self.error(self.tokens[too_long[0]], _TOO_LONG + " Put an empty line after each sentence.")

    @property
    def content(self) -> bytes:
        return self.chunk.text

    def _restore_blank_cells(self, lines: np.ndarray) -> None:
        """A token that is itself a space leaves its line a cell short. Any other such line is an error."""
        width, target = self.layout.width, self.layout.target
        line_starts = np.append(0, np.flatnonzero(self.text == _NEWLINE) + 1)
        is_indented = self.starts[self.firsts[lines]] > line_starts[lines]
        is_odd = self.widths[lines] != width
        spans: list[tuple[int, int]] = []
        for line in lines[is_odd]:
            start, first = int(line_starts[line]), self.firsts[line]
            text = self.chunk.text[start : line_starts[line + 1]]
            cells = [
                (self.starts[cell], self.stops[cell]) for cell in range(first, first + self.widths[line])
            ]
            if b"\t" in text:
                blanks = [place for place, cell in enumerate(text.split(b"\t")[:width]) if not cell.strip()]
            else:
                blanks = [0] if text.startswith(b" ") and not is_indented[~is_odd].any() else []
            if len(cells) + len(blanks) != width or target in blanks or self.layout.inputs[0] not in blanks:
                raise self.error(line, f"expected {width} columns, found {self.widths[line]}.")
            for place in blanks:
                cells.insert(place, (start, start))
            self.firsts[line] = len(self.starts) + len(spans)
            spans += cells
        starts, stops = np.transpose(spans)
        self.starts, self.stops = np.append(self.starts, starts), np.append(self.stops, stops)

    def _comments(self) -> np.ndarray:
        """In plain columns, # may be a word, so a comment must precede its sentence and be like no token."""
        if self.layout.format == "conllu":
            return self.begin_with(b"#")
        untabbed = ~self.tabbed & (2 * self.tabbed.sum() > (~self.gaps).sum())
        unlike = (self.widths != self.layout.width) | untabbed | self.begin_with(b"= ", 2)
        odd = self.begin_with(b"# ") & unlike
        last_other = np.maximum.accumulate(np.where(odd, -1, np.arange(len(odd))))
        return odd & np.append(self.gaps, True)[last_other]

    def _words(self, lines: np.ndarray) -> np.ndarray:
        ids = self.column(lines, 0)
        for code, text in enumerate(ids.values):
            if not _ID.fullmatch(text):
                raise self.error(lines[ids.codes == code][0], f"{quoted(text)} is no ID like 1, 1-2 or 8.1.")
        return lines[np.array([text.isdigit() for text in ids.values], bool)[ids.codes]]

    def sentences(self) -> Sentences:
        return Sentences([self.column(self.tokens, cell) for cell in self.layout.inputs], self.bounds)

    def tags(self) -> Column:
        cells, layout = self.column(self.tokens, self.layout.target), self.layout
        if layout.attribute is not None:
            return tags_among(cells, layout.attribute)
        return cells.mapped(lambda tag: None if tag == layout.untagged else tag)

    def with_tags(self, tags: Column) -> bytes:
        tags = tags.mapped(visible)
        if (name := self.layout.attribute) is not None:
            old = self.column(self.tokens, self.layout.target)
            pairs = Column.of(zip(old.codes.tolist(), tags.codes.tolist(), strict=True))
            tags = Column(
                [with_tag(old.values[a], name, tags.values[b]) for a, b in pairs.values], pairs.codes
            )
        cells = self.firsts[self.tokens] + min(self.layout.target, self.layout.width - 1)
        starts, stops, separator = self.starts[cells], self.stops[cells], ""
        if self.layout.target == self.layout.width:
            starts, separator = stops, "\t" if self.tabbed.any() or self.layout.width == 1 else " "
        spelled = [f"{separator}{tag}".encode() for tag in tags.values]
        ends = len(self.text) + bounds_of(list(map(len, spelled)))
        # Pieces of the text take turns with tags, which lie after it.
        begins = np.append(0, np.column_stack([ends[tags.codes], stops]))
        finishes = np.append(np.column_stack([starts, ends[tags.codes + 1]]), len(self.text))
        source = np.append(self.text, np.frombuffer(b"".join(spelled), np.uint8))
        return spliced(source, begins, finishes).tobytes()


def _whole(text: bytes) -> int:
    """Up to the last empty line. Too many lines after that are given too, to be refused at once."""
    end = found.end() if (found := _UP_TO_LAST_GAP.match(text)) else 0
    return end if text.count(b"\n", end) <= 2 * MAX_TOKENS else text.rfind(b"\n") + 1


def _a_token_a_line(chunk: Chunk) -> Chunk:
    sentences, position = [], 0
    for line in chunk.text.splitlines(keepends=True):
        if len(words := line.split()) > MAX_TOKENS:
            raise InputError(f"{chunk.place(position)}: {_TOO_LONG} Put each sentence on a line of its own.")
        sentences.append(b"\n".join([*words, b"\n"]))
        position += len(line)
    return Chunk.of(chunk.file, b"".join(sentences), chunk.first_line)


class ConllFile(Lines):
    """What the first lines of a file say of its layout."""

    def __init__(self, file: File, format: str | None) -> None:
        super().__init__(Chunk.of(file, file.text_head))
        self.file, self.name, lines = file, file.name, np.flatnonzero(~self.gaps & ~self.begin_with(b"# "))
        self.width = int(np.bincount(self.widths[lines], minlength=2)[1:].argmax()) + 1
        self.usual = lines[self.widths[lines] == self.width]
        firsts = self.column(self.usual, 0).values
        counts = [text for text in firsts if text.isdigit()][:2] in (["1"], ["1", "2"], ["0", "1"])
        self.numbered = self.width > 2 and counts and all(map(_ID.fullmatch, firsts))
        is_conllu = file.suffix == ".conllu" or (self.numbered and self.width == len(CONLLU))
        self.format = format or ("conllu" if is_conllu else "conll")
        self.may_be_text = not format and file.suffix not in (".conll", ".conllu") and self.format == "conll"

    def pages(self, layout: Layout) -> Iterator[ConllPage]:
        file = self.file
        for chunk in map(_a_token_a_line, file.chunks()) if layout.format == "text" else file.chunks(_whole):
            yield ConllPage(chunk, layout)

    def is_tagged(self) -> bool:
        """Whether the columns are plainly tokens and tags: CoNLL-U, span tags, or two of words."""
        ends = [self.column(self.usual, place).values for place in (0, self.width - 1)]
        are_words = self.width == 2 and not any(all(map(_NUMBER.fullmatch, values)) for values in ends)
        return self.format == "conllu" or are_words or any(map(mark_spans, ends))

    def to_learn(self, target: Any, drop: Sequence[Any]) -> Layout:
        """Columns after the tags are left out, as they tend to be later steps of the same analysis."""
        if not len(self.usual):
            raise InputError(f"{self.name} has no tokens.")
        if self.format == "conllu":
            if drop:
                raise InputError("--drop does not apply to CoNLL-U, of which a tagger reads only the words.")
            return self._conllu_layout(target or "UPOS")
        place = self._place_of_tags() if target is None else self._place(target)
        unread = {place, *(self._place(column, "--drop") for column in drop)}
        if self.numbered:
            unread.add(0)
        others = [column for column in range(self.width) if column not in unread]
        if not (inputs := [column for column in others if column < place] or others[:1]):
            raise InputError(f"{self.name} needs a column of words and one of tags.")
        return Layout("conll", self.width, inputs, place)

    def _place_of_tags(self) -> int:
        """The last column, unless that holds the words."""
        first, last = (self.column(self.usual, place).values for place in (0, self.width - 1))
        if self.numbered or mark_spans(last):
            return self.width - 1
        if mark_spans(first) and len(first) > 1:
            return 0
        if len(last) > 1.5 * len(first) and len(self.usual) >= 5 * len(first) > 5:
            raise InputError(
                f"The last column of {self.name} has {len(last):,} different values and the first only "
                f"{len(first):,}. If the tags come first, give --target 1, and else --target {self.width}."
            )
        return self.width - 1

    def _conllu_layout(self, target: Any) -> Layout:
        """`MISC:name` names an attribute. `MISC` alone stands for the one that marks spans, if any does."""
        column, _, attribute = str(target).partition(":")
        layout = Layout("conllu", len(CONLLU), [1], place := self._place(column))
        if CONLLU[place] not in _WITH_ATTRIBUTES:
            return replace(layout, target=self._place(target), untagged="_")
        cells = self.column(self.usual, place).values if self.width == len(CONLLU) else []
        if attribute:
            return replace(layout, attribute=attribute)
        names = sorted(name for name, values in values_by_name(cells).items() if mark_spans(values))
        if CONLLU[place] == "FEATS" or not names:
            return layout
        if len(names) > 1:
            raise InputError(
                f"In {self.name}, {listed(names)} all mark spans. "
                f"Name one, as in --target MISC:{visible(names[-1])}."
            )
        return replace(layout, attribute=names[0])

    def to_score(self, learnt: Layout | None, n_inputs: int, target: Any) -> Layout:
        width = len(CONLLU) if self.format == "conllu" else self.width
        if learnt and (learnt.format, learnt.width) == (self.format, width):
            layout = learnt if target is None else self._with_target(learnt, target)
        else:
            layout = self.to_learn(target, ())
        if len(layout.inputs) < n_inputs:
            raise self._lacks(f"{n_inputs} of each token before the tags")
        return replace(layout, inputs=layout.inputs[:n_inputs])

    def _with_target(self, learnt: Layout, target: Any) -> Layout:
        if self.format == "conllu":
            is_same = str(target).upper() == CONLLU[learnt.target]
            return learnt if is_same else self._conllu_layout(target)
        place = self._place(target)
        return self.to_learn(target, ()) if place == learnt.inputs[0] else replace(learnt, target=place)

    def to_tag(self, learnt: Layout | None, n_inputs: int, tags: Sequence) -> Layout:
        """The file may have a column for the tags, or none, or else be plain text."""
        is_like = learnt is not None and learnt.width == self.width
        last = self.column(self.usual, learnt.target if learnt and is_like else self.width - 1)
        is_tag = np.isin(last.values, ["_", *map(str, tags)])[last.codes]
        has_tags = self.width > 1 and 2 * is_tag.sum() > len(is_tag)
        if self.format == "text" or (self.may_be_text and not has_tags and self._is_prose(learnt, n_inputs)):
            if n_inputs > 1:
                others = learnt.inputs[1:] if learnt else range(1, n_inputs)
                raise InputError(
                    f"This tagger reads {n_inputs} columns of each token, so it cannot tag plain text. "
                    f"For that, train it with {' '.join(f'--drop {place + 1}' for place in others)}.\n"
                    f"If {self.name} has a line with those columns for each token, add --format conll."
                )
            return Layout("text", 1, [0], 1)
        if len(self.usual) and (self.format == "conllu" or has_tags or is_like):
            return self.to_score(learnt, n_inputs, None)
        inputs = learnt.inputs if learnt and learnt.target == self.width else range(self.numbered, self.width)
        if len(inputs) < n_inputs and len(self.usual):
            raise self._lacks(f"{n_inputs} of each token")
        return Layout("conll", self.width, inputs[:n_inputs], self.width)

    def _is_prose(self, learnt: Layout | None, n_inputs: int) -> bool:
        widths = self.widths[~self.gaps & ~self.begin_with(b"# ")]
        expected = learnt.target if learnt and n_inputs > 1 else n_inputs
        return bool((widths != expected).any())

    def _place(self, column: Any, flag: str = "--target") -> int:
        names, name = CONLLU if self.format == "conllu" else (), str(column).upper()
        if name in names[2:]:
            return names.index(name)
        if not names and name.isdecimal() and 1 <= int(name) <= self.width:
            return int(name) - 1
        choices = ", ".join(names[2:]) or f"a column's number, from 1 to {self.width}"
        raise InputError(f"For {self.name}, {flag} takes {choices}, not {quoted(column)}.")

    def _lacks(self, columns: str) -> InputError:
        return InputError(f"{self.name} has too few columns. This tagger reads {columns}.")
