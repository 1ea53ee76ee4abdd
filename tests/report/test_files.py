"""The HTML, the PDF and the figures, read back as a person would read them."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
from functools import cache
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import pytest
from made_up_results import compare_result, curves_result
from matplotlib.figure import Figure
from pypdf import PdfReader

from mistakebound.experiments.results import StudyResult
from mistakebound.report.experiment import describe
from mistakebound.report.write import write_reports

AWKWARD = ["<script>", "#eval", "$x$", "[red]", "größe", "*a* `b`", '"{0}&lt;', "_x \\y"]
CLASSES = [
    *AWKWARD,
    "bell\a",
    *(f"WWW a long name that differs in number {k} and nowhere else" for k in range(17)),
]
FILE_NAME = "<script>#eval$x$[red]größe.csv"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@cache
def pdf_text(path):
    return "\n".join(page.extract_text() for page in PdfReader(path).pages)


def svg_texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def crowded_study():
    shape = {"classes": CLASSES, "name": FILE_NAME, "seeds": (7, 8, 9), "image_shape": (8, 6)}
    parts = {"compare": compare_result(metric="f1", **shape), "curves": curves_result(epochs=2, **shape)}
    return StudyResult(name="crowded", title=FILE_NAME, parts=parts)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "new folder"
    write_reports(crowded_study(), folder)
    return folder


@pytest.mark.parametrize("text", [*AWKWARD, "bell\\x07", FILE_NAME])
def test_users_text_is_shown_as_it_is(folder, text):
    assert text in Page(folder / "report.html").text
    assert text in pdf_text(folder / "report.pdf")
    if text != FILE_NAME:
        assert text in svg_texts((folder / "figures/curves-weights-averaged.svg").read_bytes())


def test_the_page_is_self_contained(folder):
    page = Page(folder / "report.html")
    assert "script" not in page.tags
    assert {re.match("data:|#|", link)[0] for link in page.links} == {"data:", "#"}
    assert not re.search(r"url\(|@import", page.text)
    for figure in (folder / "figures").iterdir():
        assert base64.b64encode(figure.read_text(encoding="utf-8").encode()).decode() in "".join(page.links)


def test_both_files_have_every_section_in_order(folder):
    sections = [
        "Findings",
        "Data",
        "Method",
        "Results: comparison",
        "Results: learning curves",
        "Reproducing",
    ]
    for text in Page(folder / "report.html").text, pdf_text(folder / "report.pdf"):
        assert re.search(".*".join(rf"{n}\s*{name}" for n, name in enumerate(sections, 1)), text, re.DOTALL)
        assert "mistakebound compare rows.csv --seed 7" in text
        assert "seeds 7, 8 and 9 by mistakebound 0.1.0" in text


def test_there_is_a_figure_for_every_curve(folder):
    names = {path.stem for path in (folder / "figures").iterdir()}
    assert names >= {"compare-dev-perceptron", "compare-dev-pa-on-mistakes", "compare-dev-averaged"}
    assert names >= {"curves-mistakes", "curves-accuracy", "curves-averaging", "curves-by-size"}


def test_epochs_are_whole_numbers_and_axes_have_labels(folder):
    texts = svg_texts((folder / "figures/curves-mistakes.svg").read_bytes())
    assert texts[:3] == ["1", "2", "Epoch"]
    assert "Mistakes" in texts


def test_repeats_add_a_band():
    def bands(seeds):
        pictures = describe(compare_result({"perceptron": 0.8}, seeds=seeds)).pictures
        return sum(picture.svg.count('id="FillBetween') for picture in pictures)

    assert (bands((0,)), bands((0, 1))) == (0, 1)


def test_no_figure_is_clipped_and_no_names_overlap(monkeypatch):
    figures, save = [], Figure.savefig

    def check_and_save(figure, *arguments, **options):
        save(figure, *arguments, **options)
        figures.append(figure)
        drawn, page = figure.get_tightbbox(), figure.bbox_inches.padded(0.02)
        assert page.contains(*drawn.min) and page.contains(*drawn.max)  # noqa: PT018
        boxes = [text.get_window_extent() for text in figure.axes[0].texts if text.get_text()]
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)

    monkeypatch.setattr(Figure, "savefig", check_and_save)
    assert len(describe(crowded_study()).pictures) == len(figures)


def test_figures_ignore_the_users_matplotlib_settings():
    result = compare_result({"perceptron": 0.8})
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        restyled = describe(result).pictures
    assert restyled == describe(result).pictures


@pytest.mark.parametrize("make", [compare_result, curves_result])
def test_one_learner_one_epoch_and_very_many_classes(make, tmp_path):
    write_reports(make({"averaged": 1.0}, epochs=1, classes=[f"c{k}" for k in range(300)]), tmp_path)
    text = " ".join(pdf_text(tmp_path / "report.pdf").split())
    assert "271 other classes" in text
    assert "Of 300 classes, these 30" in text
    assert not re.search(r"\bnan\b", text)


@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_fits_a_screen(folder, tmp_path, width):
    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    page = html.escape((folder / "report.html").read_text(encoding="utf-8"))
    measure = """const page = this.contentDocument, root = page.documentElement;
        document.body.textContent = JSON.stringify({
            overflow: root.scrollWidth - root.clientWidth,
            broken: [...page.images].filter(image => !image.naturalWidth).length})"""
    frame = f'<meta charset="utf-8"><iframe width="{width}" onload="{measure}" srcdoc="{page}"></iframe>'
    (tmp_path / "frame.html").write_text(frame, encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = [
        chromium,
        *flags.split(),
        f"--user-data-dir={tmp_path}/profile",
        (tmp_path / "frame.html").as_uri(),
    ]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert json.loads(re.search("<body>(.*)</body>", shown)[1]) == {"overflow": 0, "broken": 0}
