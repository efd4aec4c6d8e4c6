"""Whatever a model replies, a person types as a belief, or an option holds, a trial ends in
finite regret or in one clear error."""

import asyncio
import json
import random
import re
from itertools import product

import numpy as np
import pytest

from llmpsrl import BadInput
from llmpsrl.agents.catalog import AGENTS
from llmpsrl.agents.spec import parse_agent
from llmpsrl.llm.mock import Mock
from llmpsrl.llm.model import Reply, Usage
from llmpsrl.runs.config.resolve import resolve
from llmpsrl.runs.config.run_config import make_config
from llmpsrl.runs.events import Noted
from llmpsrl.runs.play.backends import Backends
from llmpsrl.runs.play.journal import TrialJournal
from llmpsrl.runs.play.trial import play_trial
from llmpsrl.runs.store.writer import RunWriter
from tests.playing import play

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TASKS = {
    "bernoulli": {},
    "gaussian": {},
    "lock": {},
    "riverswim": {"horizon": 2},
    "informative": {},
    "linear": {},
    "support": {},
}
UNFIT = {
    ("riverswim", "llm-ids"),
    ("linear", "llm-psrl,sampler=exact"),
    ("support", "llm-psrl,sampler=exact"),
}
NUMBERS = [0, -1, 1e-320, 1e-200, 1e-30, 0.5, 1, 2, 1e30, 1e200, 1.7e308, -1.7e308, 10**400, 10**19]
WORDS = ["", " ", "\0", "\ud800", '"', "\\", "{{ x }}", "İß", "٣", "a\nb", "a\u2028b", "x" * 5000]
ODD = [None, True, [], {}, [[]], "NaN"]
OPTIONS = ["0", "-1", "1", "1e-320", "1e308", "9" * 30, "nan", "\udcff", "٣", "python:", "mock"]
STATEMENTS = [
    "rate {name}: Beta({number}, {number})",
    "frequencies {name}: Dirichlet({name}: {number}, {name}: {number})",
    "quantity {name}: Normal(mean {number}, sd {number}), noise {number}",
    "candidate {name}: {number}",
    "ruled out {name}",
    "position {small} is {name}",
    "position {small} is not {name}",
    "contains at least {small} of {name}",
    "lacks {name}",
    "against {name}: {small} in place, {small} elsewhere",
]


def mutated(value, rng, chance):
    """JSON that mostly keeps its shape, so that it gets past the schema."""
    hit = rng.random() < chance
    if hit and rng.random() < 0.1:
        return rng.choice(ODD)
    if isinstance(value, dict):
        return {key: mutated(item, rng, chance) for key, item in value.items()}
    if isinstance(value, list):
        items = rng.choices(value, k=rng.choice([0, 1, 40])) if hit and value else value
        return [mutated(item, rng, chance) for item in items]
    if isinstance(value, str):
        return rng.choice([*WORDS, value * 2, value[:-1]]) if hit and rng.random() < 0.4 else value
    return rng.choice(NUMBERS) if hit else value


class Mutant:
    """The mock, with some of each answer replaced by extremes. The world's are left alone."""

    async def complete(self, request):
        if request.place.role in ("world", "judge"):
            return await Mock().complete(request)
        rng = random.Random(request.seed)
        answer = json.loads((await Mock().complete(request)).text)
        return Reply(json.dumps(mutated(answer, rng, rng.choice([0, 0.1, 0.5]))), Usage(), "mutant")


def odd_belief(shown, rng):
    """Some of the belief's own lines, and statements about its names with extreme numbers."""
    lines = shown.split("\n")
    names = [*shown.split('"')[1::2], "1", "12", "123", "ß", ""]

    class Parts(dict):
        def __missing__(self, kind):
            if kind == "name":
                return json.dumps(rng.choice(names[:3] if rng.random() < 0.7 else names))
            return rng.choice([0, 1, 2, 9999] if kind == "small" else NUMBERS[2:11])

    like = [form for form in STATEMENTS if form[:5] in shown] or STATEMENTS
    forms = rng.choices(like if rng.random() < 0.7 else STATEMENTS, k=rng.randint(1, 3))
    kept = rng.choice([[], lines, lines])
    return "\n".join([*kept, *(form.format_map(Parts()) for form in forms)])


def experiments(*agents):
    for (task, settings), agent in product(TASKS.items(), agents):
        if (task, agent) not in UNFIT:
            yield resolve(make_config(task, {"agents": agent, "episodes": 3, "set": settings}))


def refusal(attempt, *arguments):
    """The message with which bad input is refused, or None if it is accepted."""
    try:
        attempt(*arguments)
    except BadInput as error:
        return str(error)
    return None


def play_in_memory(experiment, trial, model, listener=lambda event: None, gate=None):
    """Checks the trial's regret and story, and gives its calls."""
    with RunWriter.in_memory({}) as store:
        backends = Backends(store, experiment.limits, listener, stand_in=model)
        journal = TrialJournal(store, 0, trial, listener)
        scores = asyncio.run(play_trial(experiment, backends, journal, gate))
        assert np.isfinite(scores.regret).all()
        assert (scores.regret >= 0).all()
        store.flush()
        json.dumps([vars(moment) for moment in store.trial_events(0, trial)], allow_nan=False)
        return store.calls(0, trial)


def sized(quick, full):
    return pytest.mark.parametrize("size", [quick, pytest.param(full, marks=pytest.mark.slow)])


@sized(1, 10)
def test_any_reply_is_used_or_asked_again(size):
    invalid = 0
    for experiment in experiments("llm-psrl", "llm-psrl-guided", "llm-ids"):
        for trial in range(size):
            calls = play_in_memory(experiment, trial, Mutant())
            invalid += sum(call.fault is not None for call in calls)
    assert invalid > 10 * size


class Editor:
    """Replaces the belief before each episode."""

    def __init__(self, seed):
        self.rng, self.shown, self.refusals = random.Random(seed), "", []

    def hear(self, event):
        if isinstance(event, Noted) and event.topic in ("belief", "edit"):
            self.shown = event.text

    async def gate(self, turn):
        if turn.phase == "begin":
            self.refusals.append(refusal(turn.edit_belief, odd_belief(self.shown, self.rng)))


@sized(1, 10)
def test_any_belief_is_played_or_refused(size):
    refusals = []
    for number, experiment in enumerate(experiments("llm-psrl-guided", "llm-psrl,sampler=exact")):
        for trial in range(size):
            editor = Editor(100 * trial + number)
            play_in_memory(experiment, trial, Mock(), editor.hear, editor.gate)
            refusals += editor.refusals
    assert refusals.count(None) > 10 * size
    for message in filter(None, refusals):
        assert re.search(
            "of the belief|in the belief|none of this task's|no hidden string", message
        )


def test_an_exact_belief_that_was_edited_to_leave_out_the_secret_yields_to_the_feedback():
    async def gate(turn):
        if (turn.episode, turn.phase) == (0, "begin"):
            turn.edit_belief('position 1 is "4"\nposition 2 is "5"')

    options = {"trials": 1, "episodes": 20, "set": {"secret": "123"}, "gate": gate}
    assert play("lock", "llm-psrl,sampler=exact", **options).trial_events()[-1].solved


def test_any_option_of_an_agent_reads_back_equal_or_is_refused():
    accepted = 0
    for name, kind in AGENTS.items():
        for key, value in product([*kind.options.model_fields, "sampler.model", "."], OPTIONS):
            if message := refusal(parse_agent, text := f"{name},{key}={value}"):
                assert name in message or "does not name Python code" in message
            else:
                assert parse_agent(parse_agent(text).text) == parse_agent(text)
                accepted += 1
    assert accepted > 50


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-a", "psrl,label=\udcff"], "not UTF-8"),
        (["-a", "python:\0.py:A"], "does not name Python code"),
        (["-a", "python:~no-such-user/a.py:A"], "There is no file"),
        (["-a", "python:a.py:A,x=" + "[" * 5000], "There is no file"),
        (["--set", "arms=" + "9" * 5000], "arms"),
        (["--prompts", "~no-such-user"], "no folder of prompts"),
    ],
)
def test_options_that_fuzzing_found_are_bad_input(cli, arguments, cause):
    outcome = cli("run", "bernoulli", *arguments)
    assert (outcome.status, cause in outcome.err) == (2, True)


@pytest.mark.parametrize(("task", "agent"), sorted(UNFIT))
def test_what_is_left_out_above_does_not_fit(task, agent):
    assert "does not fit" in refusal(resolve, make_config(task, {"agents": agent}))
