"""A file or a pipe as bytes: decompressed, in UTF-8, and cut between lines."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import os
import re
import select
import stat
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from mistakebound.data.limits import BLOCK_BYTES, MAX_LINE_BYTES
from mistakebound.data.simd import PADDING, padded
from mistakebound.errors import InputError

_PROCESS = os.urandom(8)  # Elsewhere, a path may lead to a copy with a time of its own.
HEAD_BYTES = 1 << 20
BOM = b"\xef\xbb\xbf"
NOT_UTF8 = "the text is not UTF-8.\nName its encoding, such as --encoding cp1252 for a file from Windows."
_NEWLINE = ord("\n")
_PAUSE, _PATIENCE = 0.002, 0.02  # Seconds: a prompt pipe yields its rows after such a lull, or such a wait.
_OTHER_FORMATS = {
    b"\x1f\x8b": "compressed with gzip. Give it a name that ends in .gz, or pipe it through zcat",
    b"\xfd7zXZ": "compressed with xz. Give it a name that ends in .xz, or pipe it through xzcat",
    b"BZh91AY": "compressed with bzip2. Give it a name that ends in .bz2, or pipe it through bzcat",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Pipe it through zstdcat",
    b"PK\x03\x04": "a ZIP archive or a workbook. Unpack it, or give a workbook a name that ends in .xlsx",
    b"\xd0\xcf\x11\xe0": "an old workbook. Save the sheet as .xlsx or CSV",
}


_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class File:
    """One input. Nothing is lost by looking at the `head` of a pipe.

    With `prompt`, a pipe gives the lines that have arrived, once there are that many for its head.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        encoding: str | None = None,
        prompt: int = 0,
        sheet: str | None = None,
    ) -> None:
        self.path = None if str(path) == "-" else Path(path).absolute()
        self.name = "standard input" if self.path is None else str(path)
        self.is_workbook, self._sheet = Path(path).suffix.lower() in (".xlsx", ".xlsm"), sheet
        self._unpack: Any = (
            self._open_sheet if self.is_workbook else _UNPACKERS.get(Path(path).suffix.lower())
        )
        self._encoding = None if self.is_workbook else encoding
        self.suffix = Path(Path(path).stem if self._unpack else path).suffix.lower()
        status = None if self.path is None else Path(path).stat()
        if status and stat.S_ISDIR(status.st_mode):
            raise InputError(f"{path} is a folder. Name the files in it.")
        self.repeatable = status is not None and stat.S_ISREG(status.st_mode)
        self.size = status.st_size if status and self.repeatable and not self._unpack else None
        self.prompt = 0 if self.repeatable or self._unpack else prompt
        if status and self.repeatable:
            self._stored_bytes, self._stamp = status.st_size, _stamp(status)
            self._checksum, self._process = self._spot_check(), _PROCESS

    def _open_sheet(self, path: Path, _mode: str) -> BinaryIO:
        from mistakebound.data.workbook import sheet_as_csv  # Only a workbook waits for its library to load.

        return io.BytesIO(sheet_as_csv(path, self.name, self._sheet, path.stat().st_mtime_ns))

    def _spot_check(self) -> int:
        """A checksum of 64 kB from all over what the file held at first."""
        with Path(self.path or "").open("rb", buffering=0) as stream:
            checksum, size = 0, self._stored_bytes
            for start in {*range(0, size, max(size // 15, 4096)), max(size - 4096, 0)}:
                stream.seek(start)
                checksum ^= zlib.crc32(stream.read(min(4096, size - start)), start & 0xFFFFFFFF)
            return checksum

    def check_unchanged(self) -> None:
        """A file may grow, or be another machine's copy, but must still begin with what it held."""
        if self.path and self.repeatable and (stamp := _stamp(self.path.stat())) != self._stamp:
            is_same_file = stamp[2] == self._stamp[2]
            is_edited = self._process == _PROCESS and not (is_same_file and stamp[0] > self._stored_bytes)
            if is_edited or self._spot_check() != self._checksum:
                raise InputError(f"{self.name} was cut, edited or replaced while being read. Run this again.")
            self._stamp = stamp

    def _open(self, buffering: int = -1) -> BinaryIO:
        if self._unpack:
            return self._unpack(self.path, "rb")
        # Unlike sys.stdin, safe to read from any thread at exit.
        return open(self.path or 0, "rb", buffering, closefd=self.path is not None)

    @cached_property
    def _pipe(self) -> "_Pipe":
        return _Pipe(self._open(buffering=0), self.prompt)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The decompressed bytes, from the start."""
        self.check_unchanged()
        try:
            with self._open() if self.repeatable else io.BufferedReader(self._pipe.rewound()) as stream:
                yield stream
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            self.check_unchanged()
            if not self._unpack or getattr(error, "errno", None):
                raise
            raise InputError(f"{self.name} is cut short, or not compressed as named: {error}.") from None
        self.check_unchanged()

    @property
    def head(self) -> bytes:
        return _read_head(self) if self.repeatable else self._pipe.head

    @property
    def head_is_whole(self) -> bool:
        return len(self.head) < HEAD_BYTES if self.repeatable else self._pipe.ended

    def refuse_if_packed(self) -> None:
        """Name what the first bytes show the file to be, if its suffix hides that."""
        if what := next(
            (what for magic, what in _OTHER_FORMATS.items() if self.head.startswith(magic)), None
        ):
            raise InputError(f"{self.name} is {what}.")

    @cached_property
    def encoding(self) -> str | None:
        """The encoding to translate from. None for UTF-8 with the usual line ends, which is read as it is."""
        self.refuse_if_packed()
        found = self._encoding or json.detect_encoding(self.head)
        only_returns = b"\n" not in self.head and b"\r" in self.head
        return None if found in ("utf-8", "utf-8-sig") and not only_returns else found

    @property
    def seekable(self) -> bool:
        """Whether a range of the text can be read alone."""
        return self.size is not None and self.encoding is None

    @property
    def text_head(self) -> bytes:
        """The first lines of the text."""
        return _text_head(self)

    def _text(self) -> Iterator[bytes]:
        with self.open() as stream:
            pieces = iter(self._pipe.arrived if self.prompt else lambda: stream.read(BLOCK_BYTES), b"")
            if self.encoding is None:
                yield from filter(None, chain([next(pieces, b"").removeprefix(BOM)], pieces))
                return
            if self.prompt:
                texts = codecs.iterdecode(pieces, self.encoding)
            else:
                wrapper = io.TextIOWrapper(stream, self.encoding)
                texts = iter(lambda: wrapper.read(BLOCK_BYTES), "")  # type: ignore[assignment]
            try:
                yield from filter(None, (text.encode().removeprefix(BOM) for text in texts))
            except UnicodeError:
                self.check_unchanged()
                raise InputError(f"{self.name} is not {self.encoding} text. Check --encoding.") from None

    def chunks(self, whole: Callable[[bytes], int] = lambda text: text.rfind(b"\n") + 1) -> Iterator["Chunk"]:
        """All the text, in order. `whole` says how many bytes at the start of some text are whole rows."""
        rest, line = b"", 1
        for piece in chain(self._text(), [b""]):
            text = rest + piece
            if len(text) > MAX_LINE_BYTES and not whole(text[:MAX_LINE_BYTES]):
                raise self.too_long(line)
            if end := whole(text) if piece else len(text):
                chunk = Chunk.of(self, memoryview(text)[:end] if piece else _ended(text), line)
                line += _count_lines(chunk.codes)
                yield chunk
            rest = text[end:]

    def lines(self, ranges: Iterable[tuple[int, int]]) -> "Chunk":
        """The lines that begin in some ranges of bytes, so that adjacent ranges share out every line."""
        with self.open() as stream:
            bounds = [
                (self._line_start(stream, start), self._line_start(stream, stop)) for start, stop in ranges
            ]
            codes = np.empty(sum(max(stop - start, 0) + 1 for start, stop in bounds) + PADDING, np.uint8)
            sizes, end = [], 0
            for start, stop in bounds:
                stream.seek(start)
                size = stream.readinto(codes[end : end + stop - start])  # type: ignore[attr-defined]
                if size and codes[end + size - 1] != _NEWLINE:
                    codes[end + size], size = _NEWLINE, size + 1
                sizes.append(size)
                end += size
        codes[end:] = 0
        return Chunk(self, codes[: end + PADDING], list(accumulate(sizes)), [start for start, _ in bounds])

    def _line_start(self, stream: BinaryIO, offset: int) -> int:
        """Where the first line begins, at or after `offset`."""
        stream.seek(max(offset - 1, 0))
        if not offset:
            return len(BOM) if stream.read(len(BOM)) == BOM else 0
        if len(stream.readline(MAX_LINE_BYTES + 1)) > MAX_LINE_BYTES:
            raise self.too_long(self.line_at(offset))
        return stream.tell()

    def line_at(self, offset: int) -> int:
        with self.open() as stream:
            sizes = (min(BLOCK_BYTES, offset - done) for done in range(0, offset, BLOCK_BYTES))
            return 1 + sum(stream.read(size).count(b"\n") for size in sizes)

    def too_long(self, line: int) -> InputError:
        return InputError(
            f"{self.name}, line {line}: longer than the limit of {MAX_LINE_BYTES >> 20} MB. "
            "Is a line break or a closing quote missing?"
        )


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_size, status.st_mtime_ns, status.st_ino


@lru_cache(maxsize=4)  # Not kept with each file, as there may be thousands.
def _read_head(file: File) -> bytes:
    with file.open() as stream:
        return stream.read(HEAD_BYTES)


@lru_cache(maxsize=4)
def _text_head(file: File) -> bytes:
    head = file.head
    if file.encoding:
        head = io.TextIOWrapper(io.BytesIO(head), file.encoding, "replace").read().encode()
    return _ended((head if file.head_is_whole else head[: head.rfind(b"\n") + 1] or head).removeprefix(BOM))


def _count_lines(codes: np.ndarray) -> int:
    return int(np.count_nonzero(codes == _NEWLINE))


def _ended(text: bytes) -> bytes:
    return text + b"\n" if text and not text.endswith(b"\n") else text


@dataclass(frozen=True, eq=False)
class Chunk:
    """Whole rows of a file's text, each ended by a line break, from one or more places in it."""

    file: File
    codes: np.ndarray  # The bytes, padded.
    stops: Sequence[int]  # Where each piece ends among them.
    origins: Sequence[int] = ()  # Where each begins in the file.
    first_line: int = 1  # Of a stream, which has no origins.

    @classmethod
    def of(cls, file: File, text: bytes | memoryview, first_line: int = 1) -> "Chunk":
        return cls(file, padded(text), [len(text)], first_line=first_line)

    @property
    def size(self) -> int:
        return len(self.codes) - PADDING

    @cached_property
    def text(self) -> bytes:
        return self.codes[: self.size].tobytes()

    def place(self, position: int) -> str:
        """The file and line of a byte. Lines before a piece are counted only now, for the message."""
        self.file.check_unchanged()  # Else a change would be blamed on a line.
        piece = int(np.searchsorted(self.stops, position, "right"))
        first = self.file.line_at(self.origins[piece]) if self.origins else self.first_line
        start = self.stops[piece - 1] if piece else 0
        return f"{self.file.name}, line {first + _count_lines(self.codes[start:position])}"

    @cached_property
    def utf8_size(self) -> int:
        """The number of bytes before the first that is not UTF-8."""
        try:
            self.text.decode()
        except UnicodeDecodeError as error:
            return error.start
        return self.size

    def not_utf8(self) -> InputError:
        return InputError(f"{self.place(self.utf8_size % max(self.size, 1))}: {NOT_UTF8}")


class _Pipe(io.RawIOBase):
    """A pipe whose first bytes were looked at, and are read again."""

    def __init__(self, pipe: BinaryIO, prompt: int) -> None:
        self._pipe, self.ended, self._again, self._taken = pipe, False, io.BytesIO(), False
        # A line of JSON is its own header.
        head, lines = bytearray(), re.compile(rb"\s*+\{.++\n|(?:\s*+.++\n){%d}" % prompt)
        while len(head) < HEAD_BYTES and not self.ended and not (prompt and lines.match(head)):
            head += self.arrived(HEAD_BYTES - len(head)) if prompt else self.read(HEAD_BYTES - len(head))
        self.head = bytes(head)
        self._again = io.BytesIO(head)

    def rewound(self) -> "_Pipe":
        if self._taken:
            raise InputError("A pipe can be read only once. Save its rows to a file.")
        self._taken = True
        return self

    def arrived(self, most: int = BLOCK_BYTES) -> bytes:
        """Wait for some bytes, and take those that follow at once."""
        room = memoryview(np.empty(most, np.uint8).data)
        size, deadline = self.readinto(room), time.monotonic() + _PATIENCE
        while size < most and not self.ended and time.monotonic() < deadline and self._has_more():
            size += self.readinto(room[size:])
        return bytes(room[:size])

    def _has_more(self) -> bool:
        return os.name == "posix" and bool(select.select([self._pipe], [], [], _PAUSE)[0])

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if (size := self._again.readinto(buffer)) or self.ended:
            return size
        size = self._pipe.readinto(buffer)  # type: ignore[attr-defined]
        self.ended = not size
        return size
