import base64
import json
import os
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

from small_sweep import DATA, finalist, sweep_results, trial
from steadyrec.reporting.page import write_report
from steadyrec.reporting.results import RESULTS_FILE, Verdict
from steadyrec.workspace import Workspace

MARKUP = '<script>alert("x")</script> & <img src=x> {{ 7 * 7 }}'


class Page(HTMLParser):
    def __init__(self, location):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(Path(location).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())

    def figures(self):
        images = {attributes["id"]: attributes["src"] for tag, attributes in self.tags if tag == "img"}
        drawings = {name: ElementTree.fromstring(base64.b64decode(src.split(",")[1])) for name, src in images.items()}
        return {name: " ".join(drawing.itertext()) for name, drawing in drawings.items()}


def bare_results(**fields):
    """The least that a sweep can end with."""
    bare = {
        "trials": [trial(0, "ease", settings={}, curve=[])],
        "finalists": [finalist("ease", 0.1)],
        "champion": "ease",
        "verdict": Verdict(llm_helped="untested", winner="ease won.", llm="No LLM was used.", cost=""),
    }
    return sweep_results(**bare | {"comparisons": [], "llm": {}, "item_maps": [], "recommendations": []} | fields)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    results = sweep_results(MARKUP, data=DATA.model_copy(update={"name": MARKUP}))
    return Page(write_report(results, Workspace.open(tmp_path_factory.mktemp("report"))).location)


def test_the_verdict_comes_first(page):
    parts = ["synthetic data", "cllmr won.", "The LLM helped.", "It took 40 tokens.", "Leaderboard"]
    assert sorted(parts, key=page.texts.index) == parts


def test_every_figure_is_drawn(page):
    figures = page.figures()
    assert list(figures) == ["differences", "ablations", "sensitivity", "importance", "curves", "spectra", "item_maps"]
    assert "cllmr-no-gate" in figures["ablations"]
    assert "layers (L)" in figures["sensitivity"]
    assert "cllmr: effective rank 3.6 of 4" in figures["spectra"]


def test_the_page_needs_nothing_else(page):
    links = [attributes[name] for _, attributes in page.tags for name in ("src", "href") if name in attributes]
    assert len(links) == 7 + 3
    assert all(link.startswith("data:") for link in links)


def test_titles_stay_text(page):
    assert "script" not in dict(page.tags)
    assert page.texts.count(MARKUP) == 5  # the heading, a user, a history, a recommendation and a profile


def test_a_bare_sweep_says_why_figures_are_missing(tmp_path):
    page = Page(write_report(bare_results(), Workspace.open(tmp_path)).location)
    assert page.figures() == {}
    assert sum(text.startswith("Not drawn") for text in page.texts) == 7


def test_the_command_finds_a_sweep(tmp_path, run_command):
    assert run_command("report", "--home", tmp_path)[0] == 2
    for moment, (sweep, name) in enumerate([("bb11", "films"), ("aa22", "books"), ("aa33", "books")]):
        folder = Workspace.open(tmp_path) / "sweeps" / sweep
        bare_results(id=sweep, data=DATA.model_copy(update={"name": name})).write(folder, RESULTS_FILE)
        os.utime(Path(folder.location, RESULTS_FILE), (moment, moment))
    (tmp_path / "sweeps" / "unfinished").mkdir()

    def found(*arguments):
        code, output, error = run_command("report", *arguments, "--json", "--home", tmp_path)
        return json.loads(output)["sweep"] if code == 0 else error

    assert [found(), found("aa2"), found("--name", "films")] == ["aa33", "aa22", "bb11"]
    assert "aa" in found("aa")
    assert "Did you mean 'films'" in found("--name", "film")

    output = run_command("report", "--home", tmp_path, "--out", tmp_path / "out")[1]
    assert output.endswith(f"No LLM was used.\n\nReport: {tmp_path}/out/report.html\n")
    assert len(list((tmp_path / "out").iterdir())) == 4
