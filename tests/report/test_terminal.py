import io
import shlex
import subprocess
import sys

from made_up_results import compare_result, curves_result

from mistakebound.report.console import print_table
from mistakebound.report.reproduction import reproduction
from mistakebound.report.terminal import print_result


def test_cells_are_text_and_whole(capsys):
    cells = ["[red]x[/red]", ":smile:", "<script>", "größe", "long " * 60 + "end"]
    print_table(["[b]", "n"], [[cell, 1] for cell in [*cells, "a\x1b[2J\nb\u202e"]], title="[/oops]")
    out = capsys.readouterr().out
    for text in [*cells, "[b]", "[/oops]", r"a\x1b[2J\nb\u202e"]:
        assert text in out


def test_a_table_wider_than_the_terminal_is_split_between_columns(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("TERM", "xterm")
    numbers = [str(10_000 + k) for k in range(26)]
    print_table(["Class", *"abcdefghijklmnopqrstuvwxyz"], [["first", *numbers]])
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("first")]
    assert [number for line in lines for number in line.split()[1:]] == numbers
    assert max(map(len, lines)) == 40


def test_a_terminal_without_unicode_gets_escapes(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    print_result(compare_result(classes=["größe", "b"]))
    assert rb"gr\xf6\xdfe" in sys.stdout.buffer.getvalue()


def test_compare_prints_its_command_tables_and_finding(capsys):
    print_result(compare_result(classes=["[red]", "b"], name="[blue].csv"))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[:2] == ["[blue].csv", "mistakebound compare rows.csv --seed 7"]
    assert "perceptron 80.00% 80.00% 80.00% 78.00–82.00%" in lines
    assert "baseline 55.00% 50.00%" in lines
    assert "averaged margin=1 6 1,234 1,234" in lines
    assert any("40.00 points above the baseline of always answering “[red]”" in line for line in lines)


def test_repeats_show_the_range_over_seeds(capsys):
    print_result(curves_result(seeds=(0, 1, 2)))
    assert "83.00% 80.00% 78.00–82.00% 79.00–81.00%" in " ".join(capsys.readouterr().out.split())


def test_a_folded_command_means_the_same_to_a_shell():
    words = ["mistakebound", "compare", "my --rows $x$.csv", *(f"--option-{k}=it's" for k in range(12))]
    folded = reproduction([shlex.join(words)], [0], {"a": "1"})[-1].text
    assert "\n" in folded
    shell = subprocess.run(["bash", "-c", f"printf '%s\\n' {folded}"], capture_output=True, text=True)
    assert shell.stdout.splitlines() == words
