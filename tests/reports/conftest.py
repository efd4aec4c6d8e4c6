"""Runs whose scores and calls a test writes itself, so that it knows what a report must say."""

from itertools import count

import numpy as np
import pytest

from llmpsrl.llm.billing.budget import Spend
from llmpsrl.llm.billing.journal import Call
from llmpsrl.llm.model import Message, Place, Reply, Usage
from llmpsrl.runs.config.run_config import make_config
from llmpsrl.runs.events import Scores
from llmpsrl.runs.run import Run


class Staged:
    """A run that stays open for writing, as one in progress does."""

    def __init__(self, run):
        self.run, self.store, self.folder = run, run.store, run.folder
        self._attempts = count()

    def finish(self, entry, totals, *, first=0, edited=(), abandoned=0):
        """Trials from `first` on, whose regret is spread evenly over their episodes."""
        episodes = self.run.experiment.episodes
        for trial, total in enumerate(totals, first):
            regret = np.full((1, episodes), total / episodes)
            marks = np.array([abandoned]), np.array([trial in edited])
            self.store.add_scores(entry, Scores(np.array([trial]), regret, 1 - regret, *marks))
        return self

    def call(self, entry, trial, role="planner", *, cost=0.01, text="{}", served="m-1", fault=None):
        """100 tokens in and 10 out, in half a second."""
        place = Place(entry, trial, 0, 0, role, next(self._attempts))
        messages = (Message("system", "The rules."), Message("user", "Your move."))
        call = Call(place, "m", messages, 99, Reply(text, Usage(100, 10), served), cost, 0.5)
        self.store.settle(None, call, Spend())
        if fault:
            self.store.reject(place, fault)
        return self

    def close(self):
        self.store.close()
        return self.folder


@pytest.fixture
def stage():
    """`stage("bernoulli", agents=[...], trials=3)` begins a run and plays none of it."""
    runs = []

    def begin(task="bernoulli", **options):
        options = {"episodes": 4, "out": f"run{len(runs)}", **options}
        runs.append(Staged(Run.start(make_config(task, options))))
        return runs[-1]

    yield begin
    for run in runs:
        run.close()
