"""What the commands do with workbooks, odd labels, huge indices and a path that cannot be written."""

import tracemalloc
from pathlib import Path

import pandas as pd
import pytest

from mistakebound import load


@pytest.mark.parametrize(("cells", "values"), [(("0", "+1"), [0, 1]), (("FALSE", "TRUE"), [False, True])])
def test_python_gets_values_and_the_command_spellings(ok, cells, values):
    Path("d.csv").write_text("x,y\n" + f"1,{cells[0]}\n9,{cells[1]}\n" * 5)
    ok("train --no-auto d.csv --model m")
    assert ok("predict m d.csv").out.split() == [*cells] * 5
    assert repr(load("m").predict("d.csv").tolist()) == repr(values * 5)


def test_each_command_takes_a_sheet(ok, refused):
    with pd.ExcelWriter("book.xlsx") as book:
        for sheet, rows in (("train", 10), ("test", 2)):
            frame = pd.DataFrame({"x": [1, 9] * rows, "y": ["a", "b"] * rows})
            frame.to_excel(book, sheet_name=sheet, index=False)
    assert "--sheet" in refused("train --no-auto book.xlsx --model m")
    ok("train --no-auto book.xlsx --sheet train --model m")
    assert ok("predict m book.xlsx --sheet test").out.split() == ["a", "b"] * 2
    assert '"examples": 4' in ok("evaluate m book.xlsx --sheet test --json").out


def test_a_label_that_is_a_formula_is_written_as_text(ok):
    Path("d.csv").write_text("x,y\n" + "1,=1+1\n9,b\x1b[2J\n" * 5)
    ok("train --no-auto d.csv --model m")
    for command in ("predict m d.csv", "stream d.csv --from m"):
        assert ok(command).out.split()[:2] == ["'=1+1", r"b\x1b[2J"]


@pytest.mark.parametrize("flags", ["", "--no-auto"])
def test_too_many_weights_are_refused_before_any_are_made(refused, flags):
    Path("d.svm").write_text("0 1:1\n1 2:1\n2 268435455:1\n")
    tracemalloc.start()
    message, peak = refused(f"train d.svm --model m {flags}"), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "more than the limit of 268,435,456 weights" in message
    assert peak < 500 << 20
