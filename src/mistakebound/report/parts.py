"""A report has one part, or one for each task or protocol of a study."""

from collections.abc import Callable, Mapping

from mistakebound.experiments.results import CompareResult, CurvesResult, Outcome, StudyResult
from mistakebound.report.document import Definitions

Part = CompareResult | CurvesResult
Parts = Mapping[str, Part]  # by name, which is empty for a lone part

_TITLES = {"compare": "comparison", "curves": "learning curves"}


def parts_of(result: Part | StudyResult) -> Parts:
    parts = result.parts if isinstance(result, StudyResult) else {"": result}
    return parts if len(parts) > 1 else {"": next(iter(parts.values()))}


def part_title(name: str) -> str:
    return _TITLES.get(name, name)


def merged(parts: Parts, facts_of: Callable[[Part], dict[str, str]]) -> Definitions:
    """The parts' facts by topic: once where they agree, and otherwise for each by name."""
    facts = {part_title(name): facts_of(part) for name, part in parts.items()}
    entries = []
    for topic in dict.fromkeys(topic for own in facts.values() for topic in own):
        said = {title: own[topic] for title, own in facts.items() if topic in own}
        if len(set(said.values())) == 1:
            entries.append((topic, said.popitem()[1]))
        else:
            entries += [(f"{topic}, {title}", fact) for title, fact in said.items()]
    return Definitions(entries)


def outcomes(part: Part) -> dict[str, Outcome]:
    if isinstance(part, CompareResult):
        return dict(part.learners)
    return {name: learner.final for name, learner in part.learners.items()}


def deciding_scores(part: Part) -> dict[str, float]:
    """The scores on which the best learner was chosen."""
    if isinstance(part, CompareResult):
        return {name: learner.dev_score for name, learner in part.learners.items()}
    return {name: learner.final.test_score for name, learner in part.learners.items()}
