"""Runs that were stored in any format replay as they were played."""

import re
from statistics import fmean

import pytest

from llmpsrl.runs.events import Stepped
from llmpsrl.tui.state.recording import Recording
from tests.runs.test_format import EVERY_RUN, expected

_FIRST_MEAN = re.compile(r" A .*? \d/\d \d (\d+\.\d+) ")


@EVERY_RUN
def test_each_entry_s_first_trial_has_its_replies_actions_and_regret(run):
    for index, entry in enumerate(expected(run)["entries"]):
        frames = Recording.read(run, index).frames
        steps = [event for frame in frames for event in frame.events if isinstance(event, Stepped)]
        assert [frame.call.reply.text for frame in frames if frame.call] == entry["first_replies"]
        assert sum(step.regret for step in steps) == pytest.approx(entry["regret"][0])
        if entry["first_actions"]:
            assert [step.action for step in steps] == entry["first_actions"]


@pytest.mark.slow
@EVERY_RUN
async def test_view_shows_the_mean_regret_and_plays_a_trial_to_its_end(open_app, run):
    entry = expected(run)["entries"][0]
    frames = len(Recording.read(run, 0).frames)
    async with open_app(run, size=(120, 40)) as person:
        await person.until(lambda: _FIRST_MEAN.search(person.text))
        shown = float(_FIRST_MEAN.search(person.text)[1])
        assert shown == pytest.approx(fmean(entry["regret"]), abs=0.006)
        await person.press("t", sees="Trial 2")
        await person.enter("1", sees=f"frame 1 of {frames}")
        await person.press("end", sees=f"frame {frames} of {frames}")
