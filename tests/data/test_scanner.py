"""The compiled scanner against a slow, obvious parser."""

import os
import random
import re
import struct
import subprocess
import sys
from decimal import Context, Decimal
from math import isfinite, nextafter

import numpy as np
import pytest

from mistakebound import load_libsvm
from mistakebound.data.options import ReadOptions
from mistakebound.data.scanner import Rows, count_room, scan
from mistakebound.data.source import open_source


def number(token):
    if set(token) - set(b"0123456789+-.eE") or not isfinite(float(token)):
        raise ValueError
    return float(token)


def obvious(line):
    """The label and sorted pairs, or None for a bad line."""
    label, *tokens = re.split(rb"[ \t\r]+", line)
    try:
        pairs = [(index, number(value)) for index, value in (token.split(b":") for token in tokens)]
        row = sorted((int(index) if index.isdigit() else -1, v) for index, v in pairs if index != b"qid")
        if len(dict(row)) == len(row) and all(0 <= index < 2**28 for index, _ in row):
            return number(label), row
    except ValueError:
        return None


def random_decimal(rng):
    def digits(most):
        return "".join(rng.choices("0000123456789", k=rng.randint(0, most)))

    most = rng.choice([2, 5, 9, 12, 40])
    exponent = rng.choice(["", "", "", f"e{rng.randint(-330, 260)}", f"E+{rng.randint(0, 30):03}"])
    mantissa = digits(most) + rng.choice([".", ".", ""]) + digits(most)
    return rng.choice(["", "", "-", "+"]) + (mantissa if mantissa.strip(".") else "0") + exponent


def random_line(rng):
    indices = rng.sample(range(10 ** rng.randint(2, 9)), rng.randint(0, 12))
    if rng.random() < 0.8:
        indices.sort()
    tokens = [rng.choice(["+1", "-1", "2.0"]), *["qid:7"] * (rng.random() < 0.1)]
    values = [random_decimal(rng) for _ in range(rng.choice([1, 2, 12]))]
    tokens += [f"{index}:{rng.choice(values)}" for index in indices]
    line = bytearray(rng.choice([" ", " ", " ", "\t", "  "]).join(tokens).encode())
    for _ in range(rng.choice([0, 0, 1, 1, 3])):
        at = rng.randrange(len(line) + 1)
        line[at : at + rng.randint(0, 2)] = rng.choices(
            b"019 ::..--+eq#\t\r\n\0\x0b\xff", k=rng.randint(0, 2)
        )
    return bytes(line)


@pytest.mark.parametrize("seed", range(3))
def test_fuzzed_text_reads_as_the_obvious_parser_reads_it(write, seed):
    rng = random.Random(seed)
    text = b"1 1:1\n" + b"\n".join(random_line(rng) for _ in range(5000))
    lines = [line.partition(b"#")[0].strip(b" \t\r") for line in text.split(b"\n")]
    parsed = [obvious(line) for line in lines if line]
    good = [row for row in parsed if row]
    assert 0.3 < len(good) / len(parsed) < 0.8

    source = open_source(write(text), ReadOptions(format="libsvm", skip_bad=len(lines)))
    for size in (1 << 20, 400):  # Small parts put many tokens at the very end of a buffer.
        blocks = [source.read([part]) for part in source.parts(size)]
        assert sum(block.skipped for block in blocks) == len(parsed) - len(good)
        assert [float(label) for block in blocks for label in np.asarray(block.labels)] == [
            y for y, _ in good
        ]
        assert [n for block in blocks for n in np.diff(block.rows.indptr)] == [len(row) for _, row in good]
        pairs = [pair for b in blocks for pair in zip(b.rows.indices, b.rows.data, strict=True)]
        assert pairs == [pair for _, row in good for pair in row]


def random_floats(rng, count):
    floats = struct.unpack(f"{count}d", rng.randbytes(8 * count))
    return [value for value in floats if isfinite(value)]


def test_every_decimal_equals_pythons_float(write):
    rng, exact = random.Random(0), Context(prec=800)
    floats = random_floats(rng, 5000) + [rng.gauss(0, 10 ** rng.randint(0, 22)) for _ in range(5000)]
    ties = [exact.divide(exact.add(Decimal(x), Decimal(nextafter(x, 0))), 2) for x in floats]
    texts = [
        *(form % value for value in floats for form in ("%r", "%.18e", "%.6g")),
        *(f"{tie:.{digits}e}" for tie in ties for digits in (16, 18, 19, 60)),
        *(random_decimal(rng) for _ in range(30_000)),
        *("9007199254740993", "9007199254740995", "9007199254740992.5", "1e23", "8.41e21", "-0", "-0.0e5"),
        *("5e-324", "2.2250738585072011e-308", "1.7976931348623157e308", "1e-400", "0e99999", ".12345678"),
    ]
    texts = [text for text in texts if isfinite(float(text))]
    values = load_libsvm(write("".join(f"1 1:{text}\n" for text in texts)))[0].data
    assert [text for text, value in zip(texts, values, strict=True) if float(text).hex() != value.hex()] == []


def test_ordinary_lines_never_leave_the_compiled_loop():
    rng = random.Random(0)
    forms = ("1 qid:3 2:%r 1:1 # note\r\n", "-1 1:%.18e\n", "0 7:%.25f\n")
    text = "".join(form % rng.gauss(0, 1) for _ in range(2000) for form in forms).encode()
    codes = np.frombuffer(text, np.uint8)
    assert scan(codes, 0, Rows.empty(*count_room(codes)), 0, np.uint64(2**28), True) == (len(text), 6000)


def test_the_scanner_stops_when_its_room_is_full():
    codes = np.frombuffer(b"1 1:1 2:2 3:3\n" * 10, np.uint8)
    assert scan(codes, 0, Rows.empty(10, 4), 0, np.uint64(2**28), True) == (14, 1)
    assert scan(codes, 0, Rows.empty(2, 30), 0, np.uint64(2**28), True) == (28, 2)


def test_fuzzing_stays_in_bounds(request):
    """Bounds checks are compiled in, so they need a process and a cache of their own."""
    cache = request.config.cache.mkdir("numba-boundscheck")
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(cache)}
    chosen = "(fuzzed or room_is_full) and not 2"
    files = [__file__, request.path.with_name("test_splitter.py")]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", chosen, *files]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
