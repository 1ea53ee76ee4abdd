"""One LIBSVM line, read in Python: the rare line that the scanner hands back, and every bad one."""

import math
import re

from mistakebound.errors import InputError, quoted

_DECIMAL = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_PAIR = re.compile(r"(\d+|qid):(.*)", re.ASCII)


def parse_line(line: bytes, max_index: int, labelled: bool) -> tuple[float, dict[int, float]]:
    """The label and pairs of a line that is not blank. An InputError gives the cause but not the place."""
    tokens = re.findall(r"[^ \t\r\n]+", line.partition(b"#")[0].decode(errors="replace"))
    label, pairs = math.nan, {}
    if ":" not in tokens[0]:
        label = _finite(tokens[0], f"the label {quoted(tokens.pop(0))}")
    elif labelled:
        raise InputError(f"the line begins with {quoted(tokens[0])}, not with a label.")
    for token in tokens:
        match = _PAIR.fullmatch(token)
        if not match:
            raise InputError(f"{quoted(token)} is not INDEX:VALUE with a whole INDEX of 0 or more.")
        value = _finite(match[2], f"the value in {quoted(token)}")
        if match[1] == "qid":
            continue
        index = int(match[1].lstrip("0")[:21] or 0)
        if index > max_index:
            fix = " Hash the indices with --hash-bits 22." if index < 2**64 else ""
            raise InputError(f"the index in {quoted(token)} is above the limit of {max_index:,}.{fix}")
        if index in pairs:
            raise InputError(f"{quoted(token)} repeats the index {index}.")
        pairs[index] = value
    return label, dict(sorted(pairs.items()))


def _finite(text: str, what: str) -> float:
    if not _DECIMAL.fullmatch(text) or math.isinf(float(text)):
        raise InputError(f"{what} is not a finite number.")
    return float(text)
