"""Opens files of sentences, each by its format."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mistakebound.data.files import File
from mistakebound.data.formats import CONLL_FORMATS, is_conll
from mistakebound.data.inputs import paths_in
from mistakebound.data.options import ReadOptions
from mistakebound.errors import InputError
from mistakebound.tasks.tag import lists
from mistakebound.tasks.tag.conll import ConllFile
from mistakebound.tasks.tag.layout import TaggedFile

FORMATS = (*CONLL_FORMATS, *lists.FORMATS)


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
