"""The envelope of a model file: safetensors, with one JSON entry that holds a version and a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from mistakebound.errors import InputError
from mistakebound.models.atomic import StrPath, write_atomically

FORMAT_VERSION = 3
KEY = "mistakebound"  # the only metadata key
BLANK = "0" * 64  # stands in for the checksum while it is computed
OPENING = b'{"__metadata__":{"mistakebound"'
MAX_TEXT_BYTES = 99_000_000  # safetensors reads no header above 100 MB
State = tuple[dict[str, Any], dict[str, np.ndarray]]


def write_container(path: StrPath, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    entry = {"format_version": FORMAT_VERSION, "sha256": BLANK, **description}
    text = json.dumps(entry, separators=(",", ":"), default=_plain)
    if len(json.dumps(text)) > MAX_TEXT_BYTES:
        raise InputError(f"Cannot write {path}: its labels and categories pass the limit of 99 MB of text.")
    header, *tensors = _pieces(text, arrays)
    write_atomically(path, [*_replaced(header, BLANK, _checksum([header, *tensors])), *tensors])


def _pieces(text: str, arrays: dict[str, np.ndarray]) -> list[Any]:
    """A safetensors header and each array's bytes. The library would make two copies of them all."""
    header: dict[str, Any] = {"__metadata__": {KEY: text}}
    tensors, start = [], 0
    for name, array in sorted(arrays.items(), key=lambda item: (-item[1].itemsize, item[0])):  # To align all.
        dtype = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [start, start + array.nbytes]}
        tensors.append(array.astype(array.dtype.newbyteorder("<"), copy=False).ravel().view(np.uint8).data)
        start += array.nbytes
    spelled = json.dumps(header, separators=(",", ":")).encode()
    spelled += b" " * (-len(spelled) % 8)
    return [len(spelled).to_bytes(8, "little") + spelled, *tensors]


def _checksum(pieces: list[bytes | memoryview]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


def read_container(path: StrPath) -> State:
    content = _read(path)
    try:
        return _verified(content, path), safetensors.numpy.load(content)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, SafetensorError) as error:
        raise _damaged(path, "its header cannot be read") from error


def peek_description(path: StrPath) -> dict[str, Any]:
    """A model file's JSON, unverified and without the weights. Any other file has none."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return dict(json.loads(file.metadata()[KEY]))
    except (OSError, ValueError, LookupError, TypeError, SafetensorError):
        return {}


def check_replaceable(path: StrPath) -> None:
    """Refuse to write a model over another kind of file, such as the user's data."""
    if Path(path).is_file():
        with Path(path).open("rb") as file:
            start = file.read(64)
        if not (_is_model(start) or _is_stump(start)):
            raise InputError(f"{path} is not a model file, so it is not overwritten. Choose another name.")


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise InputError(f"A model file cannot hold {value!r}, only numbers, text, lists and dictionaries.")


def _replaced(content: bytes, old: str, new: str) -> list[bytes | memoryview]:
    """`content` with its first `old` replaced, as pieces, so that the weights are not copied."""
    start, view = content.index(old.encode()), memoryview(content)
    return [view[:start], new.encode(), view[start + len(old) :]]


def _read(path: StrPath) -> bytes:
    """The file's bytes. One of another kind, perhaps huge, is refused from its first few."""
    with Path(path).open("rb") as file:
        start = file.read(64)
        if _is_model(start):
            return start + file.read()
    if _is_stump(start):
        raise _truncated(path, len(start))
    raise InputError(f"{path} is not a mistakebound model file. `train` and `save` write those.")


def _is_model(start: bytes) -> bool:
    return start[8:9] == b"{" and KEY.encode() in start


def _is_stump(start: bytes) -> bool:
    """Whether these bytes could be all that is left of a model file."""
    return not start or (b"\0" in start[:8] and OPENING.startswith(start[8:]))


def _verified(content: bytes, path: StrPath) -> dict[str, Any]:
    header_end = 8 + int.from_bytes(content[:8], "little")
    if len(content) < header_end:
        raise _truncated(path, len(content))
    header = json.loads(content[8:header_end])
    description = json.loads(header.pop("__metadata__")[KEY])
    if (version := description.pop("format_version")) > FORMAT_VERSION:
        raise InputError(
            f"{path} is in a newer model format (version {version}; this release reads up to"
            f" {FORMAT_VERSION}). Upgrade mistakebound."
        )
    if len(content) < header_end + max((tensor["data_offsets"][1] for tensor in header.values()), default=0):
        raise _truncated(path, len(content))
    stated = description.pop("sha256")
    if _checksum(_replaced(content, stated, BLANK)) != stated:
        raise _damaged(path, "its checksum does not match")
    return description


def _truncated(path: StrPath, size: int) -> InputError:
    return InputError(f"{path} is truncated: it ends after {size:,} bytes. Copy or save it again.")


def _damaged(path: StrPath, sign: str) -> InputError:
    return InputError(f"{path} was altered or damaged after it was saved: {sign}. Copy or save it again.")
