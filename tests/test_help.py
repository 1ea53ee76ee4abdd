import re
import shlex

import pytest
from typer.main import get_command

from mistakebound.cli import app
from mistakebound.cli.help import SECTIONS, USUAL

COMMANDS = get_command(app).commands


def flags_of(name):
    return {
        flag
        for each in COMMANDS[name].params
        for flag in (*each.opts, *each.secondary_opts)
        if flag[0] == "-"
    }


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_every_flag_plainly_and_examples_that_use_its_flags(cli, name):
    text, examples = cli(name, "--help").out.split("Examples:")
    assert flags_of(name) <= set(re.findall(r"--[\w-]+", text))
    assert not re.search(r"[<{]\w|None", text)
    words = shlex.split(examples)
    assert words[:2] == ["mistakebound", name]
    assert {word for word in words if word.startswith("--")} <= flags_of(name)


def test_the_sections_name_only_flags_that_exist():
    assert set(" ".join(SECTIONS.values()).split()) <= set().union(*map(flags_of, COMMANDS))


@pytest.mark.parametrize("name", USUAL)
def test_the_usual_flags_come_first_and_no_flag_comes_twice(cli, name):
    listed = re.findall(r"^  (--[\w-]+)", cli(name, "--help").out, re.MULTILINE)
    usual = USUAL[name].split()
    assert listed[: len(usual)] == usual
    assert len(listed) == len(set(listed))
