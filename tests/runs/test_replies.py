"""A bad reply earns nothing, and an outage is not the model's fault. Through the real SDKs."""

import json

import pytest

from llmpsrl.llm.providers import retry
from llmpsrl.runs.events import Noted, Stepped, Waiting
from tests.loopback import Http, Loopback
from tests.playing import bandit_player, play, resume

MODELS = ["openai:gpt-6-luna", "anthropic:claude-haiku-5-5", "vllm:test"]


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.0005)


@pytest.fixture
def server():
    with Loopback(bandit_player) as server:
        yield server


def scripted(*replies):
    left = iter(replies)
    return lambda messages: next(left)


def named_bandit(*replies):
    means = {"means": {"A": 0.1, "B": 0.9, "10": 0.5, "1": 0.3}}
    return play("bernoulli", "naive", scripted(*replies), trials=1, episodes=1, set=means)


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ('{"action": "A"} No, wait. {"action": "B"}', "B"),
        ('Here:\n```json\n{"action": "**B**"}\n```', "B"),
        ('{"action": "b."}', "B"),
        ('{"action": " B "}', "B"),
        ('{"action": 10}', "10"),
        ('So {"action": "A"}?</think>{"action": "B"}', "B"),
    ],
)
def test_a_reply_is_read_as_a_person_would(reply, action):
    assert [step.action for step in named_bandit(reply).of_kind(Stepped)] == [action]


def test_an_illegal_last_answer_is_asked_again_with_the_reason():
    played = named_bandit('{"action": "B"} {"action": "-1"}', '{"action": "A"}')
    first, second = played.calls()
    assert '"-1" is not one of the choices' in first.fault
    assert first.fault in second.messages[-1].text
    assert played.totals() == pytest.approx([0.8])


def test_three_bad_replies_cost_the_worst_arm_s_regret_and_pull_nothing():
    played = named_bandit("?", "?", "?")
    assert len(played.calls()) == 3
    assert played.of_kind(Stepped) == []
    assert played.totals() == pytest.approx([0.8])
    assert played.scores().abandoned.tolist() == [1]


def test_a_missing_hypothesis_costs_the_worst_play_of_a_whole_episode():
    played = play("riverswim", "llm-psrl", lambda messages: "?", trials=1, episodes=2)
    # Optimal play earns 1.368356; the worst leaves the first state and never earns a reward after.
    assert played.scores().regret[0] == pytest.approx([1.368356] * 2, abs=0.01)
    assert {call.place.role for call in played.calls()} == {"sampler"}


def test_a_guess_that_is_lost_twice_over_costs_one():
    replies = scripted('{"action": "9"}', "?", "?", "?")
    played = play("lock", "naive", replies, trials=1, episodes=1, set={"secret": "123"})
    assert played.totals().tolist() == [1]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("fault", ["refusal", "empty", "cut-off"])
def test_an_unusable_update_is_billed_and_never_becomes_the_belief(server, model, fault):
    server.fault = lambda request: fault if "belief" in request.schema["properties"] else None
    played = play("bernoulli", "llm-psrl", server.spec(model), trials=1, episodes=2)
    updates = [call for call in played.calls() if call.place.role == "updater"]
    assert len(updates) == 3 + (fault == "cut-off")
    assert all(call.reply.usage.input for call in updates)
    assert all(fault.replace("-", " ") in call.fault for call in updates[-3:])
    assert len([note for note in played.of_kind(Noted) if note.topic == "belief"]) == 1
    assert played.reasons == []


def test_thinking_never_enters_the_belief(server):
    server.answer = lambda *request: '{"belief": "SECRET"}</think>' + bandit_player(*request)
    played = play("bernoulli", "llm-psrl", server.spec(), trials=1, episodes=3)
    assert not any("SECRET" in str(call.messages) for call in played.calls())


@pytest.mark.parametrize("model", MODELS)
def test_a_cut_off_reply_is_asked_again_with_more_room(server, model):
    server.faults.append("cut-off")
    played = play("bernoulli", "naive", server.spec(model), trials=1, episodes=2)
    first, second, later = server.requests
    assert later.max_tokens == second.max_tokens > first.max_tokens
    assert second.messages == first.messages
    assert [call.fault for call in played.calls()] == [None] * 3


def test_an_answer_that_loops_is_the_model_s_fault_and_gets_no_more_room(server):
    server.answer = lambda *request: '{"reason": "It is ' + "aea5e, aea5a, ae5a, " * 100
    server.fault = lambda request: "cut-off"
    played = play("bernoulli", "naive", server.spec("vllm:test"), trials=1, episodes=1)
    assert [request.max_tokens for request in server.requests] == [2048] * 3
    assert played.scores().abandoned.tolist() == [1]


def test_a_hypothesis_that_has_to_be_long_is_not_scored_against_our_limit(server):
    server.answer = lambda *request: json.dumps({"moves": [{"state": "r1c1"}] * 9})
    server.fault = lambda request: "cut-off"
    model = server.spec("vllm:test") + ",effort=none"
    played = play("deepsea", "llm-psrl", model, trials=1, episodes=1, set={"size": 10})
    assert server.requests[-1].max_tokens == 32_768
    assert "long answer" in played.reasons[0]
    assert len(played.totals()) == 0


@pytest.mark.parametrize("opening", ["<think>", "<thinking>", ""])
def test_thinking_that_uses_every_token_stops_the_run_until_it_has_room(server, opening):
    def thinker(*request):
        roomy = server.requests[-1].max_tokens >= 50_000
        return bandit_player(*request) if roomy else opening + "Hmm. " * 20

    server.answer = thinker
    server.fault = lambda request: None if request.max_tokens >= 50_000 else "cut-off"
    played = play("bernoulli", "naive", server.spec("vllm:test"), trials=1, episodes=1)
    assert "--max-tokens" in played.reasons[0]
    assert len(played.totals()) == 0
    finished = resume(played, max_tokens=50_000)
    assert (finished.reasons, finished.scores().abandoned.tolist()) == ([], [0])
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        # By default each fault meets one wire format. tests/llm/wire has every pair.
        pytest.param(model, fault, marks=[pytest.mark.slow] * (wire != turn % len(MODELS)))
        for wire, model in enumerate(MODELS)
        for turn, fault in enumerate(["null", "error-object", "html", "reset", "no-credit"])
    ],
)
def test_an_outage_scores_nothing_and_the_run_resumes_to_the_clean_result(server, model, fault):
    arguments = ("bernoulli", "llm-psrl", server.spec(model))
    clean = play(*arguments, trials=1, episodes=3)
    server.faults.extend([None] * 4)
    server.fault = lambda request: fault
    stopped = play(*arguments, trials=1, episodes=3)
    assert len(stopped.reasons) == 1
    assert len(stopped.totals()) == 0
    assert len(stopped.of_kind(Waiting)) == (0 if fault == "no-credit" else retry.ATTEMPTS - 1)
    server.fault = None
    assert resume(stopped).trial_events() == clean.trial_events()


def test_a_rate_limit_s_wait_is_kept_and_shown(server, cli):
    server.faults.append(Http(429, {"error": {"message": "Slow."}}, {"retry-after-ms": "300"}))
    outcome = cli(
        "run", "bernoulli", "-a", "naive", "-m", server.spec(), "--trials=1", "--episodes=1"
    )
    assert outcome.status == 0
    assert "Trying again in 0.3 s" in outcome.err
    assert server.requests[1].time - server.requests[0].time >= 0.3


def test_one_provider_goes_on_while_another_fails(server):
    with Loopback(fault=lambda request: "no-credit") as broke:
        played = play("bernoulli", "naive", [broke.spec(), server.spec()], trials=3, episodes=2)
    assert [len(played.totals(entry)) for entry in (0, 1)] == [0, 3]


def test_equal_prompts_are_separate_draws_and_a_resume_makes_none(server):
    played = play("bernoulli", "llm-psrl", server.spec("vllm:test"), trials=30, episodes=1)
    draws = [request for request in server.requests if "means" in request.schema["properties"]]
    assert len({json.dumps(request.messages) for request in draws}) == 1
    assert len({request.seed for request in draws}) == 30
    resume(played)
    assert len(server.requests) == 60
