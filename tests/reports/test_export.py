import csv
import json
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure

import llmpsrl
from llmpsrl.core.errors import BadInput
from llmpsrl.reports.render import export, figure, page
from llmpsrl.reports.report import load_report

MARKUP = "<script>alert(1)</script>{{ 7*7 }}"


@pytest.fixture
def report(stage):
    agents = [r"llm-psrl,label=_$\frac$", "psrl,label==1+1", "ucb,label=<i>"]
    run = stage(agents=agents, models="mock,delay=0", trials=2)
    run.call(0, 0, text=MARKUP + "\x1b\ud800", served="@m-2027").call(0, 1, served="@m-2027")
    return load_report(run.finish(0, [2, 4]).finish(1, [1, 2]).finish(2, [0, 3]).close())


def origin(report):
    ran = report.experiment
    return ["m-2027", "mock,delay=0", ran.entries[0].prompts_hash, ran.created[:10], ran.version]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_csv_has_a_row_for_each_entry_trial_and_episode_as_python_has(report):
    report.write_csv("out.csv")
    written, rows = read_csv("out.csv"), list(report.rows())
    assert len(written) == len(rows) == 3 * 2 * 4
    assert list(written[0]) == list(rows[0])
    for name in ("trial", "episode", "regret", "cumulative_regret", "cumulative_reward"):
        assert [float(row[name]) for row in written] == [row[name] for row in rows]
    assert [written[7][name] for name in ("trial", "episode", "cumulative_regret")] == list("244")
    assert written[0]["note"] == "mock, not a language model"


def test_no_text_in_the_csv_is_a_formula(report):
    report.write_csv("out.csv")
    written = read_csv("out.csv")
    assert (written[0]["served_model"], written[8]["label"]) == ("'@m-2027", "'=1+1")


@pytest.mark.parametrize(("kind", "name"), [("csv", "a.csv"), ("json", "a.json")])
def test_data_exports_say_where_they_come_from(report, kind, name):
    getattr(report, f"write_{kind}")(name)
    assert [fact for fact in origin(report) if fact not in Path(name).read_text("utf-8")] == []


def test_the_json_file_is_the_json_object(report):
    report.write_json("out.json")
    assert json.loads(Path("out.json").read_text()) == report.to_json()


def test_the_figure_shows_labels_as_written_and_says_where_it_comes_from(report):
    report.write_plot("out.svg")
    svg = Path("out.svg").read_text(encoding="utf-8")
    assert r"<!-- _$\frac$ · mock,delay=0 (mock, not a language model) -->" in svg
    description = ElementTree.fromstring(svg).find(".//{*}description").text
    assert [fact for fact in origin(report) if fact not in description] == []


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_the_suffix_chooses_the_figures_format(report, name, start):
    report.write_plot(name)
    assert Path(name).read_bytes().startswith(start)


def test_figures_plot_the_means_and_each_trials_own_cost(report):
    curves, costs = Figure().subplots(2)
    figure.curves(curves, report)
    figure.against_cost(costs, report)
    assert curves.lines[0].get_ydata().tolist() == [0, 0.75, 1.5, 2.25, 3]
    assert costs.lines[0].get_xydata().tolist() == [[0.01, 3]]


def test_the_page_stands_alone_and_shows_outside_text_as_text(report):
    report.write_html("out.html")
    page = Page("out.html")
    assert "script" not in page.tags
    assert all(link.startswith("#") for link in page.links)
    for words in (MARKUP, "<i> vs =1+1", "Regret against cost", "Your move.", *origin(report)):
        assert words in page.text
    assert "\x1b" not in page.text


def test_transcripts_are_bounded_and_say_what_is_left_out(monkeypatch):
    monkeypatch.setattr(page, "MOST_CHARACTERS", 50_000)
    monkeypatch.setattr(page, "LONGEST_TEXT", 400)
    report = llmpsrl.run("lock", "llm-psrl", trials=7)
    report.write_html("out.html")
    text, result = Page("out.html").text, report["llm-psrl"]
    assert len(text.partition("Transcripts")[2]) < 50_000
    assert "5 of 7 trials are shown" in text
    assert f"regret {result.totals.max():g} · worst" in text
    assert re.search(r"The last \d+ of \d+ calls are left out", text)
    assert re.search(r"\[\d+ characters left out\]", text)


def test_an_export_never_replaces_a_run(report):
    stored = report.files[0].read_bytes()
    Path("link.csv").symlink_to(report.files[0].resolve())
    shutil.copy(report.files[0], "renamed.csv")
    for name in (report.files[0], report.run, "link.csv", "renamed.csv"):
        with pytest.raises(BadInput):
            report.write_csv(name)
    assert report.files[0].read_bytes() == Path("renamed.csv").read_bytes() == stored


def test_an_export_that_fails_midway_leaves_the_earlier_file(report, monkeypatch):
    def fill_the_disk(findings, file):
        file.write_text("half")
        raise OSError(28, "No space left on device")

    Path("out.csv").write_text("earlier")
    monkeypatch.setattr(export, "write_csv", fill_the_disk)
    with pytest.raises(BadInput, match=r"Cannot write out\.csv: No space left"):
        report.write_csv("out.csv")
    assert [(file.name, file.read_text()) for file in Path().glob("*.csv")] == [
        ("out.csv", "earlier")
    ]
