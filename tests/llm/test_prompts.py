from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmpsrl import BadInput
from llmpsrl.llm.prompts.checks import check_template
from llmpsrl.llm.prompts.templates import Prompts
from llmpsrl.llm.question import Template
from llmpsrl.runs.store.reader import RunReader
from tests.playing import play, resume

SHIPPED = Prompts.shipped()
SAMPLER = "{{ description }}\nDraw.\n{{ cache_point }}\n{{ belief }}\n"
UPDATER = (
    "{{ description }}{{ belief }}\n{% for step in steps %}\n{{ step.action }}\n{% endfor %}\n"
)


def folder(name="mine", **files):
    for file, text in files.items():
        path = Path(name, file if "." in file else f"{file}.jinja")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    return Path(name)


def test_a_folder_replaces_only_its_own_templates():
    mine = SHIPPED.overridden(folder(sampler=SAMPLER, **{"README.md": "", "sampler.jinja~": ""}))
    assert mine.sources == {**SHIPPED.sources, "llm-psrl/sampler": SAMPLER}


@pytest.mark.parametrize("name", SHIPPED.sources)
def test_a_copy_of_a_shipped_template_is_valid(name):
    check_template(SHIPPED.sources[name], SHIPPED.sources[name], name)


@pytest.mark.parametrize(
    ("file", "saved"),
    [
        ("updater.jinja", "\ufeff" + UPDATER.replace("\n", "\r\n")),
        ("LLM-PSRL/Updater.TXT", "\n\n" + UPDATER.replace("\n", " \t\n")),
        ("updater.jinja.txt", UPDATER.strip()),
    ],
)
def test_a_template_as_people_save_it_is_the_clean_one(file, saved):
    assert SHIPPED.overridden(folder(**{file: saved})).sources["llm-psrl/updater"] == UPDATER


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        (
            "sampler",
            SAMPLER + "{{ beleif }}",
            "line 5: unknown variable 'beleif'. Did you mean 'be",
        ),
        ("sampler", SAMPLER.replace("{{ belief }}", "{belief}"), "leaves out {{ belief }}"),
        ("sampler", SAMPLER + "{{ hypothesis }}", "line 5: unknown variable 'hypothesis'"),
        ("sampler", SAMPLER + "{% if belief %}", "sampler.jinja, line 5: Unexpected end"),
        ("sampler", SAMPLER + "{% if 0 %}{{ belief | uper }}{% endif %}", "Did you mean 'upper'"),
        ("sampler", SAMPLER + "{{ [1, 2] | random }}", "unknown filter 'random'"),
        ("sampler", SAMPLER + "{% include 'a' %}", "line 5: a template cannot load another file"),
        ("updater", UPDATER.replace(".action", ".acton"), "line 3: unknown field 'acton'. Did you"),
        ("samplr", SAMPLER, "Did you mean 'llm-psrl/sampler'?"),
        ("sampler.jinj", SAMPLER, "would be ignored. Make its name end in .jinja"),
        ("families/bandit.jinja", "Hello", "must define the macro rules(bandit, labels)"),
        ("README.md", "", "holds no template"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_faulty_template_is_an_error_at_load(file, text, cause):
    with pytest.raises(BadInput) as error:
        SHIPPED.overridden(folder(**{file: text}))
    assert cause in str(error.value)


def test_jinjas_own_features_are_allowed_and_a_fault_in_rendering_names_its_line():
    counted = "{% set n = namespace(k=0) %}{% for _ in range(2) %}{% set n.k = n.k + loop.index %}"
    text = counted + "{% endfor %}{{ n.k }} {{ belief.upper() }}\n{{ 1 // description }}"
    mine = SHIPPED.overridden(folder(sampler=text))
    assert mine.render("llm-psrl/sampler", {"belief": "b", "description": 1}) == "3 B\n1"
    with pytest.raises(BadInput, match=r"sampler.jinja, line 2: .*zero"):
        mine.render("llm-psrl/sampler", {"belief": "b", "description": 0})


def test_the_cache_point_divides_the_system_message_from_the_users():
    sampler = Template("llm-psrl/sampler", description="D", belief="B")
    prompts = SHIPPED.replace("llm-psrl/sampler", SAMPLER, "f")
    system, user = prompts.messages(sampler, "SCHEMA")
    assert system.text.startswith("D\nDraw.\n\n") and system.text.endswith("SCHEMA")
    assert user.text == "B"
    prompts = SHIPPED.replace("llm-psrl/sampler", SAMPLER.replace("{{ cache_point }}\n", ""), "f")
    assert prompts.messages(sampler, "SCHEMA")[1].text == "D\nDraw.\nB"


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text("{}%#x<&$\\ \n", max_size=20))
def test_text_stays_text(belief):
    prompts = SHIPPED.replace(
        "llm-psrl/sampler", '{"ok": 1} $5 {{ description }}{{ belief }}|', "f"
    )
    rendered = prompts.render("llm-psrl/sampler", {"description": "", "belief": belief})
    assert rendered == f'{{"ok": 1}} $5 {belief}|'


def test_sets_are_compared_as_paired_entries_and_an_agent_they_do_not_touch_plays_once():
    sets = ["default", folder(sampler=SAMPLER)]
    played = play("bernoulli", ["llm-psrl", "naive"], prompts=sets, trials=2, episodes=4)
    with RunReader.open(played.folder) as run:
        entries = [(entry.agent, entry.prompts) for entry in run.experiment().entries]
    assert entries == [("llm-psrl", "default"), ("llm-psrl", "mine"), ("naive", "default")]
    assert ["\nDraw.\n" in played.calls(e)[0].messages[0].text for e in (0, 1)] == [False, True]
    np.testing.assert_array_equal(played.scores(0).regret, played.scores(1).regret)


def test_a_folder_goes_on_top_of_the_tasks_own_prompts_and_must_be_used():
    folder("own", sampler=SAMPLER, updater=UPDATER + "Own.")
    task = 'family = "bandit"\nprompts = "own"\n[parameters]\nmeans = [0.1, 0.2]'
    Path("task.toml").write_text(task)
    played = play("task.toml", prompts=[folder(updater=UPDATER + "Top.")], trials=1, episodes=2)
    sampler, _, updater = played.calls()[:3]
    assert "Draw." in sampler.messages[0].text and updater.messages[1].text.endswith("Top.")
    unused = folder("unused", **{"naive/actor.jinja": SHIPPED.sources["naive/actor"]})
    with pytest.raises(BadInput, match="No agent here uses the templates in unused"):
        play("task.toml", prompts=[unused])


def test_a_resume_keeps_the_stored_prompts_and_says_so_only_after_a_real_edit():
    mine = folder(sampler=SAMPLER.replace("\n", " \r\n"))
    played = play("bernoulli", ["llm-psrl"], prompts=[mine], trials=1, episodes=1)
    assert "has changed" not in str(resume(played, trials=2).events)
    folder(sampler=SAMPLER.replace("Draw.", "Guess."))
    assert "sampler.jinja has changed" in str(resume(played, trials=3).events)
    assert "Draw." in played.calls(trial=2)[0].messages[0].text
