"""What `predict`, `evaluate` and `inspect` do with a tagger."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from mistakebound.data.files import File
from mistakebound.data.formats import CONLL_FORMATS, is_conll, looks_like_sentences
from mistakebound.data.inputs import paths_in
from mistakebound.data.options import ReadOptions
from mistakebound.errors import InputError, listed
from mistakebound.learners.learner import seed_of
from mistakebound.progress import Progress
from mistakebound.tagging import lists
from mistakebound.tagging.conll import ConllFile
from mistakebound.tagging.features import built_in_features
from mistakebound.tagging.layout import Page, TaggedFile
from mistakebound.tagging.model import TaggerModel, labelled, own_parameters

log = logging.getLogger(__name__)
FORMATS = (*CONLL_FORMATS, *lists.FORMATS)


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


def files_of(data: Any, reading: Mapping[str, Any], formats: Sequence[str] = FORMATS) -> Iterator[TaggedFile]:
    if not (paths := paths_in(data)):
        raise InputError("Name files of tagged sentences here, or give Tagger.fit the sentences.")
    if (format := reading.get("format")) not in (None, *formats):
        raise InputError(f"For a tagger, --format takes {' or '.join(formats)}, not {format!r}.")
    encoding, prompt = ReadOptions(encoding=reading.get("encoding")).encoding, int(format == "text")
    return (_opened(File(path, encoding, prompt), format) for path in paths)


def _opened(file: File, format: str | None) -> ConllFile | lists.ListsFile:
    if format is None and not is_conll([file.name], None):
        format = lists.format_of(file)
    return lists.ListsFile(file, format) if format in lists.FORMATS else ConllFile(file, format)


def holds_sentences(data: Any, reading: Mapping[str, Any]) -> bool:
    """Whether input is for a tagger, by the options, its names or its first lines. A pipe is not read."""
    paths, format, task = paths_in(data), reading.get("format"), reading.get("task")
    if task or format in CONLL_FORMATS:
        return task == "tag" or not task
    if is_conll(paths, format):
        return True
    if not (paths and Path(paths[0]).is_file() and format in (None, *lists.FORMATS)):
        return False
    file = File(paths[0], ReadOptions(encoding=reading.get("encoding")).encoding)
    with suppress(InputError):  # The reader of rows names the fault.
        if format := format or lists.format_of(file):
            return lists.ListsFile(file, format).is_tagged(reading.get("target"))
        return looks_like_sentences(file) and ConllFile(file, None).is_tagged()
    return False


def n_columns(tagger: TaggerModel) -> int:
    if not tagger._fitted().n_columns:
        raise InputError("This tagger learnt from dicts of features, so it works in Python only.")
    return tagger._fitted().n_columns


def tagged_pages(tagger: TaggerModel, data: Any, reading: Mapping[str, Any]) -> Iterator[Page]:
    """Of files that hold the true tags."""
    for file in files_of(data, reading):
        yield from file.pages(file.to_score(tagger._layout, n_columns(tagger), reading.get("target")))


def predicted_text(tagger: TaggerModel, data: Any, options: Mapping[str, Any]) -> Iterator[bytes]:
    """The input, with the tags filled in."""
    refuse_others(options, ("format", "encoding"), ReadOptions)
    for file in files_of(data, options, (*FORMATS, "text")):
        for page in file.pages(file.to_tag(tagger._layout, n_columns(tagger), tagger._fitted().tags)):
            yield page.with_tags(tagger._tagged(built_in_features(page.sentences())))


def evaluation(
    tagger: TaggerModel, data: Any, y: Any, progress: Progress, reading: Mapping[str, Any]
) -> dict[str, Any]:
    def batches() -> Iterator[Any]:
        done = 0
        for page in tagged_pages(tagger, data, reading):
            yield built_in_features(page.sentences()), page.tags()
            progress("Evaluating", done := done + len(page.content), None)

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
