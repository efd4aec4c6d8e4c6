"""The guided roles one at a time, with scripted replies."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from llmpsrl.agents.context import PromptedContext
from llmpsrl.agents.prompted.guided import edits
from llmpsrl.agents.prompted.guided.agent import GuidedOptions, guided_psrl
from llmpsrl.bayes.belief import Quantity, Rate
from llmpsrl.bayes.notation import read_belief
from llmpsrl.core.errors import BadInput, NoAnswer
from llmpsrl.core.protocols import Briefing, State, Step
from llmpsrl.families.open.problem import Situation, boxed
from llmpsrl.families.task import load_task
from llmpsrl.families.text import Setting
from llmpsrl.llm.ask import Asker, Backend
from llmpsrl.llm.model import Place, Reply, Usage
from llmpsrl.llm.prompts.templates import Prompts
from llmpsrl.llm.weighing import Weigher


class Script:
    """A model that gives its replies in turn and then repeats the last, and an empty journal."""

    def __init__(self, task, *replies, prior=None, belief=None):
        self.replies, self.requests, self.notes = list(replies), [], []
        stored, prompts = load_task(task, {})[0], Prompts.shipped()
        problem = stored.loaded.problem
        labels = tuple("ABCDE") if task == "bernoulli" else getattr(problem, "items", ())
        self.form = stored.form(problem, Setting("", prior, Briefing(labels), prompts))
        cast = dict.fromkeys(("sampler", "planner", "updater"), Backend(self, "script", (99, 99)))
        asker = Asker(0, prompts, cast, self)
        context = PromptedContext(
            problem,
            1,
            np.random.default_rng(0),
            form=self.form,
            ask=asker,
            weigh=Weigher(asker, "stated", lambda failure: self.notes.append(("warning", failure))),
            note=lambda *note: self.notes.append(note),
            stated_belief=belief,
        )
        self.agent = guided_psrl(context, GuidedOptions())

    def next_place(self, role):
        return Place(role=role, attempt=len(self.requests))

    async def complete(self, request):
        self.requests.append(request)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        return Reply(json.dumps(reply), Usage(), "script")

    def find(self, request):
        return None

    def reject(self, place, fault):
        pass

    async def after(self, belief, steps):
        return await self.agent.updater(self.agent.read(belief), steps)


def entered(code):
    """The steps of one guess at the lock. The script, and not their marks, says what they show."""
    digits, nothing = np.array([list(map(int, code))]), np.zeros(1)
    states = [State(at, digits[:, :at]) for at in range(4)]
    marks = np.zeros((1, 1), dtype=int)
    return [Step(states[at], digits[:, [at]], marks, nothing, states[at + 1]) for at in range(3)]


def clues(code, *verdicts):
    return {"clues": [{"symbol": s, "verdict": v} for s, v in zip(code, verdicts, strict=True)]}


def weights(**given):
    return {"weights": [{"option": name, "weight": weight} for name, weight in given.items()]}


def proposal(**given):
    return {"candidates": [{"name": name, "weight": weight} for name, weight in given.items()]}


START = State(0, boxed(Situation("")))
SAID = [Step(START, boxed("Try this."), boxed("No."), np.zeros(1), START)]
PULL = [Step(State(0, np.zeros(1)), np.array([1]), np.ones(1), np.ones(1), State(1, np.zeros(1)))]


async def test_the_belief_follows_the_report_and_not_the_feedback():
    script = Script("lock", clues("123", "right", "elsewhere", "absent"))
    before = script.agent.read('candidate "142": 2\ncandidate "132": 1\nKeep this.')
    after = await script.agent.updater(before, entered("123"))
    assert script.agent.write(after).split("\n") == [
        'candidate "142": 2',
        'candidate "132": 1',
        'ruled out "123"',
        'position 1 is "1"',
        'position 2 is not "2"',
        'contains "1", "2"',
        'lacks "3"',
        "note: Keep this.",
    ]
    assert list(before.candidates) == ["142", "132"]


@pytest.mark.parametrize(
    ("task", "steps", "reply", "reason"),
    [
        ("lock", entered("123"), clues("124", "right", "right", "right"), "one item for each"),
        ("bernoulli", PULL, {"events": [{"name": "Z", "success": True}]}, "not one of"),
        ("bernoulli", PULL, {"events": [{"name": "B", "success": True}] * 2}, "one item for"),
    ],
)
async def test_an_unusable_report_leaves_the_belief_as_it_was(task, steps, reply, reason):
    script = Script(task, reply)
    assert replace(await script.after("", steps), ruled_out=[]) == script.agent.read("")
    assert len(script.requests) == 3
    assert reason in script.requests[-1].messages[-1].text
    assert [topic for topic, _ in script.notes] == ["warning"]


async def test_answers_that_a_misread_clue_ruled_out_return_once_nothing_else_is_left():
    script = Script("lock", clues("123", "right", "right", "absent"), weights())
    lacks = 'lacks "0", "4", "5", "6", "7", "8", "9"'
    belief = await script.after(lacks, entered("123"))
    drawn = {script.form.show_action(await script.agent.sampler(belief)) for _ in range(60)}
    assert drawn == {f"12{digit}" for digit in "0456789"}


async def test_evidence_is_weighed_by_bayes_rule_and_rules_out_nothing():
    script = Script("support", weights(a=0.8, b=0.2, c=0))
    after = await script.after('candidate "a": 1\ncandidate "b": 2\ncandidate "c": 6', SAID)
    a, b, c, other = 0.8, 0.4, 0.06, 0.5
    total = a + b + c + other
    assert after.candidates == pytest.approx({"a": a / total, "b": b / total, "c": c / total})
    assert (after.anything_else, after.ruled_out) == (pytest.approx(other / total), [])


@pytest.mark.parametrize(
    ("reply", "reason"),
    [(weights(a=0.8), 'These have none: "b"'), (weights(a=80, b=20), "from 0 to 1")],
)
async def test_unusable_weights_are_asked_again_and_then_leave_the_odds_alone(reply, reason):
    script = Script("support", reply)
    after = await script.after('candidate "a": 1\ncandidate "b": 3', SAID)
    assert after.candidates["b"] == pytest.approx(3 * after.candidates["a"])
    assert reason in script.requests[2].messages[-1].text
    assert [topic for topic, _ in script.notes] == ["warning"]


async def test_the_belief_stops_growing_and_keeps_what_a_person_wrote():
    script = Script("support", weights(first=0.5))
    belief = script.agent.read('candidate "first": 1\nA person wrote this.')
    for turn in range(30):
        said = SAID[0]._replace(observation=boxed(f"{turn} " + "long " * 99))
        belief = await script.agent.updater(belief, [said])
    assert len(belief.learnt) == edits.MAX_NOTES
    assert max(map(len, belief.learnt)) == edits.LONGEST_TEXT
    assert belief.notes == ["A person wrote this."]


async def test_live_candidates_are_drawn_by_weight_with_no_call():
    script = Script("lock")
    belief = script.agent.read(
        'candidate "123": 3\ncandidate "456": 1\ncandidate "789": 50\nlacks "7"'
    )
    drawn = Counter(
        [script.form.show_action(await script.agent.sampler(belief)) for _ in range(400)]
    )
    assert set(drawn) == {"123", "456"}
    assert drawn["123"] == pytest.approx(300, abs=26)


async def test_an_open_hypothesis_holds_a_draw_of_each_number():
    script = Script("support")
    belief = script.agent.read(
        'rate "r": Beta(3e5, 1e5)\nquantity "q": Normal(mean 7, sd 1e-9), noise 1\n'
        'frequencies "f": Dirichlet("x": 1e9, "y": 3e9)\nlearnt: L.'
    )
    assert (await script.agent.sampler(belief)).split("\n")[1:] == [
        '"f" is "x" with probability 0.25, "y" with probability 0.75.',
        '"q" has mean 7.',
        "Also known: L.",
    ]
    assert float((await script.agent.sampler(belief)).split()[3][:-1]) == pytest.approx(0.75, 0.01)


async def test_with_no_possible_proposal_there_is_no_action():
    script = Script("support", proposal(a=1), belief='ruled out "a"')
    with pytest.raises(NoAnswer, match="None of those candidates is possible"):
        await script.agent.begin_episode()


async def test_a_prior_that_missed_the_truth_gets_new_candidates():
    script = Script("support", weights(a=0), proposal(b=5, c=0), belief='candidate "a": 1')
    await script.agent.observe(SAID[0])
    await script.agent.end_episode()
    await script.agent.prepare()
    candidates = script.agent.belief.candidates
    assert list(candidates) == ["b", "a"]
    assert candidates["b"] > 4 * candidates["a"] > 0


async def test_the_plan_is_played_as_stated_and_a_short_one_is_asked_again():
    script = Script("lock", {"actions": ["9", "8"]}, {"actions": ["9", "8", "7"]})
    policy = await script.agent.planner(np.array([[1, 2, 3]]))
    actions = [await policy(step.state) for step in entered("987")]
    assert list(map(script.form.show_action, actions)) == ["9", "8", "7"]
    assert len(script.requests) == 2


async def test_a_prose_prior_is_drafted_over_the_familys_unknowns():
    rates = [{"name": "b", "alpha": 9, "beta": 1}]
    draft = {"rates": rates, "candidates": [], "frequencies": [], "quantities": []}
    script = Script("bernoulli", draft, prior="B usually pays.")
    await script.agent.prepare()
    await script.agent.prepare()
    assert script.agent.belief.rates == dict.fromkeys("ABCDE", Rate(1, 1)) | {"B": Rate(9, 1)}
    assert ["B usually pays." in request.messages[1].text for request in script.requests] == [True]


async def test_a_stated_belief_needs_no_draft():
    stated = 'quantity "q": Normal(mean 0, sd 1), noise 2'
    script = Script("support", prior="Prose.", belief=stated)
    await script.agent.prepare()
    assert read_belief(script.agent.show_belief()).quantities == {"q": Quantity(0, 1, 2)}
    assert script.requests == []


@pytest.mark.parametrize(
    ("task", "text", "cause"),
    [
        ("bernoulli", 'rate "b": Beta(1, 2)', "Did you mean 'B'"),
        ("bernoulli", 'candidate "B": 1', "none of this task's candidates"),
        ("bernoulli", 'lacks "B"', "no hidden string"),
        ("things", 'ruled out "dolphn"', "Did you mean 'dolphin'"),
        ("things", 'rate "x": Beta(1, 1)', "none of this task's rates"),
        ("lock", 'candidate "12": 1', "not exactly 3"),
        ("lock", 'position 1 is "1"\nlacks "1"', "Nothing meets all"),
    ],
)
def test_a_statement_that_the_task_cannot_honour_is_refused(task, text, cause):
    agent = Script(task).agent
    before = agent.show_belief()
    with pytest.raises(BadInput, match=cause):
        agent.edit_belief(text)
    assert agent.show_belief() == before
