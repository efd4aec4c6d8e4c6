"""Agents that weigh what an action teaches against what it costs."""

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.exact import arms, sets
from llmpsrl.agents.kind import CODE, AgentKind, Role
from llmpsrl.agents.prompted import llm_ids
from llmpsrl.bayes.ratio import Form
from llmpsrl.core.options import Options
from llmpsrl.core.protocols import Agent
from llmpsrl.families.bandit.problem import Bandit
from llmpsrl.families.finite.problem import Finite
from llmpsrl.families.problem import Enumerable, Problem, Solvable


class IDSOptions(Options):
    form: Form = "entropy"


def _enumerable(problem: Problem) -> Enumerable:
    assert isinstance(problem, Enumerable)
    return problem


def _ids(context: AgentContext, options: IDSOptions) -> Agent:
    if isinstance(context.problem, Bandit):
        return arms.DirectedArms(context, context.problem, options.form)
    return sets.Experimenter(context, _enumerable(context.problem), options.form)


def _check_ids(problem: Problem, options: IDSOptions, episodes: int) -> None:
    if isinstance(problem, Bandit):
        arms.check_directed(problem)
    else:
        sets.check_table(_enumerable(problem), "ids")


def _optimal(context: AgentContext, options: Options) -> Agent:
    if isinstance(context.problem, Bandit):
        return arms.OptimalArms(context, context.problem)
    return sets.OptimalSets(context, _enumerable(context.problem))


def _optimal_fits(problem: Problem, options: Options) -> bool:
    return problem.bernoulli if isinstance(problem, Bandit) else isinstance(problem, Enumerable)


def _check_optimal(problem: Problem, options: Options, episodes: int) -> None:
    if isinstance(problem, Bandit):
        arms.check_optimal(problem, episodes)
    else:
        sets.solution(_enumerable(problem), episodes)


def _prompted_fits(problem: Problem, options: llm_ids.LLMIDSOptions) -> bool:
    """An episode must be one decision: a single action, or a guess."""
    if isinstance(problem, Solvable):
        return problem.fits_in_prompt and isinstance(problem, Bandit | Enumerable)
    return problem.fits_in_prompt and problem.horizon == 1 and options.updater == "model"


def _prompted_roles(problem: Problem, options: llm_ids.LLMIDSOptions) -> dict[str, Role]:
    roles = {
        "proposer": Role((llm_ids.PROPOSER,)),
        "regret_estimator": Role((llm_ids.REGRET, llm_ids.FAULTS)),
        "information_estimator": Role((llm_ids.INFORMATION,)),
        "updater": CODE if options.updater == "exact" else Role(("llm-psrl/updater",)),
    }
    if (isinstance(problem, Bandit) and problem.arms <= options.candidates) or (
        isinstance(problem, Finite) and len(problem.actions) <= options.candidates
    ):
        del roles["proposer"]
    return roles


AGENTS: dict[str, AgentKind] = {
    "llm-ids": AgentKind(
        "A model estimates each action's regret and information, and code picks the mix",
        llm_ids.llm_ids,
        _prompted_fits,
        llm_ids.LLMIDSOptions,
        _prompted_roles,
        textual=True,
    ),
    "ids": AgentKind(
        "Exact information-directed sampling",
        _ids,
        lambda problem, _: isinstance(problem, Bandit | Enumerable),
        IDSOptions,
        block=lambda task, _: arms.directed_block(task) if isinstance(task, Bandit) else None,
        check=_check_ids,
    ),
    "max-info": AgentKind(
        "Plays whatever tells most about the hypothesis, at any cost",
        lambda context, _: sets.Experimenter(context, _enumerable(context.problem), "max-info"),
        lambda problem, _: isinstance(problem, Enumerable),
        check=lambda problem, *_: sets.check_table(_enumerable(problem), "max-info"),
    ),
    "bayes-optimal": AgentKind(
        "The least regret that is possible on average over the prior, for small tasks",
        _optimal,
        _optimal_fits,
        plans_to_the_end=True,
        check=_check_optimal,
    ),
}
