"""The theory report's sections on update rules: voting, the Passive-Aggressive step and weights."""

import numpy as np
from matplotlib.axes import Axes

from mistakebound.experiments.theory.results import Boundaries, Regions, Step, WeightingRun
from mistakebound.report.canvas import legend_below, picture
from mistakebound.report.colours import COLOURS, INK
from mistakebound.report.document import (
    Block,
    Callout,
    Equation,
    Figure,
    Heading,
    Math,
    Mono,
    Paragraph,
    Picture,
    Table,
    prose,
)


def voting(result: Boundaries) -> list[Block]:
    statement = "The averaged perceptron's boundary is a hyperplane. The voted perceptron's need not be."
    setting = prose(
        "Training passes through weights $w_1, dots, w_K$, intercepts included, and $w_k$ lasts for $c_k$ "
        "examples. The two learners predict with the signs of"
    )
    scores = Equation(
        r'"averaged:" quad & sum_k c_k (w_k dot x) = (sum_k c_k w_k) dot x \ '
        r'"voted:" quad & sum_k c_k op("sign")(w_k dot x)'
    )
    reason = prose(
        "The first sum collapses into one weight vector. The inner sign keeps the second from doing so: the "
        "vote is constant between the $K$ hyperplanes, and its boundary is pieced together from them. Take "
        "three equal voters: one says $+1$ where $x_1 > 0$, one where $x_2 > 0$, and one nowhere. Their "
        "majority is positive on one quadrant, which is no half-plane."
    )
    models = {"voted": result.voted, "averaged": result.averaged}
    observations = [
        f"Labelled by the {name} perceptron, the picture's grid of points "
        + (
            "has a verified separating line."
            if regions.linear
            else "has a witness that no line separates it."
        )
        for name, regions in models.items()
    ]
    figure = Figure(
        [_regions(name, regions, result) for name, regions in models.items()],
        f"The same {result.updates} updates on {len(result.points)} points. Shaded: predicted positive.",
        [*observations, f"The two disagree on {result.disagreement:.1%} of the picture."],
    )
    heading = Heading("Voting and averaging")
    return [heading, Callout([statement]), Paragraph(setting), scores, Paragraph(reason), figure]


def _regions(name: str, regions: Regions, result: Boundaries) -> Picture:
    positive = np.array([[cell == "+" for cell in line] for line in regions.grid], float)
    ticks = np.linspace(-result.extent, result.extent, len(positive))
    points, labels = np.array(result.points), np.array(result.labels)

    def draw(axes: Axes) -> None:
        axes.contourf(ticks, ticks, positive, [0.5, 1.5], colors=[COLOURS[name]], alpha=0.15)
        axes.contour(ticks, ticks, positive, [0.5], colors=[COLOURS[name]])
        axes.plot(*points[labels > 0].T, "o", color=INK, markersize=5, label="Positive")
        axes.plot(
            *points[labels < 0].T, "s", color=INK, markerfacecolor="white", markersize=5, label="Negative"
        )
        axes.set(title=name.title(), xlabel="x₁", ylabel="x₂")
        axes.grid(False)
        legend_below(axes)

    return picture(f"{name}-boundary", f"Where the {name} perceptron predicts each class", draw, height=2.6)


def passive_aggressive(steps: list[Step]) -> list[Block]:
    statement = prose(
        "The smallest change of weights that gives an example a gap of at least $M$ is "
        "$w' = w + tau y x$, with $tau = max(0, M - g) slash q$, "
        "where $g$ is its gap now and $q = norm(x)^2$."
    )
    problem = prose(
        "We minimise $1/2 norm(w' - w)^2$ subject to $y w' dot x >= M$. If $g >= M$, nothing need change. "
        "Otherwise the constraint binds, and setting the gradient of"
    )
    solution = prose(
        "to zero gives $w' = w + tau y x$. The new gap is $g + tau norm(x)^2$, which must equal $M$; that "
        "fixes $tau$. An intercept adds 1 to $q$. With more classes, the true class's weights gain $tau x$ "
        "and the rival's lose it, so the gap between those two moves twice as fast and $q$ doubles. PA-I "
        "caps $tau$ at $C$, and may then stop short of $M$."
    )
    rows = [
        (
            str(step.classes),
            f"{step.margin:g}",
            *(f"{value:.4f}".replace("-", "−") for value in (step.q, step.gap_before, step.tau)),
            f"{step.gap_after:.6f}",
        )
        for step in steps
    ]
    miss = max(abs(step.gap_after - step.margin) for step in steps)
    caption = prose(
        "Uncapped steps, measured on the estimator. The new gap misses $M$ by at most {miss:.1e}.",
        miss=miss,
    )
    return [
        Heading("The Passive-Aggressive step"),
        Callout([statement]),
        Paragraph(problem),
        Equation("1/2 norm(w' - w)^2 + tau (M - y w' dot x)"),
        Paragraph(solution),
        Table(
            ("Classes", Math("M"), Math("q"), "Gap before", Math("tau"), "Gap after"), rows, caption, "r" * 6
        ),
    ]


def weighting(importance: dict[str, WeightingRun], imbalance: dict[str, WeightingRun]) -> list[Block]:
    statement = prose(
        "If an error on example $i$ costs $h_i$, either *change the rule* to $w <- w + h_i y_i x_i$, or "
        "*change the data* so that an unweighted learner meets example $i$ in proportion to $h_i$."
    )
    rule = prose(
        "The perceptron's step descends the loss $max(0, -y w dot x)$; weighting the loss by $h$ multiplies "
        "the step by $h$. For the reduction, let $e_i$ be a classifier's error or loss. *Replication* shows "
        "example $i$ a whole number $h_i$ of times, so the errors total $sum h_i e_i$. *Rejection sampling* "
        "keeps it with probability $h_i slash h_max$, which may be any fraction, so they total "
        "$sum h_i e_i slash h_max$ on average. The objective is the same but the path is not: once one copy "
        "has put an example right, the other copies take no step."
    )
    rare = prose(
        "With 90% of one class, always predicting it is 90% accurate and never finds the other. To make the "
        "classes count alike, give each of the $n_c$ examples of class $c$ the weight $h = n slash (2 n_c)$: "
        "5 for the rare class and $5 slash 9$ for the common one. The weighted error is then 1 minus the "
        "mean of the two recalls. The matching reduction, *oversampling*, shows each rare example 9 times."
    )
    return [
        Heading("Importance weights and rare classes"),
        Callout([statement]),
        Paragraph(rule),
        _recalls(importance, "Equal classes. Positive examples weigh from 1 to 9, and negative ones 1."),
        Paragraph(rare),
        _recalls(imbalance, "One example in ten is positive."),
    ]


def _recalls(runs: dict[str, WeightingRun], setting: str) -> Table:
    rows = [
        (
            "Unweighted" if name == "ignored" else Mono(name),
            f"{run.rows:,}",
            *(f"{share:.3f}" for share in (run.positive_recall, run.negative_recall, run.weighted_error)),
        )
        for name, run in runs.items()
    ]
    header = ("Method", "Training rows", "Recall of +1", "Recall of −1", "Weighted error")
    return Table(
        header, rows, f"{setting} An averaged perceptron on two overlapping Gaussians, tested on new rows."
    )
