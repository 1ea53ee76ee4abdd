"""Each learner's update rule, typeset from the parameters that it ran with."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass

from mistakebound.experiments.results import LearnerComparison, LearnerCurves, Params
from mistakebound.report.colours import COLOURS
from mistakebound.report.document import (
    Block,
    Break,
    Definitions,
    Equation,
    Math,
    Mono,
    Paragraph,
    Span,
    Strong,
    Swatch,
    prose,
    series,
)
from mistakebound.report.parts import Part

Learner = LearnerComparison | LearnerCurves
Rule = tuple[Span, ...]


@dataclass(frozen=True)
class Notation:
    """Rules are written in the usual symbols where every task has two classes, else with a direction d."""

    gap: str
    direction: str
    row: str  # what has the direction's length


_TWO_CLASSES = Notation(gap="y thin w dot x", direction="y x", row="x")
_ANY_CLASSES = Notation(gap="w dot d", direction="d", row="d")
_SYMBOLS = {"eta0": "eta_0", "margin": "mu", "C": "C", "r": "r", "gamma": "gamma", "epsilon": "epsilon"}
_CLOCKS = {"update": "updates", "example": "rows", "epoch": "epochs"}


def rule_blocks(parts: Sequence[Part]) -> Iterator[Block]:
    class_counts = {len(part.data.classes) for part in parts}
    notation = _TWO_CLASSES if class_counts == {2} else _ANY_CLASSES
    yield from _the_loop(class_counts, all(part.settings.fit_intercept for part in parts))
    entries = []
    for name in dict.fromkeys(name for part in parts for name in part.learners):
        uses = [part.learners[name] for part in parts if name in part.learners]
        symbols = (span for sentence in dict.fromkeys(map(_symbols, uses)) for span in sentence)
        entries.append(((Swatch(COLOURS[name]), Mono(name)), (*_rule(uses[0], notation), *symbols)))
    yield Definitions(entries)


def _rule(learner: Learner, notation: Notation) -> Rule:
    spans = (Strong(learner.title), Break(), *_RULES[learner.estimator](learner.params, notation))
    if least := learner.params.get("min_variance"):
        spans += (f" No variance falls below {least:g}.",)
    if learner.params.get("average"):
        spans += prose(" It predicts with the mean of the weights after each of the $n$ rows seen, ")
        spans += (Math("overline(w) = 1/n sum_(i=1)^n w_i"), ".")
    return spans


def _symbols(learner: Learner) -> Rule:
    """What the symbols of a rule stand for: a fixed value, or a parameter of the grid."""
    tuned = learner.best_params if isinstance(learner, LearnerComparison) else {}
    numbers = {name: value for name in _SYMBOLS if isinstance(value := learner.params.get(name), int | float)}
    used = {name: value for name, value in numbers.items() if 0 < value < math.inf or name == "epsilon"}
    fixed = [(Math(f'{_SYMBOLS[name]} = "{used[name]:g}"'),) for name in used if name not in tuned]
    chosen = [_symbol_and_name(name) for name in used if name in tuned]
    opening = " Here " if isinstance(learner, LearnerComparison) else " The curves use "
    spans: Rule = (opening, *series(fixed), ".") if fixed else ()
    return spans + ((" The grid sets ", *series(chosen), ".") if chosen else ())


def _symbol_and_name(name: str) -> Rule:
    return (Math(name),) if _SYMBOLS[name] == name else (Math(_SYMBOLS[name]), " (", Mono(name), ")")


def _the_loop(class_counts: set[int], intercept: bool) -> Iterator[Block]:
    bias = (
        "The intercept is the weight of one more feature, always 1."
        if intercept
        else "There is no intercept."
    )
    if class_counts == {0}:
        yield Paragraph(
            prose(
                "A learner takes one row $x$ at a time, with its standardised target $y$, and predicts "
                "$w dot x$. The row's *error* is $e = y - w dot x$. Its *loss* is the part of that beyond a "
                "tolerance, $ell = max(0, abs(e) - epsilon)$, and $s = plus.minus 1$ is the sign of $e$. "
                "{bias}",
                bias=bias,
            )
        )
        return
    if class_counts == {2}:
        yield Paragraph(
            prose(
                "A learner takes one row $x$ at a time, with its label $y = plus.minus 1$ (the second "
                "class is $+1$), and predicts the sign of $w dot x$. The row's *gap* is $y thin w dot x$, "
                "and a gap of at most 0 is a *mistake*. {bias}",
                bias=bias,
            )
        )
        return
    yield Paragraph(
        prose(
            "A learner takes one row $x$ at a time, with its label $y$. The weights $w$ have a block for "
            "each class, and $F(x, k)$ is $x$ in the block of class $k$, with zeros elsewhere. The class "
            "with the highest score $w dot F(x, k)$ is predicted. With $y'$ the wrong class that scores "
            "highest, every step is taken along"
        )
    )
    yield Equation("d = F(x, y) - F(x, y').")
    two = prose("With two classes there is one block, $y = plus.minus 1$ and $d = y x$. ")
    gap = prose("The row's *gap* is $w dot d$, and a gap of at most 0 is a *mistake*. {bias}", bias=bias)
    yield Paragraph(two + gap if 2 in class_counts else gap)


def _when(notation: Notation, bound: str, *steps: str) -> Rule:
    """Such as "If gap ≤ bound, then one step, another and a last"."""
    return ("If ", Math(f"{notation.gap} <= {bound}"), ", then ", *series([(Math(step),) for step in steps]))


def _perceptron(params: Params, notation: Notation) -> Rule:
    rate = "display(eta_0 / (1 + t))" if params["decay"] else "eta_0"
    spans = _when(notation, "mu" if params["margin"] else "0", f"w <- w + {rate} thin {notation.direction}")
    if params["decay"]:
        spans += prose(", where $t$ counts earlier {clock}", clock=_CLOCKS[params["decay"]])
    return (*spans, ".")


def _passive_aggressive(params: Params, notation: Notation) -> Rule:
    bound = "0" if params["update_on"] == "mistake" else "mu"
    return (
        *_when(notation, bound, f"w <- w + tau thin {notation.direction}"),
        *_with_step(params, f"mu - {notation.gap}", notation.row),
    )


def _passive_aggressive_regressor(params: Params, notation: Notation) -> Rule:
    return (*prose("If $ell > 0$, then $w <- w + tau thin s x$"), *_with_step(params, "ell", "x"))


def _with_step(params: Params, loss: str, row: str) -> Rule:
    """Passive-Aggressive's step, as the end of a sentence."""
    length = f"norm({row})^2"
    if params["variant"] == "pa2":
        step = f"frac({loss}, {length} + 1 slash (2 C))"
    elif math.isinf(params["C"]):
        step = f"frac({loss}, {length})"
    else:
        step = f"min(C, frac({loss}, {length}))"
    return " with ", Math(f"tau = display({step})"), "."


def _arow(params: Params, notation: Notation) -> Rule:
    row, direction = notation.row, notation.direction
    return (
        *prose("Each weight has a variance $sigma_j$, at first 1. "),
        *_when(
            notation,
            "1",
            f"w_j <- w_j + display(frac(1 - {notation.gap}, v + r)) thin sigma_j {direction}_j",
            f"sigma_j <- sigma_j - display(frac((sigma_j {row}_j)^2, v + r))",
        ),
        ", where ",
        Math(f"v = sum_j sigma_j {row}_j^2"),
        ".",
    )


def _arow_regressor(params: Params, notation: Notation) -> Rule:
    return prose(
        "Each weight has a variance $sigma_j$, at first 1. If $ell > 0$, then "
        "$w_j <- w_j + display(frac(ell, v + r)) thin s sigma_j x_j$ and "
        "$sigma_j <- sigma_j - display(frac((sigma_j x_j)^2, v + r))$, where $v = sum_j sigma_j x_j^2$."
    )


def _winnow(params: Params, notation: Notation) -> Rule:
    exponent = f"eta_0 {notation.direction}_j"
    return (
        *prose("The weights are $w = u - v$, with every $u_j$ and $v_j$ at first 1. "),
        *_when(notation, "0", f"u_j <- u_j exp({exponent})", f"v_j <- v_j exp(-{exponent})"),
        ".",
    )


def _voted(params: Params, notation: Notation) -> Rule:
    return _when(notation, "0", f"w <- w + {notation.direction}") + prose(
        ". Every $w$ that it held then votes for a class, once for each row after which it was current."
    )


def _kernel(params: Params, notation: Notation) -> Rule:
    polynomial = f"(gamma x dot z + 1)^{int(params['degree'])}"
    kernel = polynomial if params["kernel"] == "poly" else "exp(-gamma norm(x - z)^2)"
    scale = prose(" (with $1 slash gamma$ the number of features times the variance of their values)")
    mapped = Notation(*(symbols.replace("x", "phi(x)") for symbols in astuple(notation)))
    return (
        *prose("Each row $x$ is replaced by a point $phi(x)$ such that "),
        Math(f"phi(x) dot phi(z) = {kernel}"),
        *(scale if params["gamma"] == "scale" else ()),
        *prose(", and $w$ is kept as a sum of such points. "),
        *_when(mapped, "mu" if params["margin"] else "0", f"w <- w + {mapped.direction}"),
        f", and only the newest {params['budget']:,} points are kept." if params["budget"] else ".",
    )


_RULES: dict[str, Callable[[Params, Notation], Rule]] = {
    "Perceptron": _perceptron,
    "PassiveAggressive": _passive_aggressive,
    "AROW": _arow,
    "Winnow": _winnow,
    "VotedPerceptron": _voted,
    "KernelPerceptron": _kernel,
    "PassiveAggressiveRegressor": _passive_aggressive_regressor,
    "AROWRegressor": _arow_regressor,
}
