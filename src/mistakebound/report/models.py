"""What `train`, `evaluate` and `inspect` print."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

from mistakebound.report.console import print_line, print_table
from mistakebound.tasks.output import Line, Shown
from mistakebound.tasks.registry import task_named
from mistakebound.tasks.structured import Commands
from mistakebound.words import counted, figure

MOST_EPOCHS = 20
MOST_COLUMNS = 20
BAR = 30  # characters for a share of 1


def print_shown(shown: Iterable[Shown]) -> None:
    for each in shown:
        if isinstance(each, Line):
            print_line(each.text, bold=each.bold)
        else:
            print_table(each.header, each.rows, title=each.title, align=each.align)


def print_trained(model: Commands, path: object) -> None:
    print_shown([Line(f"Saved {path}: {model.make_up()}."), *model.findings()])


def print_evaluation(result: dict[str, Any]) -> None:
    print_shown(task_named(result["task"]).shown_evaluation(result))


def print_inspection(result: dict[str, Any]) -> None:
    if not result["finished"]:
        print_line("This is a checkpoint: its training has not finished.", bold=True)
    if importance := result.get("importance"):
        shares = list(importance.items())[:MOST_COLUMNS]
        bars = [(name, f"{share:.1%}", "#" * round(BAR * share)) for name, share in shares]
        print_table(("Column", "Importance", ""), bars, align="lrl")
    settings = dict(result["settings"])
    facts = {"learner": settings.pop("learner")} | settings.pop("params") | settings
    if result.get("positive"):
        facts["positive"] = ", ".join(result["positive"])
    if "classes" in result:
        facts["classes"] = len(result["classes"])
    facts["features"] = f"{result['features']:,}"
    print_table(("Setting", "Value"), ((name, _shown(value)) for name, value in facts.items()), align="ll")
    print_table(("Column", "Read as"), result["columns"].items(), align="ll")
    if search := result.get("search"):
        title = f"Trials, by {search['metric']} on {counted(search['rows'], search['held_out'] + ' row')}"
        trials = [(figure(trial["score"]), trial["options"]) for trial in search["trials"]]
        print_table(("Score", "Options"), trials, title=title, align="rl")
    _print_history(result["history"], result.get("dev_score", "accuracy"))
    if result["strongest"] is None:
        print_line("This learner has no single weight for each feature.")
    for name, features in (result["strongest"] or {}).items():
        if features:
            rows = ((each["feature"], f"{each['weight']:.4g}") for each in features)
            print_table(("Feature", "Weight"), rows, title=f"Strongest for {name}")


def _shown(value: Any) -> str:
    """A setting as it is typed on the command line."""
    if isinstance(value, dict):
        return ",".join(f"{name}={each}" for name, each in value.items())
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _print_history(history: dict[str, list], dev_score: str) -> None:
    titles = {
        "mistakes": "Mistakes",
        "updates": "Updates",
        "val_accuracy": f"Dev {dev_score}",
        "val_f1": "Dev F1",
    }
    shown = [name for name in titles if any(value is not None for value in history.get(name, ()))]
    header, rows = ["Epoch", *map(titles.get, shown)], []
    for epoch, values in enumerate(zip_longest(*map(history.__getitem__, shown)), 1):
        forms = (".4f" if name.startswith("val_") else "," for name in shown)
        rows.append(
            [str(epoch), *("" if v is None else format(v, f) for v, f in zip(values, forms, strict=True))]
        )
    if len(rows) > MOST_EPOCHS:
        rows[MOST_EPOCHS // 2 : -MOST_EPOCHS // 2] = [["…"] * len(header)]
    if rows:
        print_table(header, rows, align="r" * len(header))
