"""What `predict`, `evaluate` and `inspect` do with a tagger."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

from mistakebound.data.files import File
from mistakebound.data.formats import CONLL_FORMATS
from mistakebound.data.inputs import paths_in
from mistakebound.data.options import ReadOptions
from mistakebound.errors import InputError, listed
from mistakebound.learners.learner import seed_of
from mistakebound.progress import Progress
from mistakebound.tagging.conll import Head, Page, pages
from mistakebound.tagging.features import built_in_features
from mistakebound.tagging.model import TaggerModel, labelled, own_parameters

log = logging.getLogger(__name__)


def refuse_others(given: Mapping[str, Any], supported: Sequence[str], *declared: Any) -> None:
    """Name any option that was `given` though a tagger has no use for it."""
    known = {field.name: field for each in declared for field in fields(each)}
    for name, value in given.items():
        usual, flag = (
            (known[name].default, known[name].metadata["flag"].names) if name in known else (False, "")
        )
        if name not in supported and value is not None and value is not usual:
            flag = flag or (name if name in ("y", "sample_weight") else "--" + name.replace("_", "-"))
            raise InputError(f"A tagger does not support {flag}.")


def heads_of(data: Any, reading: Mapping[str, Any], formats: Sequence[str] = CONLL_FORMATS) -> Iterator[Head]:
    if not (paths := paths_in(data)):
        raise InputError("Name CoNLL files here, or give Tagger.fit the sentences.")
    if (format := reading.get("format")) not in (None, *formats):
        raise InputError(f"For a tagger, --format takes {' or '.join(formats)}, not {format!r}.")
    encoding, prompt = ReadOptions(encoding=reading.get("encoding")).encoding, int(format == "text")
    return (Head(File(path, encoding, prompt), format) for path in paths)


def n_columns(tagger: TaggerModel) -> int:
    if not tagger._fitted().n_columns:
        raise InputError("This tagger learnt from dicts of features, so it works in Python only.")
    return tagger._fitted().n_columns


def tagged_pages(tagger: TaggerModel, data: Any, reading: Mapping[str, Any]) -> Iterator[Page]:
    """Of files that hold the true tags."""
    for head in heads_of(data, reading):
        yield from pages(head.file, head.to_score(tagger._layout, n_columns(tagger), reading.get("target")))


def predicted_text(tagger: TaggerModel, data: Any, options: Mapping[str, Any]) -> Iterator[bytes]:
    """The input, with the tags filled in."""
    refuse_others(options, ("format", "encoding"), ReadOptions)
    for head in heads_of(data, options, (*CONLL_FORMATS, "text")):
        for page in pages(head.file, head.to_tag(tagger._layout, n_columns(tagger), tagger._fitted().tags)):
            yield page.with_tags(tagger._tagged(built_in_features(page.sentences())))


def evaluation(
    tagger: TaggerModel, data: Any, y: Any, progress: Progress, reading: Mapping[str, Any]
) -> dict[str, Any]:
    def batches() -> Iterator[Any]:
        done = 0
        for page in tagged_pages(tagger, data, reading):
            yield built_in_features(page.sentences()), page.tags()
            progress("Evaluating", done := done + len(page.text), None)

    refuse_others(reading, ("target", "format", "encoding") if y is None else (), ReadOptions)
    result = tagger._scores(batches() if y is None else [labelled(data, y)])
    check_tags(tagger, [tag for tag, each in result["tags"].items() if each["support"]])
    return result


def check_tags(tagger: TaggerModel, tags: Sequence[str]) -> None:
    unseen = sorted(set(tags) - set(map(str, tagger._fitted().tags)))
    if len(unseen) == len(tags):
        raise InputError(f"The tagger knows none of the tags {listed(tags, 3)}. Check --target.")
    if unseen:
        log.warning("The tagger never saw %s, so those tokens count as wrong.", listed(unseen))


def settings_of(tagger: TaggerModel) -> dict[str, Any]:
    """As `train` takes them."""
    params, cost = tagger._settings()
    schedule = {"epochs": tagger.max_iter, "seed": seed_of(params), "shuffle": tagger.shuffle}
    return {"learner": tagger.learner, "params": own_parameters(params) | {"cost": cost}} | schedule


def inspection(tagger: TaggerModel, top: int) -> dict[str, Any]:
    chain, settings = tagger._fitted(), settings_of(tagger)
    params = {name: "inf" if value == math.inf else value for name, value in settings["params"].items()}
    tags = list(map(str, chain.tags))
    return {
        "settings": settings | {"params": params},
        "finished": tagger.is_finished,
        "classes": tags,
        "features": chain.index.size,
        "columns": tagger._layout.roles() if tagger._layout else {},
        "history": {name: list(values) for name, values in chain.history.items()},
        "strongest": {
            tag: [{"feature": name, "weight": weight} for name, weight in features]
            for tag, features in zip(tags, chain.strongest(top), strict=True)
        },
    }
