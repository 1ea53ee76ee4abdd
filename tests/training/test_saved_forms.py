"""Tables as people save them, through `train` and `predict`."""

import re
from pathlib import Path

import pytest
from pyarrow import csv, parquet
from unsearched import train

from mistakebound import load

CLEAN = "body mass,island,species\n" + "3.5,north,small\n9.25,south,big\n,south,small\n8.5,north,big\n" * 8
FORMS = {
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "title": "Survey of 2024\n\n" + CLEAN,
    "empty rows": CLEAN.replace("big\n", "big\n\n,,\n"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "untidy header": CLEAN.replace("body mass,island,species", " Body Mass , ISLAND,Species "),
    "NA": CLEAN.replace("\n,", "\nNA,"),
    "question marks": CLEAN.replace("\n,", "\n?,"),
}


@pytest.fixture
def clean_scores(ok):
    Path("clean.csv").write_text(CLEAN)
    ok("train --no-auto clean.csv --target species --model clean.model")
    return ok("predict clean.model clean.csv --scores").out


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_gives_the_clean_result(ok, clean_scores, form):
    Path("saved.csv").write_bytes(FORMS[form].encode())
    lines = ok("predict clean.model saved.csv --scores").out.splitlines(keepends=True)
    if form == "empty rows":  # Each gets a line too, so that the later ones do not shift.
        rows = [row for row in FORMS[form].splitlines()[1:] if row]
        lines = [line for line, row in zip(lines, rows, strict=True) if row.strip(",")]
    assert "".join(lines) == clean_scores
    ok("train --no-auto saved.csv --target species --model m")
    assert ok("predict m clean.csv --scores").out == clean_scores


def test_parquet_gives_the_clean_result(ok, clean_scores):
    parquet.write_table(csv.read_csv("clean.csv"), "saved.parquet")
    ok("train --no-auto saved.parquet --model m")
    assert ok("predict m saved.parquet --scores").out == clean_scores


def test_a_word_in_a_number_column_stops_with_its_line(refused):
    Path("d.csv").write_text(CLEAN + "heavy,north,big\n")
    assert re.match("d.csv, line 34: 'heavy' .* 'body mass'", refused("train --no-auto d.csv --model m"))


@pytest.mark.usefixtures("small_memory")
def test_a_late_fraction_is_learnt_as_it_is_written():
    Path("d.csv").write_text("x,label\n" + "0,a\n" * 25_000 + "0,b\n" * 25_000 + "2.5,b\n")
    train("d.csv", model="m", learner="perceptron", epochs=1, scale="none", fit_intercept=False)
    assert load("m").estimator.coef_.tolist() == [[2.5]]
