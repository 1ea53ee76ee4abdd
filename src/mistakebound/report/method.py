"""The section on the method: the update rules, the protocols and the design decisions."""

from collections.abc import Iterator

from mistakebound.experiments.results import CompareResult, CurvesResult, Settings
from mistakebound.report.document import Block, Heading, Items, Text
from mistakebound.report.measures import MEASURES
from mistakebound.report.parts import Part, Parts, merged
from mistakebound.report.rules import rule_blocks
from mistakebound.report.text import listed, quoted
from mistakebound.words import counted

_SCALINGS = {
    "none": "Features are not scaled.",
    "standard": (
        "Numbers are standardised and their outliers clipped, using the training rows alone. "
        "In sparse rows, a feature that is mostly 0 is scaled but not centred."
    ),
    "maxabs": "Each number is divided by its largest absolute value in the training rows, outliers aside.",
}


def method_blocks(parts: Parts) -> Iterator[Block]:
    yield Heading("Method")
    yield from rule_blocks(list(parts.values()))
    protocols = dict(map(_protocol, parts.values()))
    for title, steps in protocols.items():
        yield Heading(title, 2)
        yield Items(steps, numbered=True)
    yield Heading("Design decisions", 2)
    yield merged(parts, _decisions)


def _protocol(part: Part) -> tuple[str, list[Text]]:
    if isinstance(part, CompareResult):
        title, steps = "Protocol of the comparison", _compare_steps(part)
    else:
        title, steps = "Protocol of the learning curves", _curves_steps(part)
    if len(part.settings.seeds) > 1:
        steps.append(f"All of this is done with each of {len(part.settings.seeds)} seeds, on the same rows.")
    return title, steps


def _compare_steps(result: CompareResult) -> list[Text]:
    settings, measure = result.settings, MEASURES[result.settings.metric].name
    return [
        f"Every combination in a learner's grid is cross-validated on {settings.folds} folds "
        f"({settings.folds_source}) for {counted(settings.cv_epochs, 'epoch')}. "
        f"The one with the best mean {measure} is chosen.",
        f"With those parameters it trains on all training rows for {counted(settings.epochs, 'epoch')}, "
        f"and its dev {measure} is measured after each.",
        "The model of the best dev epoch, the earliest on a tie, is tested. The test rows decide nothing: "
        "learners are ranked on the dev rows.",
    ]


def _curves_steps(result: CurvesResult) -> list[Text]:
    settings, sizes = result.settings, next(iter(result.learners.values())).by_size.sizes
    measure = MEASURES[settings.metric].name
    samples = "nested stratified samples" if settings.shuffle else "the first ones, in file order"
    steps: list[Text] = []
    if settings.mistake_epochs:
        epochs = counted(settings.mistake_epochs, "epoch")
        steps.append(f"Each learner's mistakes are counted as it learns, in each of {epochs}.")
    return [
        *steps,
        f"Each learner's {measure} on the training and test rows is measured after each of "
        f"{counted(settings.epochs, 'epoch')}. "
        f"There are no dev rows, so learners are ranked on the last test {measure}, "
        "which can flatter the best.",
        f"It trains afresh for as many epochs on {counted(len(sizes), 'size')} of training set, "
        f"from {sizes[0]:,} to {sizes[-1]:,} rows ({samples}), and is tested each time.",
    ]


def _decisions(part: Part) -> dict[str, str]:
    settings, storage = part.settings, part.data.storage
    sparse = " (CSR, which holds only non-zero values)" if storage.startswith("sparse") else " arrays"
    decisions = {
        "Language": "Python, with the learning loop compiled to machine code by Numba.",
        "Vectors": f"Rows are stored as {storage}{sparse}, and weights as dense arrays.",
        "Scaling": _SCALINGS[settings.scale],
        "Start": _start(settings),
        "Order": "Rows are shuffled anew in each epoch."
        if settings.shuffle
        else "Rows come in file order in every epoch.",
    }
    if part.data.classes:
        decisions["Ties"] = (
            "A gap of 0 is a mistake. Of classes with equal scores, the one listed first is predicted."
        )
    else:
        decisions["Target"] = (
            "It is standardised for learning, using the training rows alone, and predictions are kept near "
            "the range of those rows. Every error is in the target's own units."
        )
    if any(learner.params.get("average") for learner in part.learners.values()):
        decisions["Averaging"] = (
            "The mean is over the weights after every row, updated or not, and costs time only at updates. "
            "It is used to predict, never to learn."
        )
    if settings.features:
        asked = (name if value is True else f"{name}: {value}" for name, value in settings.features.items())
        decisions["Features"] = f"Made from training rows only, with {', '.join(asked).replace('_', ' ')}."
    if settings.class_weight:
        decisions["Class weights"] = _class_weights(settings.class_weight)
    decisions["Noise"] = _noise(part)
    return decisions


def _start(settings: Settings) -> str:
    if not settings.init_scale:
        return "Weights start at 0."
    scale = f"{settings.init_scale:g}"
    return f"Weights start uniformly at random in (−{scale}, {scale}), where the learner allows it."


def _class_weights(weights: str | dict[str, float]) -> str:
    if isinstance(weights, dict):
        weights = listed(f"{weight:g} for {quoted(label)}" for label, weight in weights.items())
    else:
        weights = "inversely proportional to the size of its class"
    return (
        f"A row's weight is {weights}. It multiplies a perceptron's step; for Passive-Aggressive and AROW "
        "it multiplies the margin asked of the row, and any cap on the step."
    )


def _noise(part: Part) -> str:
    if not part.data.classes:
        intervals = "the studentised bootstrap's,"
    elif part.settings.metric == "accuracy":
        intervals = "Wilson's"
    else:
        intervals = "built from one for each class,"
    sentences = [f"Confidence intervals are {intervals} and cover the sampling of test rows."]
    if part.data.time:
        sentences.append("They allow for rows of one period to err alike, but not for later change.")
    if len(part.settings.seeds) > 1:
        sentences.append("The paired test also counts the spread between seeds.")
    else:
        sentences.append("Neither they nor the paired test cover the choice of seed.")
    return " ".join(sentences)
