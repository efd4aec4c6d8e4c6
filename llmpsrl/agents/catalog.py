"""Every agent, in one table."""

from collections.abc import Callable
from typing import Any

from pydantic import PositiveFloat, PositiveInt

from llmpsrl.agents import contextual, neural
from llmpsrl.agents.exact import informed, roles, simple
from llmpsrl.agents.kind import CODE, AgentKind, Chance, Role
from llmpsrl.agents.prompted.baselines import InContext, Reflexion
from llmpsrl.agents.prompted.guided import planner, prior, sampler, updater, wording
from llmpsrl.agents.prompted.guided.agent import GuidedOptions, guided_psrl
from llmpsrl.agents.prompted.llm_psrl import PSRLOptions, llm_psrl
from llmpsrl.core.options import Options
from llmpsrl.families.bandit.problem import Bandit
from llmpsrl.families.open.text import Open
from llmpsrl.families.problem import Averageable, Enumerable, Numeric, Problem, Solvable


class EpsilonOptions(Options):
    epsilon: Chance = 0.1


class UCBOptions(Options):
    scale: PositiveFloat = 1


class ICRLOptions(Options):
    keep: Chance = 0.5


class ReflexionOptions(Options):
    memory: PositiveInt | None = None
    """How many pieces of advice are kept; all, if left out."""


def _any(problem: Problem, options: object) -> bool:
    return True


def _solvable(problem: Problem, options: object) -> bool:
    return isinstance(problem, Solvable)


def _averageable(problem: Problem, options: object) -> bool:
    return isinstance(problem, Solvable) and isinstance(problem.prior(1), Averageable)


def _psrl_fits(problem: Problem, options: PSRLOptions) -> bool:
    return problem.fits_in_prompt and (isinstance(problem, Solvable) or not options.exact)


def _psrl_roles(problem: Problem, options: PSRLOptions) -> dict[str, Role]:
    each_step = {"sampler": False, "planner": True, "updater": options.update == "step"}
    return {
        role: CODE if role in options.exact else Role((f"llm-psrl/{role}",), often)
        for role, often in each_step.items()
    }


def _guided_fits(problem: Problem, options: GuidedOptions) -> bool:
    return problem.fits_in_prompt and (isinstance(problem, Solvable) or options.planner != "exact")


def _guided_roles(problem: Problem, options: GuidedOptions) -> dict[str, Role]:
    proposes = Role((sampler.TEMPLATE,), doer="model proposes, code draws")
    foreseen = planner.situations(problem)
    plans = Role((planner.TEMPLATE if foreseen else planner.STEP_TEMPLATE,), not foreseen)
    reports = (updater.TEMPLATE, prior.TEMPLATE, wording.FAULTS)
    # A belief in numbers can always be drawn from, but one in candidates can run out of them.
    in_numbers = _averageable(problem, options) and not isinstance(problem, Enumerable)
    return {
        "sampler": CODE if in_numbers else proposes,
        "planner": CODE if options.code_plans(problem) else plans,
        "updater": Role(reports, doer="model reports, code counts"),
    }


def _actor(method: str, **others: Role) -> Callable[[Problem, Any], dict[str, Role]]:
    return lambda problem, options: {"actor": Role((f"{method}/actor",), True), **others}


AGENTS: dict[str, AgentKind] = {
    "llm-psrl": AgentKind(
        "PSRL with a prompted updater, sampler and planner, as in the paper",
        llm_psrl,
        _psrl_fits,
        PSRLOptions,
        _psrl_roles,
        textual=True,
    ),
    "llm-psrl-guided": AgentKind(
        "PSRL in which a model states evidence, candidates and plans, and code counts and draws",
        guided_psrl,
        _guided_fits,
        GuidedOptions,
        _guided_roles,
        textual=True,
    ),
    "naive": AgentKind(
        "A model sees its whole history and picks an action",
        lambda context, _: InContext(context, "naive", keep=1),
        _any,
        roles=_actor("naive"),
        textual=True,
    ),
    "reflexion": AgentKind(
        "A model turns each episode into advice for later ones",
        lambda context, options: Reflexion(context, options.memory),
        _any,
        ReflexionOptions,
        _actor("reflexion", reflector=Role(("reflexion/reflector",))),
        textual=True,
    ),
    "icrl": AgentKind(
        "A model sees a random subset of past episodes",
        lambda context, options: InContext(context, "icrl", options.keep),
        _any,
        ICRLOptions,
        _actor("icrl"),
        textual=True,
    ),
    **informed.AGENTS,
    **contextual.AGENTS,
    **neural.AGENTS,
    "psrl": AgentKind(
        "Exact posterior sampling", lambda context, _: roles.psrl(context), _solvable
    ),
    "beta-ts": AgentKind(
        "Beta Thompson sampling, which is psrl on a Bernoulli bandit",
        lambda context, _: roles.psrl(context),
        lambda problem, _: isinstance(problem, Bandit) and problem.bernoulli,
    ),
    "ucb": AgentKind(
        "Upper confidence bounds (UCB1)",
        lambda context, options: simple.UCB(context, options.scale),
        lambda problem, _: isinstance(problem, Bandit),
        UCBOptions,
    ),
    "epsilon-greedy": AgentKind(
        "Greedy, with a random action now and then",
        lambda context, options: roles.greedy(context, options.epsilon),
        _averageable,
        EpsilonOptions,
    ),
    "greedy": AgentKind(
        "Acts on the posterior mean", lambda context, _: roles.greedy(context), _averageable
    ),
    "random": AgentKind(
        "Uniformly random actions",
        lambda context, _: simple.random(context),
        lambda problem, _: not (isinstance(problem, Open) and problem.free_text),
    ),
    "oracle": AgentKind(
        "Knows the hidden instance, and has no regret",
        lambda context, _: simple.oracle(context),
        lambda problem, _: isinstance(problem, Numeric),
        sees_truth=True,
    ),
}


def fitting(problem: Problem) -> list[str]:
    """The agents that can play it with their default options."""
    return [name for name, kind in AGENTS.items() if kind.fits(problem, kind.options())]
