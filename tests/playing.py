"""Play a run and read back what it stored."""

import asyncio
import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from llmpsrl.runs.config.run_config import make_config
from llmpsrl.runs.run import Run
from llmpsrl.runs.store.reader import RunReader


@dataclass
class Played:
    folder: Path
    reasons: list
    events: list

    def scores(self, entry=0):
        with RunReader.open(self.folder) as run:
            return run.scores(entry, run.experiment().episodes)

    def totals(self, entry=0):
        return self.scores(entry).regret.sum(axis=1)

    def calls(self, entry=0, trial=0):
        with RunReader.open(self.folder) as run:
            return run.calls(entry, trial)

    def trial_events(self, entry=0, trial=0):
        with RunReader.open(self.folder) as run:
            return run.trial_events(entry, trial)

    def spent(self):
        with RunReader.open(self.folder) as run:
            return run.spent()

    def of_kind(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


def play(task, agents=None, models=None, *, gate=None, **options):
    return _finish(
        Run.start(make_config(task, {"agents": agents, "models": models, **options})), gate
    )


def resume(played, *, trials=None, restart_unfinished=False, **limits):
    folder = getattr(played, "folder", played)
    run = Run.resume(folder, trials=trials, limits=limits, restart_unfinished=restart_unfinished)
    return _finish(run, None)


def _finish(run, gate):
    events = []
    with run:
        reasons = asyncio.run(run.play(events.append, gate=gate))
    return Played(run.folder, reasons, events)


def standard_error(values):
    return np.std(values, ddof=1) / np.sqrt(len(values))


def bandit_player(messages, schema, seed):
    """Answers on a bandit that depend on the whole request, and on nothing else."""
    mix = zlib.crc32(repr((messages, seed)).encode())
    keys = schema["properties"]
    if "belief" in keys:
        return json.dumps({"belief": f"Belief {mix}."})
    if "action" in keys:
        actions = keys["action"]["enum"]
        return json.dumps({"reason": "Because.", "action": actions[mix % len(actions)]})
    actions = messages[0][1].partition("actions: ")[2].partition(".\n")[0]
    means = [{"action": a, "mean": mix % 97 / 100} for a in json.loads(f"[{actions}]")]
    return json.dumps({"means": means})
