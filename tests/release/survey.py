"""Lists what a program can rely on: names, signatures, attributes, flags and JSON keys.

It uses only the public interface, so the same code describes a release and the source under test.
"""

import dataclasses
import inspect
import io
import json
from contextlib import redirect_stdout, suppress
from pathlib import Path

import pandas as pd
import typer.main
from release import rows

import mistakebound
import mistakebound.theory
from mistakebound.cli import app, main

ESTIMATORS = ("AROW", "KernelPerceptron", "PassiveAggressive", "Perceptron", "VotedPerceptron", "Winnow")
# scikit-learn makes these, and changes them as it likes.
INHERITED = ("get_metadata_routing", "set_fit_request", "set_partial_fit_request", "set_score_request")


def signatures():
    """For each public function, class and method: `positional` and `keyword`, each name with its default."""
    found = {}
    for package in (mistakebound, mistakebound.theory):
        for name in package.__all__:
            thing = getattr(package, name)
            found[f"{package.__name__}.{name}"] = _signature(thing)
            for member in _public(thing) if inspect.isclass(thing) else ():
                if callable(method := getattr(thing, member, None)):
                    found[f"{package.__name__}.{name}.{member}"] = _signature(method)
    return found


def _public(thing):
    return [name for name in dir(thing) if not name.startswith("_") and name not in INHERITED]


def _signature(function):
    found = {"positional": {}, "keyword": {}}
    for name, each in inspect.signature(function).parameters.items():
        if name != "self" and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
            default = "a function" if callable(each.default) else repr(each.default)
            kind = "keyword" if each.kind == each.KEYWORD_ONLY else "positional"
            found[kind][name] = "required" if each.default is each.empty else default
    return found


def flags():
    """For each command, its flags and how each is given, and its arguments in order."""
    root = typer.main.get_command(app)
    return {name: _flags(command) for name, command in {"": root, **root.commands}.items()}


def _flags(command):
    found = []
    for place, each in enumerate(p for p in command.params if p.param_type_name == "argument"):
        found.append(f"argument {place}")
        if each.nargs == -1:
            found.append(f"argument {place} repeats")
        if not each.required:
            found.append(f"argument {place} is optional")
    for each in (p for p in command.params if p.param_type_name == "option"):
        for flag in each.opts + each.secondary_opts:
            found.append(flag if each.is_flag else f"{flag} VALUE")
            if each.multiple:
                found.append(f"{flag} repeats")
            if not each.required:
                found.append(f"{flag} is optional")
    return sorted(found)


def attributes():
    """The attributes that can be read on fitted estimators, models and results."""
    table = pd.DataFrame(rows.loans(60))
    X, y = table[["age", "income"]].fillna(0) / 1e5, table["outcome"]
    corners, xor = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    theory = mistakebound.theory
    model = mistakebound.train(table, learner="averaged")
    things = {name: getattr(mistakebound, name)().fit(X, y) for name in ESTIMATORS} | {
        "Model": model,
        "Model.estimator": model.estimator,
        "AutoClassifier": mistakebound.AutoClassifier().fit(X, y),
        "Tagger": mistakebound.Tagger().fit([["Ada", "left"]], [["B-PER", "O"]]),
        "separate": theory.separate(corners, xor),
        "separate_formula": theory.separate_formula("a ^ b"),
        "mistake_bound": theory.mistake_bound(corners, xor),
        "Halving": theory.Halving(4),
        "WeightedMajority": theory.WeightedMajority(4),
        "SquareLearner": theory.SquareLearner(8),
        "compare": mistakebound.compare(table, learners=["perceptron", "averaged"], epochs=2, cv_epochs=1),
        "curves": mistakebound.curves(table, learners=["perceptron", "averaged"], epochs=2, sizes=2),
    }
    return {name: sorted(set(_attributes(thing))) for name, thing in things.items()}


def _attributes(thing):
    for name in _public(thing):
        with suppress(AttributeError):
            value = getattr(thing, name)
            yield name
            if dataclasses.is_dataclass(thing) or name == "history_":
                yield from (f"{name}.{path}" for path in _paths(value))


def _paths(value):
    """Each way into nested results, without the places in lists."""
    if dataclasses.is_dataclass(value):
        yield from _attributes(value)
    elif isinstance(value, dict):
        for key, item in value.items():
            if isinstance(key, str):
                yield key
                yield from (f"{key}.{path}" for path in _paths(item))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _paths(item)


def json_keys():
    """The keys of all that the commands write as JSON. It writes files into the working folder."""
    rows.write_csv("loans.csv", rows.loans(80))
    Path("and.csv").write_text("a,b,y\n0,0,no\n0,1,no\n1,0,no\n1,1,yes\n")
    Path("xor.csv").write_text("a,b,y\n0,0,no\n0,1,yes\n1,0,yes\n1,1,no\n")
    Path("news.conll").write_text("Ada B-PER\nleft O\n\nWe O\nmet O\nAlan B-PER\n")
    run("train loans.csv --model loans.model --learner averaged --calibrate --dev loans.csv")
    run("train news.conll --model news.model")
    printing = ["evaluate loans.model loans.csv", "inspect loans.model", "separable a&b", "separable a^b"]
    printing += ["evaluate news.model news.conll", "inspect news.model", "stream loans.csv"]
    printing += [f"{command} {file}" for command in ("separable", "bound") for file in ("and.csv", "xor.csv")]
    found = {command: json.loads(run(f"{command} --json")) for command in printing}
    for command in ("compare loans.csv --cv-epochs 1", "curves loans.csv --sizes 2 --mistake-epochs 2"):
        run(f"{command} --learners perceptron,averaged --epochs 2 --out reports")
        found[command] = json.loads(Path("reports/results.json").read_text())
    return {command: sorted(set(_paths(result))) for command, result in found.items()}


def run(command):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as out:
        try:
            main(command.split())
        except SystemExit as stop:
            if stop.code:
                raise
    out.seek(0)
    return out.read()
