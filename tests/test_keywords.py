"""A message names an option as its reader would give it."""

import logging

import pandas as pd
import pytest

from mistakebound import Model, train
from mistakebound.keywords import for_caller


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("Name another with --target.", "Name another with `target`."),
        ("--target names 'x'", "`target` names 'x'"),
        ("Give --task regress to predict", "Give `task='regress'` to predict"),
        ("Give --first-index 1, as is usual", "Give `first_index=1`, as is usual"),
        ("give --skip-bad N.", "give `skip_bad=N`."),
        ("--decimal . or --decimal ,", "`decimal='.'` or `decimal=','`"),
        ("--label-separator '|' for several", "`label_separator='|'` for several"),
        ("--kind age=category or --drop age.", "`kinds={'age': 'category'}` or `drop='age'`."),
        ("--drop 'it'\"'\"'s', or", '`drop="it\'s"`, or'),
        ("train with --drop for it.", "train with `drop` for it."),
        ("Leave out --no-shuffle, or add --resume.", "Leave out `shuffle=False`, or add `resume=True`."),
        ("with --from MODEL if", "with `from_=MODEL` if"),
        ("--learner pa-on-mistakes is for classes", "`learner='pa-on-mistakes'` is for classes"),
        ("give --kind x=y=text.", "give `kinds={'x=y': 'text'}`."),
        ("sales --final.csv and x (--copy).csv", "sales --final.csv and x (--copy).csv"),
        ("The cell 'see --help' of a--b.csv", "The cell 'see --help' of a--b.csv"),
    ],
)
def test_flags_become_keywords(written, in_python):
    assert for_caller(written) == in_python


def test_an_error_in_python_names_the_keyword():
    model = Model(kinds={"unit price": "number"})
    with pytest.raises(ValueError, match=r"`kinds=\{'unit price': 'category'\}`") as caught:
        model.learn_one({"unit price": "ask us"}, "yes")
    assert "--" not in str(caught.value)


def test_a_notice_in_python_names_the_keyword(caplog):
    rows = pd.DataFrame({"size": range(20), "label": [k / 7 for k in range(20)]})
    with caplog.at_level(logging.INFO, "mistakebound"):
        train(rows, learner="pa")
    assert "`task='regress'`" in caplog.text
    assert "--" not in caplog.text
