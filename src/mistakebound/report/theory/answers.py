"""The answers of `separable` and `bound`, in words."""

from collections.abc import Mapping

from mistakebound.experiments.theory.results import FileAnswer, FileBound, FileSeparation, FormulaAnswer
from mistakebound.report.console import print_line, print_paragraph, print_table
from mistakebound.words import counted

_MOST_LINES = 40


def evidence(answer: FormulaAnswer) -> str:
    """A formula's threshold unit or witness, on one line."""
    if answer.witness is None:
        return _inequality(answer.weights or {}, answer.bias or 0)
    true, false = (
        " + ".join(f"{entry.fraction} {tuple(entry.point.values())}" for entry in side)
        for side in (answer.witness.positive, answer.witness.negative)
    )
    return f"{true} = {false}"


def _inequality(weights: Mapping[str, int], bias: int) -> str:
    """
    >>> _inequality({"a": -1, "b": 0, "c": 2}, -1)
    '-a + 2 c - 1 > 0'
    """
    terms = [(w, name if abs(w) == 1 else f"{abs(w)} {name}") for name, w in weights.items() if w]
    if bias or not terms:
        terms.append((bias, str(abs(bias))))
    text = " ".join(f"{'-' if weight < 0 else '+'} {term}" for weight, term in terms)
    return f"{text[2:] if text[0] == '+' else '-' + text[2:]} > 0"


def print_formula(answer: FormulaAnswer) -> None:
    if answer.witness is None:
        print_line("Linearly separable.", bold=True)
        print_paragraph("With inputs of 0 and 1, the formula is true exactly where")
        print_line(f"  {evidence(answer)}")
        return
    print_line("Not linearly separable.", bold=True)
    print_paragraph(
        "The true and the false points below have exactly the same weighted mean, "
        "which no hyperplane can put on both of its sides."
    )
    sides = {"true": answer.witness.positive, "false": answer.witness.negative}
    rows = [(value, entry.fraction, *entry.point.values()) for value, side in sides.items() for entry in side]
    print_table(("Formula", "Weight", *answer.variables), rows)


def print_separation(answer: FileSeparation) -> None:
    print_line(f"{_verdict(answer)}: {_size(answer)}.", bold=True)
    if answer.witness is None:
        print_paragraph(
            f"w·x + b > 0 on exactly the rows labelled {answer.positive}, with b = {answer.bias!r}."
        )
        strongest = sorted((answer.weights or {}).items(), key=lambda entry: -abs(entry[1]))
        _print_some(("Feature", "Weight"), [(name, repr(weight)) for name, weight in strongest])
        return
    sides = {"positive": answer.witness.positive, "negative": answer.witness.negative}
    rows = [(name, entry.row, f"{entry.weight:.12g}") for name, side in sides.items() for entry in side]
    if len(rows) == 2:
        print_paragraph(f"Rows {rows[0][1]} and {rows[1][1]} have the same features but different labels.")
    elif answer.witness.exact:
        print_paragraph("The positive and the negative rows below have exactly the same weighted mean.")
    else:
        print_paragraph(
            "The positive and the negative rows below have the same weighted mean, to within rounding "
            "(1e-14 of each feature's range). A gap between the classes narrower than that is not ruled out."
        )
    print_paragraph(f"The positive label is {answer.positive}. Rows of data count from 1.")
    _print_some(("Class", "Row", "Weight"), rows)


def print_bound(answer: FileBound) -> None:
    print_line(f"{_verdict(answer)}: {_size(answer)}.", bold=True)
    rows = [("Radius R", f"{answer.radius:,.6g}")]
    if answer.margin is not None:
        rows += [("Margin γ of the best separator found", f"{answer.margin:,.6g}")]
        name = "Novikoff's bound, (R/γ)²"
    else:
        rows += [("Hinge loss L of the best vector u found", f"{answer.hinge_loss:,.1f}")]
        name = "Hinge-loss bound, M = L + R‖u‖√M"
    rows += [(name, f"{answer.bound:,.1f}" if answer.bound < 1e12 else f"{answer.bound:.3g}")]
    rows += [(f"Mistakes made in {counted(answer.epochs, 'epoch')}", f"{answer.mistakes:,}")]
    print_table(("Quantity", "Value"), rows)
    print_paragraph("The perceptron started at zero, took steps of 1 and met the rows in the file's order.")
    if answer.converged:
        print_paragraph("Its last epoch had no mistake, so it will make no more.")
    elif answer.margin is not None:
        print_paragraph("It was still making mistakes: raise --epochs to go on, or try --scale standard.")


def _verdict(answer: FileAnswer) -> str:
    verdicts = {True: "Linearly separable", False: "Not linearly separable", None: "Separability undecided"}
    return verdicts[answer.separable]


def _size(answer: FileAnswer) -> str:
    return f"{counted(answer.examples, 'row')}, {counted(answer.features, 'feature')} in use"


def _print_some(header: tuple[str, ...], rows: list[tuple]) -> None:
    print_table(header, rows[:_MOST_LINES])
    if len(rows) > _MOST_LINES:
        print_paragraph(f"These are {_MOST_LINES} of {len(rows):,}. --json gives them all.")
