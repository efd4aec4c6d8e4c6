import io

import pytest
from rich.console import Console

import llmpsrl
from llmpsrl.reports import wording
from llmpsrl.reports.report import load_report
from llmpsrl.reports.statistics import Estimate


def shown(report, width):
    text = io.StringIO()
    Console(file=text, width=width, color_system=None).print(report)
    return text.getvalue()


def test_the_view_has_a_table_a_curve_and_a_verdict(stage):
    run = stage(agents=["llm-psrl", "psrl"], trials=3).finish(0, [3, 4, 5]).finish(1, [1, 3, 2])
    lines = [" ".join(line.split()) for line in str(load_report(run.folder)).splitlines()]
    assert lines[0] == "bernoulli · 4 episodes · seed 0"
    assert "B psrl 3 2.00 0.00 to 4.48 100% (44–100)" in lines
    assert any(line.startswith("llm-psrl · mock vs psrl +2.00 -0.48 to 4.48") for line in lines)
    top = lines.index("Mean cumulative regret") + 1
    assert (lines[top][:3], lines[top][-1], lines[top + 5][-1]) == ("4.0", "A", "B")


@pytest.mark.parametrize("width", [40, 80])
def test_many_entries_with_long_labels_keep_their_names_and_numbers(stage, width):
    models = [f"mock,label=[red]{'x' * 120}-{number}-end" for number in range(28)]
    run = stage(agents="llm-psrl", models=models, trials=2)
    for entry in range(28):
        run.finish(entry, [1000 + entry, 1002 + 2 * entry]).call(entry, 0, cost=1234.5)
    text = shown(load_report(run.folder), width)
    assert max(map(len, text.splitlines())) <= width
    assert "[red]" in text
    assert "\nAB " in text
    assert text.count("$1,234.50") == 2 * 28
    assert "988.3 to 1,013.7" in " ".join(text.split())
    assert "348 more are in the JSON" in text


def test_a_label_cannot_drive_the_terminal(stage):
    text = shown(load_report(stage(agents="ucb,label=a\x1b[2Jb[/]").finish(0, [1]).folder), 80)
    assert "a[2Jb[/]" in text
    assert "\x1b" not in text


def test_rounding_never_makes_a_claim_that_the_number_does_not():
    assert wording.share(Estimate(0.9996, (0.9991, 1.0))) == "99.96% (99.9–100)"
    assert wording.interval((3.701, 3.704), 2, 9) == "3.701 to 3.704"
    assert [wording.dollars(cost) for cost in (0, 1e-6, None)] == ["$0.00", "<$0.0001", "unknown"]
    assert wording.p_value(1e-300) == "<0.001"


def test_the_title_says_what_was_set_and_names_no_folder(tmp_path):
    (tmp_path / "few.txt").write_text("crane\nslate\n")
    river = llmpsrl.run("riverswim", "psrl", trials=2, episodes=2, set={"states": 6})
    words = llmpsrl.run("wordle", "psrl", trials=2, set={"secrets": str(tmp_path / "few.txt")})
    assert repr(river).startswith("riverswim · states=6 · 2 episodes")
    assert repr(words).startswith("wordle · secrets=few.txt · 6 episodes")
