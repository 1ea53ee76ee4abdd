"""A file or a pipe as bytes: decompressed, in UTF-8, and cut between lines."""

import bz2
import gzip
import io
import json
import lzma
import os
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from mistakebound.data.limits import BLOCK_BYTES, MAX_LINE_BYTES
from mistakebound.errors import InputError

HEAD_BYTES = 1 << 20
BOM = b"\xef\xbb\xbf"
_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_OTHER_FORMATS = {
    b"\x1f\x8b": "compressed with gzip. Give it a name that ends in .gz, or pipe it through zcat",
    b"\xfd7zXZ": "compressed with xz. Give it a name that ends in .xz, or pipe it through xzcat",
    b"BZh91AY": "compressed with bzip2. Give it a name that ends in .bz2, or pipe it through bzcat",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Pipe it through zstdcat",
    b"PK\x03\x04": "a ZIP archive or a workbook. Unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook. Save the sheet as CSV",
}


class File:
    """One input. Nothing is lost by looking at the `head` of a pipe."""

    def __init__(self, path: str | os.PathLike[str], encoding: str | None = None) -> None:
        self.path = None if str(path) == "-" else Path(path).absolute()
        self.name = "standard input" if self.path is None else str(path)
        self._encoding = encoding
        self._decompress = _DECOMPRESSORS.get(Path(path).suffix.lower())
        self.suffix = Path(Path(path).stem if self._decompress else path).suffix.lower()
        status = None if self.path is None else Path(path).stat()
        if status and stat.S_ISDIR(status.st_mode):
            raise InputError(f"{path} is a folder. Name the files in it.")
        self.repeatable = status is not None and stat.S_ISREG(status.st_mode)
        self.size = status.st_size if status and self.repeatable and not self._decompress else None

    def _open(self) -> BinaryIO:
        if self.path is None:
            return open(0, "rb", closefd=False)  # Unlike sys.stdin, safe to read from any thread at exit.
        return (self._decompress or open)(self.path, "rb")

    @cached_property
    def _pipe(self) -> "_Replay":
        return _Replay(self._open())

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The decompressed bytes, from the start."""
        try:
            with self._open() if self.repeatable else io.BufferedReader(self._pipe.rewound()) as stream:
                yield stream
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            if not self._decompress or getattr(error, "errno", None):
                raise
            raise InputError(f"{self.name} is cut short, or not compressed as named: {error}.") from None

    @property
    def head(self) -> bytes:
        return _read_head(self) if self.repeatable else self._pipe.head

    @cached_property
    def encoding(self) -> str | None:
        """The encoding to translate from. None for UTF-8 with the usual line ends, which is read as it is."""
        for magic, what in _OTHER_FORMATS.items():
            if self.head.startswith(magic):
                raise InputError(f"{self.name} is {what}.")
        found = self._encoding or json.detect_encoding(self.head)
        only_returns = b"\r" in self.head and b"\n" not in self.head
        return None if found in ("utf-8", "utf-8-sig") and not only_returns else found

    @property
    def seekable(self) -> bool:
        """Whether a range of the text can be read alone."""
        return self.size is not None and self.encoding is None

    @property
    def text_head(self) -> bytes:
        """The first lines of the text."""
        head = self.head
        if self.encoding:
            head = io.TextIOWrapper(io.BytesIO(head), self.encoding, "replace").read().encode()
        whole_lines = head if len(self.head) < HEAD_BYTES else head[: head.rfind(b"\n") + 1] or head
        return _ended(whole_lines.removeprefix(BOM))

    def _text(self) -> Iterator[bytes]:
        with self.open() as stream:
            if self.encoding is None:
                yield stream.read(BLOCK_BYTES).removeprefix(BOM)
                yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
                return
            text = io.TextIOWrapper(stream, self.encoding)
            try:
                yield from iter(lambda: text.read(BLOCK_BYTES).encode().removeprefix(BOM), b"")
            except UnicodeError:
                raise InputError(f"{self.name} is not {self.encoding} text. Check --encoding.") from None

    def chunks(self, whole: Callable[[bytes], int] = lambda text: text.rfind(b"\n") + 1) -> Iterator["Chunk"]:
        """All the text, in order. `whole` says how many bytes at the start of some text are whole rows."""
        rest, line = b"", 1
        for piece in chain(self._text(), [b""]):
            text = rest + piece
            end = whole(text) if piece else len(text)
            if end:
                chunk = Chunk(self, _ended(text[:end]), first_line=line)
                yield chunk
                line += _count_lines(chunk.text)
            rest = text[end:]
            if len(rest) > MAX_LINE_BYTES:
                raise self._too_long(line)

    def lines(self, ranges: Iterable[tuple[int, int]]) -> "Chunk":
        """The lines that begin in some ranges of bytes, so that adjacent ranges share out every line."""
        pieces, origins, position = [], [], 0
        with self.open() as stream:
            for start, stop in ranges:
                stop, start = self._line_start(stream, stop), self._line_start(stream, start)
                pieces.append(_ended(stream.read(stop - start)))
                origins.append((position, start))
                position += len(pieces[-1])
        return Chunk(self, b"".join(pieces), origins)

    def _line_start(self, stream: BinaryIO, offset: int) -> int:
        """Move to the first line that begins at or after `offset`."""
        stream.seek(max(offset - 1, 0))
        if not offset:
            return stream.seek(len(BOM) if stream.read(len(BOM)) == BOM else 0)
        if len(stream.readline(MAX_LINE_BYTES + 1)) > MAX_LINE_BYTES:
            raise self._too_long(self.line_at(offset))
        return stream.tell()

    def line_at(self, offset: int) -> int:
        with self.open() as stream:
            sizes = (min(BLOCK_BYTES, offset - done) for done in range(0, offset, BLOCK_BYTES))
            return 1 + sum(_count_lines(stream.read(size)) for size in sizes)

    def _too_long(self, line: int) -> InputError:
        return InputError(
            f"{self.name}, line {line}: longer than the limit of {MAX_LINE_BYTES >> 20} MB. "
            "Is a line break or a closing quote missing?"
        )


@lru_cache(maxsize=4)  # Not kept with each file, as there may be thousands.
def _read_head(file: File) -> bytes:
    with file.open() as stream:
        return stream.read(HEAD_BYTES)


def _count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def _ended(text: bytes) -> bytes:
    return text + b"\n" if text and not text.endswith(b"\n") else text


@dataclass(frozen=True)
class Chunk:
    """Whole rows of a file's text, each ended by a line break."""

    file: File
    text: bytes
    origins: Sequence[tuple[int, int]] = ()  # Where each range begins, in `text` and in the file.
    first_line: int = 1  # Of a stream, which has no ranges.

    def place(self, position: int) -> str:
        """The file and line of a byte. Lines before a range are counted only now, for the message."""
        if not self.origins:
            return f"{self.file.name}, line {self.first_line + _count_lines(self.text[:position])}"
        begins, offset = [origin for origin in self.origins if origin[0] <= position][-1]
        return f"{self.file.name}, line {self.file.line_at(offset + position - begins)}"


class _Replay(io.RawIOBase):
    """A pipe whose first bytes were looked at, and are read again."""

    def __init__(self, pipe: BinaryIO) -> None:
        self.head = pipe.read(HEAD_BYTES)
        self._pipe = pipe
        self._again: io.BytesIO | None = None

    def rewound(self) -> "_Replay":
        if self._again is not None:
            raise InputError("A pipe can be read only once. Save its rows to a file.")
        self._again = io.BytesIO(self.head)
        return self

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._again.readinto(buffer) or self._pipe.readinto(buffer)  # type: ignore[union-attr, attr-defined]
