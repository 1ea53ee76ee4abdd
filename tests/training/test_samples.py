"""Real files, with no options but the target, through the commands."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import log_loss


def split(path, header_lines):
    lines = path.read_bytes().splitlines(keepends=True)
    header, rows = lines[:header_lines], lines[header_lines:]
    train, test = Path("train" + path.suffix), Path("test" + path.suffix)
    train.write_bytes(b"".join(header + [row for i, row in enumerate(rows) if i % 5]))
    test.write_bytes(b"".join(header + rows[::5]))
    return train, test


@pytest.mark.parametrize(
    ("name", "header_lines", "options", "floor"),
    [
        ("penguins.csv", 1, "--target species", 0.95),
        ("bank.csv", 1, "--target y", 0.89),
        ("amazon_cells_labelled.txt", 0, "", 0.75),
    ],
)
def test_tables_reach_their_accuracy(ok, samples_folder, name, header_lines, options, floor):
    train, test = split(samples_folder / name, header_lines)
    ok("train --no-auto", train, "--model m", options)
    result = json.loads(ok("evaluate m", test, "--json").out)
    assert result["accuracy"] >= floor
    assert result["examples"] == len(test.read_bytes().splitlines()) - header_lines
    assert len(ok("predict m", test).out.splitlines()) == result["examples"]


def test_a1a_reaches_its_accuracy(ok, samples_folder):
    ok("train --no-auto", samples_folder / "a1a", "--model m")
    assert json.loads(ok("evaluate m", samples_folder / "a1a.t", "--json").out)["accuracy"] >= 0.82


def test_trailing_spaces_do_no_harm(ok, samples_folder):
    text = (samples_folder / "heart_scale").read_text()
    Path("clean").write_text(text.replace(" \n", "\n"))
    ok("train --no-auto clean --model clean.model")
    ok("train --no-auto", samples_folder / "heart_scale", "--model m")
    assert ok("predict m clean --scores").out == ok("predict clean.model clean --scores").out


def test_the_suggested_class_weight_finds_the_rare_class(ok, samples_folder):
    train, test = split(samples_folder / "bank.csv", 1)
    recalls = []
    for options, suggested in (("", True), ("--class-weight balanced", False)):
        assert (
            "--class-weight balanced" in ok("train --no-auto", train, "--model m", options).err
        ) == suggested
        recalls.append(json.loads(ok("evaluate m", test, "--json").out)["classes"]["yes"]["recall"])
    assert recalls[0] < 0.5
    assert recalls[1] > 0.7


def test_inspect_names_hashed_words(ok, samples_folder):
    ok("train --no-auto", samples_folder / "amazon_cells_labelled.txt", "--model m")
    against, for_ = ok("inspect m").out.split("Strongest for ")[1:]
    assert "poor" in against
    assert "great" in for_


def test_calibration_beats_the_class_shares(ok, samples_folder):
    test = samples_folder / "a1a.t"
    ok("train --no-auto", samples_folder / "a1a", "--model m --calibrate")
    chances = np.loadtxt(ok("predict m", test, "--proba").out.splitlines(), delimiter=",")[:, 1:]
    truth = np.array([line.startswith("+1") for line in test.read_text().splitlines()])
    loss = log_loss(truth, chances)
    assert loss < 0.8 * log_loss(truth, np.full(len(truth), truth.mean()))
    assert json.loads(ok("evaluate m", test, "--json").out)["log_loss"] == pytest.approx(loss)
