import asyncio
import csv
import io
import json
import signal
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import llmpsrl
from llmpsrl import BadInput, Explorer, Stopped
from llmpsrl.explorer import explorer as module
from tests.loopback import Loopback
from tests.playing import play

TASK = {"description": "Choose a subject line.", "prior": "seen:"}


@pytest.fixture(autouse=True)
def _closed():
    yield
    for left_open in list(module._folders.values()):
        left_open.close()


class Scribe:
    """A model whose belief lists every observation, so that a lost or doubled one shows."""

    def __init__(self):
        self.requests, self.broken, self.during_update = [], set(), None

    def asked(self, role):
        return [request for request in self.requests if request.place.role == role]

    async def complete(self, request):
        self.requests.append(request)
        role, values = request.place.role, request.values
        await asyncio.sleep(0.001)
        if role in self.broken or "poison" in request.messages[1].text:
            return "I would rather not."
        if role == "updater":
            if self.during_update:
                await asyncio.get_running_loop().run_in_executor(None, self.during_update)
            seen = (f"{step.state}/{step.action}={step.reward}" for step in values["steps"])
            return {"belief": " ".join([values["belief"], *seen])}
        action = values["actions"][-1] if values.get("actions") else "Free text."
        return {"hypothesis": f"Draw {request.seed}.", "reason": "Why not.", "action": action}


@pytest.fixture
def scribe():
    return Scribe()


@pytest.fixture
def agent(scribe):
    return Explorer("saved", model=scribe, **TASK)


def test_each_decision_has_its_own_draw_and_its_own_allowed_actions(agent, scribe):
    first, second, free = agent.act("x", ["a", "b"]), agent.act("y", {"d", "c"}), agent.act()
    assert [first.action, second.action, free.action] == ["b", "d", "Free text."]
    assert len({first.hypothesis, second.hypothesis, free.hypothesis}) == 3
    assert 'The actions are "c", "d"' in scribe.asked("sampler")[1].messages[0].text
    assert scribe.asked("planner")[1].values["hypothesis"] == second.hypothesis


def test_a_later_step_of_an_episode_keeps_the_hypothesis(agent, scribe):
    first = agent.act("x", ["a"])
    agent.observe(first, 0)
    assert agent.act("y", ["a"], after=first.id).hypothesis == first.hypothesis
    assert len(scribe.asked("sampler")) == 1
    assert scribe.asked("planner")[1].values["hypothesis"] == first.hypothesis


def test_feedback_may_come_out_of_order_and_on_another_day(agent):
    first, second, third = (agent.act(situation, ["a"]) for situation in "xyz")
    agent.observe(third, 3)
    agent.close()
    with Explorer("saved") as later:
        assert later.pending == [first, second]
        later.observe(str(second.id), 0.5)
        later.observe(first, True)
        assert (later.belief, later.pending) == ("seen: z/a=3 y/a=0.5 x/a=1", [])


def test_repeated_feedback_counts_once_and_other_feedback_is_refused(agent, scribe):
    decision = agent.act("x", ["a"])
    agent.observe(decision, 1)
    agent.observe(decision, 1)
    with pytest.raises(BadInput, match="observed already, with other values"):
        agent.observe(decision, 0)
    foreign = Explorer("other", model=scribe, **TASK).act("y", ["a"])
    for stranger in (foreign, 2, "a", None):
        with pytest.raises(BadInput, match="made no such decision"):
            agent.observe(stranger, 1)
    assert agent.belief == "seen: x/a=1"


def test_history_is_learnt_in_few_calls_and_rows_with_ids_count_once(agent, scribe):
    table = "id,action,reward\n" + "".join(f"{n},a,{n}\n" for n in range(45))
    for _ in range(2):
        agent.remember(csv.DictReader(io.StringIO(table)))
    assert agent.belief.split()[1:] == [f"/a={n}" for n in range(45)]
    assert [len(request.values["steps"]) for request in scribe.requests] == [20, 20, 5]
    agent.remember([{"action": "b", "reward": 1, "outcome": "x" * 15_000}] * 2)
    assert [len(request.values["steps"]) for request in scribe.requests[3:]] == [1, 1]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"action": "a", "rewrd": 1}, "Row 2 of the history: unknown key 'rewrd'. Did you mean"),
        ({"action": "a", "reward": float("nan")}, "Row 2 of the history: reward: "),
        ({"action": " ", "reward": 1}, "Row 2 of the history: action: it is empty"),
        (("a", 1), "a list of dicts"),
    ],
)
def test_a_faulty_history_is_refused_whole(agent, row, cause):
    with pytest.raises(BadInput, match=cause):
        agent.remember([{"action": "a", "reward": 1}, row])
    assert agent.history == []


@pytest.mark.parametrize("actions", [[], "ab", [1, 2], ["a", ""]])
def test_faulty_actions_are_refused_before_any_call(agent, scribe, actions):
    with pytest.raises(BadInput, match="act: actions"):
        agent.act("x", actions)
    assert not scribe.requests


def test_best_reads_the_whole_belief_and_draws_nothing(agent, scribe):
    agent.remember([{"action": "a", "reward": 1}], learn=False)
    assert not scribe.requests
    assert agent.best("x", ["a", "b"]) == "b"
    assert [request.place.role for request in scribe.requests] == ["updater", "adviser"]
    assert "seen: /a=1" in scribe.requests[1].messages[1].text
    assert not agent.pending


@pytest.mark.parametrize("role", ["sampler", "planner"])
def test_a_bad_reply_is_an_error_and_never_an_action(agent, scribe, role):
    scribe.broken = {role}
    with pytest.raises(Stopped, match=f"The {role} gave no usable reply in 3 tries"):
        agent.act("x", ["a", "b"])
    assert not agent.pending


def test_an_observation_that_could_not_be_learnt_is_kept(agent, scribe):
    decision, scribe.broken = agent.act("x", ["a"]), {"updater"}
    with pytest.raises(Stopped, match=r"kept until they can be learnt \(1 waiting\)"):
        agent.observe(decision, 1)
    later = Explorer("saved")
    assert (later.belief, len(later.unlearnt)) == ("seen:", 1)
    scribe.broken = set()
    later.act("y", ["a"])
    assert scribe.asked("sampler")[-1].values["belief"] == "seen: x/a=1"


def test_an_observation_that_can_never_be_learnt_can_be_discarded(agent):
    with pytest.raises(Stopped):
        agent.remember([{"action": action, "reward": 1} for action in ("a", "poison", "b")])
    agent.discard(agent.unlearnt[1])
    later = Explorer("saved")
    later.learn()
    assert (later.belief, later.unlearnt, len(later.history)) == ("seen: /a=1 /b=1", [], 3)


def test_an_edit_lasts_and_one_made_during_an_update_loses_nothing(agent, scribe):
    def edit():
        scribe.during_update = None
        agent.belief += " edit"

    scribe.during_update = edit
    agent.remember([{"action": "a", "reward": 1}])
    assert Explorer("saved").belief == "seen: edit /a=1"
    assert agent.belief == "seen: edit /a=1"


async def test_concurrent_calls_lose_no_update_and_share_calls(agent, scribe):
    async def serve(reader):
        decision = await agent.act_async(str(reader), ["a"])
        await agent.observe_async(decision, reader)
        return decision.id

    assert sorted(await asyncio.gather(*map(serve, range(30)))) == list(range(1, 31))
    assert Counter(agent.belief.split()[1:]) == Counter(f"{n}/a={n}" for n in range(30))
    assert len(scribe.asked("updater")) < 30
    assert agent.best("inside a running loop", ["a"]) == await agent.best_async("x", ["a"])


def test_threads_may_share_an_explorer(agent):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: agent.observe(agent.act(str(n), ["a"]), n), range(12)))
    assert Counter(agent.belief.split()[1:]) == Counter(f"{n}/a={n}" for n in range(12))


async def test_a_cancelled_update_keeps_its_observation(agent, scribe):
    loop, reached = asyncio.get_running_loop(), asyncio.Event()
    complete, released = scribe.complete, threading.Event()

    async def hang(request):
        loop.call_soon_threadsafe(reached.set)
        await asyncio.to_thread(released.wait)
        return {"belief": "Too late."}

    scribe.complete = hang
    learning = asyncio.create_task(agent.remember_async([{"action": "a", "reward": 1}]))
    await reached.wait()
    learning.cancel()
    scribe.complete = complete
    await agent.learn_async()
    released.set()
    assert agent.belief == "seen: /a=1"


def test_the_cap_lasts_across_days_and_can_be_raised():
    reply = json.dumps({"hypothesis": "H.", "reason": "R.", "action": "a"})
    with Loopback(lambda *_: reply) as server:
        model = server.spec() + ",price=1/1000,max_tokens=30"
        agent = Explorer("saved", model=model, max_cost=0.1, **TASK)
        with pytest.raises(Stopped, match=r"Raise it with Explorer\(folder, max_cost=...\)"):
            for _ in range(10):
                asyncio.run(agent.act_async("x", ["a"]))
        calls, later = len(server.requests), Explorer("saved")
        with pytest.raises(Stopped, match=r"The cap of \$0.1 is reached"):
            later.act("x", ["a"])
        assert len(server.requests) == calls > 2
        assert 0.06 < later.cost_usd <= 0.1
        Explorer("saved", max_cost=1)
        with Explorer("saved") as raised:
            assert raised.act("x", ["a"]).action == "a"


CRASHING = """
import os, llmpsrl

def model(role, request):
    if role == "updater" and os.environ.get("CRASH"):
        print("learning", flush=True)
        input()
    return {"hypothesis": "H.", "action": "a", "belief": f"{request.values.get('belief')}+"}

if __name__ == "__main__":
    agent = llmpsrl.Explorer("saved", description="D.", prior="P", model=model)
    first, second = agent.act("x", ["a"]), agent.act("y", ["a"])
    agent.observe(first, 1)
    os.environ["CRASH"] = "1"
    agent.observe(second, 0)
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_second_process_is_refused_and_a_kill_loses_nothing():
    Path("day.py").write_text(CRASHING)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "day.py"], **pipes) as first:
        try:
            assert first.stdout.readline() == b"learning\n"
            with pytest.raises(BadInput, match="Another process"):
                Explorer("saved")
        finally:
            first.kill()
    later = Explorer("saved")
    assert (later.belief, [seen.situation for seen in later.unlearnt]) == ("P+", ["y"])
    later.learn()
    assert later.belief == "P++"


def test_the_guided_agent_counts_exactly_and_plays_the_arm_that_pays():
    def model(role, request):
        values = request.values
        if role == "updater":
            events = [{"name": step.action, "success": step.reward > 0} for step in values["steps"]]
            return {"events": events, "note": ""}
        drawn = {a: values["hypothesis"].partition(f'"{a}"')[2] for a in values["actions"]}
        return {"action": max(drawn, key=lambda action: drawn[action][:30])}

    prior = 'rate "a": Beta(1, 1)\nrate "b": Beta(1, 1)'
    settings = {"description": "D.", "prior": prior, "actions": ["a", "b"], "model": model}
    agent = Explorer("saved", agent="llm-psrl-guided", **settings)
    agent.remember([{"action": "a", "reward": 0}, {"action": "b", "reward": 1}] * 30)
    later = Explorer("saved")
    assert later.belief == 'rate "a": Beta(1, 31)\nrate "b": Beta(31, 1)'
    assert {later.act().action for _ in range(5)} == {"b"}
    with pytest.raises(BadInput, match="Line 1 of the belief"):
        later.belief = 'rate "a": Beta(0, 1)'


async def test_the_guided_agent_drafts_a_prose_prior_once_and_before_any_history():
    asked = []

    def model(request):
        asked.append(role := "draft" if "prior" in request.values else request.place.role)
        rates = [{"name": "a", "alpha": 2, "beta": 3}]
        if role == "draft":
            return {"rates": rates, "candidates": [], "frequencies": [], "quantities": []}
        return {"events": [{"name": "a", "success": True}], "note": "", "action": "a"}

    agent = Explorer("saved", agent="llm-psrl-guided", model=model, actions=["a"], **TASK)
    agent.remember([{"action": "a", "reward": 1}], learn=False)
    await asyncio.gather(*(agent.act_async() for _ in range(3)))
    assert asked == ["draft", "updater", *["planner"] * 3]
    assert agent.belief == 'rate "a": Beta(3, 3)'


def test_a_model_that_turns_to_its_own_explorer_gets_an_error_and_no_deadlock():
    agent = Explorer("saved", model=lambda messages: agent.belief, **TASK)
    with pytest.raises(BadInput, match="inside its own model"):
        agent.act()
    Path("day.py").write_text("import llmpsrl\nllmpsrl.Explorer('saved').act()")
    with pytest.raises(BadInput, match="when it is imported"):
        Explorer("saved", model="python:day.py:model")


def test_prompts_are_stored_with_the_explorer(scribe):
    Path("mine").mkdir()
    Path("mine/sampler.jinja").write_text("Mine. {{ description }} {{ belief }}")
    Explorer("saved", model=scribe, prompts="mine", **TASK)
    Path("mine/sampler.jinja").unlink()
    Explorer("saved", description="New words.").act()
    assert scribe.requests[0].messages[1].text.startswith("Mine. New words.")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model": None}, "A new one needs description= and model="),
        ({"model": "openai:gpt-6-luna"}, "OPENAI_API_KEY"),
        ({"agent": "naive"}, "llm-psrl or llm-psrl-guided"),
        ({"agent": "llm-psrl,sampler=exact"}, "does not fit"),
        ({"max_costs": 1}, "Did you mean 'max_cost'?"),
        ({"agent": "llm-psrl-guided", "prior": 'rate "a": Beta(1)'}, "Line 1 of the belief"),
    ],
)
def test_a_wrong_setting_leaves_no_folder(settings, cause):
    with pytest.raises(BadInput, match=cause):
        Explorer("saved", **{"model": "mock", **TASK, **settings})
    assert not Path("saved").exists()


@pytest.mark.parametrize("settings", [{"prior": "Other."}, {"agent": "llm-psrl-guided"}])
def test_what_the_belief_was_built_on_cannot_change(agent, settings):
    with pytest.raises(BadInput, match="new folder"):
        Explorer("saved", **settings)
    assert Explorer("saved", **TASK).belief == "seen:"


def test_runs_and_explorers_are_not_mistaken_for_each_other(agent, cli):
    agent.close()
    for command in ("report", "resume", "view"):
        refused = cli(command, "saved")
        assert refused.status == 2
        assert "Open it in Python with llmpsrl.Explorer(" in refused.err
    run = play("lock", ["psrl"], trials=1).folder
    with pytest.raises(BadInput, match="holds a run, and no explorer"):
        Explorer(run, model="mock", **TASK)
    assert llmpsrl.report(run).to_json()["complete"]


def test_a_guided_explorer_counts_every_row_of_a_batch_or_keeps_it_unlearnt():
    settings = {"description": "Pick.", "prior": 'rate "a": Beta(1, 1)', "agent": "llm-psrl-guided"}
    rows = [{"\ufeffAction": "a", "reward": 1}] * 10
    with llmpsrl.Explorer("whole", model="mock", **settings) as explorer:
        explorer.remember(rows)
        assert 'rate "a": Beta(11, 1)' in explorer.belief

    def lazy(messages):
        return {"events": [{"name": "a", "success": True}], "note": ""}

    with llmpsrl.Explorer("short", model=lazy, **settings) as explorer:
        with pytest.raises(llmpsrl.Stopped, match="one item for each"):
            explorer.remember(rows)
        assert len(explorer.unlearnt) == 10
