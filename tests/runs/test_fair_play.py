"""Defaults that favour no action, method or model, and verdicts that name their cause."""

import json
from pathlib import Path

import pytest

import llmpsrl
from llmpsrl.core.errors import BadInput
from llmpsrl.llm.prompts.templates import Prompts
from llmpsrl.runs.config.resolve import resolve
from llmpsrl.runs.config.run_config import make_config
from llmpsrl.runs.events import Answered
from tests.playing import play


def schemas(agent, task="lock", **options):
    calls = play(task, agent, trials=1, episodes=2, seed=1, **options).calls()
    return {c.place.role: json.loads(c.messages[0].text.rpartition("\n")[2]) for c in calls}


def template(name, old, new):
    source = Prompts.shipped().sources[name]
    assert old in source
    Path("mine", name).parent.mkdir(parents=True, exist_ok=True)
    Path(f"mine/{name}.jinja").write_text(source.replace(old, new))
    return "mine"


def test_an_arms_name_does_not_move_it_in_the_schema():
    def first_action(schema):
        return schema["properties"]["action"]["enum"][0]

    def regret(best):
        Path("named.toml").write_text(f'family = "bandit"\n[parameters.means]\n{best} = 1\nM = 0')
        return play("named.toml", "naive", first_action, trials=20, episodes=1).totals().tolist()

    assert 5 <= sum(regret("A")) <= 15
    assert 5 <= sum(regret("Z")) <= 15


@pytest.mark.parametrize("agent", ["llm-psrl", "llm-ids", "naive", "reflexion", "icrl"])
def test_every_role_of_the_published_methods_may_reason_first(agent):
    for schema in schemas(agent).values():
        assert next(iter(schema["properties"])) == schema["required"][0] == "reason"


def test_a_template_decides_whether_its_reply_has_a_reason():
    template("llm-psrl/planner", "reason: yes", "reason: no")
    found = schemas("llm-psrl", prompts=template("llm-psrl/updater", "{# reason: yes #}", ""))
    assert {role: list(schema["properties"]) for role, schema in found.items()} == {
        "sampler": ["reason", "secret"],
        "planner": ["action"],
        "updater": ["belief"],
    }
    with pytest.raises(BadInput, match="reason: yes"):
        schemas("llm-psrl", prompts=template("llm-psrl/planner", "reason: yes", "reason: maybe"))


def test_a_template_that_fails_late_is_refused_before_any_call():
    late = "{% if history | length >= 30 %}{{ 1 / 0 }}{% endif %}{{ state }}"
    asked, folder = [], template("naive/actor", "{{ state }}", late)
    with pytest.raises(BadInput, match="division by zero"):
        play("bernoulli", "naive", lambda state: asked.append(state), episodes=40, prompts=folder)
    assert asked == []


def test_no_update_is_paid_for_in_the_last_episode():
    calls = play("riverswim", "llm-psrl,update=step", trials=1, episodes=2).calls()
    assert {call.place.episode for call in calls if call.place.role == "updater"} == {0}


def test_the_mock_gets_no_verdict():
    agents = ["naive", "psrl", "random"]
    report = llmpsrl.run("lock", agents, trials=12)
    assert [(each.verdict, each.p_holm is None) for each in report.comparisons] == [
        ("no verdict", True),
        ("worse", False),
    ]
    assert "the mock played" in repr(report)


def test_a_verdict_names_the_role_that_failed():
    Path("roles.py").write_text(
        "def updater():\n    return 'N/A'\n\ndef sampler():\n    return '012'\n"
    )
    roles = "updater=python:roles.py:updater,sampler=python:roles.py:sampler,planner=exact"
    report = llmpsrl.run("lock", [f"llm-psrl,{roles}", "psrl"], trials=8)
    (comparison,) = report.comparisons
    assert comparison.verdict == "worse"
    assert comparison.cause == "100% of the updater's replies were invalid"
    assert "worse: 100% of" in repr(report)


def test_an_update_that_reports_no_event_for_a_pull_is_asked_again():
    agent = "llm-psrl-guided,planner=exact"
    played = play("bernoulli", agent, lambda: {"events": []}, trials=1, episodes=2)
    assert [bool(call.fault) for call in played.calls()] == [True] * 3
    assert len(played.of_kind(Answered)) == 3


def test_a_roles_model_takes_the_settings_that_it_needs():
    agent = "llm-psrl,sampler.model=compat:m,sampler.base_url=http://127.0.0.1:9/v1"
    (entry,) = resolve(make_config("lock", {"agents": agent})).entries
    assert entry.roles["sampler"] == "compat:m,base_url=http://127.0.0.1:9/v1"


def test_a_task_that_is_too_large_for_a_model_is_refused_with_the_reason():
    with pytest.raises(BadInput, match="too long for a model to write"):
        play("riverswim", "llm-psrl", set={"states": 200, "horizon": 5})
