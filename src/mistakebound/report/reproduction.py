"""A report's last section: what makes it again."""

import shlex
from collections.abc import Mapping, Sequence

from mistakebound.report.document import Block, Code, Heading, Paragraph
from mistakebound.report.text import listed

_COLUMNS = 88  # fit a line of the PDF


def reproduction(commands: Sequence[str], seeds: Sequence[int], versions: Mapping[str, str]) -> list[Block]:
    software = listed(f"{name} {version}" for name, version in versions.items())
    seeded = f"{'seed' if len(seeds) == 1 else 'seeds'} {listed(map(str, seeds))}"
    return [
        Heading("Reproducing this report"),
        Paragraph(f"Made with {seeded} by {software}."),
        *(Code(_folded(command)) for command in commands),
    ]


def _folded(command: str) -> str:
    """A shell command on lines that can be pasted from a page. A Python call stays as it is."""
    if not command.startswith("mistakebound "):
        return command
    phrases: list[str] = []
    for word in shlex.split(command):
        if word.startswith("--") or not phrases:
            phrases.append(shlex.quote(word))
        else:
            phrases[-1] += " " + shlex.quote(word)
    lines = phrases[:1]
    for phrase in phrases[1:]:
        if len(lines[-1]) + len(phrase) < _COLUMNS:
            lines[-1] += " " + phrase
        else:
            lines.append("  " + phrase)
    return " \\\n".join(lines)
