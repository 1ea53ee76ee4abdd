"""Which format a file is in."""

import logging
import re
from collections.abc import Iterable

from mistakebound.data.files import File
from mistakebound.data.idx import is_idx
from mistakebound.data.options import Schema
from mistakebound.errors import InputError

_LIBSVM_ROW = re.compile(rb"([^\s:;]+ )?(qid:\d+ )?\d+:[^\s,;]+( \S+:\S+)*")
_LONE_NUMBER = re.compile(rb"[+-]?[\d.]+")
CONLL_FORMATS = ("conll", "conllu")
_CONLL_NAME = re.compile(r"(?i)\.conllu?(\.(gz|bz2|xz|zst))?$")


def is_conll(paths: Iterable[object], format: str | None) -> bool:
    return format in CONLL_FORMATS if format else any(_CONLL_NAME.search(str(path)) for path in paths)


def _warn_if_conll(file: File) -> None:
    """Short runs of lines of one width, with empty lines between, are more likely sentences than rows."""
    *runs, _ = re.split(rb"\n\s*\n", file.text_head[:30_000])
    lines = [line for run in runs for line in run.splitlines() if not line.startswith((b"#", b"-DOCSTART-"))]
    widths = {len(line.split(b"\t" if b"\t" in line.strip() else None)) for line in lines}
    has_sentences = 2 <= len(runs) < len(lines) < 200 * len(runs) and len(widths) == 1 and widths != {1}
    if has_sentences or is_conll([file.name], None):
        logging.getLogger(__name__).warning(
            "%s looks like CoNLL, but is read as separate rows. To tag sentences, use train --format conll.",
            file.name,
        )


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
    _warn_if_conll(file)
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
