from pathlib import Path

import numpy as np
import pytest

import llmpsrl
from tests.logs import synthetic_log

HEADER = "user,x,action,reward,propensity\n"
SMALL = HEADER + "u1,0.5,a,1,0.5\nu2,0.25,b,0,0.5\nu1,0.75,a,0,0.25\nu3,1,b,1,0.75\n"
RULE = """
class Rule:
    def act(self, state, actions):
        return "a" if float(state.removeprefix("Context: x = ").rstrip(".")) > 0.6 else "b"
"""


def write_log(rows=300):
    log = synthetic_log(0, rows, rows_a_user=3)
    cells = zip(
        log.users, log.contexts[:, 0], log.actions, log.rewards, log.propensities, strict=True
    )
    text = HEADER + "".join(f"u{u},{x:.4f},{'ab'[a]},{r:.0f},{p}\n" for u, x, a, r, p in cells)
    Path("log.csv").write_text(text)
    return log, text


def test_the_command_and_the_function_agree_and_an_agents_numbers_do_not_depend_on_the_others(cli):
    log, _ = write_log()
    shown = cli("evaluate", "log.csv", "-a", "random", "-a", "lin-ts", "--trials", 2, "--json").json
    alone = llmpsrl.evaluate("log.csv", "lin-ts", trials=2)
    assert (shown["rows"], shown["users"], shown["actions"]) == (300, 100, ["a", "b"])
    assert shown["logged"]["mean"] == pytest.approx(log.rewards.mean())
    assert shown["results"][1]["snips"]["ci95"] == list(alone["lin-ts"].snips.ci95)
    assert [gain["verdict"] for gain in shown["comparisons"]][::2] == ["worse", "worse"]
    assert f"{alone['lin-ts'].doubly_robust.mean:.3f}" in repr(alone)


def test_a_european_export_with_other_names_gives_the_same_estimates(cli):
    _, text = write_log()
    saved = text.replace(",1,", ",TRUE,").replace(",", ";").replace(".", ",")
    header = "Versuch 7\n\nUser ID;X;Arm;Kauf;PScore\n"
    Path("de.csv").write_text(
        header + saved.partition("\n")[2], encoding="utf-8-sig", newline="\r\n"
    )
    options = ("-a", "lin-ucb", "--trials", 1, "--json")
    theirs = cli("evaluate", "de.csv", "--reward", "kauf", *options).json
    assert theirs["results"] == cli("evaluate", "log.csv", *options).json["results"]


def test_a_users_own_rule_gets_the_weighted_mean_of_the_rows_that_it_agrees_with():
    log, _ = write_log()
    Path("rule.py").write_text(RULE)
    found = llmpsrl.evaluate("log.csv", "python:rule.py:Rule", trials=1).results[0]
    weights = (log.actions == (log.contexts[:, 0] <= 0.6)) / log.propensities
    assert found.snips.mean == pytest.approx(np.average(log.rewards, weights=weights))
    assert found.effective_sample_size == pytest.approx(weights.sum() ** 2 / (weights**2).sum())


@pytest.mark.parametrize(
    "agent",
    ["psrl", "ucb", "lin-ts", "pfn-ts", pytest.param("boot-dqn", marks=pytest.mark.neural)],
)
def test_an_agent_finds_the_better_arm_in_a_log_with_no_context(agent):
    rng = np.random.default_rng(0)
    rows = (f"{a},{10 + 5 * a + rng.standard_normal():.2f}\n" for a in rng.integers(2, size=200))
    Path("log.csv").write_text("arm,reward\n" + "".join(rows))
    found = llmpsrl.evaluate("log.csv", agent, propensity="uniform", trials=1)
    assert 13.3 < found[agent].doubly_robust.mean < 15.3


def test_a_second_outcome_is_no_context_unless_it_is_asked_for():
    rows = zip(SMALL.split(), ["click", 1, 0, 0, 1], strict=True)
    Path("log.csv").write_text("".join(f"{row},{click}\n" for row, click in rows))
    for given, context in [({}, ["x"]), ({"context": "click"}, ["click"]), ({"ignore": "X"}, [])]:
        assert (
            llmpsrl.evaluate("log.csv", "random", **given).to_json()["columns"]["context"]
            == context
        )


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (SMALL.replace("0,0.25", "0,0"), (), "line 4 (row 3 under the header): propensity is '0'"),
        (
            SMALL.replace("0,0.25", "0,25"),
            (),
            "line 4 (row 3 under the header): propensity is '25'",
        ),
        (SMALL.replace("0,0.25", "0,-0.2"), (), "propensity is '-0.2'"),
        (SMALL.replace("0,0.25", ",0.25"), (), "line 4 (row 3 under the header): reward is empty"),
        (SMALL.replace("u2", ""), (), "line 3 (row 2 under the header): user is empty"),
        (SMALL.replace(",b,", ",A,"), (), "1 different actions"),
        (HEADER + "u,1,a,1,1\nv,2,b,0,1\n", (), "Every propensity in log.csv is 1"),
        (SMALL.replace("propensity", "p"), (), "--propensity NAME (or --propensity uniform"),
        (SMALL, ("--reward", "rewards"), "Did you mean 'reward'"),
        (SMALL, ("--context", "x,reward"), "'reward' has a part already"),
        (SMALL, ("-a", "oracle"), "oracle cannot be evaluated on this log. These can:"),
        (SMALL, ("-a", "llm-psrl"), "llm-psrl cannot be evaluated"),
        (SMALL, ("-a", "bayes-optimal"), "bayes-optimal cannot be evaluated"),
        (SMALL, ("--thin-to", 2), "thin_to"),
    ],
    ids=range(14),
)
def test_a_log_that_cannot_be_evaluated_names_the_cause(text, options, cause, cli):
    Path("log.csv").write_text(text)
    refused = cli("evaluate", "log.csv", *options)
    assert (refused.status, refused.out) == (2, "")
    assert cause in refused.err


def test_a_log_too_small_to_tell_says_so_and_its_text_stays_text(cli):
    Path("log.csv").write_text(SMALL.replace("x", "[/x]\x1b") + SMALL.removeprefix(HEADER))
    shown = " ".join(cli("evaluate", "log.csv").out.split())
    assert "no interval or verdict for the log, lin-ts, lin-ucb" in shown
    assert "the effective rows are fewer than 30" in shown
    assert "context = [/x]." in shown
    assert cli("evaluate", "log.csv", "--json").json["users"] == 3
