"""Small slips of a user's, which would give a wrong result in silence."""

from pathlib import Path

import pandas as pd
import pytest

from mistakebound import train

GOOD, BAD = "it works very well for us", "it broke on the first day"


@pytest.fixture
def reviews(ok):
    rows = [(f"{text} {k}", label) for k in range(20) for text, label in ((GOOD, "good"), (BAD, "bad"))]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv("reviews.csv", index=False)
    ok("train reviews.csv --learner pa --model m")


@pytest.mark.usefixtures("reviews")
def test_an_unknown_header_above_texts_is_pointed_out(ok):
    for name in ("new.csv", "new.txt"):
        Path(name).write_text(f"message\n{GOOD}\n{BAD}\n")
    assert (
        "'message' is read as a text. If it is a header, change it to 'text'" in ok("predict m new.csv").err
    )
    assert not ok("predict m new.csv --no-header").err
    assert not ok("predict m new.txt").err
    for header in ("text\n", ""):
        Path("new.csv").write_text(f"{header}{GOOD}\n{BAD}\n")
        answered = ok("predict m new.csv")
        assert (answered.out.split(), answered.err) == (["good", "bad"], "")


@pytest.mark.usefixtures("reviews")
def test_two_targets_are_refused(refused):
    assert "one column" in refused("train reviews.csv --target text --target=label --model m")


@pytest.mark.usefixtures("reviews")
def test_curves_keeps_the_report_of_compare(ok):
    ok("compare reviews.csv --learners pa --epochs 1")
    compared, scores = (Path("reports", name).read_bytes() for name in ("report.pdf", "figures/scores.svg"))
    for _ in range(2):
        ok("curves reviews.csv --learners pa --epochs 1")
    assert Path("reports/report-compare.pdf").read_bytes() == compared
    assert Path("reports/figures-compare/scores.svg").read_bytes() == scores
    assert {path.name for path in Path("reports").glob("*.json")} == {"results.json", "results-compare.json"}


@pytest.mark.parametrize("method", ["predict_one", "predict"])
def test_a_misspelt_key_is_pointed_out_at_once(method, caplog):
    key = f"duration for {method}"  # Each warning is given once in a process.
    for other, count in (("remark", 0), (f"{key}2", 0), (key.replace("r", "rr", 1), 1)):
        model = train({key: [1, 2, 8, 9], "size": [1, 2, 1, 2]}, list("aabb"), learner="pa")
        caplog.clear()
        row = {other: 8, "size": 1}
        getattr(model, method)([row] if method == "predict" else row)
        assert len([message for message in caplog.messages if key in message]) == count
