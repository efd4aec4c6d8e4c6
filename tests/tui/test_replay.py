from pathlib import Path

import pytest

from llmpsrl.llm.billing.journal import Call
from llmpsrl.runs.events import Noted, Stepped
from llmpsrl.tui.background import off_loop
from llmpsrl.tui.screens.replay import ReplayScreen
from llmpsrl.tui.state.recording import Recording
from tests.loopback import Loopback
from tests.playing import bandit_player, play
from tests.snippets import ROOT

REFLEXION = f"python:{ROOT}/examples/reflexion.py:Reflexion"


async def test_view_steps_both_ways_with_the_exact_calls_and_makes_none(open_app):
    with Loopback(bandit_player) as server:
        played = await off_loop(
            play, "bernoulli", ["llm-psrl"], [server.spec()], trials=1, episodes=3
        )
        made, stored = len(server.requests), (played.folder / "run.sqlite").read_bytes()
        async with open_app(played.folder, size=(160, 50)) as person:
            await person.sees("frame 1 of 9", "The mean rewards are independent")
            # The first frame is drawn again once the panels have their sizes.
            await person.settled()
            start = person.lines
            await person.press("c", sees="No model was called")
            for request, call in zip(server.requests[:3], played.calls(), strict=False):
                await person.press("right", sees=f"Call to the {call.place.role}")
                assert call.reply.text in person.panel("call")
                assert all(text in person.panel("call") for _, text in request.messages)
            await person.press("c", "end", sees="Played 3 episodes")
            await person.sees("8 calls", "The truth")
            assert person.lines != start
            await person.press("left", sees="frame 8 of 9")
            await person.pilot.click("#timeline", offset=(0, 0))
            await person.until(lambda: person.lines == start)
        assert len(server.requests) == made
    assert (played.folder / "run.sqlite").read_bytes() == stored


async def test_past_runs_are_listed_and_a_numeric_trial_opens(open_app):
    played = await off_loop(play, "lock", ["psrl"], trials=3)
    Path("runs/junk").mkdir()
    Path("runs/junk/run.sqlite").write_text("not a run")
    async with open_app() as person:
        await person.press("3", sees="lock ✓ 3 trials psrl")
        await person.press("o")
        await person.enter("runs/junk", sees="Cannot read the run")
        await person.press("escape", "enter", sees="✓ Complete")
        await person.press("t", sees="Trial 3")
        await person.press("enter", sees="no steps")
        await person.press("right_square_bracket", sees="Trial 2 of 3")
        await person.press("end", sees=f"Solved in {played.totals()[1] + 1:g} ")


async def test_a_table_that_is_drawn_as_soon_as_it_is_filled_has_whole_cells(open_app):
    await off_loop(play, "lock", ["psrl"], trials=3)
    async with open_app() as person:
        await person.press("3", sees="· complete")
        person.screen._fill()
        assert "lock ✓ 3 trials psrl" in person.text


async def test_keys_that_come_before_a_screen_is_ready_wait_for_it(open_app):
    played = await off_loop(play, "lock", ["llm-psrl"], trials=1)
    async with open_app() as person:
        person.hammer("3", "o")
        await person.sees("Open a run")
        await person.press("escape")
        person.app.push_screen(ReplayScreen(played.folder))
        person.hammer("right")
        await person.sees("Trial 1 of 1")
        await person.press("home", sees="frame 1 of")


@pytest.mark.parametrize(
    ("task", "agent"),
    [
        ("lock", "llm-psrl"),
        ("lock", "llm-psrl,update=step"),
        ("lock", "llm-psrl,sampler=exact"),
        ("wordle", "llm-psrl-guided"),
        ("riverswim", "reflexion"),
        ("support", "llm-psrl"),
        ("lock", REFLEXION),
        ("support", "llm-psrl-guided"),
    ],
)
def test_a_replay_puts_calls_and_events_in_the_order_in_which_they_happened(task, agent):
    played = play(task, [agent], trials=1, episodes=3)
    live = [getattr(event, "call", event) for event in played.events]
    live = [event for event in live if getattr(event, "entry", 0) == 0]
    frames = Recording.read(played.folder).frames
    replayed = [event for frame in frames for event in frame.events]

    def outline(events):
        kept = (event for event in events if isinstance(event, Call | Noted | Stepped))
        return [event.place if isinstance(event, Call) else event for event in kept]

    assert outline(replayed) == outline(live)
    assert all(sum(isinstance(e, Call) for e in frame.events) <= 1 for frame in frames)


async def test_a_users_agent_is_shown_with_its_own_roles_and_notes(open_app):
    played = await off_loop(play, "lock", [REFLEXION], trials=1, episodes=2)
    async with open_app(played.folder, size=(160, 50)) as person:
        await person.sees("frame 1 of 8")
        await person.press("right", sees="actor answered")
        await person.press("right", "right", "right", sees="Advice · reflector answered")
        assert person.panel("belief").lstrip("+ ").startswith("Mock text")
