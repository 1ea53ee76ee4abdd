"""What `train`, `evaluate` and `inspect` print."""

from itertools import zip_longest
from typing import Any

from mistakebound.models.file import Trained
from mistakebound.models.model import Model
from mistakebound.report.console import print_line, print_table
from mistakebound.report.text import counted, shortened

MOST_CLASSES = 30  # in a confusion matrix
MOST_EPOCHS = 20
MOST_ERRORS = 5


def print_trained(model: Trained, path: object) -> None:
    if isinstance(model, Model):
        kind = model.training["settings"]["learner"] + ", calibrated" * (model.calibration is not None)
        classes = counted(len(model.classes), "class", "classes")
        features, epochs = model.n_features, model.learner.epochs
    else:
        kind, classes = f"{model.learner} tagger", counted(len(model.classes_), "tag")
        features, epochs = model._fitted().index.size, model._fitted().epochs
    facts = kind, classes, counted(features, "feature"), counted(epochs, "epoch")
    print_line(f"Saved {path}: {', '.join(facts)}.")


def _print_tagging(result: dict[str, Any]) -> None:
    sizes = f"{counted(result['tokens'], 'token')} in {counted(result['sentences'], 'sentence')}"
    print_line(f"Accuracy  {result['accuracy']:.4f} on {sizes}", bold=True)
    if result["types"]:
        print_line(
            "Span F1   {f1:.4f}, with precision {precision:.4f} and recall {recall:.4f}".format(**result),
            bold=True,
        )
    print_line()
    rows = (
        (name, f"{each['support']:,}", *(f"{each[key]:.4f}" for key in ("precision", "recall", "f1")))
        for name, each in (result["types"] or result["tags"]).items()
    )
    print_table(
        (*(("Type", "Spans") if result["types"] else ("Tag", "Tokens")), "Precision", "Recall", "F1"), rows
    )


def print_evaluation(result: dict[str, Any]) -> None:
    if "tokens" in result:
        return _print_tagging(result)
    print_line(f"Accuracy  {result['accuracy']:.4f} on {counted(result['examples'], 'row')}", bold=True)
    print_line(f"Baseline  {result['baseline']:.4f} by always giving the commonest label")
    for key, title in (("auc", "AUC"), ("log_loss", "Log loss"), ("threshold", "Threshold")):
        if result[key] is not None:
            print_line(f"{title:10}{result[key]:.4f}")
    print_line()
    classes = result["classes"]
    rows = [
        (
            name,
            f"{each['examples']:,}",
            f"{each['precision']:.4f}",
            f"{each['recall']:.4f}" if each["examples"] else "-",
        )
        for name, each in classes.items()
    ]
    rows += [(f"{name} (never seen)", f"{n:,}", "", "") for name, n in result["unseen_labels"].items()]
    print_table(("Class", "Rows", "Precision", "Recall"), rows)
    _print_confusion(result)
    _print_worst_errors(result["worst_errors"])
    if best := result["best_thresholds"]:
        rows_by_metric = (
            (f"f1 of {each['class']}" if name == "f1" else name, each["threshold"], f"{each['score']:.4f}")
            for name, each in best.items()
        )
        title = f"Best thresholds on the probability of {list(classes)[1]}, for these rows"
        print_table(("Metric", "Threshold", "Score"), rows_by_metric, title=title)
        print_line("Try one with --threshold P, and keep it by adding --save.")


def _print_worst_errors(errors: list[dict[str, Any]]) -> None:
    titles = {
        "row": "Row",
        "id": "ID",
        "label": "True",
        "predicted": "Predicted",
        "lead": "By",
        "text": "Text",
    }
    if errors:
        keys = [key for key in titles if errors[0][key] is not None]
        shown = (
            e | {"lead": f"{e['lead']:.4g}", "text": shortened(e["text"] or "", 70)}
            for e in errors[:MOST_ERRORS]
        )
        align = "".join("r" if key in ("row", "lead") else "l" for key in keys)
        rows = ([error[key] for key in keys] for error in shown)
        print_table([titles[key] for key in keys], rows, title="Worst errors", align=align)


def _print_confusion(result: dict[str, Any]) -> None:
    classes = result["classes"]
    if len(classes) > 2 and result["most_confused"]:
        pairs = (
            (pair["label"], pair["predicted"], f"{pair['examples']:,}") for pair in result["most_confused"]
        )
        print_table(("True", "Predicted", "Rows"), pairs, title="Most confused", align="llr")
    if len(classes) > MOST_CLASSES:
        print_line("The confusion matrix is too large to print. Add --json to get it.")
        print_line()
        return
    print_table(
        ("True \\ predicted", *(shortened(name, 14) for name in classes)),
        ((name, *(f"{n:,}" for n in row)) for name, row in zip(classes, result["confusion"], strict=True)),
        title="Confusion matrix",
    )


def print_inspection(result: dict[str, Any]) -> None:
    if not result["finished"]:
        print_line("This is a checkpoint: its training has not finished.", bold=True)
    settings = dict(result["settings"])
    facts = {"learner": settings.pop("learner")} | settings.pop("params") | settings
    if result.get("positive"):
        facts["positive"] = ", ".join(result["positive"])
    facts |= {"classes": len(result["classes"]), "features": f"{result['features']:,}"}
    print_table(("Setting", "Value"), ((name, _shown(value)) for name, value in facts.items()), align="ll")
    print_table(("Column", "Read as"), result["columns"].items(), align="ll")
    _print_history(result["history"])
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


def _print_history(history: dict[str, list]) -> None:
    titles = {
        "mistakes": "Mistakes",
        "updates": "Updates",
        "val_accuracy": "Dev accuracy",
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
