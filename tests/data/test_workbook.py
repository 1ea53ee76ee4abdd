"""Workbooks as people keep them: with several sheets, merged cells and formulas."""

import zipfile

import numpy as np
import openpyxl
import pytest

from mistakebound.data.options import ReadOptions
from mistakebound.data.source import open_source
from mistakebound.errors import InputError


def table(rows, first=0):
    return [["x", "y"], *([first + row, "ab"[row % 2]] for row in range(rows))]


@pytest.fixture
def book(tmp_path):
    def save(merged=(), hidden=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(row)
            for cells in merged:
                sheet.merge_cells(cells)
        book.save(path := tmp_path / "book.xlsx")
        return path

    return save


def read(path, **options):
    block = open_source(path, ReadOptions(**options)).read_all()
    return {name: cells.tolist() for name, cells in block.rows.columns.items()}, np.asarray(
        block.labels
    ).tolist()


def test_a_hidden_sheet_is_read_only_by_name(book):
    path = book(shown=table(3), old=table(9, first=100), hidden=["old"])
    assert read(path)[0] == {"x": [0, 1, 2]}
    assert read(path, sheet="Old")[0]["x"][0] == 100


def test_two_tables_need_a_sheet_to_be_named(book):
    path = book(train=table(100), test=table(3, first=500), notes=[["Made by", "us"], ["In", "May"]])
    with pytest.raises(InputError, match=r"sheets 'train', 'test'\. Name one with `sheet`"):
        read(path)
    assert read(path, sheet="test")[0] == {"x": [500, 501, 502]}
    with pytest.raises(InputError, match="`sheet` names 'dev', but"):
        read(path, sheet="dev")


def test_merged_cells_show_their_value_but_titles_and_headers_stay_whole(book):
    rows = [
        ["Survey"],
        ["region", "size", None, "y"],
        [None, "w", "h", None],
        ["north", 1, 2, "a"],
        [None, 3, None, "b"],
        ["south", 5, 6, None],
    ]
    path = book(rows=rows, merged=["A1:D1", "A2:A3", "B2:C2", "D2:D3", "A4:A5", "B5:C5", "D5:D6"])
    columns = {"region": ["north", "north", "south"], "w": [1, 3, 5], "h": [2, 3, 6]}
    assert read(path) == (columns, ["a", "b", "b"])


def test_a_name_that_comes_under_two_groups_gets_theirs(book):
    rows = [["in", None, "out", None, "y"], ["w", "h", "w", "d"], [1, 2, 3, 4, "a"]]
    assert list(read(book(rows=rows, merged=["A1:B1", "C1:D1"]))[0]) == ["in w", "h", "out w", "d"]


@pytest.mark.parametrize("stored", [b"<v />", b"<v>0</v>", b"<v>7</v>"])
def test_formulas_are_read_only_if_their_values_were_worked_out(book, tmp_path, stored):
    path = book(rows=[["x", "double", "y"], [1, "=A2*2", "a"], [2, "=A3*2", "b"]])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(path := tmp_path / "new.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<v></v>", b"<v />").replace(b"<v />", stored))
    if b"7" in stored:
        assert read(path)[0]["double"] == [7, 7]
    else:
        with pytest.raises(InputError, match="cell B2: its formula has no stored value"):
            read(path)


@pytest.mark.parametrize(
    ("content", "cause"), [("", "is empty"), ("x,y\n1,a\n", "not a whole .xlsx workbook")]
)
def test_what_is_no_workbook_gets_a_plain_message(write, content, cause):
    with pytest.raises(InputError, match=cause):
        read(write(content, "book.xlsx"))
