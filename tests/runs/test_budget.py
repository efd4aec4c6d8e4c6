import asyncio
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmpsrl.llm.billing.budget import Budget, CapReached, Claim, Spend
from llmpsrl.llm.billing.meter import CostBound, Meter
from llmpsrl.llm.billing.prices import Price
from llmpsrl.llm.model import Reply, Usage
from llmpsrl.llm.providers import retry
from llmpsrl.runs.store.reader import RunReader
from llmpsrl.runs.store.remaining import cost_to_finish
from tests.loopback import Http, Loopback, count_tokens
from tests.playing import bandit_player, play, resume


@pytest.fixture
def server():
    with Loopback(bandit_player) as server:
        yield server


def priced(server, name="compat:test"):
    return server.spec(name) + ",price=10/10,max_tokens=200"


def bill(server):
    """The server's own count, at ten dollars a million tokens."""
    replies = [bandit_player(r.messages, r.schema, r.seed) for r in server.requests]
    prompts = [text for request in server.requests for _, text in request.messages]
    return sum(map(count_tokens, replies + prompts)) * 10 / 1e6


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.floats(0.01, 3), st.floats(0, 1), st.integers(0, 4)), max_size=25))
def test_calls_side_by_side_never_pass_the_cap(calls):
    async def spend_all():
        budget, owed = Budget(Spend(5), Spend()), []

        async def call(worst, share, turns):
            claim = await budget.reserve(lambda: Claim(Spend(worst)))
            owed.append(worst)
            assert budget.spent.dollars + sum(owed) <= 5 + 1e-9
            for _ in range(turns):
                await asyncio.sleep(0)
            owed.remove(worst)
            budget.settle(claim, Spend(worst * share))

        ends = await asyncio.gather(*(call(*each) for each in calls), return_exceptions=True)
        for (worst, _, _), end in zip(calls, ends, strict=True):
            assert end is None or (type(end) is CapReached and budget.spent.dollars + worst > 5)

    asyncio.run(spend_all())


def test_a_capped_run_buys_whole_paired_trials_and_resumes_without_repeating_a_call(server):
    models = [priced(server), priced(server, "compat:other")]
    capped = play("bernoulli", "llm-psrl", models, trials=12, episodes=5, max_cost=0.6)
    assert "The cap of $0.6 is reached" in capped.reasons[0]
    assert 0.5 < capped.spent().dollars == pytest.approx(bill(server))
    assert bill(server) <= 0.6
    first, second = (capped.scores(entry).trials.tolist() for entry in (0, 1))
    assert min(len(first), len(second)) >= 5
    assert first == list(range(len(first)))
    assert len(server.requests) - 14 * len(first + second) <= 2 * 14
    with RunReader.open(capped.folder) as run:
        foretold = bill(server) + cost_to_finish(run).dollars
    assert resume(capped, max_cost=5).reasons == []
    assert len(server.requests) == 2 * 12 * 14
    assert bill(server) == pytest.approx(foretold, rel=0.1)


def test_a_cap_of_nothing_sends_nothing(server):
    played = play("bernoulli", ["naive", "psrl"], priced(server), trials=2, max_cost=0)
    assert (server.requests, len(played.totals(0)), len(played.totals(1))) == ([], 0, 2)


def test_a_hosted_model_of_unknown_price_has_a_token_cap_and_a_self_hosted_one_has_none(server):
    hosted = server.spec("openai:gpt-unlisted")
    played = play("bernoulli", "naive", [hosted, server.spec()], trials=1, episodes=2)
    assert played.spent().tokens == sum(call.reply.usage.total for call in played.calls(0))
    assert played.calls()[0].cost is None
    assert len(played.calls(1)) == 2


@pytest.mark.parametrize(("fault", "charged"), [(Http(503, "busy"), False), ("reset", True)])
def test_a_failed_attempt_stays_charged_only_if_it_may_have_been_billed(
    server, monkeypatch, fault, charged
):
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.001)
    server.faults.append(fault)
    played = play("bernoulli", "naive", priced(server), trials=1, episodes=1)
    assert (played.spent().dollars > played.calls()[0].cost) == charged


@pytest.mark.parametrize(
    ("agent", "padding"), [pytest.param("naive", 0, marks=pytest.mark.slow), ("llm-psrl", 8000)]
)
def test_calls_that_grow_or_are_dearer_than_guessed_still_buy_whole_trials(server, agent, padding):
    server.answer = lambda *request: "x" * padding + bandit_player(*request)
    model, episodes = server.spec() + ",price=1/5,max_tokens=3000", 4 if padding else 100
    alone = play("bernoulli", agent, model, trials=1, episodes=episodes).spent().dollars
    played = play("bernoulli", agent, model, trials=20, episodes=episodes, max_cost=4.5 * alone)
    assert len(played.totals()) >= 2


def stating_costs(read, written):
    """Replies that fill their limit once under way, and state dollars per million tokens."""
    stated = []

    def reply(request):
        used = sum(count_tokens(text) for _, text in request.messages)
        wrote = request.max_tokens if stated else 20
        stated.append((used * read + wrote * written) / 1e6)
        text = bandit_player(request.messages, request.schema, request.seed)
        usage = {"prompt_tokens": used, "completion_tokens": wrote, "cost": stated[-1]}
        return Http(200, {"choices": [{"message": {"content": text}}], "usage": usage})

    return reply, stated


@pytest.mark.parametrize("model", ["openrouter:unlisted", "compat:test"])
@pytest.mark.parametrize("rates", [(30, 180), (20, 20), (5, 50)])
def test_a_cost_that_only_the_provider_knows_never_passes_the_cap(server, model, rates):
    server.fault, stated = stating_costs(*rates)
    spec, server.delay = server.spec(model) + ",max_tokens=1000", 0.002
    played = play("bernoulli", "naive", spec, trials=40, episodes=2, max_cost=0.5)
    assert "The cap of $0.5 is reached" in played.reasons[0]
    # At the dearest rates one whole call costs $0.18, and the cap has no room for a second.
    assert 0.18 < played.spent().dollars == pytest.approx(sum(stated))
    assert sum(stated) <= 0.5
    # What was learnt of the price outlasts the process.
    assert resume(played).reasons[0].startswith("The cap of $0.5")
    assert "price=" not in resume(played).reasons[0]
    assert sum(stated) <= 0.5


@pytest.mark.parametrize(("cost", "reason"), [(0.2, "The cap"), (math.nan, "not plain numbers")])
def test_a_cost_that_a_user_s_own_model_states_never_passes_the_cap(cost, reason):
    calls = []

    async def model(request):
        calls.append(await asyncio.sleep(0))
        return Reply("{}", Usage(1000, request.max_tokens), "mine", cost=cost)

    played = play("bernoulli", "naive", model, trials=20, episodes=1, max_cost=0.45)
    assert reason in played.reasons[0]
    assert played.spent().dollars <= 0.45
    assert calls


def test_a_hosted_model_that_may_state_any_cost_is_not_called_under_a_small_cap(server):
    played = play("bernoulli", "naive", server.spec("openrouter:unlisted"), max_cost=0.1)
    assert (server.requests, "price=IN/OUT" in played.reasons[0]) == ([], True)
    assert play("bernoulli", "naive", server.spec(), trials=2, episodes=1, max_cost=0).reasons == []


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.floats(1, 10), *[st.integers(1, 10**5)] * 4, st.sampled_from([None, Price.flat(0, 0.1)]))
def test_one_stated_cost_bounds_every_later_call(ratio, read, wrote, reads, writes, listed):
    price = Price.flat(3, 3 * ratio)
    bound = CostBound(
        Meter(listed, listed is None), [(Usage(read, wrote), price.cost(Usage(read, wrote)))]
    )
    true = price.cost(Usage(reads, writes))
    assert true * (1 - 1e-9) <= bound.worst_case(reads, writes) <= true * 10 * (1 + 1e-9)


def test_a_provider_that_sends_only_junk_leaves_the_cap_to_the_others(server, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.001)
    with Loopback(fault=lambda request: "html") as junk:
        models = [priced(junk), priced(server)]
        played = play("bernoulli", "naive", models, trials=6, episodes=1, max_cost=0.8)
    # Eight attempts for each of its six trials would be charged more than the cap.
    assert len(junk.requests) < 3 * retry.ATTEMPTS
    assert [len(played.totals(entry)) for entry in (0, 1)] == [0, 6]
    assert ["sent no reply" in reason for reason in played.reasons] == [True]
