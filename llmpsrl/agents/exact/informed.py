"""Agents that weigh what an action teaches against what it costs."""

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.exact import arms, sets
from llmpsrl.agents.kind import AgentKind
from llmpsrl.bayes.ratio import Form
from llmpsrl.core.options import Options
from llmpsrl.core.protocols import Agent
from llmpsrl.families.bandit.problem import Bandit
from llmpsrl.families.problem import Enumerable, Problem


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


IDS = AgentKind(
    "Exact information-directed sampling",
    _ids,
    lambda problem, _: isinstance(problem, Bandit | Enumerable),
    IDSOptions,
    block=lambda task, _: arms.directed_block(task) if isinstance(task, Bandit) else None,
    check=_check_ids,
)
MAX_INFO = AgentKind(
    "Plays whatever tells most about the hypothesis, at any cost",
    lambda context, _: sets.Experimenter(context, _enumerable(context.problem), "max-info"),
    lambda problem, _: isinstance(problem, Enumerable),
    check=lambda problem, *_: sets.check_table(_enumerable(problem), "max-info"),
)
BAYES_OPTIMAL = AgentKind(
    "The least regret that is possible on average over the prior, for small tasks",
    _optimal,
    _optimal_fits,
    plans_to_the_end=True,
    check=_check_optimal,
)
