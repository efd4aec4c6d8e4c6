"""A user's agent or task that names `ask` calls the run's models as shipped agents do."""

import asyncio
import json
import threading
from collections import Counter
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel, Field

import llmpsrl
from llmpsrl import BadInput, NoAnswer, Role, Template
from llmpsrl.runs.events import Abandoned, Noted
from tests.loopback import Http, Loopback
from tests.playing import bandit_player, play, resume
from tests.runs.test_resume import start, wait_until
from tests.snippets import ROOT

REFLEXION = f"python:{ROOT}/examples/reflexion.py:Reflexion"
QUESTIONS = f"{ROOT}/examples/questions.py:Questions"
TEXT = "  {{ not a template }} {% nor this %}\n"
SMALL = {"trials": 1, "episodes": 2}


class Pick(BaseModel):
    action: str


class Plain:
    def __init__(self, ask):
        self.ask = ask

    async def act(self, state, actions):
        return (await self.ask(TEXT + " ".join(actions), Pick)).action


def last_word(messages, schema, seed):
    return json.dumps({"action": messages[1][1].split()[-1]})


def adviser(messages, schema, seed):
    if "advice" in schema["properties"]:
        return json.dumps({"advice": f"Advice {seed}."})
    return bandit_player(messages, schema, seed)


def test_it_runs_with_each_model_and_its_text_is_sent_as_written_and_priced():
    with Loopback(last_word) as server:
        models = [server.spec() + ",price=1/1", "mock"]
        served, mock = llmpsrl.run("bernoulli", Plain, models, **SMALL).results
    assert [request.messages[1][1][: len(TEXT)] for request in server.requests] == [TEXT] * 2
    assert served.usage.cost == pytest.approx(served.usage.tokens / 1e6)
    assert (served.usage.calls, mock.usage.calls, mock.abandoned) == (2, 2, 0)
    assert llmpsrl.dry_run("bernoulli", Plain, **SMALL).calls == (2, 2)


def test_reflexion_is_killed_and_resumed_without_repeating_an_answered_call():
    killed = threading.Event()
    with Loopback(adviser) as server:
        clean = play("bernoulli", REFLEXION, server.spec(), trials=2, episodes=4)
        needed = [(request.messages, request.seed) for request in server.requests]
        server.requests.clear()
        # The tenth request is never answered, so it alone is in flight at the kill.
        server.fault = lambda _: None if killed.is_set() or len(server.requests) < 10 else "hang"
        command = ["run", "bernoulli", "-a", REFLEXION, "-m", server.spec(), "--out", "killed"]
        process = start(*command, "--trials", 2, "--episodes", 4, "--concurrency", 1)
        wait_until(lambda: len(server.requests) == 10, process)
        process.kill()
        process.communicate()
        killed.set()
        finished = resume("killed")
    sent = [(request.messages, request.seed) for request in server.requests]
    assert sent[9] == sent[10]
    assert Counter(map(str, sent[:9] + sent[10:])) == Counter(map(str, needed))
    assert len(needed) == 14
    for trial in (0, 1):
        assert finished.trial_events(0, trial) == clean.trial_events(0, trial)


def test_each_role_can_have_its_own_model():
    with Loopback(adviser) as server:
        agent = f"{REFLEXION},reflector.model=mock,memory=1"
        (result,) = llmpsrl.run("bernoulli", agent, server.spec(), **SMALL).results
    assert {role: bill.served_models for role, bill in result.usage.by_role.items()} == {
        "actor": ["test"],
        "reflector": ["mock"],
    }
    with pytest.raises(BadInput, match="Did you mean 'reflector'"):
        play("bernoulli", f"{REFLEXION},reflecter.model=mock")


def test_a_bad_reply_is_asked_again_and_then_earns_nothing():
    with Loopback(lambda *_: '{"action": "no such arm"}') as server:
        played = play("bernoulli", REFLEXION, server.spec(), **SMALL)
    events = played.trial_events()
    assert Counter(call.place.role for call in played.calls() if call.fault) == {
        "actor": 6,
        "reflector": 3,
    }
    assert sum(isinstance(event, Abandoned) for event in events) == 2
    assert [event.topic for event in events if isinstance(event, Noted)].count("warning") == 1


class Checking(Plain):
    async def act(self, state, actions):
        def check(reply):
            raise ValueError("Try harder.")

        try:
            return await self.ask("Pick.", Pick, check=check)
        except NoAnswer:
            return actions[0]


def test_a_check_gives_the_reason_and_the_agent_may_handle_no_answer():
    played = play("bernoulli", Checking, trials=1, episodes=1)
    assert [call.fault for call in played.calls()] == ["Try harder."] * 3
    assert "Try harder." in played.calls()[1].messages[-1].text
    assert played.scores().abandoned.tolist() == [0]


class CatchesAll(Plain):
    async def act(self, state, actions):
        try:
            return await super().act(state, actions)
        except Exception:
            return actions[0]


def test_an_agent_that_catches_everything_is_not_scored_on_an_outage_or_a_spent_cap():
    with Loopback(last_word, fault=lambda _: Http(401, {"error": "no"})) as server:
        down = play("bernoulli", CatchesAll, server.spec(), **SMALL)
    capped = play("bernoulli", CatchesAll, "mock,price=10/10", max_cost=0.001, **SMALL)
    assert (len(down.totals()), len(capped.totals())) == (0, 0)
    assert "The cap of $0.001 is reached" in capped.reasons[0]
    assert len(resume(capped, max_cost=5).totals()) == 1


class Voting(Plain):
    async def act(self, state, actions):
        async def vote(voter):
            first = await self.ask(f"Voter {voter}: {actions[voter]}", Pick)
            return await self.ask(f"Are you sure? {first.action}", Pick)

        return (await asyncio.gather(*map(vote, range(3))))[0].action


def test_calls_that_are_gathered_resume_in_the_same_order():
    with Loopback(last_word) as server:
        server.faults.extend([None] * 4 + [Http(401, {"error": "no"})])
        played = resume(play("bernoulli", Voting, server.spec(), **SMALL))
    assert (played.reasons, len(played.calls()), len(server.requests)) == ([], 12, 13)


def test_a_capped_run_of_an_agent_that_calls_more_than_once_a_step_buys_whole_trials():
    model = "mock,price=10/10,max_tokens=50"
    whole = play("bernoulli", Voting, model, trials=1, episodes=20).spent().dollars
    played = play("bernoulli", Voting, model, trials=20, episodes=20, max_cost=4 * whole)
    assert len(played.totals()) >= 2


class Tree(BaseModel):
    kind: Literal["oak", "elm"]
    height: float = Field(gt=2, le=3)
    rings: int = Field(ge=5)
    name: str = Field(max_length=4)
    place: tuple[int, str]
    parent: "Tree | None"
    scores: dict[str, float]


class Wordy(Plain):
    async def act(self, state, actions):
        await self.ask("Describe a tree.", Tree)
        return actions[0]


def test_the_mock_fits_a_users_schema():
    assert [call.fault for call in play("bernoulli", Wordy, **SMALL).calls()] == [None, None]


TEMPLATED = """
from llmpsrl import Template
class Templated:
    prompts = "terse"
    def __init__(self, ask):
        self.ask = ask
    async def act(self, state, actions):
        return await self.ask.action(Template("pick", arms=len(actions)))
"""


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def test_its_templates_are_stored_with_the_run_and_can_be_swapped():
    write("mine/agent.py", TEMPLATED)
    write("mine/terse/pick.jinja", "Rules.\n{{ cache_point }}\nPick one of {{ arms }}.")
    write("bold/terse/pick.jinja", "Dare one of {{ arms }}!")
    played = play(
        "bernoulli", "python:mine/agent.py:Templated", prompts=["default", "bold"], **SMALL
    )
    write("mine/terse/pick.jinja", "Edited.")
    resume(played, trials=2)
    system, user = played.calls(0, 1)[0].messages
    assert (system.text[:6], user.text) == ("Rules.", "Pick one of 5.")
    assert played.calls(1, 1)[0].messages[1].text == "Dare one of 5!"


@pytest.mark.parametrize(
    ("folder", "file", "text", "cause"),
    [
        ("terse", "pick", "{{ legs }}", r"pick.jinja, line 1: 'legs' is undefined"),
        ("terse", "pick", "{% if %}", "pick.jinja, line 1"),
        ("naive", "actor", "Pick.", "Another template is called naive/actor"),
    ],
)
def test_a_faulty_template_is_refused_before_the_run(folder, file, text, cause):
    write("agent.py", TEMPLATED.replace("terse", folder))
    write(f"{folder}/{file}.jinja", text)
    with pytest.raises(BadInput, match=cause):
        play("bernoulli", "python:agent.py:Templated")
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        (lambda ask: ask("Pick.", dict), "a pydantic model"),
        (lambda ask: ask("", Pick), "some text"),
        (lambda ask: ask("Pick.", Pick, role="acter"), "Did you mean 'actor'"),
        (lambda ask: ask(Template("pick"), Pick), "not in the class's folder of prompts"),
    ],
)
def test_a_misuse_of_ask_stops_the_run_and_names_the_users_line(question, cause):
    class Wrong(Plain):
        async def act(self, state, actions):
            await question(self.ask)

    (reason,) = play("bernoulli", Wrong, **SMALL).reasons
    assert cause in reason and "test_user_prompted.py, line" in reason


@pytest.mark.parametrize(
    ("roles", "cause"),
    [
        ("actor", "must be a list"),
        (["a.b"], "only letters"),
        (["a", "a"], "twice"),
        ([Role("a", "lern")], "Did you mean 'learn'"),
        (["world"], "both have a role 'world'"),
    ],
)
def test_wrong_roles_are_refused(roles, cause):
    with pytest.raises(BadInput, match=cause):
        play(QUESTIONS, type("Wrong", (Plain,), {"roles": roles}))


def test_a_prompted_agent_is_not_evaluated_on_a_log():
    with pytest.raises(BadInput, match="cannot be evaluated"):
        llmpsrl.evaluate(ROOT / "examples/nudges.csv", Plain)


class Guesser:
    def __init__(self):
        self.names = iter(["bat", "camel", "eagle", "frog"])

    def act(self, state, actions):
        return next(self.names)


def test_a_task_asks_the_worlds_model_and_says_when_it_is_solved_and_what_was_true():
    with Loopback(lambda *_: '{"yes": false}') as server:
        played = play(QUESTIONS, Guesser, server.spec(), trials=8, episodes=4)
    ends = [played.trial_events(0, trial)[-1] for trial in range(8)]
    misses = [{"bat": 0, "camel": 1, "eagle": 2, "frog": 3}.get(end.truth, 4) for end in ends]
    (result,) = llmpsrl.report(played.folder).results
    assert played.totals().tolist() == misses
    assert [end.solved for end in ends] == [count < 4 for count in misses]
    assert 0 < result.solved.mean == sum(end.solved for end in ends) / 8 < 1
    assert (result.usage.calls, result.world_usage.calls) == (0, sum(misses))
    assert len(server.requests) == sum(misses)


class Live:
    live, horizon, actions, steps = True, 1, ("a", "b"), 0

    def __init__(self, rng, ask):
        self.ask = ask

    def reset(self):
        return "Go."

    async def step(self, action):
        Live.steps += 1
        return (await self.ask("Say hello", Pick)).action, 0, True


def test_a_live_task_that_asks_resumes_without_repeating_a_step_or_a_call():
    with Loopback(last_word) as server:
        server.faults.extend([None] * 4 + [Http(401, {"error": "no"})])
        played = resume(play(Live, Plain, server.spec(), trials=1, episodes=4))
    assert (played.reasons, Live.steps, len(server.requests)) == ([], 4, 9)
