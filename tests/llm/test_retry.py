"""Retries are bounded and visible, and free their places."""

import asyncio

import pytest

from llmpsrl.core.errors import Stopped
from llmpsrl.llm.model import ProviderStopped, Reply, Request, Transient, Usage
from llmpsrl.llm.providers import retry
from llmpsrl.llm.providers.pace import Pace

REQUEST = Request((), {}, 10, 0)
REPLY = Reply("{}", Usage(), "scripted")


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(retry, "LONGEST_WAIT", 0.004)


class Scripted:
    """Raises each failure in turn, then replies."""

    def __init__(self, *failures, limit=4):
        self.failures = list(failures)
        self.calls = 0
        self.waits = []
        self.slots = asyncio.Semaphore(limit)
        self.retrying = retry.Retrying(
            self, self.slots, Pace(), retry.Outage(), lambda *wait: self.waits.append(wait)
        )

    async def complete(self, request):
        self.calls += 1
        await asyncio.sleep(0)
        if self.failures:
            raise self.failures.pop(0)
        return REPLY


async def test_waits_double_up_to_a_limit_and_are_announced():
    model = Scripted(*(Transient(f"fault {n}") for n in range(5)))
    assert await model.retrying.complete(REQUEST) is REPLY
    assert [(request, reason) for request, _, reason in model.waits] == [
        (REQUEST, f"fault {n}") for n in range(5)
    ]
    for (_, seconds, _), most in zip(model.waits, [1, 2, 4, 4, 4], strict=True):
        assert most / 2 <= seconds * 1000 <= most


async def test_an_outage_ends_in_a_stop_that_names_it():
    model = Scripted(*[Transient("It is down")] * 50)
    with pytest.raises(ProviderStopped, match=r"It is down\. Stopped after 8 attempts"):
        await model.retrying.complete(REQUEST)
    assert (model.calls, len(model.waits)) == (8, 7)


async def test_a_very_long_retry_after_stops_at_once():
    model = Scripted(Transient("Daily limit", retry_after=7200, rate_limited=True))
    with pytest.raises(ProviderStopped, match="120 minutes"):
        await model.retrying.complete(REQUEST)
    assert model.waits == []


@pytest.mark.parametrize("error", [Stopped("cap"), ProviderStopped("key"), KeyError("bug")])
async def test_other_exceptions_pass_through(error):
    model = Scripted(error, limit=1)
    with pytest.raises(type(error)) as raised:
        await model.retrying.complete(REQUEST)
    assert (raised.value, model.calls, model.slots.locked()) == (error, 1, False)


@pytest.mark.parametrize("turns", range(1, 6))
async def test_cancellation_at_any_moment_ends_calls_and_frees_their_places(turns):
    model = Scripted(*[Transient("slow down", retry_after=60)] * 3, limit=1)
    calls = [asyncio.create_task(model.retrying.complete(REQUEST)) for _ in range(3)]
    for _ in range(turns):
        await asyncio.sleep(0)
    for call in calls:
        call.cancel()
    await asyncio.wait(calls, timeout=5)
    assert [call.cancelled() for call in calls] == [True] * 3
    assert not model.slots.locked()


async def test_a_waiting_call_leaves_its_place_to_others():
    model = Scripted(Transient("later", retry_after=60), limit=1)
    waiting = asyncio.create_task(model.retrying.complete(REQUEST))
    await asyncio.sleep(0)
    assert await asyncio.wait_for(model.retrying.complete(REQUEST), 5) is REPLY
    waiting.cancel()
