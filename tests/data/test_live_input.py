"""Live input gives every row before a bad one."""

import gzip

import pytest

from mistakebound.data.options import ReadOptions
from mistakebound.data.source import open_source
from mistakebound.errors import InputError

# A header, a good line and a bad one.
FORMS = {
    "a cell short": (b"x,y\n", b"1,a\n", b"2\n"),
    "no number": (b"x,y\n", b"1,a\n", b"1e999,a\n"),
    "not UTF-8": (b"x,y\n", b"1,a\n", b"1,\xe9\n"),
    "JSON cut short": (b"", b'{"x": 1, "y": "a"}\n', b'{"x": \n'),
    "JSON not in UTF-8": (b"", b'{"x": 1, "y": "a"}\n', b'{"x": 1, "y": "\xe9"}\n'),
    "LIBSVM": (b"", b"1 1:1\n", b"1 1:x\n"),
    "fastText": (b"", b"__label__a some words\n", b"in __label__a between\n"),
}


def rows_before_the_error(path, schema, line, **options):
    source, rows = open_source(path, ReadOptions(**options), schema=schema, live=True), []
    with pytest.raises(InputError, match=f"line {line}:"):
        rows.extend(map(len, source.blocks()))
    return sum(rows)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("container", ["file", "gzip", "pipe"])
def test_all_rows_before_a_bad_line_are_yielded(write, stdin, tiny_blocks, form, container):
    header, good, bad = FORMS[form]
    schema, text = (
        open_source(write(header + good * 3, "train")).schema,
        header + good * 333 + bad + good * 50,
    )
    save = {"file": write, "gzip": lambda text: write(gzip.compress(text), "rows.gz"), "pipe": stdin}[
        container
    ]
    assert rows_before_the_error(save(text), schema, 334 + bool(header)) == 333


@pytest.mark.parametrize("form", ["a cell short", "no number", "LIBSVM"])
def test_the_allowance_of_bad_rows_is_counted_across_blocks(write, tiny_blocks, form):
    header, good, bad = FORMS[form]
    schema, path = (
        open_source(write(header + good * 3, "train")).schema,
        write(header + (good * 90 + bad) * 5),
    )
    assert rows_before_the_error(path, schema, 4 * 91 + bool(header), skip_bad=3) == 360
