"""IDX, the format of MNIST: a type, the dimensions, then big-endian values."""

import math
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import numpy as np

from mistakebound.data.block import Block, concatenate
from mistakebound.data.files import File
from mistakebound.data.limits import BLOCK_BYTES, MAX_INDEX
from mistakebound.data.options import ReadOptions
from mistakebound.data.reader import Job, Ranges, Spans, even_spans
from mistakebound.data.targets import Targets, given_targets
from mistakebound.errors import InputError

_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(head: bytes) -> bool:
    return len(head) >= 4 and head[:2] == b"\0\0" and head[2] in _TYPES and 0 < head[3] <= 32


def load_idx(path: str | PathLike[str]) -> np.ndarray:
    """Read an IDX file, plain or compressed, into an array of the shape and type that its header gives.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "two").write_bytes(bytes.fromhex("00000C01 00000002 00000007 00000102"))
    ...     load_idx(Path(folder, "two")).tolist()
    [7, 258]
    """
    array = _Array.of(File(path))
    with array.file.open() as stream:
        stream.read(array.offset)
        return array.read(stream, 0, array.shape[0])


@dataclass(frozen=True)
class _Array:
    """What a file's header promises."""

    file: File
    dtype: np.dtype
    shape: tuple[int, ...]

    @classmethod
    def of(cls, file: File) -> "_Array":
        file.refuse_if_packed()
        head = file.head
        if not is_idx(head) or len(head) < 4 + 4 * head[3]:
            raise InputError(f"{file.name} does not begin with an IDX header.")
        array = cls(file, np.dtype(_TYPES[head[2]]), struct.unpack_from(f">{head[3]}I", head, 4))
        if not 0 < math.prod(array.shape[1:]) <= MAX_INDEX:
            raise InputError(f"{file.name}: rows must hold 1 to {MAX_INDEX:,} values, not {array.shape[1:]}.")
        if file.size is not None and file.size - array.offset != array.shape[0] * array.row_bytes:
            raise array._wrong_size(f"{file.size - array.offset:,}")
        return array

    @property
    def offset(self) -> int:
        return 4 + 4 * len(self.shape)

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    def read(self, stream: BinaryIO, start: int, stop: int) -> np.ndarray:
        """The rows at which `stream` stands. Memory grows with what arrives, not with what is promised."""
        wanted, data = (stop - start) * self.row_bytes, bytearray()
        while len(data) < wanted:
            if not (piece := stream.read(min(BLOCK_BYTES, wanted - len(data)))):
                raise self._wrong_size(f"{start * self.row_bytes + len(data):,}")
            data += piece
        # Reaching the end also tests a compressed file's checksum.
        if stop == self.shape[0] and stream.read(1):
            raise self._wrong_size("more")
        values = np.frombuffer(data, self.dtype).astype(self.dtype.newbyteorder("="), copy=False)
        return values.reshape(stop - start, *self.shape[1:]).view(self.dtype.name)

    def _wrong_size(self, held: str) -> InputError:
        promise = f"{' × '.join(map(str, self.shape))} values in {self.shape[0] * self.row_bytes:,} bytes"
        return InputError(f"{self.file.name}: the header promises {promise}, but the file holds {held}.")


def _labels_beside(images: File) -> Path:
    """The partner of a file with an MNIST-style name, such as train-images-idx3-ubyte.gz."""
    if images.path and "images" in images.path.name:
        name = re.sub(r"idx\d", "idx1", images.path.name.replace("images", "labels"))
        plain = name.removesuffix(".gz")
        for candidate in map(Path(images.name).with_name, (name, plain, plain + ".gz")):
            if candidate.is_file():
                return candidate
    raise InputError(f"Found no labels for the IDX file {images.name}. Name their file with --labels.")


class IdxReader:
    """Each image as one row."""

    def __init__(self, file: File, options: ReadOptions, labelled: bool) -> None:
        self._images = _Array.of(file)
        self._labels: Targets | None = None
        self.task = "classify"
        self.labels_path = Path(options.labels or _labels_beside(file)) if labelled else None
        if self.labels_path:
            values = load_idx(self.labels_path)
            if values.size != len(values):
                raise InputError(f"{self.labels_path} holds rows of shape {values.shape[1:]}, not labels.")
            if len(values) != self._images.shape[0]:
                raise InputError(
                    f"{file.name} holds {self._images.shape[0]:,} images, "
                    f"but {self.labels_path} holds {len(values):,} labels."
                )
            self._labels, self.task, _ = given_targets(values.ravel(), options, name=str(self.labels_path))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._images.shape[1:]

    def spans(self, size: int) -> Spans | None:
        images = self._images
        return None if images.file.size is None else even_spans(images.shape[0], images.row_bytes, size)

    def read(self, ranges: Ranges) -> Block:
        blocks = []
        with self._images.file.open() as stream:
            for start, stop in ranges:
                stream.seek(self._images.offset + start * self._images.row_bytes)
                blocks.append(self._block(self._images.read(stream, start, stop), start))
        return concatenate(blocks)

    def stream(self) -> Iterator[Job]:
        images = self._images
        step = max(1, BLOCK_BYTES // images.row_bytes)
        with images.file.open() as stream:
            stream.read(images.offset)
            for start in range(0, images.shape[0], step):
                stop = min(start + step, images.shape[0])
                yield partial(self._block, images.read(stream, start, stop), start)

    def _block(self, images: np.ndarray, start: int) -> Block:
        labels = None if self._labels is None else self._labels[start : start + len(images)]
        return Block(images.reshape(len(images), -1), labels, size=images.nbytes)
