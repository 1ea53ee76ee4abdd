"""Sentences about curves and scores, each computed from the numbers that it describes.

Most take a mapping from learners' names. Where there is nothing to say, they give no sentence.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from mistakebound.experiments.results import BySize, Curve, GridPoint, Interval
from mistakebound.report.document import Mono, Span, Text, prose, series
from mistakebound.report.measures import ACCURACY, TIE, Measure, settings_text
from mistakebound.words import counted

Sentences = Iterator[Text]


def lead(scores: Mapping[str, float], what: str, measure: Measure) -> Sentences:
    """Who has the best of the scores, and by how much."""
    top = max(scores.values(), key=lambda score: measure.sign * score)
    leaders = [name for name, score in scores.items() if abs(top - score) <= measure.tie]
    others = {name: score for name, score in scores.items() if name not in leaders}
    verb = "has" if len(scores) == 1 else "leads with" if len(leaders) == 1 else "tie at"
    sentence = (f"In {what}, ", *names(leaders), f" {verb} {measure.value(top)}")
    if others:
        second = max(others, key=lambda name: measure.sign * others[name])
        sentence += prose(
            ", which is {versus} `{second}`", versus=measure.versus(top - others[second]), second=second
        )
    yield (*sentence, ".")


def overlaps(
    best: str, intervals: Mapping[str, Interval], baseline: float, measure: Measure = ACCURACY
) -> Sentences:
    low, high = intervals[best]
    others = {name: interval for name, interval in intervals.items() if name != best}
    apart = [name for name, (start, end) in others.items() if end < low or start > high]
    if apart:
        yield (*prose("The interval of `{best}` is clear of ", best=best), *_those_of(apart), ".")
    elif others:
        yield prose("The interval of `{best}` overlaps that of every other learner.", best=best)
    doubtful = [
        name for name, ends in intervals.items() if any(measure.sign * (end - baseline) <= 0 for end in ends)
    ]
    better = "above" if measure.sign > 0 else "below"
    if doubtful:
        yield (f"The baseline is within or {better} the interval for ", *names(doubtful), ".")
    else:
        yield f"Every interval lies {better} the baseline."


def seed_spread(scores: Mapping[str, Sequence[float]], measure: Measure) -> Sentences:
    if all(len(runs) > 1 for runs in scores.values()):
        spreads = {name: float(np.ptp(runs)) for name, runs in scores.items()}
        yield (f"Between seeds, test {measure.name} spans ", *_each(spreads, measure.gap), ".")


def mistakes(runs: Mapping[str, Sequence[Curve]]) -> Sentences:
    curves = {name: np.mean(own, axis=0) for name, own in runs.items()}
    totals = {name: sum(curve) for name, curve in curves.items()}
    epochs = len(next(iter(curves.values())))
    yield (f"Mistakes over {counted(epochs, 'epoch')} add up to ", *_each(totals, _count), ".")
    if epochs > 1:
        changes = {name: curve[-1] / curve[0] - 1 for name, curve in curves.items() if curve[0]}
        if changes:
            yield ("From the first epoch to the last, they change by ", *_each(changes, _signed_share), ".")
    fewest = {name: np.min(own, axis=0) for name, own in runs.items()}
    clean = {name: float(curve.argmin() + 1) for name, curve in fewest.items() if 0 in curve}
    if clean:
        yield (
            "The earliest epoch without a mistake is ",
            *_each(clean, lambda epoch: f"number {epoch:.0f}"),
            ".",
        )
    else:
        yield "No epoch is free of mistakes."


def train_test_gap(
    train: Mapping[str, Curve], test: Mapping[str, Curve], measure: Measure = ACCURACY
) -> Sentences:
    gaps = {name: train[name][-1] - test[name][-1] for name in train}
    yield (f"The final gap, training minus test {measure.name}, is ", *_each(gaps, measure.change), ".")


def swing(runs: Mapping[str, Sequence[Curve]], what: str, measure: Measure) -> Sentences:
    """How far a curve moves between epochs in its second half: seed by seed, as a mean curve hides it."""
    epochs = len(next(iter(runs.values()))[0])
    if epochs > 1:
        first = epochs // 2
        steps = {name: float(np.abs(np.diff(curves)[:, first - 1 :]).mean()) for name, curves in runs.items()}
        opening = f"From epoch {first} on, {what} swings between epochs by an average of "
        yield (opening, *_each(steps, measure.gap), ".")


def averaging(plain: Curve, averaged: Curve) -> Sentences:
    differences = np.subtract(averaged, plain)
    ahead = int(np.sum(differences > TIE))
    yield (
        f"Averaged weights test better than plain ones in {ahead} of the {counted(len(plain), 'epoch')}, "
        f"and end {ACCURACY.versus(differences[-1])} them."
    )


def more_data(name: str, curve: BySize, measure: Measure = ACCURACY) -> Sentences:
    """Where more rows stop helping: the first size that no later one beats by enough to matter."""
    sizes, scores = curve.sizes, curve.test_score
    if len(sizes) < 2:
        return
    merits, (least, in_words) = measure.sign * np.array(scores), measure.least_gain(scores[-1])
    enough = next(i for i, merit in enumerate(merits) if merits[i:].max() - merit <= least)
    if enough == len(sizes) - 1:
        gain = measure.gap(scores[-1] - scores[-2])
        verdict = f"The last {counted(sizes[-1] - sizes[-2], 'row')} still improve it by {gain}."
    else:
        verdict = f"Beyond {counted(sizes[enough], 'row')}, more rows gain at most {in_words}."
    yield prose(
        "`{name}` goes from {first} with {few} to {last} with all. {verdict}",
        name=name,
        first=measure.value(scores[0]),
        few=counted(sizes[0], "row"),
        last=measure.value(scores[-1]),
        verdict=verdict,
    )


def stopping(dev_curves: Mapping[str, Sequence[Curve]], measure: Measure) -> Sentences:
    merits = {name: measure.sign * np.array(runs) for name, runs in dev_curves.items()}
    gains = {name: float(np.mean(runs.max(axis=1) - runs[:, -1])) for name, runs in merits.items()}
    if max(gains.values()) <= measure.tie:
        yield "No learner's last epoch is beaten by an earlier one."
    else:
        yield (
            "Stopping at the chosen epoch, not the last, gains on the dev rows ",
            *_each(gains, measure.gap),
            ".",
        )


def sensitivity(grids: Mapping[str, Sequence[GridPoint]], measure: Measure) -> Sentences:
    """How much the parameters matter, beside how much the folds differ anyway."""
    ranked = {
        name: sorted(grid, key=lambda point: -measure.sign * point.cv_score)
        for name, grid in grids.items()
        if len(grid) > 1
    }
    ranges = {name: abs(grid[0].cv_score - grid[-1].cv_score) for name, grid in ranked.items()}
    if not ranges:
        return
    name = max(ranges, key=ranges.__getitem__)
    if ranges[name] <= measure.tie:
        yield "Within each grid, all settings score the same."
        return
    yield prose(
        "Parameters matter most to `{name}`: `{best}` scores {versus} `{worst}`.",
        name=name,
        best=settings_text(ranked[name][0].params),
        versus=measure.versus(measure.sign * ranges[name]),
        worst=settings_text(ranked[name][-1].params),
    )
    flat = [name for name, grid in ranked.items() if ranges[name] <= grid[0].cv_score_std]
    if flat:
        yield ("For ", *names(flat), ", the whole grid is within one standard deviation of its best setting.")


def names(learners: Sequence[str]) -> tuple[Span, ...]:
    return series([(Mono(name),) for name in learners])


def _those_of(learners: Sequence[str]) -> tuple[Span, ...]:
    return ("that of " if len(learners) == 1 else "those of ", *names(learners))


def _each(values: Mapping[str, float], written: Callable[[float], str]) -> tuple[Span, ...]:
    """Such as "3 for a and 5 for b", in rising order. Of more than three learners, only the extremes."""
    order = sorted(values, key=values.__getitem__)
    phrases = [prose("{value} for `{name}`", value=written(values[name]), name=name) for name in order]
    if len(order) > 1 and written(values[order[0]]) == written(values[order[-1]]):
        return (f"{written(values[order[0]])} for ", *names(list(values)))
    if len(order) <= 3:
        return series(phrases)
    return (*phrases[0], " (lowest) and ", *phrases[-1], " (highest)")


def _count(mean: float) -> str:
    return f"{mean:,.0f}"


def _signed_share(change: float) -> str:
    return f"{change:+.1%}".replace("-", "−") if change else "0%"
