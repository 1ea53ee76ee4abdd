"""Formulas' answers as plain data, for `separable` and `study theory`."""

import numpy as np

from mistakebound.experiments.theory.results import Census, FormulaAnswer, Sides, WeightedPoint
from mistakebound.theory.formula import TruthTable, truth_table
from mistakebound.theory.threshold import separate_table

FORMULAS = ("x1 ∨ ¬x2 ∨ x3", "(x1 ∨ x2) ∧ (x2 ∨ x3)", "(x1 ∧ ¬x2) ∨ x3", "x1 xor x2 xor x3", "¬x1 ∧ x2 ∧ ¬x3")


def answer_formula(formula: str) -> FormulaAnswer:
    table = truth_table(formula)
    found = separate_table(table)
    witness = None
    if found.witness:
        positive, negative = (
            [
                WeightedPoint(dict(zip(table.variables, x, strict=True)), float(h), str(h))
                for x, h in side.items()
            ]
            for side in (found.witness.positive, found.witness.negative)
        )
        witness = Sides(positive, negative, found.witness.exact)
    return FormulaAnswer(formula, list(table.variables), found.separable, found.weights, found.bias, witness)


def census(variables: int = 3) -> Census:
    """Classifies every Boolean function of so many variables."""
    names, rows = tuple(f"x{i + 1}" for i in range(variables)), np.arange(2**variables)
    tables = [TruthTable(names, (code >> rows) & 1 == 1) for code in range(2 ** len(rows))]
    return Census(variables, len(tables), sum(separate_table(table).separable for table in tables))
