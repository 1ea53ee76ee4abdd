"""Which format a file is in."""

import re

from mistakebound.data.files import File
from mistakebound.data.idx import is_idx
from mistakebound.data.options import Schema
from mistakebound.errors import InputError

_LIBSVM_ROW = re.compile(rb"([^\s:;]+ )?(qid:\d+ )?\d+:[^\s,;]+( \S+:\S+)*")
_LONE_NUMBER = re.compile(rb"[+-]?[\d.]+")


def detect_format(file: File, schema: Schema | None) -> str:
    """By the first bytes, then by the name, then by the first lines."""
    if is_idx(file.head):
        return "idx"
    if file.head.startswith(b"PAR1") and (file.suffix == ".parquet" or b"\0" in file.head):
        return "parquet"
    if b"\0" in file.text_head[:1024]:
        raise InputError(f"{file.name} holds NUL bytes, so it is not text. Nor is it IDX or Parquet.")
    if re.match(rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:', file.text_head):
        raise InputError(f"{file.name} looks like JSON. Save it as CSV or Parquet, or give --format.")
    if file.suffix in (".csv", ".tsv"):
        return "csv"
    if file.suffix in (".libsvm", ".svm", ".svmlight"):
        return "libsvm"
    lines = [line.partition(b"#")[0].strip() for line in file.text_head.split(b"\n", 200)[:200]]
    # A label alone is a row of zeros, and no evidence either way. A long line is judged by its start.
    telling = [line for line in lines if line and not _LONE_NUMBER.fullmatch(line)]
    if not telling:
        return "csv" if schema and schema.format == "table" else "libsvm"
    starts = (b" ".join(token[:80] for token in line.split(None, 4)[:4]) for line in telling)
    rows = sum(bool(_LIBSVM_ROW.fullmatch(start)) for start in starts)
    return "libsvm" if 2 * rows >= len(telling) else "csv"
