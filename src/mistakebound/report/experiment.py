"""The report of `compare`, `curves` or a study, section by section."""

from collections.abc import Iterator

from mistakebound.experiments.results import CompareResult, StudyResult
from mistakebound.report import observations, plots, tables
from mistakebound.report.classes import confusion_figure, weights_figures
from mistakebound.report.compare import compare_blocks
from mistakebound.report.curves import curves_blocks
from mistakebound.report.document import Block, Callout, Document, Figure, Heading
from mistakebound.report.errors import errors_figure
from mistakebound.report.finding import finding
from mistakebound.report.measures import MEASURES
from mistakebound.report.method import method_blocks
from mistakebound.report.parts import Part, Parts, deciding_scores, merged, outcomes, part_title, parts_of
from mistakebound.report.reproduction import reproduction
from mistakebound.report.text import listed
from mistakebound.words import counted, shortened


def describe(result: Part | StudyResult) -> Document:
    parts = parts_of(result)
    first = next(iter(parts.values()))
    blocks = [
        *_findings(parts),
        *_data(parts),
        *method_blocks(parts),
        *(block for name, part in parts.items() for block in _results(name, part)),
        *reproduction([part.command for part in parts.values()], first.settings.seeds, first.versions),
    ]
    learners = {name for part in parts.values() for name in part.learners}
    subtitle = f"Mistake-driven online learning · {counted(len(learners), 'learner')}"
    return Document(_title(result), f"{subtitle} · {counted(len(first.settings.seeds), 'seed')}", blocks)


def _title(result: Part | StudyResult) -> str:
    if isinstance(result, StudyResult):
        return result.title
    kind = "Learners compared" if isinstance(result, CompareResult) else "Learning curves"
    return f"{kind} on {shortened(result.data.name, 60)}"


def _findings(parts: Parts) -> Iterator[Block]:
    yield Heading("Finding" if len(parts) == 1 else "Findings")
    for name, part in parts.items():
        if name:
            yield Heading(part_title(name).capitalize(), 2)
        yield Callout(finding(part))
        yield _scores_figure(part, _prefix(name))


def _scores_figure(part: Part, prefix: str) -> Figure:
    measure, baseline = MEASURES[part.settings.metric], part.baseline.test_score
    scores = {name: outcome.test_score for name, outcome in outcomes(part).items()}
    intervals = {name: outcome.test_score_interval for name, outcome in outcomes(part).items()}
    return Figure(
        [
            plots.score_bars(f"{prefix}scores", scores, baseline, measure),
            plots.score_intervals(f"{prefix}intervals", scores, intervals, measure),
        ],
        f"Each learner's {measure.name} on {counted(part.data.splits['test'].examples, 'test row')}.",
        list(observations.overlaps(part.finding.best, intervals, baseline, measure)),
    )


def _data(parts: Parts) -> Iterator[Block]:
    yield Heading("Data")
    yield merged(parts, _data_facts)
    for name, part in parts.items():
        whose = f" ({part_title(name)})" if name else ""
        if part.data.classes:
            yield tables.classes_table(part.data, f"The rows of each class, and their share{whose}.")
        else:
            yield tables.distribution_table(part.data, f"The target's values{whose}.")


def _data_facts(part: Part) -> dict[str, str]:
    data = part.data
    pixels = (
        ", the pixels of an image of {}×{}".format(*data.image_shape)
        if data.image_shape
        else ", after any encoding"
    )
    facts = {"Source": f"{data.credit.removesuffix('.')}."} if data.credit else {}
    facts["Features"] = f"{data.features:,} in each row{pixels}."
    splits = (
        f"{split.examples:,} {tables.SPLITS[key].lower()} ({split.source})"
        for key, split in data.splits.items()
    )
    facts["Rows"] = " ".join([f"{listed(splits)}.", *data.notes])
    return facts


def _results(name: str, part: Part) -> Iterator[Block]:
    yield Heading(f"Results: {part_title(name)}" if name else "Results")
    prefix, seeds = _prefix(name), part.settings.seeds
    yield from (
        compare_blocks(part, prefix) if isinstance(part, CompareResult) else curves_blocks(part, prefix)
    )
    note = f" From the run with seed {seeds[0]}." if len(seeds) > 1 else ""
    scores, results, best = deciding_scores(part), outcomes(part), part.finding.best
    if errors := results[best].errors:
        yield Heading("Errors", 2)
        yield tables.errors_table(part, note)
        yield errors_figure(prefix, best, errors, part.data.splits["test"].examples, note)
        return
    ranked = {learner: results[learner] for learner in sorted(scores, key=lambda learner: -scores[learner])}
    yield Heading("Class by class", 2)
    yield confusion_figure(best, results[best], part.data.classes, note)
    yield from weights_figures(prefix, ranked, part.data, note)


def _prefix(name: str) -> str:
    """What the names of a part's figures start with."""
    return name and f"{name}-"
