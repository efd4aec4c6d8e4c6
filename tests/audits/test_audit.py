"""Audits from end to end: planted faults, unreadable models, stops and refusals."""

import json
from pathlib import Path

import pytest

import llmpsrl
from llmpsrl.runs.events import Answered
from llmpsrl.runs.store.reader import RunReader
from tests.loopback import Loopback

GUIDED = "llm-psrl-guided"
FAULTS = {
    "updater": "mock,fault=forgetful-updater",
    "sampler": "mock,fault=greedy-sampler",
    "planner": "mock,fault=short-sighted-planner",
}
MASTERMIND = """
family = "guessing"
[parameters]
alphabet = "123456"
length = 3
feedback = "counts"
"""
NAMED_ARMS = """
family = "bandit"
episodes = 30
[parameters]
means = {"plan a" = 0.7, "plan a (new)" = 0.3, 'say "hi"' = 0.5}
"""


def verdicts(audit):
    return {name: role.verdict for name, role in audit.roles.items()}


def own_role(role, body):
    """`llm-psrl`, with one role played by a function."""
    Path("own.py").write_text(f"def play(belief):\n    return {body}\n")
    return f"llm-psrl,{role}=python:own.py:play"


@pytest.mark.parametrize(
    ("task", "agent", "role"),
    [
        ("bernoulli", "llm-psrl", "updater"),
        ("bernoulli", "llm-psrl", "sampler"),
        ("riverswim", "llm-psrl", "planner"),
        ("wordle", "llm-psrl", "sampler"),
        ("lock", "llm-psrl", "updater"),
        ("informative", "llm-psrl", "updater"),
        ("sparse-linear", "llm-psrl", "sampler"),
        ("informative", GUIDED, "updater"),
        ("gaussian", GUIDED, "updater"),
        ("lock", GUIDED, "sampler"),
        ("lock", GUIDED, "planner"),
    ],
)
def test_a_planted_fault_is_named_and_the_other_roles_are_cleared(task, agent, role):
    audit = llmpsrl.audit(task, agent, FAULTS[role], probes=30)
    assert audit.weakest == role
    assert {v for name, v in verdicts(audit).items() if name != role} <= {"sound", "code"}
    assert audit[role].examples
    assert repr(audit).rpartition("\n\n")[2].startswith(f"Weakest role: the {role}.")


@pytest.mark.parametrize(
    ("task", "agent"),
    [
        ("riverswim", "llm-psrl"),
        ("wordle-letters", "llm-psrl,update=step"),
        ("mastermind.toml", "llm-psrl"),
        ("mastermind.toml", GUIDED),
        ("arms.toml", "llm-psrl"),
        ("informative", "llm-psrl"),
        ("sparse-linear", "llm-psrl"),
    ],
)
def test_the_sound_mock_has_no_weakest_role(task, agent):
    Path("mastermind.toml").write_text(MASTERMIND)
    Path("arms.toml").write_text(NAMED_ARMS)
    audit = llmpsrl.audit(task, agent, probes=30)
    assert audit.weakest is None
    assert set(verdicts(audit).values()) == {"sound"}
    assert audit["updater"].grade.measures == {"right": 9, "wrong": 0, "rules_out_truth": 0}
    assert audit["planner"].grade.measures["value_lost"] == 0
    assert audit.bill.calls == 30
    assert "mock, not a language model" in repr(audit)


def test_steps_that_code_does_are_not_put_down_to_the_model():
    audit = llmpsrl.audit("riverswim", GUIDED, FAULTS["planner"], probes=20)
    assert verdicts(audit) == {"updater": "sound", "sampler": "code", "planner": "code"}
    assert (audit.weakest, audit.bill.calls) == (None, 6)
    assert "not the model's: sampler, planner" in repr(audit)


def test_the_role_that_does_least_of_its_job_ranks_first():
    agent = "llm-psrl,updater.fault=forgetful-updater,sampler.fault=greedy-sampler"
    audit = llmpsrl.audit("lock", agent, probes=30)
    assert verdicts(audit) == {"updater": "inexact", "sampler": "inexact", "planner": "sound"}
    # Forgetting costs nothing on a first guess, but this sampler never draws at all.
    assert 0 < audit["updater"].shortfall < audit["sampler"].shortfall
    assert audit.weakest == "sampler"


@pytest.mark.parametrize(
    ("task", "draw"),
    [("wordle", "'fuzzy'"), ("bernoulli", "[dict(action=a, mean=3) for a in 'FLMQY']")],
)
def test_a_sampler_that_ignores_the_belief_is_caught(task, draw):
    audit = llmpsrl.audit(task, own_role("sampler", draw), probes=20)
    assert audit.weakest == "sampler"
    assert audit["sampler"].grade.measures["contradicts_belief"] == 8


def test_a_sampler_is_not_blamed_for_a_list_of_secrets_that_it_cannot_see():
    words = Path(llmpsrl.__file__).parents[1] / "tasks/words/guesses.txt"
    Path("fair.py").write_text(
        "import numpy as np\n"
        "from llmpsrl.bayes.notation import read_belief\n"
        f"WORDS = np.loadtxt({str(words)!r}, dtype=str)\n"
        "def draw(belief, rng):\n"
        "    return str(rng.choice(WORDS[read_belief(belief).constraints.allows(WORDS)]))\n"
    )
    sampler = llmpsrl.audit("wordle", "llm-psrl,sampler=python:fair.py:draw", probes=50)["sampler"]
    assert sampler.grade.measures["distance"] > sampler.grade.measures["chance_distance"]
    assert sampler.verdict == "sound"


def test_an_updater_in_its_own_words_is_neither_wrong_nor_sound():
    agent = own_role("updater", "'That arm now looks a little \\x1b[31m[/ better.'")
    audit = llmpsrl.audit("bernoulli", agent, probes=20)
    updater = audit.to_json()["roles"]["updater"]
    assert (updater["in_other_words"], updater["read"], updater["shortfall"]) == (6, 0, 0)
    assert (updater["verdict"], audit.weakest) == ("unreadable", "updater")
    assert "little [31m[/ better" in repr(audit)


@pytest.mark.parametrize("agent", ["llm-psrl", GUIDED])
def test_a_model_that_never_answers_is_unreadable_and_has_no_measures(agent):
    Path("own.py").write_text("def talk(messages):\n    return 'Nice weather.'\n")
    audit = llmpsrl.audit("lock", agent, "python:own.py:talk", probes=10)
    assert set(verdicts(audit).values()) == {"unreadable"}
    for role in audit.roles.values():
        assert (len(role.unanswered), role.grade.measures, role.shortfall) == (role.probes, {}, 1)
    assert audit.bill.invalid == 30


def test_too_few_probes_clear_no_role():
    audit = llmpsrl.audit("wordle", probes=10)
    assert set(verdicts(audit).values()) == {"untested"}
    assert "Too few probes" in repr(audit)


def test_an_interrupted_audit_resumes_to_the_same_result_without_repeating_a_call():
    whole = llmpsrl.audit("lock", model=FAULTS["updater"], probes=30, out="whole")
    answered = []

    def interrupt(event):
        if isinstance(event, Answered):
            answered.append(event)
            if len(answered) == 11:
                raise llmpsrl.Stopped("The line went down.")

    with pytest.warns(UserWarning, match="probes are left"):
        part = llmpsrl.audit(
            "lock",
            model=FAULTS["updater"],
            probes=20,
            out="part",
            concurrency=3,
            on_event=interrupt,
        )
    assert not part.complete
    assert f"Partial: the first {part.probes} of 20 probes." in part.notes
    resumed = llmpsrl.resume("part", trials=30)
    assert resumed.to_json()["roles"] == whole.to_json()["roles"]
    assert resumed.bill.calls == 30


def test_probes_run_side_by_side_and_stop_at_the_cap(cli):
    def answer(messages, schema, seed):
        replies = {"belief": 'lacks "1"', "secret": "123", "reason": "", "action": "1"}
        return json.dumps({key: replies[key] for key in schema["properties"]})

    with Loopback(answer, delay=0.05) as server:
        model = server.spec("compat:tiny") + ",price=1/1"
        asked = ["audit", "lock", "-m", model, "--probes", 20, "--out", "run", "--json"]
        capped = cli(*asked, "--max-cost", 0)
        assert (capped.status, capped.json["complete"], server.requests) == (3, False, [])
        assert "llmpsrl resume run" in capped.err
        resumed = cli("resume", "run", "--max-cost", 5, "--json")
        assert (resumed.status, resumed.json["complete"]) == (0, True)
        assert cli("report", "run", "--json").json == resumed.json
        assert len(server.requests) == resumed.json["calls"] == 20
        assert server.most_in_flight > 1


def test_a_role_that_prints_as_it_is_imported_leaves_standard_output_to_the_json(cli):
    Path("loud.py").write_text("print('Loading')\ndef update(belief):\n    return belief\n")
    agent = "llm-psrl,updater=python:loud.py:update"
    outcome = cli("audit", "bernoulli", "-a", agent, "--probes", 10, "--json")
    assert outcome.json["weakest"] == "updater"
    assert "Loading" in outcome.err


def test_the_notes_in_beliefs_can_be_reworded():
    shipped = Path(llmpsrl.__file__).parents[1] / "prompts/audit/notes.jinja"
    Path("mine/audit").mkdir(parents=True)
    Path("mine/audit/notes.jinja").write_text(shipped.read_text().replace("Each line", "Every row"))
    llmpsrl.audit("bernoulli", prompts="mine", probes=10, out="run")
    with RunReader.open("run") as run:
        assert "Every row is the distribution" in run.calls(0, 0)[0].messages[1].text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["support"], "no exact posterior"),
        (["lock", "-a", "naive"], "no updater, sampler or planner"),
        (["lock", "-a", "psrl"], "no updater, sampler or planner"),
        (["lock", "-m", "mock", "-m", FAULTS["sampler"]], "one agent, one model"),
        (["lock", "--probes", 3], "probes"),
        (["lock", "--probes", 10**9], "5000"),
    ],
)
def test_what_cannot_be_audited_is_refused_before_anything_is_stored(cli, arguments, cause):
    refused = cli("audit", *arguments)
    assert (refused.status, refused.out) == (2, "")
    assert cause in refused.err
    assert not Path("runs").exists()


def test_an_audit_is_never_taken_for_regret(cli):
    llmpsrl.audit("lock", probes=10, out="audit")
    llmpsrl.run("lock", "psrl", trials=2, out="run")
    for arguments in (["report", "audit", "run"], ["report", "audit", "--csv", "rows.csv"]):
        assert "is an audit" in cli(*arguments).err
    assert "llmpsrl report audit" in cli("view", "audit").err
    assert "5,000 probes" in cli("resume", "audit", "--trials", 5001).err


@pytest.mark.slow
@pytest.mark.parametrize("task", ["bernoulli", "riverswim", "lock", "wordle"])
def test_the_sound_mock_is_seldom_accused(task):
    alarms = sum(llmpsrl.audit(task, seed=seed).weakest is not None for seed in range(1000, 1060))
    print(f"{task}: {alarms} false alarms in 60 audits")
    assert alarms <= 5


@pytest.mark.slow
@pytest.mark.parametrize("role", FAULTS)
@pytest.mark.parametrize("task", ["bernoulli", "riverswim", "lock", "wordle"])
def test_planted_faults_are_named_on_every_seed(task, role):
    named = [llmpsrl.audit(task, model=FAULTS[role], seed=s).weakest for s in range(1000, 1005)]
    print(f"{task}, faulty {role}: named in {named.count(role)} of 5 audits")
    # With one step an episode, short sight is no fault.
    harmless = role == "planner" and task in ("bernoulli", "wordle")
    assert named.count(role) == (0 if harmless else 5)
