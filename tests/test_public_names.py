"""Whatever is public must keep working, so the reference lists it all and nothing joins it by accident."""

import re
from pathlib import Path

import pytest

import mistakebound
import mistakebound.theory

REFERENCE = (Path(__file__).parents[1] / "docs/reference/commands.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("package", [mistakebound, mistakebound.theory], ids=lambda package: package.__name__)
def test_the_reference_lists_every_name(package):
    table = REFERENCE.split(f"`from {package.__name__} import`")[1].split("\n\n")[0]
    assert set(package.__all__) <= set(re.findall(r"`(\w+)`", table))
    assert all(getattr(package, name).__doc__ for name in package.__all__)
