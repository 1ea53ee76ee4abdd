"""Every registered learner has a colour and a rule, and the rule is the one that its parameters select."""

from dataclasses import replace

import pytest
from learner_table import make_learner
from made_up_results import curves_result

from mistakebound.learners.recipes import RECIPES, REGRESSION_RECIPES
from mistakebound.report.colours import COLOURS
from mistakebound.report.document import Document, plain
from mistakebound.report.page import render_html
from mistakebound.report.rules import rule_blocks
from mistakebound.report.tree import as_tree


def blocks(name, params=None, classes="ab"):
    result, model = curves_result(classes=classes), make_learner(name, params)
    learner = replace(
        result.learners["perceptron"], estimator=type(model).__name__, params=model.get_params()
    )
    return list(rule_blocks([replace(result, learners={name: learner})]))


def test_each_learner_has_a_colour_of_its_own():
    assert len({COLOURS[name] for name in RECIPES}) == len(RECIPES)


@pytest.mark.parametrize("classes", ["ab", "abc"])
def test_every_rule_is_typeset(classes):
    rules = [blocks(name, classes=classes)[-1] for name in RECIPES]
    assert len({plain(rule.entries[0][1]) for rule in rules}) == len(RECIPES)
    page = render_html(as_tree(Document("Rules", "", rules)))
    assert page.count("&lt;- ") >= len(RECIPES)


@pytest.mark.parametrize(
    ("name", "params", "present", "absent"),
    [
        ("perceptron", {"eta0": 0.5}, ["<= 0", 'eta_0 = "0.5"'], "mu"),
        ("perceptron", {"margin": 2, "decay": "epoch"}, ["<= mu", "(1 + t)", "earlier epochs"], "overline"),
        ("averaged", {}, ["overline(w)"], "1 + t"),
        ("aggressive", {}, ["<= mu", "norm(x)^2"], "min("),
        ("pa", {}, ["min(C, "], "2 C"),
        ("pa", {"variant": "pa2"}, ["2 C"], "min("),
        ("pa-on-mistakes", {}, ["<= 0"], "<= mu"),
        ("kernel", {"kernel": "poly", "degree": 2, "budget": 50}, ["+ 1)^2", "newest 50"], "exp("),
    ],
)
def test_the_rule_follows_the_parameters(name, params, present, absent):
    rule = plain(blocks(name, params)[-1].entries[0][1])
    assert [part for part in present if part not in rule] == []
    assert absent not in rule


def test_each_learner_of_numbers_has_a_colour():
    assert REGRESSION_RECIPES.keys() <= COLOURS.keys()
