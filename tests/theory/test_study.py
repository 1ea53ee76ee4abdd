import json
from dataclasses import replace

import pytest
from pypdf import PdfReader

from mistakebound.experiments.theory.study import study_theory
from mistakebound.report.theory.study import describe


@pytest.fixture(scope="module")
def study():
    return study_theory()


def test_the_command_writes_the_results_and_a_short_report(cli, tmp_path):
    outcome = cli("study", "theory", "--out", tmp_path, "--seed", 3)
    assert outcome.status == 0, outcome.err
    assert "x1 - x2 + 2 x3 > 0" in outcome.out
    results = json.loads((tmp_path / "theory/results.json").read_text(encoding="utf-8"))
    assert results["seed"] == 3
    assert results["census"] == {"variables": 3, "functions": 256, "separable": 104}
    pages = PdfReader(tmp_path / "theory/report.pdf").pages
    assert len(pages) <= 10
    html = (tmp_path / "theory/report.html").read_text(encoding="utf-8")
    for text in ("".join(page.extract_text() for page in pages), html):
        assert "Learning a square" in text
        assert "--seed 3" in text


def test_only_parity_has_no_threshold_unit(study):
    assert [answer.separable for answer in study.formulas] == [True, True, True, False, True]


def test_every_run_keeps_its_bound_and_the_adversaries_reach_theirs(study):
    assert all(run.mistakes <= run.bound for run in [*study.perceptron, *study.weighted_majority])
    assert all(run.random_mean <= run.worst_case == int(run.bound) for run in study.halving)
    assert {name: run.worst_case for name, run in study.squares.items()} == {"grow": 79, "halve": 6}


def test_the_voted_boundary_bends_and_the_averaged_one_does_not(study):
    assert not study.boundaries.voted.linear
    assert study.boundaries.averaged.linear


def test_a_passive_aggressive_step_is_the_derived_one(study):
    for step in study.passive_aggressive:
        assert step.tau == pytest.approx((step.margin - step.gap_before) / step.q)
        assert step.gap_after == pytest.approx(step.margin)


def test_rule_and_reductions_each_raise_the_costly_classs_recall(study):
    for runs in (study.importance, study.imbalance):
        plain, *weighted = runs.values()
        assert all(run.positive_recall > plain.positive_recall + 0.1 for run in weighted)
        assert all(run.weighted_error < plain.weighted_error for run in weighted)


def test_winnow_shrugs_off_irrelevant_features(study):
    runs = study.disjunctions.runs
    assert all(run.winnow_mistakes <= run.winnow_bound for run in runs)
    assert runs[-1].perceptron_mistakes > 3 * runs[-1].winnow_bound


def test_the_reports_findings_follow_the_results(study):
    broken = replace(
        study,
        halving=[replace(study.halving[0], worst_case=99), *study.halving[1:]],
        boundaries=replace(study.boundaries, voted=study.boundaries.averaged),
    )
    true, false = repr(describe(study)), repr(describe(broken))
    assert "21 of the 21 runs" in true
    assert "20 of the 21 runs" in false
    assert "no line separates it" in true
    assert "no line separates it" not in false
