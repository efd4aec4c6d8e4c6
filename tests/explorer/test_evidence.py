"""An explorer loses no evidence."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import llmpsrl
from llmpsrl.bayes.belief import Rate
from llmpsrl.bayes.notation import read_belief
from llmpsrl.core.errors import BadInput, Stopped

SETTINGS = {"description": "Pick a subject line.", "model": "mock"}
GUIDED = SETTINGS | {"agent": "llm-psrl-guided"}


def counting(steps):
    return {"events": [{"name": s.action, "success": s.reward == 1} for s in steps], "note": ""}


@pytest.mark.parametrize("actions", [None, ["short", "long"]])
def test_feedback_on_an_action_that_the_belief_lacks_is_learnt(actions):
    prior = 'rate "short": Beta(1, 3)\nrate "long": Beta(1, 3)'
    settings = GUIDED | {"model": counting, "prior": prior, "actions": actions}
    with llmpsrl.Explorer("ex", **settings) as explorer:
        explorer.remember([{"action": "emoji", "reward": 1}] * 30)
        assert read_belief(explorer.belief).rates["emoji"] == Rate(31, 1)


def test_an_action_that_is_newly_offered_can_be_explored():
    prior = 'quantity "short": Normal(mean 4, sd 1), noise 2'
    with llmpsrl.Explorer("ex", prior=prior, **GUIDED) as explorer:
        assert '"emoji" has mean' in explorer.act("Monday", ["short", "emoji"]).hypothesis


def test_feedback_is_synced_to_disk():
    with llmpsrl.Explorer("ex", **SETTINGS) as explorer:
        assert explorer._session.state.store._db.execute("PRAGMA synchronous").fetchone() == (2,)


@pytest.mark.parametrize("reply", ["N/A", " none. ", "...", "No change"])
def test_a_placeholder_does_not_replace_the_belief(reply):
    settings = SETTINGS | {"model": lambda: reply, "prior": "Short lines do well."}
    with llmpsrl.Explorer("ex", **settings) as explorer:
        with pytest.raises(Stopped, match="no usable reply"):
            explorer.remember([{"action": "short", "reward": 1}])
        assert (explorer.belief, len(explorer.unlearnt)) == ("Short lines do well.", 1)


@pytest.mark.parametrize(
    "prose", ['Contains "free" is a spam trigger.', 'Rate "short" above all the others.']
)
def test_prose_that_starts_like_a_statement_is_prose(prose):
    assert read_belief(prose).notes == [prose]
    with llmpsrl.Explorer("ex", prior=prose, **SETTINGS) as explorer:
        assert explorer.belief == prose


def test_threads_that_open_one_folder_at_once_all_use_it():
    def serve(number):
        with llmpsrl.Explorer("ex", actions=["a", "b"], **SETTINGS) as explorer:
            explorer.observe(decision := explorer.act(f"Reader {number}."), 1)
            return decision.id

    with ThreadPoolExecutor(8) as threads:
        assert sorted(threads.map(serve, range(8))) == list(range(1, 9))
    with llmpsrl.Explorer("ex") as explorer:
        assert len(explorer.history) == 8
    with pytest.raises(BadInput, match="is closed"):
        explorer.act()
