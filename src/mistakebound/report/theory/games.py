"""The theory report's sections on finite classes: experts and squares."""

from mistakebound.experiments.theory.results import HalvingRun, MajorityRun, SquareRun
from mistakebound.report.document import (
    Block,
    Callout,
    Code,
    Equation,
    Heading,
    Items,
    Math,
    Paragraph,
    Table,
    prose,
)

_PSEUDOCODE = """\
low, high = 1, size
l = choose(low, high)
for each point x:
    r = ceil(max(|x1|, |x2|))
    predict +1 if r <= l, else -1
    receive y
    if y == +1: low = max(low, r)
    if y == -1: high = min(high, r - 1)
    if low > high: no square fits
    if y * (l + 1/2 - r) < 0:
        l = choose(low, high)

grow:  choose = low
halve: choose = floor((low + high) / 2)"""


def halving(runs: list[HalvingRun]) -> list[Block]:
    statement = prose(
        "If $M$ of $N$ experts are never wrong, following the majority of those with no error so far makes "
        "at most $log_2(N slash M)$ mistakes."
    )
    proof = prose(
        "On a mistake, at least half of the surviving experts were wrong, and they are dropped. After $m$ "
        "mistakes at most $N slash 2^m$ survive. The perfect ones always do, so $M <= N slash 2^m$. An "
        "adversary forces this bound, rounded down: it splits the survivors as evenly as it can and "
        "sides against the vote, for as long as that leaves $M$ of them."
    )
    rows = [
        (f"{run.perfect:,}", f"{run.random_mean:.1f}", str(run.worst_case), f"{run.bound:.2f}")
        for run in runs
    ]
    caption = (
        f"Mistakes with {runs[0].experts:,} experts. In a random sequence, the imperfect ones toss coins."
    )
    table = Table(("Perfect experts", "Random, mean", "Adversary", "Bound"), rows, caption, "rrrr")
    return [Heading("Halving"), Callout([statement]), Paragraph(proof), table]


def weighted_majority(runs: list[MajorityRun]) -> list[Block]:
    statement = prose(
        "Give each of $N$ experts a weight of 1, multiply it by $beta in (0, 1)$ at each of its errors, and "
        "follow the weighted vote. If the best expert errs $m^*$ times, the vote makes at most "
        "$(ln N + m^* ln(1 slash beta)) slash ln(2 slash (1 + beta))$ mistakes."
    )
    proof = prose(
        "On a mistake, at least half of the total weight is multiplied by $beta$, so the total keeps at most "
        "the share $(1 + beta) slash 2$. It never falls below the best expert's weight. After $m$ mistakes,"
    )
    ending = prose(
        "and logarithms give the bound. In floating point $0.5^1075$ is 0, so the learner stores each "
        "expert's count of errors and weighs it against the leader's."
    )
    rows = [
        (
            run.sequence.title(),
            str(run.beta),
            f"{run.best_expert:,}",
            f"{run.mistakes:,}",
            f"{run.bound:,.0f}",
        )
        for run in runs
    ]
    caption = (
        f"{runs[0].rounds:,} rounds with {runs[0].experts} experts. Noisy: they err on 15% to 50% of rounds. "
        "Contrary: they toss coins, and the label is always the opposite of the vote."
    )
    return [
        Heading("Weighted majority"),
        Callout([statement]),
        Paragraph(proof),
        Equation("beta^(m^*) <= N ((1 + beta) / 2)^m,"),
        Paragraph(ending),
        Table(("Sequence", Math("beta"), "Best expert", "Mistakes", "Bound"), rows, caption),
    ]


def squares(runs: dict[str, SquareRun]) -> list[Block]:
    grow, halve = runs["grow"], runs["halve"]
    statement = prose(
        "Let $f_l (x) = +1$ if and only if $abs(x_1) <= l$ and $abs(x_2) <= l$, for a whole $l$ from 1 to "
        "{size}. The class has *{size} functions*, one for each $l$. Growing the guess from 1 makes at most "
        "*{grow} mistakes*; bisecting makes at most *{halve}*.",
        size=grow.size,
        grow=grow.bound,
        halve=halve.bound,
    )
    detection = prose(
        "The smallest square that holds $x$ has $r = ceil(max(abs(x_1), abs(x_2)))$, so the guess $l$ "
        "predicts $+1$ just when $r <= l$. It has made a mistake exactly when"
    )
    updates = [
        prose("*On a positive example*, $r > l$: the square is too small. The nearest that fits is $l = r$."),
        prose("*On a negative example*, $r <= l$: it is too large. The nearest that fits is $l = r - 1$."),
    ]
    bounds = prose(
        "The squares that fit all the examples form a range, which holds the true one. *Grow* takes its low "
        "end. That guess never passes the truth, so it errs only on positive examples, and each mistake "
        "raises it by at least 1. *Halve* takes the middle, so a mistake of either sign leaves at most half "
        'of the range, and there is room for only $floor(log_2 "size")$ of them. One adversary forces both '
        "bounds: it always shows a positive point just outside the guess."
    )
    rows = [
        (
            name,
            f"{run.random_mean:.1f}",
            str(run.random_most),
            str(run.worst_case),
            str(run.bound),
            _path(run),
        )
        for name, run in runs.items()
    ]
    header = (
        "Strategy",
        "Random, mean",
        "Random, most",
        "Adversary",
        "Bound",
        "Guesses against the adversary",
    )
    return [
        Heading("Learning a square"),
        Callout([statement]),
        Paragraph(detection),
        Equation("y (l + 1/2 - r) < 0."),
        Items(updates),
        Code(_PSEUDOCODE),
        Paragraph(bounds),
        Table(header, rows, "Mistakes. The random points are labelled by each square in turn.", "lrrrrl"),
    ]


def _path(run: SquareRun) -> str:
    shown = run.guesses if len(run.guesses) <= 8 else [*run.guesses[:3], "…", *run.guesses[-2:]]
    return ", ".join(map(str, shown))
