"""`Corpus`: files of tagged sentences, read once and kept in blocks."""

import hashlib
import os
import pickle
import weakref
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile

from mistakebound.errors import InputError
from mistakebound.tasks.tag.features import Features, built_in_features
from mistakebound.tasks.tag.layout import Page
from mistakebound.tasks.tag.sentences import Column, Sentences

BLOCK_TOKENS = 300_000  # at most, unless one page of text holds more


class Corpus:
    """The blocks wait in a temporary file, so that a pipe too allows many epochs in any order."""

    def __init__(self, pages: Iterable[Page]) -> None:
        self._spool = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._offsets: list[int] = []
        self._held: dict[int, tuple[Features, Column]] = {}
        self.tags: set = set()
        self.sentences, self.tokens, digest = 0, 0, hashlib.sha256()
        waiting: list[tuple[Sentences, Column]] = []
        for page in pages:
            digest.update(f"{page.layout.target} {list(page.layout.inputs)}".encode() + page.content)
            n_tokens = int(page.bounds[-1])
            if n_tokens + sum(len(tags.codes) for _, tags in waiting) > BLOCK_TOKENS:
                self._store(waiting)
            if n_tokens:
                waiting.append((page.sentences(), tags := page.tags()))
                self.tags.update(tag for tag in tags.values if tag is not None)
            self.sentences += len(page.bounds) - 1
            self.tokens += n_tokens
        if not self.tags:
            raise InputError("There are no tokens with a tag in the files. Check --target.")
        self._store(waiting)
        self._spool.flush()
        self.fingerprint = digest.hexdigest()

    def _store(self, waiting: list[tuple[Sentences, Column]]) -> None:
        if waiting:
            sentences, tags = zip(*waiting, strict=True)
            self._offsets.append(self._spool.seek(0, os.SEEK_END))
            pickle.dump((Sentences.joined(sentences), Column.joined(tags)), self._spool)
            waiting.clear()

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, number: int) -> tuple[Features, Column]:
        """Only the latest block's features are kept."""
        if number not in self._held:
            self._spool.seek(self._offsets[number])
            self._held.clear()
            sentences, tags = pickle.load(self._spool)
            self._held[number] = built_in_features(sentences), tags
        return self._held[number]

    def __iter__(self) -> Iterator[tuple[Features, Column]]:
        return map(self.__getitem__, range(len(self)))

    def __str__(self) -> str:
        return f"{self.sentences:,} sentences, {self.tokens:,} tokens and {len(self.tags):,} tags"
