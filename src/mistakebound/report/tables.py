"""The tables of results, which the terminal and the reports both show."""

from collections.abc import Mapping, Sequence

from mistakebound.experiments.results import CompareResult, CurvesResult, DataSummary
from mistakebound.report.colours import COLOURS
from mistakebound.report.document import Strong, Swatch, Table, Text
from mistakebound.report.measures import ACCURACY, MEASURES, settings_text
from mistakebound.report.parts import Part, outcomes
from mistakebound.report.text import answer, significant
from mistakebound.words import counted, shortened

MOST_CLASSES = 30  # that one table or figure shows
SPLITS = {"train": "Training", "dev": "Dev", "test": "Test"}


def results_tables(result: Part) -> list[Table]:
    if isinstance(result, CompareResult):
        return [scores_table(result), choices_table(result)]
    return [curves_table(result)]


def scores_table(result: CompareResult) -> Table:
    measure, baseline = MEASURES[result.settings.metric], result.baseline
    rows: list[dict[str, Text]] = []
    for name, learner in result.learners.items():
        row = {
            "Learner": _learner(name, result),
            "CV": measure.value(learner.cv_score),
            "Dev": measure.value(learner.dev_score),
            "Test": measure.value(learner.test_score),
            "95% interval": measure.span(*learner.test_score_interval),
        }
        if len(learner.runs) > 1:
            scores = [run.test_score for run in learner.runs]
            row["Test, by seed"] = measure.span(min(scores), max(scores))
        if measure != ACCURACY and learner.test_accuracy is not None:
            row["Test accuracy"] = ACCURACY.value(learner.test_accuracy)
        rows.append(row)
    rows.append(
        {
            "Learner": "baseline",
            "Dev": measure.value(baseline.dev_score or 0),
            "Test": measure.value(baseline.test_score),
            "Test accuracy": ACCURACY.value(baseline.test_accuracy or 0),
        }
    )
    caption = (
        f"Each learner's {measure.name} in cross-validation (CV) and on the dev and test rows{_mean(result)}."
    )
    return _table(rows, f"{caption} The baseline always answers {answer(baseline.label)}.")


def choices_table(result: CompareResult) -> Table:
    rows = [
        {
            "Learner": _learner(name, result),
            "Best parameters": settings_text(learner.best_params),
            "Best epoch": str(learner.best_epoch),
            "Updates to it": f"{learner.updates_to_best_epoch:,}",
            "All updates": f"{learner.updates:,}",
        }
        for name, learner in result.learners.items()
    ]
    caption = f"What was chosen, and the updates made in up to {counted(result.settings.epochs, 'epoch')}"
    if len(result.settings.seeds) > 1:
        caption += ": the seeds' commonest parameters, median epoch and mean updates"
    return _table(rows, caption + ".", "llrrr")


def grid_table(result: CompareResult) -> Table:
    measure, seeds = MEASURES[result.settings.metric], len(result.settings.seeds)
    rows: list[dict[str, Text]] = []
    for name, learner in result.learners.items():
        for position, point in enumerate(learner.grid):
            votes = sum(run.best_params == point.params for run in learner.runs)
            style = Strong if point.params == learner.best_params else str
            rows.append(
                {
                    "Learner": "" if position else _learner(name, result),
                    "Parameters": style(settings_text(point.params)),
                    "Mean": style(measure.value(point.cv_score)),
                    "Std. dev.": measure.value(point.cv_score_std),
                    "Lowest–highest": measure.span(min(point.fold_scores), max(point.fold_scores)),
                    "Chosen": "" if not votes else "yes" if seeds == 1 else f"{votes} of {seeds}",
                }
            )
    folds = f"{result.settings.folds} folds" + (f" of each of {seeds} seeds" if seeds > 1 else "")
    return _table(
        rows, f"The whole grid: cross-validation {measure.name} and its spread over the {folds}.", "llrrrr"
    )


def curves_table(result: CurvesResult) -> Table:
    settings, measure = result.settings, MEASURES[result.settings.metric]
    rows: list[dict[str, Text]] = []
    for name, learner in result.learners.items():
        row = {"Learner": _learner(name, result)}
        if learner.mistakes:
            row["First mistakes"] = f"{learner.mistakes[0]:,.0f}"
            row["Last mistakes"] = f"{learner.mistakes[-1]:,.0f}"
        row["Training"] = measure.value(learner.train_score[-1])
        row["Test"] = measure.value(learner.test_score[-1])
        row["95% interval"] = measure.span(*learner.final.test_score_interval)
        if len(learner.runs) > 1:
            scores = [run.test_score[-1] for run in learner.runs]
            row["Test, by seed"] = measure.span(min(scores), max(scores))
        rows.append(row)
    rows.append({"Learner": "baseline", "Test": measure.value(result.baseline.test_score)})
    shown = measure.title
    if settings.mistake_epochs:
        shown = f"Mistakes in epochs 1 and {settings.mistake_epochs}, and {measure.name}"
    caption = (
        f"{shown} after {counted(settings.epochs, 'epoch')}{_mean(result)}. "
        f"The baseline always answers {answer(result.baseline.label)}."
    )
    return _table(rows, caption)


def classes_table(data: DataSummary, caption: str) -> Table:
    """Each class's rows in each split. Where there are too many classes, the rarest share a line."""
    classes = range(len(data.classes))
    groups = [(shortened(data.classes[k], 80), [k]) for k in classes]
    if len(classes) > MOST_CLASSES:
        order = sorted(classes, key=lambda k: -data.splits["train"].class_counts[k])
        rare = order[MOST_CLASSES - 1 :]
        groups = [
            *(groups[k] for k in sorted(order[: MOST_CLASSES - 1])),
            (f"{len(rare):,} other classes", rare),
        ]
    header, rows, total = ["Class"], [[name] for name, _ in groups], [Strong("All")]
    for key, split in data.splits.items():
        header += [f"{SPLITS[key]} rows", "Share"]
        total += [Strong(f"{split.examples:,}"), Strong("")]
        for row, (_, members) in zip(rows, groups, strict=True):
            count = sum(split.class_counts[k] for k in members)
            row += [f"{count:,}", f"{count / split.examples:.1%}"]
    return Table(header, [*rows, total], caption)


def distribution_table(data: DataSummary, caption: str) -> Table:
    rows: list[dict[str, Text]] = [
        {
            "Rows": SPLITS[key],
            "Count": f"{split.examples:,}",
            "Mean": significant(values.mean),
            "Std. dev.": significant(values.std),
            "Lowest": significant(values.lowest),
            "Median": significant(values.median),
            "Highest": significant(values.highest),
        }
        for key, split in data.splits.items()
        if (values := split.distribution)
    ]
    return _table(rows, caption)


def errors_table(result: Part, note: str) -> Table:
    rows = [
        {
            "Learner": _learner(name, result),
            "RMSE": significant(errors.rmse),
            "MAE": significant(errors.mae),
            "R²": MEASURES["r2"].value(errors.r2),
            "Median error": significant(errors.median),
            "Largest error": significant(errors.worst),
        }
        for name, outcome in outcomes(result).items()
        if (errors := outcome.errors)
    ]
    return _table(rows, f"The size of each learner's errors on the test rows.{note}")


def _table(rows: Sequence[Mapping[str, Text]], caption: str, align: str = "") -> Table:
    """The first row names the columns."""
    return Table(list(rows[0]), [[row.get(column, "") for column in rows[0]] for row in rows], caption, align)


def _learner(name: str, result: Part) -> Text:
    return Swatch(COLOURS[name]), Strong(name) if name == result.finding.best else name


def _mean(result: Part) -> str:
    seeds = len(result.settings.seeds)
    return f", as means of {seeds} seeds" if seeds > 1 else ""
