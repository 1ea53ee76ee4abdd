"""The studies give the known results, and are only presets of the commands that they print."""

import gzip
import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pypdf import PdfReader

from mistakebound.data import named
from mistakebound.experiments import studies


def results(folder):
    return json.loads((Path(folder) / "results.json").read_text())


def study(cli, name, data, out):
    """A study's results, once its PDF has proved short enough to hand in."""
    outcome = cli("study", name, "--data", data, "--out", out)
    assert outcome.status == 0, outcome.err
    assert len(PdfReader(out / name / "report.pdf").pages) <= 10
    return results(out / name)


def test_phishing_lies_in_the_range_of_30_reference_seeds(cli, phishing_folder, expected_folder, tmp_path):
    expected = json.loads((expected_folder / "phishing.json").read_text())
    found = study(cli, "phishing", phishing_folder, tmp_path)
    for key, value in expected["baseline"].items():
        assert found["baseline"][key] == pytest.approx(value, abs=1e-6)
    assert list(found["learners"]) == list(expected["learners"])
    for name, ranges in expected["learners"].items():
        for key, (lowest, highest) in ranges.items():
            slack = 0.03 * lowest if key == "updates" else 0.01  # Ours is not one of those seeds.
            assert lowest - slack <= found["learners"][name][key] <= highest + slack, (name, key)


def test_fashion_mnist_equals_a_plain_numpy_loop(cli, fashion_folder, expected_folder, tmp_path):
    expected = json.loads((expected_folder / "fashion-mnist.json").read_text())
    found = study(cli, "fashion-mnist", fashion_folder, tmp_path)
    assert list(found) == list(expected)
    for task in expected:
        for name, curves in expected[task]["learners"].items():
            learner = found[task]["learners"][name]
            learns_like = "perceptron" if name == "averaged" else name
            assert learner["mistakes"] == expected[task]["learners"][learns_like]["mistakes"]
            for key in ("train_accuracy", "test_accuracy"):
                assert learner[key] == pytest.approx(curves[key], abs=1e-6), (task, name, key)
        by_size, known = (each[task]["learners"]["perceptron"]["by_size"] for each in (found, expected))
        assert by_size["sizes"] == list(range(5000, 60001, 5000))
        assert by_size["test_accuracy"][::11] == known["test_accuracy"]
    assert found["ten-class"]["data"]["classes"][9] == "Ankle boot"
    assert found["even-odd"]["data"]["storage"] == "dense uint8"


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    """No study's data is anywhere, and the theory study only leaves its folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MISTAKEBOUND_DATA", raising=False)
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    for name, listing in named.DATASETS.items():
        monkeypatch.setitem(named.DATASETS, name, replace(listing, system_folder=None))
    monkeypatch.setattr(named, "download", lambda *arguments: pytest.fail("Nobody asked for a download."))
    monkeypatch.setattr("mistakebound.cli.experiments._study_theory", lambda out, _: out.mkdir(parents=True))


@pytest.fixture
def miniatures(tmp_path, files):
    """A folder with a few made-up rows under the names of each study's files."""
    folder, rng = tmp_path / "my data", np.random.default_rng(0)
    folder.mkdir()
    for name in ("train", "dev", "test"):
        (files / name).rename(folder / f"phishing.{name}")
    (files / "folds").rename(folder / "CVSplits")
    for name in ("train", "t10k"):
        images, labels = rng.integers(256, size=(60, 3, 3)), np.arange(60) % 10
        (folder / f"{name}-images-idx3-ubyte.gz").write_bytes(gzip.compress(studies.idx_bytes(images)))
        (folder / f"{name}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(studies.idx_bytes(labels)))
    return folder


@pytest.mark.usefixtures("bare_machine", "without_reports")
@pytest.mark.parametrize(
    ("name", "parts"),
    [("phishing", []), ("fashion-mnist", ["even-odd", "ten-class"]), ("digits", ["compare", "curves"])],
)
def test_the_printed_commands_reproduce_a_study(cli, miniatures, name, parts):
    printed = cli("study", name, "--data", miniatures, "--seed", 4, "--repeats", 2).out.splitlines()
    commands = [line for line in printed if line.startswith("mistakebound ")]
    found = results(f"reports/{name}")
    for command, part in zip(commands, [found[part] for part in parts] or [found], strict=True):
        assert cli(*shlex.split(command)[1:], "--out", "again").status == 0
        assert part["settings"]["seeds"] == [4, 5]
        for key in ("learners", "settings", "finding", "command"):
            assert results("again")[key] == part[key]


@pytest.mark.usefixtures("bare_machine")
def test_study_runs_what_it_can_and_says_how_to_get_the_rest(cli):
    outcome = cli("study")
    assert outcome.status == 0
    assert sorted(path.name for path in Path("reports").iterdir()) == ["digits", "theory"]
    assert all(f"mistakebound study {name} --download" in outcome.err for name in named.DATASETS)
    digits = results("reports/digits")
    assert digits["compare"]["learners"]["averaged"]["test_accuracy"] > 0.9
    assert digits["compare"]["data"]["splits"]["test"] == digits["curves"]["data"]["splits"]["test"]
    assert len(PdfReader("reports/digits/report.pdf").pages) <= 10


@pytest.mark.usefixtures("bare_machine", "without_reports")
@pytest.mark.parametrize(
    ("flags", "answer", "runs"),
    [([], None, False), ([], False, False), ([], True, True), (["--download"], None, True)],
)
def test_data_is_downloaded_only_on_request(cli, monkeypatch, miniatures, flags, answer, runs):
    if runs:
        monkeypatch.setattr(named, "download", lambda name, progress: named.find(name, miniatures))
    monkeypatch.setattr("mistakebound.cli.experiments._at_a_terminal", lambda: answer is not None)
    monkeypatch.setattr("typer.confirm", lambda question, err: answer)
    outcome = cli("study", "phishing", *flags)
    assert (outcome.status == 0) == Path("reports/phishing/results.json").exists() == runs
    assert ("study phishing --download" in outcome.err) != runs
