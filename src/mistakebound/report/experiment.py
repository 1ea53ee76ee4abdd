"""The report of `compare`, `curves` or a study, section by section."""

from collections.abc import Iterator, Mapping

from mistakebound.experiments.results import CompareResult, DataSummary, StudyResult
from mistakebound.report import observations, plots, tables
from mistakebound.report.classes import confusion_figure, weights_figures
from mistakebound.report.compare import compare_blocks
from mistakebound.report.curves import curves_blocks
from mistakebound.report.document import Block, Callout, Document, Figure, Heading, Paragraph
from mistakebound.report.finding import Part, deciding_scores, finding, outcomes
from mistakebound.report.measures import MEASURES
from mistakebound.report.method import method_blocks
from mistakebound.report.reproduction import reproduction
from mistakebound.report.text import counted, shortened

Parts = Mapping[str, Part]  # by name, which is empty for a lone part
_PART_TITLES = {"compare": "comparison", "curves": "learning curves"}


def describe(result: Part | StudyResult) -> Document:
    if isinstance(result, StudyResult):
        title = result.title
        parts = result.parts if len(result.parts) > 1 else {"": next(iter(result.parts.values()))}
    else:
        title = "Learners compared on" if isinstance(result, CompareResult) else "Learning curves on"
        title, parts = f"{title} {shortened(result.data.name, 60)}", {"": result}
    first = next(iter(parts.values()))
    blocks = [
        *_findings(parts),
        *_data(parts),
        *method_blocks(list(parts.values())),
        *(block for name, part in parts.items() for block in _results(name, part)),
        *reproduction([part.command for part in parts.values()], first.settings.seeds, first.versions),
    ]
    learners = {name for part in parts.values() for name in part.learners}
    subtitle = f"Mistake-driven online learning · {counted(len(learners), 'learner')}"
    return Document(title, f"{subtitle} · {counted(len(first.settings.seeds), 'seed')}", blocks)


def _findings(parts: Parts) -> Iterator[Block]:
    yield Heading("Finding" if len(parts) == 1 else "Findings")
    for name, part in parts.items():
        if name:
            yield Heading(_title(name).capitalize(), 2)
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
        list(observations.overlaps(part.finding.best, intervals, baseline)),
    )


def _data(parts: Parts) -> Iterator[Block]:
    """What the parts share is said once."""
    yield Heading("Data")
    summaries = [part.data for part in parts.values()]
    sentences = [sentence for data in summaries for sentence in (_features(data), *data.notes)]
    yield Paragraph(" ".join(dict.fromkeys(sentences)))
    for credit in dict.fromkeys(data.credit for data in summaries if data.credit):
        yield Paragraph(f"Credit: {credit.removesuffix('.')}.")
    for name, part in parts.items():
        sources = "; ".join(
            f"{tables.SPLITS[key]}: {split.source}" for key, split in part.data.splits.items()
        )
        classes = counted(len(part.data.classes), "class", "classes")
        yield tables.classes_table(part.data, f"The {classes}{name and f' ({_title(name)})'}. {sources}.")


def _features(data: DataSummary) -> str:
    pixels = ", the pixels of a {} × {} image".format(*data.image_shape) if data.image_shape else ""
    return f"Each row has {counted(data.features, 'feature')}{pixels}."


def _results(name: str, part: Part) -> Iterator[Block]:
    yield Heading(f"Results: {_title(name)}" if name else "Results")
    prefix, seeds = _prefix(name), part.settings.seeds
    yield from (
        compare_blocks(part, prefix) if isinstance(part, CompareResult) else curves_blocks(part, prefix)
    )
    note = f" From the run with seed {seeds[0]}." if len(seeds) > 1 else ""
    scores, results, best = deciding_scores(part), outcomes(part), part.finding.best
    ranked = {learner: results[learner] for learner in sorted(scores, key=lambda learner: -scores[learner])}
    yield confusion_figure(best, results[best], part.data.classes, note)
    yield from weights_figures(prefix, ranked, part.data, note)


def _title(name: str) -> str:
    return _PART_TITLES.get(name, name)


def _prefix(name: str) -> str:
    """What the names of a part's figures start with."""
    return name and f"{name}-"
