"""Writes the files of a report. They replace those of the same command, and never a file of the user's."""

import json
import os
import re
from itertools import count
from pathlib import Path
from typing import Any

from mistakebound.experiments.results import json_form
from mistakebound.keywords import notices
from mistakebound.models.atomic import write_atomically

log = notices(__name__)

# What every such file of a report holds: its last section, or the figures' fonts and colour.
_MARKS = {
    ".json": (b'"versions": {\n', b'"mistakebound": "', b'"numba": "'),
    ".html": (b"Reproducing this report</h2>", b" by mistakebound "),
    ".pdf": (b"Reproducing this report)", b"Typst"),
    ".svg": (b"'DejaVu Sans', 'Verdana', 'Arial'", b"#1f2933"),
}


def write_json(result: Any, folder: Path) -> None:
    """The first file of a report."""
    content = json.dumps(json_form(result), indent=1).encode() + b"\n"
    _keep_other_report(folder, _command_of(content))
    write_file(folder / "results.json", content)


def _keep_other_report(folder: Path, command: str | None) -> None:
    """`compare` and `curves` have one default folder, and neither's report is a newer one of the other."""
    results, *pages = (_place_for(folder / name) for name in ("results.json", "report.html", "report.pdf"))
    earlier = _command_of(results.read_bytes()) if results.exists() else None
    if earlier in (None, command):
        return
    for path in filter(Path.exists, [results, *pages]):
        write_file(path.with_stem(f"{path.stem}-{earlier}"), path.read_bytes())
    (figures := folder / f"figures-{earlier}").mkdir(exist_ok=True)
    for path in filter(_is_of_a_report, sorted(folder.glob("figures/*.svg"))):
        write_file(figures / path.name, path.read_bytes())
    log.info("The earlier report in %s is kept, with -%s added to its files' names.", folder, earlier)


def _command_of(results: bytes) -> str | None:
    found = re.search(rb'^ "command": "(?:mistakebound.)?([a-z]+)', results, re.MULTILINE)
    return found[1].decode() if found else None


def write_file(path: Path, content: bytes) -> None:
    write_atomically(free := _place_for(path), [content])
    if free != path:
        log.warning("%s is not from mistakebound, so it is kept. The new one is %s.", path, free)


def _place_for(path: Path) -> Path:
    """`path` or, where the user has a file of that name, NAME-2, NAME-3 and so on."""
    free, numbers = path, count(2)
    while os.path.lexists(free) and not _is_of_a_report(free):
        free = path.with_stem(f"{path.stem}-{next(numbers)}")
    return free


def _is_of_a_report(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    content = path.read_bytes()
    return all(mark in content for mark in _MARKS[path.suffix])
