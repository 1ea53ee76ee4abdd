"""Reads a Boolean formula into its truth table. The text is parsed, never run as code."""

import operator
import re
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

import numpy as np

from mistakebound.errors import InputError

MAX_VARIABLES = 20
MAX_DEPTH = 100

_SPELLINGS = {
    "not": "not ~ ! ¬",
    "and": "and & && ∧",
    "xor": "xor ^ ⊕",
    "or": "or | || ∨",
    "true": "true 1",
    "false": "false 0",
    "open": "( [",
    "close": ") ]",
}
_KINDS = {spelling: kind for kind, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_LOOSEST_FIRST = (("or", operator.or_), ("xor", operator.xor), ("and", operator.and_))
_CLOSERS = {"(": ")", "[": "]"}
_TOKEN = re.compile(r"&&|\|\||[^\s~!¬&∧^⊕|∨()\[\]]+|\S")


@dataclass(frozen=True)
class TruthTable:
    """`values[row]` is the formula's value where variable i is bit i of `row`."""

    variables: tuple[str, ...]
    values: np.ndarray

    def points(self, rows: np.ndarray) -> np.ndarray:
        """The assignments of 0 and 1 that these rows stand for."""
        return (rows[:, None] >> np.arange(len(self.variables))) & 1

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """w·x for every row, in the type of the weights."""
        scores = np.zeros(1, weights.dtype)
        for weight in weights:
            scores = np.concatenate([scores, scores + weight])
        return scores


def truth_table(formula: str) -> TruthTable:
    """The table of `formula`, with its variables in order of appearance."""
    parser = _Parser(formula)
    column = parser.parse()
    size = 2 ** len(parser.columns)
    packed = np.frombuffer(column.to_bytes((size + 7) // 8, "little"), np.uint8)
    return TruthTable(tuple(parser.columns), np.unpackbits(packed, count=size, bitorder="little") == 1)


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


class _Parser:
    """Recursive descent. A value is a whole column of the table, held as the bits of one integer."""

    def __init__(self, formula: str) -> None:
        self.formula = formula
        tokens = [self._token(match) for match in _TOKEN.finditer(formula)]
        self.pending = [_Token("end", "", len(formula.rstrip())), *reversed(tokens)]
        names = list(dict.fromkeys(token.text for token in tokens if token.kind == "name"))
        if len(names) > MAX_VARIABLES:
            raise InputError(f"The formula has {len(names):,} variables; the limit is {MAX_VARIABLES}.")
        rows = np.arange(2 ** len(names), dtype=np.uint32)
        self.everywhere = (1 << len(rows)) - 1
        self.columns = {
            name: int.from_bytes(np.packbits(rows >> bit & 1, bitorder="little").tobytes(), "little")
            for bit, name in enumerate(names)
        }

    def parse(self) -> int:
        value = self._chain(level=0, depth=0)
        if not self._accept("end"):
            self._expected("an operator")
        return value

    def _token(self, match: re.Match[str]) -> _Token:
        kind = _KINDS.get(match[0].lower(), "name")
        if kind == "name":
            for place, character in enumerate(match[0], match.start()):
                if not (character.isalnum() or f"_{character}".isidentifier()):
                    self._fail(place, f"{character!r} is neither an operator (~ & | ^) nor part of a name")
            if match[0].isdigit():
                self._fail(match.start(), "the only numbers allowed are 0 and 1")
        return _Token(kind, match[0], match.start())

    def _chain(self, level: int, depth: int) -> int:
        if level == len(_LOOSEST_FIRST):
            flip = 0
            while self._accept("not"):
                flip ^= self.everywhere
            return self._atom(depth) ^ flip
        kind, combine = _LOOSEST_FIRST[level]
        value = self._chain(level + 1, depth)
        while self._accept(kind):
            value = combine(value, self._chain(level + 1, depth))
        return value

    def _atom(self, depth: int) -> int:
        token = self.pending[-1]
        if self._accept("name"):
            return self.columns[token.text]
        if self._accept("true") or self._accept("false"):
            return self.everywhere if token.kind == "true" else 0
        if not self._accept("open"):
            self._expected("a variable or an opening bracket")
        if depth == MAX_DEPTH:
            self._fail(token.start, f"brackets may be nested at most {MAX_DEPTH} deep")
        value = self._chain(0, depth + 1)
        if self.pending[-1].kind == "end":
            self._fail(token.start, "this bracket is never closed")
        if self.pending[-1].text != _CLOSERS[token.text]:
            self._expected(f"an operator or {_CLOSERS[token.text]!r}")
        self.pending.pop()
        return value

    def _accept(self, kind: str) -> bool:
        found = self.pending[-1].kind == kind
        if found:
            self.pending.pop()
        return found

    def _expected(self, wanted: str) -> NoReturn:
        token = self.pending[-1]
        found = "the formula ends" if token.kind == "end" else f"found {token.text[:30]!r}"
        self._fail(token.start, f"expected {wanted}, but {found}")

    def _fail(self, place: int, cause: str) -> NoReturn:
        start = max(0, place - 40)
        excerpt = "".join(c if c.isprintable() else " " for c in self.formula[start : place + 30])
        raise InputError(f"Formula, column {place + 1}: {cause}.\n  {excerpt}\n  {' ' * (place - start)}^")
