"""Guided PSRL, and two agents that give more of its steps to code: `llm-prior` and `no-model`."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from llmpsrl.agents.context import PromptedContext
from llmpsrl.agents.exact.informed import check_table
from llmpsrl.agents.exact.roles import exact_planner
from llmpsrl.agents.kind import AgentKind
from llmpsrl.agents.prompted.guided import evidence, planner, prior, proposals, sampler, updater
from llmpsrl.agents.prompted.guided.edits import FAULTS, MAX_CANDIDATES
from llmpsrl.agents.prompted.llm_psrl import PLANNER, SAMPLER, UPDATER
from llmpsrl.agents.psrl import Planner, Policy, ReadablePSRL
from llmpsrl.bayes.belief import Belief
from llmpsrl.bayes.notation import write_belief
from llmpsrl.core.options import Options
from llmpsrl.core.protocols import Array, State
from llmpsrl.families.guessing.problem import Guessing
from llmpsrl.families.problem import ListsAnswers, ListsStates, Problem, Solvable, answers_of
from llmpsrl.llm.question import Role
from llmpsrl.llm.weighing import WORDING

Revision = Callable[[Belief], Awaitable[Belief]]


class NoModelOptions(Options):
    explore: Literal["sampling", "information"] = "sampling"

    model_gives_prior: ClassVar[bool] = False
    model_updates: ClassVar[bool] = False

    def model_plans(self, problem: Problem) -> bool:
        return False


class PriorOptions(NoModelOptions):
    weights: Literal["auto", "scored", "stated", "best"] = "auto"
    """`auto` is the same way for all of a run's models, and `best` lets each use its own."""
    candidates: Annotated[int, Field(ge=1, le=MAX_CANDIDATES)] = 6
    """How many the model proposes at a time, where the answers cannot be listed."""

    model_gives_prior: ClassVar[bool] = True


class GuidedOptions(PriorOptions):
    planner: Literal["auto", "model", "exact"] = "auto"

    model_updates: ClassVar[bool] = True

    def model_plans(self, problem: Problem) -> bool:
        """By default code solves what branches, and the model states a plan that does not."""
        if self.planner != "auto" or self.explore == "information":
            return self.planner == "model"
        solvable = isinstance(problem, Solvable) and isinstance(problem, ListsStates)
        return not solvable or len(planner.situations(problem)) == problem.horizon


@dataclass(kw_only=True)
class GuidedPSRL(ReadablePSRL[Belief]):
    draft: Revision | None
    """Used once, unless a person has written the belief by then."""
    propose: Revision | None

    async def prepare(self) -> None:
        if self.draft:
            self.belief, self.draft = await self.draft(self.belief), None
        if self.propose:
            self.belief = await self.propose(self.belief)

    async def begin_episode(self) -> None:
        await self.prepare()
        await super().begin_episode()

    def include(self, actions: Collection[str], tried: Counter[str]) -> None:
        self.belief = prior.with_actions(self.belief, actions, tried)

    def edit_belief(self, text: str) -> None:
        super().edit_belief(text)
        self.draft = None


def guided_psrl(context: PromptedContext, options: NoModelOptions) -> GuidedPSRL:
    form, stated = context.form, context.stated_belief
    belief = prior.read(form, stated) if stated else form.public_belief()
    draws = sampler.Sampler(context, asks_model=options.model_gives_prior)
    draft = propose = None
    if isinstance(options, PriorOptions) and answers_of(context.problem) is None:
        propose = partial(_propose_if_needed, context, options.candidates)
        if not (stated or form.spelling) and (form.has_own_prior or belief == Belief()):
            draft = partial(prior.draft, context, "updater" if options.model_updates else "sampler")
    plan: Planner = _follow
    if options.model_plans(context.problem):
        plan = partial(planner.plan, context, planner.situations(context.problem))
    elif options.explore == "sampling":
        plan = exact_planner(context)
    return GuidedPSRL(
        belief=belief,
        updater=partial(
            updater.update if options.model_updates else updater.update_by_rules, context
        ),
        sampler=draws.sample if options.explore == "sampling" else draws.most_informative,
        planner=plan,
        write=lambda belief: write_belief(belief) or write_belief(Belief(notes=[form.prior])),
        read=partial(prior.read, form),
        draft=draft,
        propose=propose,
    )


async def _propose_if_needed(context: PromptedContext, count: int, belief: Belief) -> Belief:
    wanted = proposals.wants_proposals(context.form, belief)
    return await proposals.propose(context, count, belief) if wanted else belief


async def _follow(actions: Array) -> Policy:
    async def act(state: State) -> Array:
        return actions[None, state.step]

    return act


def _fits(problem: Problem, options: NoModelOptions) -> bool:
    public = problem.public if isinstance(problem, ListsAnswers) else None
    if options.explore == "information" and (public is None or options.model_plans(problem)):
        return False
    return problem.fits_in_prompt and (
        isinstance(problem, Solvable) or options.model_plans(problem)
    )


def _rules_define_feedback(problem: Problem, options: NoModelOptions) -> bool:
    hidden_table = answers_of(problem) is not None and getattr(problem, "public", None) is None
    return _fits(problem, options) and not hidden_table


def _needs_no_proposals(problem: Problem, options: NoModelOptions) -> bool:
    unlisted = isinstance(problem, ListsAnswers) and problem.answers is None
    return _fits(problem, options) and not unlisted


def _check(problem: Problem, options: NoModelOptions, episodes: int) -> None:
    if options.explore == "information":
        assert isinstance(problem, ListsAnswers) and problem.public is not None
        check_table(problem.public, "explore=information")


def _roles(problem: Problem, options: NoModelOptions) -> list[Role]:
    foreseen = planner.situations(problem)
    template = planner.TEMPLATE if foreseen else planner.STEP_TEMPLATE
    plans = replace(PLANNER, templates=(template, FAULTS), each_step=not foreseen)
    return [
        _sampler_role(problem, options),
        plans if options.model_plans(problem) else plans.by_code(),
        _updater_role(problem) if options.model_updates else UPDATER.by_code(),
    ]


def _sampler_role(problem: Problem, options: NoModelOptions) -> Role:
    code = "code draws" if options.explore == "sampling" else "code picks the most informative"
    if not options.model_gives_prior:
        return SAMPLER.by_code()
    if answers_of(problem) is not None:
        templates = (sampler.TEMPLATE, WORDING)
        what = "" if isinstance(problem, Guessing) else " a prior that is in prose, if any"
        doer = f"model weighs{what}, {code}"
        return replace(SAMPLER, templates=templates, weighs=True, doer=doer)
    if not _is_counted(problem):
        return replace(
            SAMPLER, templates=(proposals.TEMPLATE, FAULTS), doer=f"model proposes, {code}"
        )
    drafts = replace(SAMPLER, templates=(prior.TEMPLATE,), doer=f"model states the prior, {code}")
    return SAMPLER.by_code() if options.model_updates else drafts


def _updater_role(problem: Problem) -> Role:
    reports = (updater.TEMPLATE, prior.TEMPLATE, FAULTS)
    if _is_counted(problem) or isinstance(problem, Guessing):
        return replace(UPDATER, templates=reports, doer="model reports, code counts")
    templates = (*reports, evidence.STEPS_TEMPLATE, evidence.FACT_TEMPLATE, WORDING)
    return replace(UPDATER, templates=templates, weighs=True, doer="model weighs, code counts")


def _is_counted(problem: Problem) -> bool:
    """Whether the family names the unknowns, which are all numbers."""
    return isinstance(problem, Solvable) and not isinstance(problem, ListsAnswers)


def _control(options: NoModelOptions) -> str:
    return "no-model" + ",explore=information" * (options.explore == "information")


NO_MODEL = AgentKind(
    "The control: guided's code with equal weights and no model",
    guided_psrl,
    _needs_no_proposals,
    NoModelOptions,
    _roles,
    textual=True,
    check=_check,
)
LLM_PRIOR = replace(
    NO_MODEL,
    summary="A model weighs the possible answers, and code does the rest",
    fits=_rules_define_feedback,
    options=PriorOptions,
    control=_control,
)
GUIDED = replace(
    LLM_PRIOR,
    summary="PSRL in which a model weighs answers and evidence, and code does Bayes' rule",
    fits=_fits,
    options=GuidedOptions,
    version=2,
)
