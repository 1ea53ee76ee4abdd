"""What a report says first: who did best, by how much, and whether that is more than noise."""

from mistakebound.experiments.results import PairedTest
from mistakebound.report.document import Span, Text, prose
from mistakebound.report.measures import MEASURES, TIE, Measure
from mistakebound.report.parts import Part, deciding_scores, outcomes
from mistakebound.report.text import listed, quoted


def finding(result: Part) -> list[Text]:
    measure, found = MEASURES[result.settings.metric], result.finding
    paragraphs: list[Text] = [(*_winner(result, measure), *_fairer_baseline(result, measure))]
    if found.runner_up and found.paired_test:
        paragraphs.append(_lead(found.runner_up, found.chosen_on, found.paired_test, measure))
    return paragraphs


def _winner(result: Part, measure: Measure) -> tuple[Span, ...]:
    best, scores = result.finding.best, deciding_scores(result)
    outcome, seeds = outcomes(result)[best], len(result.settings.seeds)
    tied = [name for name in scores if name != best and abs(scores[name] - scores[best]) <= TIE]
    if len(scores) == 1:
        standing = "was the only learner"
    elif tied:
        standing = f"tied for first place on the {result.finding.chosen_on} rows, with {listed(tied)}"
    else:
        standing = f"did best on the {result.finding.chosen_on} rows"
    return prose(
        "*{title}* (`{best}`) {standing}. Its test {measure}{mean} is *{score}* (95% interval {interval}), "
        "{versus} the baseline of always answering {label} ({baseline}).",
        title=result.learners[best].title,
        best=best,
        standing=standing,
        measure=measure.name,
        mean=f", as a mean of {seeds} seeds," if seeds > 1 else "",
        score=measure.value(outcome.test_score),
        interval=" to ".join(map(measure.value, outcome.test_score_interval)),
        versus=measure.versus(outcome.test_score - result.baseline.test_score),
        baseline=measure.value(result.baseline.test_score),
        label=quoted(result.baseline.label),
    )


def _fairer_baseline(result: Part, measure: Measure) -> tuple[Span, ...]:
    """Always answering the negative class has an F1 of 0, which flatters any learner."""
    classes, test = result.data.classes, result.data.splits["test"]
    if result.settings.metric != "f1" or len(classes) != 2 or result.baseline.label == classes[1]:
        return ()
    score = 2 * test.class_counts[1] / (test.class_counts[1] + test.examples)
    return (f" Always answering {quoted(classes[1])} would score {measure.value(score)}.",)


def _lead(runner_up: str, chosen_on: str, test: PairedTest, measure: Measure) -> Text:
    opening = prose(
        "On the test rows it is {versus} `{name}`, the runner-up{where}",
        where=" on the dev rows" if chosen_on == "dev" else "",
        versus=measure.versus(test.difference),
        name=runner_up,
    )
    p_value = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}"
    if abs(test.difference) <= TIE:
        return (*opening, f" ({test.method}, {p_value}).")
    return opening + prose(
        ". That {difference} is *{verdict} noise* at the 5% level ({method}, {p_value}).",
        difference="lead" if test.difference > 0 else "deficit",
        verdict="beyond" if test.significant else "within",
        method=test.method,
        p_value=p_value,
    )
