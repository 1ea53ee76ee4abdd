"""Messages are written with the command line's flags. For a Python caller, they name its keywords instead."""

import logging
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# The flags whose keyword does not follow from their name. A switch has one for False and one for True.
SWITCHES: dict[str, tuple[str, str | None]] = {
    "shuffle": ("--no-shuffle", None),
    "fit_intercept": ("--no-intercept", None),
    "header": ("--no-header", "--header"),
    "day_first": ("--month-first", "--day-first"),
}
PAIRS = {"grid": "--grid", "params": "--param", "kinds": "--kind"}  # The flag comes once for each pair.

_KEYWORDS = {flag: keyword for keyword, flag in PAIRS.items()} | {
    "--from": "from_",
    "--no-auto": "auto=False",
    "--keep-average": "keep_average=True",
    **{f"--{name}": f"{name}=True" for name in ("auto", "calibrate", "resume")},
    **{
        flag: f"{keyword}={bool(value)}"
        for keyword, flags in SWITCHES.items()
        for value, flag in enumerate(flags)
        if flag
    },
}
_QUOTED = r"""(?:'[^'\n]*'|"[^"\n]*")+"""
_FLAG_OR_QUOTE = re.compile(
    rf"""
    (?<!\w) {_QUOTED} (?!\w)
    | (?<![^\s(]) (?P<flag> --[a-z]+ (?:-[a-z]+)* ) (?! [\w/-] | \)?[./]\w )  # not within a file's name
      (?: [ ] (?P<value>  # What is a flag's value, and not the next word of the sentence:
          (?:{_QUOTED}|\S+) = \w+ (?:\.\d+)?
        | {_QUOTED}
        | [.,] (?=\s|$)
        | (?: \d+(?:\.\d+)? | [A-Z]+(?::\w+)? ) \b
        | (?: classify|regress|multilabel|tag|csv|conll|cp1252|balanced(?:-accuracy)?|standard|f1 ) \b
        | (?<=--drop[ ]) [^\s,]*[^\s,.] (?=[,.]|$)
        | (?<=--learner[ ]) [a-z-]+ (?=[ ]is[ ]for)
      ))?
    """,
    re.VERBOSE,
)

_commands_running: list[None] = []  # One item for each, as a command may run another.


@contextmanager
def naming_flags() -> Iterator[None]:
    """Within this, messages stay as they are written, on every thread."""
    _commands_running.append(None)
    try:
        yield
    finally:
        _commands_running.pop()


def for_caller(message: str) -> str:
    """Quoted text is the user's own, and stays as it is.

    >>> for_caller("'--x' is no number. Give --kind 'unit price'=category, or name another with --target.")
    "'--x' is no number. Give `kinds={'unit price': 'category'}`, or name another with `target`."
    """
    return message if _commands_running else _FLAG_OR_QUOTE.sub(_as_keyword, message)


def _as_keyword(match: re.Match[str]) -> str:
    flag, value = match.groups()
    if flag is None:
        return match[0]
    keyword = _KEYWORDS.get(flag) or flag.removeprefix("--").replace("-", "_")
    if value is None or "=" in keyword:
        return f"`{keyword}`{match[0].removeprefix(flag)}"
    if re.fullmatch(r"[A-Z]+|\d[\d.]*", value) and flag != "--drop":  # A placeholder or a number
        return f"`{keyword}={value}`"
    with suppress(ValueError):  # A lone quote is part of a name.
        value = " ".join(shlex.split(value))
    name, _, setting = value.rpartition("=")
    if keyword in PAIRS and name:
        return f"`{keyword}={{{name!r}: {setting!r}}}`"
    return f"`{keyword}={value!r}`"


def notices(module: str) -> logging.Logger:
    """A module's logger, whose messages are `for_caller`."""
    logger = logging.getLogger(module)
    logger.addFilter(_reword)
    return logger


def _reword(record: logging.LogRecord) -> bool:
    if "--" in (message := record.getMessage()):
        record.msg, record.args = for_caller(message), ()
    return True
