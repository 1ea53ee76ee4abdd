"""Which format a file is in."""

import re
from collections.abc import Iterable
from statistics import mode

from mistakebound.data.files import BOM, Chunk, File
from mistakebound.data.idx import is_idx
from mistakebound.data.options import Request
from mistakebound.errors import InputError

_LONE_NUMBER = re.compile(rb"[+-]?[\d.]+")
_LIBSVM_ROW = re.compile(rb"([^\s:;]+ )?(qid:\d+ )?\d+:[^\s,;]+( \S+:\S+)*")
_LABEL_LIST = re.compile(rb"^\d+(, ?\d+)+,? (?=\d+:)")
_FASTTEXT_ROW = re.compile(rb"^__label__[^\s,;]+(,__label__[^\s,;]+)*(,?\s|$)|[^,;] __label__\S+$")
_WABBIT_ROW = re.compile(
    rb"([+-]?[\d.]+ [^|,;\t]*)?\|(\w[^\s|]* [^\s|]| ?[^\s|]+:[-\d.]+ [^\s|]| ?[a-zA-Z_][^\s|]*:[-\d.]+$)"
)
_WORD = re.compile(rb"(?!__label__)\D+")
CONLL_FORMATS = ("conll", "conllu")
_CONLL_NAME = re.compile(r"(?i)\.conllu?(\.(gz|bz2|xz|zst))?$")


def is_conll(paths: Iterable[object], format: str | None) -> bool:
    return format in CONLL_FORMATS if format else any(_CONLL_NAME.search(str(path)) for path in paths)


def detect_format(file: File, request: Request) -> str:
    """By the first bytes, then by the name, then by the first lines."""
    if is_idx(file.head):
        return "idx"
    if file.head.startswith(b"PAR1") and (file.suffix == ".parquet" or b"\0" in file.head):
        return "parquet"
    text, schema = file.text_head, request.schema
    if (nul := text.find(b"\0", 0, 1024)) >= 0:
        raise InputError(
            f"{Chunk.of(file, text).place(nul)} holds a NUL byte, so the file is not plain text. "
            "Nor is it IDX or Parquet. If it is damaged text, remove the byte."
        )
    if re.match(rb'\s*(\[\s*\{|\{[ \t\r]*\n)\s*"[^"]*"\s*:', text):
        raise InputError(f"{file.name} looks like JSON. Save it as JSON Lines, with one object on each line.")
    if file.suffix in (".jsonl", ".ndjson") or re.match(rb'\s*\{\s*"[^"]*"\s*:', text):
        return "jsonl"
    lines = [line.strip() for line in text.split(b"\n", 200)[:200] if line.strip()]
    _refuse_other_formats(file, lines)
    _refuse_sentences(file, request)
    if file.is_workbook or file.suffix in (".csv", ".tsv"):
        return "csv"
    if file.suffix in (".libsvm", ".svm", ".svmlight"):
        return "libsvm"
    as_columns = b"\t" in text and (request.options.target or (schema and not schema.header))
    if 2 * sum(bool(_FASTTEXT_ROW.search(line)) for line in lines) > len(lines) and not as_columns:
        return "fasttext"
    # A label alone is a row of zeros, and no evidence either way. A long line is judged by its start.
    lines = [line.removeprefix(BOM).partition(b"#")[0].strip() for line in lines]
    telling = [line for line in lines if line and not _LONE_NUMBER.fullmatch(line)]
    if not telling:
        return "csv" if schema and schema.format == "table" else "libsvm"
    telling = [_LABEL_LIST.sub(b"0 ", line) for line in telling]
    starts = (b" ".join(token[:80] for token in line.split(None, 4)[:4]) for line in telling)
    rows = sum(bool(_LIBSVM_ROW.fullmatch(start)) for start in starts)
    return "libsvm" if 2 * rows >= len(telling) else "csv"


def _refuse_other_formats(file: File, lines: list[bytes]) -> None:
    """They would pass for tables, and give a nonsense model."""
    first = next((line for line in lines if not line.startswith(b"%")), b"")
    if re.match(rb"(?i)@relation[ \t]", first):
        raise InputError(f"{file.name} is in Weka's ARFF format, which is not supported. Save it as CSV.")
    lines = lines[:40]
    wabbit = [bool(_WABBIT_ROW.match(line[:200])) for line in lines]
    if file.suffix == ".vw" or (any(wabbit[:1]) and 2 * sum(wabbit) > len(lines)):
        raise InputError(
            f"{file.name} is in Vowpal Wabbit's format, which is not supported. Save it as CSV or LIBSVM. "
            "If it is a table with bars between its cells, give --format csv."
        )


def looks_like_sentences(file: File) -> bool:
    """Short runs of lines of one width, each with a word near its start, and empty lines between the runs."""
    if file.is_workbook or file.suffix == ".csv" or is_idx(file.head):
        return False
    *runs, _ = re.split(rb"\n\s*\n", file.text_head[:30_000])
    lines = [line for run in runs for line in run.splitlines() if not line.startswith((b"# ", b"-DOCSTART-"))]
    if not 2 <= len(runs) < len(lines) < 200 * len(runs):
        return False
    rows = [line.strip().split(b"\t" if b"\t" in line.strip() else None) for line in lines]
    width = mode(map(len, rows))
    tokens = [row for row in rows if len(row) == width > 0 and b" " not in row[0] + row[-1]]
    with_words = sum(any(map(_WORD.fullmatch, row[: min(2, width - 1)])) for row in tokens)
    return len(tokens) > 0.9 * len(rows) and 2 * with_words > len(rows)


def _refuse_sentences(file: File, request: Request) -> None:
    is_named_otherwise = request.options.task or request.schema
    if not is_named_otherwise and (is_conll([file.name], None) or looks_like_sentences(file)):
        raise InputError(
            f"{file.name} looks like tagged sentences, with a token on each line. To learn a tagger, use "
            "train --task tag. If each line is an example of its own, give --format csv."
        )
