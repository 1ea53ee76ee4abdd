"""Whether the input of `train` is tagged sentences."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mistakebound.data.files import File
from mistakebound.data.formats import is_conll, looks_like_sentences
from mistakebound.data.inputs import paths_in
from mistakebound.data.options import ReadOptions
from mistakebound.errors import InputError
from mistakebound.tasks.tag import lists


def holds_sentences(data: Any, options: Mapping[str, Any]) -> bool:
    """By the options, the files' names or the first one's first lines. A pipe is not read."""
    if options.get("task"):
        return options["task"] == "tag"
    paths, format = paths_in(data), options.get("format")
    if is_conll(paths, format):
        return True
    if not (paths and Path(paths[0]).is_file() and format in (None, *lists.FORMATS)):
        return False
    file = File(paths[0], ReadOptions(encoding=options.get("encoding")).encoding)
    if file.is_workbook:
        return False
    with suppress(InputError):  # The reader of rows names the fault.
        if format := format or lists.format_of(file):
            return lists.ListsFile(file, format).is_tagged(options.get("target"))
        if looks_like_sentences(file):
            from mistakebound.tasks.tag.conll import ConllFile

            return ConllFile(file, None).is_tagged()
    return False
