"""Calls follow the rate that a server admits. These run on a virtual clock."""

import asyncio
import random

import pytest

from llmpsrl.llm.model import ProviderStopped, QuotaSpent, Reply, Request, Transient, Usage
from llmpsrl.llm.providers.pace import Pace
from llmpsrl.llm.providers.retry import Outage, Retrying
from tests.rate_limits import LIMITS, on_virtual_clock, token_bucket

REQUEST = Request((), {}, 10, 0)


class Server:
    def __init__(self, admits, reply=0.2, refusal=0.02, retry_after=None):
        self.admits, self.reply, self.refusal = admits, reply, refusal
        self.retry_after, self.requests = retry_after, 0
        self.model = Retrying(self, asyncio.Semaphore(32), Pace(), Outage(), lambda *wait: None)

    async def complete(self, request):
        self.requests += 1
        if not self.admits(asyncio.get_running_loop().time()):
            await asyncio.sleep(self.refusal)
            raise Transient("Slow down", rate_limited=True, retry_after=self.retry_after)
        await asyncio.sleep(self.reply)
        return Reply("{}", Usage(), "limited")

    async def play(self, trials, calls):
        """The seconds that the trials take, and their errors."""

        async def trial():
            for _ in range(calls):
                await self.model.complete(REQUEST)

        clock = asyncio.get_running_loop().time
        began = clock()
        ends = await asyncio.gather(*(trial() for _ in range(trials)), return_exceptions=True)
        return clock() - began, [end for end in ends if end]


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize("trials", [1, 20, 40])
@pytest.mark.parametrize(("reply", "refusal"), [(0.01, 0.01), (0.2, 0.2), (1, 0.05)])
def test_a_run_is_near_the_least_time_and_the_fewest_requests(limit, trials, reply, refusal):
    server = Server(limit(30, 10), reply, refusal)
    seconds, errors = on_virtual_clock(server.play(trials, 240 // trials))
    assert errors == []
    assert seconds <= 1.3 * max(70 + reply, 240 / trials * reply)
    assert server.requests <= 1.3 * 240


@pytest.mark.parametrize("limit", LIMITS)
def test_every_trial_finishes_at_fifteen_calls_a_minute(limit):
    server = Server(limit(15, 60), reply=2)
    seconds, errors = on_virtual_clock(server.play(20, 30))
    assert errors == []
    assert seconds <= 1.3 * 39 * 60
    assert server.requests <= 1.3 * 600


def test_a_server_that_asks_for_waits_is_paced_too():
    server = Server(token_bucket(30, 10), retry_after=1)
    seconds, errors = on_virtual_clock(server.play(20, 12))
    assert (errors, seconds <= 1.3 * 70, server.requests <= 1.3 * 240) == ([], True, True)


def test_without_a_limit_no_call_waits():
    assert on_virtual_clock(Server(lambda now: True).play(32, 50)) == (pytest.approx(10), [])


def test_random_refusals_cost_little_more_than_their_own_time():
    rng = random.Random(0)
    seconds, errors = on_virtual_clock(Server(lambda now: rng.random() > 0.04).play(32, 100))
    assert errors == []
    assert seconds <= 1.1 * 20


def test_a_limit_that_is_lifted_is_forgotten():
    limited = token_bucket(30, 10)
    server = Server(lambda now: now > 60 or limited(now))

    async def twice():
        await server.play(32, 50)
        return await server.play(32, 50)

    assert on_virtual_clock(twice()) == (pytest.approx(10, rel=0.05), [])


def test_a_server_that_admits_nothing_stops_every_call_after_few_requests():
    server = Server(lambda now: False)
    seconds, errors = on_virtual_clock(server.play(20, 1))
    assert [str(error) for error in errors] == [
        "Slow down. It admitted no call after 20 pauses; wait until the provider recovers."
    ] * 20
    assert server.requests <= 20 + 2 + 20
    assert 240 < seconds < 330


def test_a_spent_quota_stops_the_calls_that_wait_for_their_turn():
    limited, late = token_bucket(15, 60), []

    def admits(now):
        if now > 100:
            late.append(now)
            raise QuotaSpent("The quota is spent.")
        return limited(now)

    seconds, errors = on_virtual_clock(Server(admits).play(20, 30))
    assert [isinstance(error, ProviderStopped) for error in errors] == [True] * 20
    assert len(late) == 1
    assert seconds < late[0] + 2
