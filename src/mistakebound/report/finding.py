"""What a report says first: who did best, by how much, and whether that is more than noise."""

from mistakebound.experiments.results import CompareResult, PairedTest
from mistakebound.report.document import Span, Text, prose
from mistakebound.report.measures import MEASURES, Measure
from mistakebound.report.parts import Part, deciding_scores, outcomes
from mistakebound.report.text import answer, listed, quoted


def finding(result: Part) -> list[Text]:
    measure, found = MEASURES[result.settings.metric], result.finding
    paragraphs: list[Text] = [(*_best_learner(result, measure), *_fairer_baseline(result, measure))]
    if found.runner_up and found.paired_test:
        paragraphs.append(_lead(found.runner_up, found.chosen_on, found.paired_test, measure))
    return paragraphs


def _best_learner(result: Part, measure: Measure) -> tuple[Span, ...]:
    best, scores = result.finding.best, deciding_scores(result)
    outcome, seeds = outcomes(result)[best], len(result.settings.seeds)
    tied = [name for name in scores if name != best and abs(scores[name] - scores[best]) <= measure.tie]
    baseline = measure.value(result.baseline.test_score)
    if len(scores) == 1:
        standing = "was the only learner"
    elif tied:
        standing = f"tied for first place on the {result.finding.chosen_on} rows, with {listed(tied)}"
    else:
        standing = f"did best on the {result.finding.chosen_on} rows"
    return prose(
        "*{title}* (`{best}`) {standing}. Its test {measure}{mean} is *{score}* (95% interval {interval}), "
        "{versus} the baseline of always answering {label}{baseline}.",
        title=result.learners[best].title,
        best=best,
        standing=standing,
        measure=measure.name,
        mean=f", as a mean of {seeds} seeds," if seeds > 1 else "",
        score=measure.value(outcome.test_score),
        interval=" to ".join(map(measure.value, outcome.test_score_interval)),
        versus=measure.versus(outcome.test_score - result.baseline.test_score),
        baseline=f" ({baseline})" if result.data.classes else f", which scores {baseline}",
        label=answer(result.baseline.label),
    )


def _fairer_baseline(result: Part, measure: Measure) -> tuple[Span, ...]:
    """Always answering the other class has an F1 of 0, which flatters any learner."""
    sought = result.settings.f1_class if isinstance(result, CompareResult) else None
    if sought is None:
        return ()
    whose = f" F1 is that of the class {quoted(sought)}."
    if result.baseline.label == sought:
        return (whose,)
    test = result.data.splits["test"]
    rows = test.class_counts[result.data.classes.index(sought)]
    score = measure.value(2 * rows / (rows + test.examples))
    return (f"{whose} Always answering {quoted(sought)} would score {score}.",)


def _lead(runner_up: str, chosen_on: str, test: PairedTest, measure: Measure) -> Text:
    opening = prose(
        "On the test rows it is {versus} `{name}`, the runner-up{where}",
        where=" on the dev rows" if chosen_on == "dev" else "",
        versus=measure.versus(test.difference),
        name=runner_up,
    )
    p_value = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}"
    if abs(test.difference) <= measure.tie:
        return (*opening, f" ({test.method}, {p_value}).")
    return opening + prose(
        ". That difference is *{verdict} noise* at the 5% level ({method}, {p_value}).",
        verdict="beyond" if test.significant else "within",
        method=test.method,
        p_value=p_value,
    )
