"""The theory report's sections on hyperplanes: separability, and the perceptron's and Winnow's bounds."""

import re

from matplotlib.axes import Axes

from mistakebound.experiments.theory.results import BoundRun, Census, Disjunctions, FormulaAnswer
from mistakebound.report.canvas import legend_below, picture
from mistakebound.report.colours import COLOURS
from mistakebound.report.document import (
    Block,
    Callout,
    Equation,
    Figure,
    Heading,
    Math,
    Paragraph,
    Table,
    prose,
)
from mistakebound.report.theory.answers import evidence


def separability(answers: list[FormulaAnswer], census: Census) -> list[Block]:
    statement = prose(
        "For finitely many examples, exactly one of two things exists: a *threshold unit*, with "
        "$w dot x + b > 0$ on just the positive ones; or a *witness*, a point that is a weighted mean of "
        "positive examples and also of negative ones."
    )
    proof = prose(
        "Not both: the score of a weighted mean is the weighted mean of the scores, so a witness would "
        "score above 0 and also at most 0. At least one: with no witness, the two classes' convex hulls are "
        "disjoint. Take their closest points $p$ and $n$. The hyperplane that bisects the segment between "
        "them, with $w = p - n$, separates the hulls, since a point of either on the wrong side would lead "
        "to a closer pair."
    )
    count = prose(
        "A search proposes each answer. A unit is then checked on the whole truth table in whole "
        "numbers, and a witness in fractions. Of all {census.functions} functions of {census.variables} "
        "variables, {census.separable} have a unit and the other {rest} have a witness.",
        census=census,
        rest=census.functions - census.separable,
    )
    rows = [
        (_typeset(answer.formula), "yes" if answer.separable else "no", _typeset(evidence(answer)))
        for answer in answers
    ]
    caption = "Inputs are 0 or 1. A witness has true points on its left and false points on its right."
    table = Table(("Formula", "Separable", "Threshold unit, or witness"), rows, caption, "lll")
    return [Heading("Linear separability"), Callout([statement]), Paragraph(proof), Paragraph(count), table]


def _typeset(text: str) -> Math:
    """For the study's own formulas, whose variables are x1, x2 and x3."""
    return Math(re.sub(r"x(\d)", r"x_\1", text))


def perceptron(runs: list[BoundRun]) -> list[Block]:
    novikoff = prose(
        "*Novikoff.* If every $norm(x) <= R$, and a unit vector $u$ has $y u dot x >= gamma > 0$ on every "
        "example, the perceptron makes at most $(R slash gamma)^2$ mistakes."
    )
    hinge = prose(
        "*On any data*, and for any $u$ with hinge loss $L = sum max(0, 1 - y u dot x)$ over the sequence, "
        "its $M$ mistakes satisfy $M <= L + R norm(u) sqrt(M)$."
    )
    setting = prose(
        "Count the intercept as a feature of value 1. The perceptron starts at $w = 0$ and adds $y x$ on a "
        "mistake. There $y w dot x <= 0$, so $w$ grows slowly in length, yet steadily along $u$:"
    )
    steps = Equation(r"norm(w + y x)^2 &<= norm(w)^2 + R^2 \ u dot (w + y x) &>= u dot w + gamma")
    conclusion = prose(
        "After $M$ mistakes, $M gamma <= u dot w <= norm(w) <= R sqrt(M)$, which is Novikoff's bound. For "
        "any other $u$, a mistake gains at least 1 minus that example's hinge loss, so "
        "$M - L <= u dot w <= R norm(u) sqrt(M)$. The table solves this for $M$."
    )
    rows = [
        (
            run.data,
            f"{run.mistakes:,}",
            f"{run.bound:,.1f}",
            f"{run.radius:.3f}",
            "–" if run.margin is None else f"{run.margin:.3f}",
            "–" if run.hinge_loss is None else f"{run.hinge_loss:.1f}",
            f"{run.epochs:,}",
        )
        for run in runs
    ]
    caption = prose(
        "1,000 points on the unit sphere in 10 dimensions, labelled by the sign of $x_1$; "
        "and orthogonal vectors with no intercept, where no example says anything of the "
        "next. Separable data is repeated until an epoch has no mistake."
    )
    header = ("Data", "Mistakes", "Bound", Math("R"), Math("gamma"), Math("L"), "Epochs")
    return [
        Heading("The perceptron's mistakes"),
        Callout([novikoff, hinge]),
        Paragraph(setting),
        steps,
        Paragraph(conclusion),
        Table(header, rows, caption),
    ]


def winnow(result: Disjunctions) -> list[Block]:
    statement = prose(
        "Let the label say whether any of $k$ chosen features is on, among $n$ features of 0 or 1, and let "
        '$s = 2 k + 1$. Balanced Winnow with the rate $eta = op("artanh")(1 slash s)$ makes at most '
        "$2 s^2 ln(2 n + 2)$ mistakes. Novikoff's bound for the perceptron is $(4 k + 1)(n + 1)$."
    )
    upper = prose(
        "Winnow's weights are $w_j = e^(theta_j) - e^(-theta_j)$, where $theta$ starts at 0 and gains "
        "$eta y x$ on a mistake. Follow $Phi = sum_j (e^(theta_j) + e^(-theta_j))$, which starts at "
        "$2 n + 2$ with the intercept. By convexity, $e^(eta a) <= cosh eta + a sinh eta$ for $abs(a) <= 1$. "
        "So a mistake, where $y w dot x <= 0$, leaves"
    )
    lower = prose(
        "The vector $z$ with 2 on each chosen feature and $-1$ on the intercept has $y z dot x >= 1$ and "
        "$sum_j abs(z_j) = s$. After $M$ mistakes $z dot theta >= eta M$, so some "
        "$abs(theta_j) >= eta M slash s$. Hence $e^(eta M slash s) <= Phi <= (2 n + 2) cosh^M eta$, and"
    )
    rate = prose(
        "whenever the denominator is positive. It is largest at the stated rate, and there at least "
        "$1 slash (2 s^2)$: since $ln cosh eta <= eta^2 slash 2$, the rate $1 slash s$ already gives that "
        "much. For the perceptron, $R^2 <= n + 1$ and $norm(z)^2 = 4 k + 1$."
    )
    return [
        Heading("Winnow on a sparse disjunction"),
        Callout([statement]),
        Paragraph(upper),
        Equation("Phi' <= Phi cosh eta + (y w dot x) sinh eta <= Phi cosh eta."),
        Paragraph(lower),
        Equation("M <= ln(2 n + 2) / (eta slash s - ln cosh eta)"),
        Paragraph(rate),
        _winnow_figure(result),
    ]


def _winnow_figure(result: Disjunctions) -> Figure:
    features = [run.features for run in result.runs]

    def draw(axes: Axes) -> None:
        for name in ("perceptron", "winnow"):
            for quantity, style in (("mistakes", "o-"), ("bound", "--")):
                values = [getattr(run, f"{name}_{quantity}") for run in result.runs]
                axes.loglog(features, values, style, color=COLOURS[name], label=f"{name.title()}: {quantity}")
        axes.set_xticks(features, [f"{count:,}" for count in features])
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.minorticks_off()
        axes.set(xlabel="Features n (log scale)", ylabel="Mistakes (log scale)")
        legend_below(axes)

    first, last = result.runs[0], result.runs[-1]
    caption = prose(
        "One pass over {r.examples:,} rows of random bits, with $k$ = {r.relevant} and $eta$ = {r.eta0:.3f}.",
        r=result,
    )
    observation = (
        f"From {first.features:,} to {last.features:,} features, Winnow's mistakes go from "
        f"{first.winnow_mistakes:,} to {last.winnow_mistakes:,} (bound {last.winnow_bound:,.0f}), and the "
        f"perceptron's from {first.perceptron_mistakes:,} to {last.perceptron_mistakes:,} "
        f"(bound {last.perceptron_bound:,})."
    )
    panel = picture("winnow", "Mistakes and bounds against the number of features", draw, height=2.4)
    return Figure([panel], caption, [observation])
