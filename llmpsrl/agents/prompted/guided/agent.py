"""Put the guided roles together, and say who does each."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from llmpsrl.agents.context import PromptedContext
from llmpsrl.agents.exact.roles import averageable, exact_planner
from llmpsrl.agents.kind import AgentKind
from llmpsrl.agents.prompted.guided import planner, prior, sampler, updater, wording
from llmpsrl.agents.prompted.guided.edits import MAX_CANDIDATES
from llmpsrl.agents.prompted.llm_psrl import PLANNER, SAMPLER, UPDATER
from llmpsrl.agents.psrl import ReadablePSRL
from llmpsrl.bayes.belief import Belief
from llmpsrl.bayes.notation import write_belief
from llmpsrl.core.options import Options
from llmpsrl.families.problem import Enumerable, ListsStates, Problem, Solvable
from llmpsrl.llm.question import Role

Revision = Callable[[Belief], Awaitable[Belief]]


class GuidedOptions(Options):
    planner: Literal["auto", "model", "exact"] = "auto"
    candidates: Annotated[int, Field(ge=1, le=MAX_CANDIDATES)] = 6
    """How many the model is asked for when none is left."""

    def code_plans(self, problem: Problem) -> bool:
        """By default code solves what branches, and the model states a plan that does not."""
        if self.planner != "auto":
            return self.planner == "exact"
        solvable = isinstance(problem, Solvable) and isinstance(problem, ListsStates)
        return solvable and len(planner.situations(problem)) != problem.horizon


@dataclass(kw_only=True)
class GuidedPSRL(ReadablePSRL[Belief]):
    draft: Revision | None
    """Used once, unless a person has written the belief by then."""
    stock: Revision

    async def prepare(self) -> None:
        if self.draft:
            self.belief, self.draft = await self.draft(self.belief), None
        # The sampler would ask for candidates itself, but could not keep them for later episodes.
        self.belief = await self.stock(self.belief)

    async def begin_episode(self) -> None:
        await self.prepare()
        await super().begin_episode()

    def edit_belief(self, text: str) -> None:
        super().edit_belief(text)
        self.draft = None


def guided_psrl(context: PromptedContext, options: GuidedOptions) -> GuidedPSRL:
    form, stated = context.form, context.stated_belief
    belief = prior.read(form, stated) if stated else form.public_belief()
    # A hidden string needs no draft: its first candidates are proposed from the prose prior.
    drafts = not (stated or form.spelling) and (form.has_own_prior or belief == Belief())
    if form.spelling and form.has_own_prior and not stated:
        belief = Belief()
    return GuidedPSRL(
        belief=belief,
        updater=partial(updater.update, context),
        sampler=partial(sampler.sample, context, context.rng, options.candidates),
        planner=(
            exact_planner(context)
            if options.code_plans(context.problem)
            else partial(planner.plan, context, planner.situations(context.problem))
        ),
        write=lambda belief: write_belief(belief) or write_belief(Belief(notes=[form.prior])),
        read=partial(prior.read, form),
        draft=partial(prior.draft, context) if drafts else None,
        stock=partial(sampler.stocked, context, options.candidates),
    )


def _fits(problem: Problem, options: GuidedOptions) -> bool:
    return problem.fits_in_prompt and (isinstance(problem, Solvable) or options.planner != "exact")


def _roles(problem: Problem, options: GuidedOptions) -> list[Role]:
    proposes = replace(SAMPLER, templates=(sampler.TEMPLATE,), doer="model proposes, code draws")
    foreseen = planner.situations(problem)
    template = planner.TEMPLATE if foreseen else planner.STEP_TEMPLATE
    plans = replace(PLANNER, templates=(template,), each_step=not foreseen)
    reports = (updater.TEMPLATE, prior.TEMPLATE, wording.FAULTS)
    # A belief in numbers can always be drawn from, but one in candidates can run out of them.
    in_numbers = averageable(problem) and not isinstance(problem, Enumerable)
    return [
        proposes.by_code() if in_numbers else proposes,
        plans.by_code() if options.code_plans(problem) else plans,
        replace(UPDATER, templates=reports, doer="model reports, code counts"),
    ]


GUIDED = AgentKind(
    "PSRL in which a model states evidence, candidates and plans, and code counts and draws",
    guided_psrl,
    _fits,
    GuidedOptions,
    _roles,
    textual=True,
)
