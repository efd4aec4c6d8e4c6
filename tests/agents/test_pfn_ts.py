import asyncio

import numpy as np
import pytest
from scipy import integrate, stats

import llmpsrl
from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.contextual.pfn_ts import normal_crps
from llmpsrl.agents.spec import parse_agent
from llmpsrl.core.errors import BadInput
from llmpsrl.core.protocols import State, Step
from llmpsrl.families.contextual.problem import Contextual
from tests.playing import play, resume


def taught(options, contexts, actions, rewards, trials=1):
    """An agent that has seen the same rounds in each trial."""
    problem = Contextual(max(actions) + 1, contexts.shape[1])
    agent = parse_agent(f"pfn-ts,{options}").build(
        AgentContext(problem, trials, np.random.default_rng(0))
    )

    async def teach():
        for context, action, reward in zip(contexts, actions, rewards, strict=True):
            state, paid = State(0, np.tile(context, (trials, 1))), np.full(trials, reward)
            await agent.observe(Step(state, np.full(trials, action), paid, paid, state))

    asyncio.run(teach())
    return lambda contexts: asyncio.run(agent.act(State(0, contexts)))


@pytest.mark.parametrize(
    "options",
    ["encoding=separate", "encoding=joint", "base=1.5", "greedy=true", "centre=snapshot"],
)
def test_every_variant_learns_which_arm_suits_which_context(options):
    rng = np.random.default_rng(0)
    contexts, actions = rng.uniform(-1, 1, (130, 2)), np.arange(130) % 2
    rewards = np.where(actions, 4 * contexts[:, 1] ** 2, 1) + rng.normal(0, 0.1, 130)
    choose = taught(options, contexts, actions, rewards)
    choices = [choose(np.array([[0.3, second]])).item() for second in (-0.95, 0.0, 0.95)]
    assert choices == [1, 0, 1]


def test_it_draws_where_greedy_play_does_not():
    rng = np.random.default_rng(0)
    rounds = np.empty((24, 0)), np.arange(24) % 2, rng.standard_normal(24)
    drawn, greedy = (
        taught(f"encoding=separate,greedy={greedy}", *rounds, trials=40)(np.empty((40, 0)))
        for greedy in ("false", "true")
    )
    assert (set(drawn), len(set(greedy))) == ({0, 1}, 1)


def test_an_arm_that_has_never_paid_is_not_starved():
    rewards = [0.0] * 9 + [30.0]
    choose = taught("encoding=separate", np.empty((10, 0)), np.arange(10) % 2, rewards, trials=100)
    assert 3 < np.sum(choose(np.empty((100, 0))) == 0) < 30


def test_adaptive_play_takes_the_encoding_that_forecasts_better():
    rng = np.random.default_rng(0)
    contexts, actions = rng.uniform(-1, 1, (64, 3)), np.arange(64) % 8
    rounds = contexts, actions, 5 * contexts.sum(1) + actions / 8 + rng.normal(0, 0.1, 64)
    queries = rng.uniform(-1, 1, (12, 1, 3))
    choices = {}
    for encoding in ("adaptive", "joint", "separate"):
        choose = taught(f"encoding={encoding},greedy=true", *rounds)
        choices[encoding] = [choose(query).item() for query in queries]
    assert choices["adaptive"] == choices["joint"] != choices["separate"]


@pytest.mark.parametrize(("error", "sd"), [(0.0, 1.0), (-3.0, 0.5), (2.0, 4.0)])
def test_the_crps_is_its_integral(error, sd):
    below = integrate.quad(lambda y: stats.norm.cdf(y, 0, sd) ** 2, -50, error)[0]
    above = integrate.quad(lambda y: stats.norm.sf(y, 0, sd) ** 2, error, 50)[0]
    assert normal_crps(np.array(error), np.array(sd)) == pytest.approx(below + above)
    assert normal_crps(np.array(error), np.array(0.0)) == pytest.approx(abs(error))


def test_with_no_warm_up_each_arm_is_pulled_until_it_has_a_variance():
    rounds = np.empty((7, 0)), [0, 0, 0, 0, 1, 1, 1], [9.0, 8.0, 9.0, 7.0, 1.0, 0.0, 1.0]
    choose = taught("warmup=0,encoding=separate", *rounds, trials=20)
    assert set(choose(np.empty((20, 0)))) == {1}


def test_with_the_exact_predictor_it_is_near_thompson_sampling():
    played = play("bernoulli", ["pfn-ts,predictor=exact", "beta-ts"], trials=60, episodes=400)
    assert played.totals(0).mean() == pytest.approx(played.totals(1).mean(), rel=0.2)


def test_the_report_names_the_predictor():
    report = llmpsrl.run("friedman2", "pfn-ts", trials=1, episodes=12)
    assert "predictor (llmpsrl's own network" in " ".join(report.notes)


@pytest.mark.parametrize(
    ("task", "agent", "more", "cause"),
    [
        ("linear", "pfn-ts,predictor=exact", {}, "does not fit"),
        ("riverswim", "pfn-ts", {}, "does not fit"),
        ("linear", "pfn-ts,weights=a.ckpt", {}, "only with predictor=tabicl"),
        ("linear", "pfn-ts,base=1", {}, "base"),
        ("linear", "pfn-ts,base=3,greedy=true", {}, "no effect"),
        ("linear", "pfn-ts", {"episodes": 100_001}, "up to 100,000 episodes"),
        (
            "bernoulli",
            "pfn-ts,encoding=joint",
            {"set": {"means": "uniform", "arms": 33}},
            "32 arms",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused(task, agent, more, cause):
    with pytest.raises(BadInput, match=cause):
        llmpsrl.run(task, agent, **more)


@pytest.mark.slow
def test_it_beats_linear_agents_where_rewards_are_not_linear():
    played = play("friedman1", ["pfn-ts", "lin-ts", "lin-ucb"], trials=4, episodes=1000, seed=7)
    ours, *linear = (played.totals(entry).mean() for entry in range(3))
    assert ours < 0.65 * min(linear)


@pytest.mark.slow
def test_workers_and_added_trials_leave_the_numbers_as_they_were():
    alone = play("friedman3", "pfn-ts", trials=3, episodes=150)
    shared = play("friedman3", "pfn-ts", trials=3, episodes=150, workers=2)
    assert resume(shared, trials=4).totals()[:3].tolist() == alone.totals().tolist()
