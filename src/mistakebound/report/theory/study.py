"""The report of `study theory`: for each topic a statement, its derivation and a computed demonstration."""

from collections.abc import Sequence
from pathlib import Path

from mistakebound.experiments.theory.results import TheoryStudy
from mistakebound.report.console import print_table
from mistakebound.report.document import Block, Callout, Document, Paragraph, Table, prose
from mistakebound.report.files import write_json
from mistakebound.report.reproduction import reproduction
from mistakebound.report.theory import games, geometry, rules
from mistakebound.report.theory.answers import evidence
from mistakebound.report.write import write_document

_HEADER = ("Learner", "Mistakes", "Bound", "Sequence")


def describe(study: TheoryStudy) -> Document:
    blocks = [
        *_overview(study),
        *geometry.separability(study.formulas, study.census),
        *geometry.perceptron(study.perceptron),
        *geometry.winnow(study.disjunctions),
        *games.halving(study.halving),
        *games.weighted_majority(study.weighted_majority),
        *games.squares(study.squares),
        *rules.voting(study.boundaries),
        *rules.passive_aggressive(study.passive_aggressive),
        *rules.weighting(study.importance, study.imbalance),
        *reproduction([f"mistakebound study theory --seed {study.seed}"], [study.seed], study.versions),
    ]
    return Document("Mistake bounds", "Statements, derivations and computed demonstrations", blocks)


def write_study(study: TheoryStudy, folder: Path) -> None:
    write_json(study, folder)
    write_document(describe(study), folder)


def print_summary(study: TheoryStudy) -> None:
    answers = [(answer.formula, evidence(answer)) for answer in study.formulas]
    print_table(("Formula", "Threshold unit, or witness"), answers, title="Mistake bounds", align="ll")
    print_table(_HEADER, _headline_rows(study), align="lrrl")


def _runs(study: TheoryStudy) -> list[Sequence[tuple[str, str, int, float]]]:
    """For each learner, the runs that have a bound."""
    winnow = study.disjunctions
    return [
        [("Perceptron", run.data, run.mistakes, run.bound) for run in study.perceptron],
        [
            (
                "Winnow",
                f"{winnow.relevant} of {run.features:,} features",
                run.winnow_mistakes,
                run.winnow_bound,
            )
            for run in winnow.runs
        ],
        [
            ("Halving", f"Adversary, {run.perfect} of {run.experts:,} perfect", run.worst_case, run.bound)
            for run in study.halving
        ],
        [
            ("Weighted majority", f"{run.sequence.title()}, β = {run.beta}", run.mistakes, run.bound)
            for run in study.weighted_majority
        ],
        *(
            [(f"Squares, {name}", "Adversary", run.worst_case, run.bound)]
            for name, run in study.squares.items()
        ),
    ]


def _headline_rows(study: TheoryStudy) -> list[tuple[str, ...]]:
    closest = (max(runs, key=lambda run: run[2] / run[3]) for runs in _runs(study))
    return [(learner, f"{mistakes:,}", f"{bound:,.1f}", data) for learner, data, mistakes, bound in closest]


def _overview(study: TheoryStudy) -> list[Block]:
    runs = [run for group in _runs(study) for run in group]
    finding = prose(
        "*{held} of the {runs} runs below stay within their bounds*, and {tight} leave no room for one "
        "mistake more. Of the {census.functions} Boolean functions of {census.variables} variables, "
        "{census.separable} are linearly separable.",
        held=sum(mistakes <= bound for *_, mistakes, bound in runs),
        runs=len(runs),
        tight=sum(mistakes <= bound < mistakes + 1 for *_, mistakes, bound in runs),
        census=study.census,
    )
    setting = prose(
        "An online learner sees an example $x$, predicts, and is then told the label $y in {-1, +1}$. A "
        "*mistake bound* limits its errors on every sequence of a given kind, however long and in whatever "
        "order, with no assumption about chance. Most proofs below follow one quantity that each mistake "
        "must move, and that can move only so far. For a linear learner the *gap* is $y (w dot x + b)$, "
        "and a gap of 0 or less is a mistake."
    )
    caption = "For each learner, the run that came closest to its bound."
    return [Callout([finding]), Paragraph(setting), Table(_HEADER, _headline_rows(study), caption, "lrrl")]
