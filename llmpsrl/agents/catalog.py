"""Every agent, by the name that `-a` takes."""

from llmpsrl.agents.contextual import linear, pfn_ts
from llmpsrl.agents.exact import informed, roles, simple
from llmpsrl.agents.kind import AgentKind
from llmpsrl.agents.neural import kinds as neural
from llmpsrl.agents.prompted import baselines, llm_ids, llm_psrl
from llmpsrl.agents.prompted.guided.agent import GUIDED, LLM_PRIOR, NO_MODEL
from llmpsrl.families.problem import Problem

AGENTS: dict[str, AgentKind] = {
    "llm-psrl": llm_psrl.LLM_PSRL,
    "llm-psrl-guided": GUIDED,
    "llm-prior": LLM_PRIOR,
    "no-model": NO_MODEL,
    "naive": baselines.NAIVE,
    "reflexion": baselines.REFLEXION,
    "icrl": baselines.ICRL,
    "llm-ids": llm_ids.LLM_IDS,
    "ids": informed.IDS,
    "max-info": informed.MAX_INFO,
    "bayes-optimal": informed.BAYES_OPTIMAL,
    "pfn-ts": pfn_ts.PFN_TS,
    "lin-ts": linear.LIN_TS,
    "lin-ucb": linear.LIN_UCB,
    **neural.AGENTS,
    "psrl": roles.EXACT_PSRL,
    "beta-ts": roles.BETA_TS,
    "ucb": simple.UCB,
    "epsilon-greedy": roles.EPSILON_GREEDY,
    "greedy": roles.GREEDY,
    "random": simple.RANDOM,
    "oracle": simple.ORACLE,
}


def fitting(problem: Problem) -> list[str]:
    """The names of the agents that fit the problem with their default options."""
    return [name for name, kind in AGENTS.items() if kind.fits(problem, kind.options())]
