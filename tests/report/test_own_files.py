"""A report replaces the files of an earlier one, and no file of the user's."""

import json
import re

import pytest
from made_up_results import compare_result

from mistakebound import write_reports

NAMES = ["results.json", "report.html", "report.pdf", "figures/scores.svg"]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}


def test_the_users_files_are_kept_and_an_earlier_reports_are_replaced(tmp_path, caplog):
    (tmp_path / "figures").mkdir()
    for name in NAMES:
        (tmp_path / name).write_text("my notes on mistakebound")
    write_reports(compare_result({"perceptron": 0.8}), tmp_path)
    first = contents(tmp_path)
    write_reports(compare_result({"perceptron": 0.7}), tmp_path)
    second = contents(tmp_path)
    assert first.keys() == second.keys()
    for name in NAMES:
        beside = name.replace(".", "-2.")
        assert second[name] == b"my notes on mistakebound"
        assert first[beside] != second[beside]
        assert re.search(f"{name} is not from mistakebound.*{beside}", caplog.text)


@pytest.mark.parametrize("command", ["compare", "curves", "stream"])
def test_the_commands_keep_a_users_report(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mistakebound.report.write.render_html", lambda tree: "")
    monkeypatch.setattr("mistakebound.report.write.render_pdf", lambda tree: b"new")
    (tmp_path / "rows.csv").write_text("x,label\n" + "".join(f"{k / 7:.2f},{k > 20}\n" for k in range(40)))
    (tmp_path / "report.pdf").write_text("mine")
    (tmp_path / "results.json").write_text('{"versions": {"numpy": "2"}}')
    flags = [] if command == "stream" else ["--learners", "averaged", "--epochs", 1]
    assert cli(command, "rows.csv", *flags, "--out", ".").status == 0
    assert (tmp_path / "report.pdf").read_text() == "mine"
    assert (tmp_path / "report-2.pdf").read_text() == "new"
    assert json.loads((tmp_path / "results.json").read_text()) == {"versions": {"numpy": "2"}}


def test_the_digits_study_keeps_other_images_of_the_same_name(cli, tmp_path):
    mine = tmp_path / "digits/data/digits-images-idx3-ubyte"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    assert "another --out" in cli("study", "digits", "--out", tmp_path).err
    assert mine.read_text() == "mine"
