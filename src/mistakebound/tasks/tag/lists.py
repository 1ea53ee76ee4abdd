"""JSON Lines and Parquet with a sentence on each row: a list of its tokens, and a list of their tags."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

from mistakebound.data.files import Chunk, File
from mistakebound.errors import InputError, listed, quoted, visible
from mistakebound.tasks.tag.layout import Layout
from mistakebound.tasks.tag.sentences import MAX_TOKENS, Column, Sentences, bounds_of
from mistakebound.tasks.tag.spans import mark_spans

FORMATS = ("jsonl", "parquet")
_SAMPLE_ROWS, _PARQUET_ROWS = 200, 2000
_WORDS = re.compile(r"(?i)(token|word|form)s?")
_TAGS = re.compile(r"(?i)tag|label")
_ROW_LABELS = {"label", "target", "class"}

Row = tuple[str, dict[str, Any]]  # its place, and its values


def format_of(file: File) -> str | None:
    if file.head.startswith(b"PAR1") and b"\0" in file.head:
        return "parquet"
    if file.suffix in (".jsonl", ".ndjson") or re.match(rb'\s*\{\s*"[^"]*"\s*:', file.text_head):
        return "jsonl"
    return None


class ListsPage:
    def __init__(self, rows: list[Row], layout: Layout) -> None:
        assert layout.names
        self.rows, self.layout, (self._words_key, self._tags_key) = rows, layout, layout.names
        self._words = [_list_in(row, self._words_key, {str}, "words") for row in rows]
        self.bounds = bounds_of(list(map(len, self._words)))

    @property
    def content(self) -> bytes:
        return json.dumps([self._words, self._tags]).encode()

    @cached_property
    def _tags(self) -> list[list]:
        found = [_list_in(row, self._tags_key, {str, int, type(None)}, "tags") for row in self.rows]
        for (place, _), words, tags in zip(self.rows, self._words, found, strict=True):
            if len(words) != len(tags):
                raise InputError(f"{place}: there are {len(words)} tokens but {len(tags)} tags.")
        return found

    def sentences(self) -> Sentences:
        return Sentences([Column.of(chain.from_iterable(self._words))], self.bounds)

    def tags(self) -> Column:
        return Column.of(chain.from_iterable(self._tags))

    def with_tags(self, tags: Column) -> bytes:
        found, lines = [tags.values[code] for code in tags.codes.tolist()], []
        for (_, values), (start, stop) in zip(self.rows, pairwise(self.bounds.tolist()), strict=True):
            tagged = values | {self._tags_key: found[start:stop]}
            line = json.dumps(tagged, ensure_ascii=False, default=str)
            lines.append(line if visible(line) == line else json.dumps(tagged, default=str))
        return "".join(f"{line}\n" for line in lines).encode()


def _list_in(row: Row, key: str, kinds: set[type], what: str) -> list:
    place, items = row[0], row[1].get(key)
    if not isinstance(items, list) or not kinds.issuperset(map(type, items)):
        found = "is missing" if items is None else f"holds {quoted(items)}"
        raise InputError(f"{place}: {quoted(key)} must be a list of {what}, but {found}.")
    if len(items) > MAX_TOKENS:
        raise InputError(f"{place}: this sentence has more than the limit of {MAX_TOKENS:,} tokens.")
    return items


class ListsFile:
    def __init__(self, file: File, format: str) -> None:
        self.file, self.name, self._is_parquet = file, file.name, format == "parquet"
        if self._is_parquet:
            self._sample = [values for _, values in next(_parquet_rows(file, _SAMPLE_ROWS), [])]
        else:
            lines = file.text_head.decode(errors="replace").split("\n", _SAMPLE_ROWS)[:_SAMPLE_ROWS]
            self._sample = list(filter(None, map(_json_object, lines)))
        self._keys = list(dict.fromkeys(chain.from_iterable(self._sample)))

    def _lists(self, key: str) -> list[list]:
        """The key's values, if most are lists."""
        found = [row[key] for row in self._sample if isinstance(row.get(key), list)]
        return found if 2 * len(found) > len(self._sample) else []

    def _items(self, key: str) -> set:
        """The distinct items of the key's lists, if all may be words or tags."""
        items = [item for item in chain.from_iterable(self._lists(key)) if item is not None]
        return set(items) if {str, int}.issuperset(map(type, items)) else set()

    def _words_key(self, target: Any) -> str | None:
        keys = [key for key in self._keys if key != target and set(map(type, self._items(key))) == {str}]
        named = next(filter(_WORDS.fullmatch, keys), None)
        return named or max(keys, key=lambda key: len(self._items(key)), default=None)

    def _tag_keys(self, words: str) -> list[str]:
        """Those with an item for each word in nearly every row, the likeliest last."""

        def is_aligned(key: str) -> bool:
            pairs = [(row.get(words), row.get(key)) for row in self._sample]
            fits = [len(a) == len(b) for a, b in pairs if isinstance(a, list) and isinstance(b, list)]
            return bool(self._items(key)) and sum(fits) >= 0.9 * len(fits)

        keys = [key for key in self._keys if key != words and is_aligned(key)]
        return sorted(keys, key=lambda key: (mark_spans(self._items(key)), bool(_TAGS.search(key))))

    def is_tagged(self, target: Any) -> bool:
        """Whether the rows are sentences with tags, rather than examples with one label or a set of them."""
        words = self._words_key(target)
        if words is None or max(map(len, self._lists(words))) < 2 or not (keys := self._tag_keys(words)):
            return False
        if target is not None:
            return target in keys
        if any(key.lower() in _ROW_LABELS and not self._lists(key) for key in self._keys):
            return False
        return keys[-1] == self._keys[-1] or mark_spans(self._items(keys[-1])) or bool(_TAGS.search(keys[-1]))

    def to_learn(self, target: Any, drop: Sequence[Any]) -> Layout:
        if drop:
            raise InputError("--drop does not apply to lists, of which a tagger reads only the words.")
        words = self._required_words(target)
        if target is None and not (target := next(reversed(self._tag_keys(words)), None)):
            raise InputError(f"{self.name} has no list of tags that is as long as {quoted(words)}.")
        if target not in self._keys:
            raise InputError(f"For {self.name}, --target takes {listed(self._keys)}, not {quoted(target)}.")
        return _layout(words, target)

    def to_score(self, learnt: Layout | None, n_inputs: int, target: Any) -> Layout:
        self._check_one_input(n_inputs)
        if target is None and learnt and learnt.names and set(learnt.names).issubset(self._keys):
            return learnt
        return self.to_learn(target, ())

    def to_tag(self, learnt: Layout | None, n_inputs: int, tags: Sequence) -> Layout:
        self._check_one_input(n_inputs)
        words, target = learnt.names if learnt and learnt.names else ("tokens", "tags")
        return _layout(
            words if words in self._keys or not self._keys else self._required_words(target), target
        )

    def _required_words(self, target: Any) -> str:
        if (words := self._words_key(target)) is None:
            raise InputError(f"{self.name} has no list of tokens on its rows, which a tagger needs.")
        return words

    def _check_one_input(self, n_inputs: int) -> None:
        if n_inputs > 1:
            raise InputError(f"This tagger reads {n_inputs} columns of each token, and {self.name} has one.")

    def pages(self, layout: Layout) -> Iterator[ListsPage]:
        batches = _parquet_rows(self.file) if self._is_parquet else map(_json_rows, self.file.chunks())
        return (ListsPage(rows, layout) for rows in batches)


def _layout(words: str, tags: str) -> Layout:
    return Layout("lists", 2, [0], 1, names=[words, tags])


def _json_object(line: str) -> dict[str, Any] | None:
    try:
        values = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return values if isinstance(values, dict) else None


def _json_rows(chunk: Chunk) -> list[Row]:
    try:
        lines = chunk.text.decode().split("\n")
    except UnicodeDecodeError:
        raise chunk.not_utf8() from None
    rows = []
    for number, line in enumerate(lines, chunk.first_line):
        if line.strip():
            place, values = f"{chunk.file.name}, line {number}", _json_object(line)
            if values is None:
                raise InputError(f"{place}: this is no JSON object.")
            rows.append((place, values))
    return rows


def _parquet_rows(file: File, at_once: int = _PARQUET_ROWS) -> Iterator[list[Row]]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    if file.size is None:
        raise InputError(f"Parquet needs a plain file, which {file.name} is not.")
    try:
        with ParquetFile(file.path) as parquet:
            first = 1
            for batch in parquet.iter_batches(at_once):
                yield [(f"{file.name}, row {n}", row) for n, row in enumerate(batch.to_pylist(), first)]
                first += len(batch)
    except pyarrow.ArrowException as error:
        raise InputError(f"{file.name} cannot be read as Parquet: {error}") from None
