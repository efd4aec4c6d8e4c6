"""LLM-PSRL's three prompted roles (Arumugam and Griffiths), and mixes with exact ones."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel

from llmpsrl.agents.context import PromptedContext
from llmpsrl.agents.exact.roles import exact_planner, exact_sampler, exact_updater, solvable
from llmpsrl.agents.kind import AgentKind
from llmpsrl.agents.prompted import exact_answers
from llmpsrl.agents.prompted.exact_answers import if_exact
from llmpsrl.agents.psrl import Policy, ReadablePSRL
from llmpsrl.bayes.notation import read_belief, write_belief
from llmpsrl.core.errors import NoAnswer
from llmpsrl.core.options import Options
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.families.problem import Hypothesis, Problem, Solvable
from llmpsrl.families.text import ExactForm
from llmpsrl.llm.question import Question, Role
from llmpsrl.llm.replies import BadReply

SAMPLER = Role("sampler", "begin", "draws a hypothesis", templates=("llm-psrl/sampler",))
PLANNER = Role(
    "planner", "act", "acts as if the hypothesis were true", templates=("llm-psrl/planner",)
)
UPDATER = Role("updater", "learn", "rewrites the belief", templates=("llm-psrl/updater",))
_PLACEHOLDER = re.compile(
    r"\W*(n/?a|none|null|nil|tbd|unchanged|no changes?|same( as (before|above))?)?\W*",
    re.IGNORECASE,
)
"""A reply like this is no belief, and would wipe out all that is known."""


class NewBelief(BaseModel):
    belief: str


def not_empty(text: str) -> str:
    if not text.strip():
        raise BadReply("empty_answer")
    return text.strip()


async def prompted_updater(context: PromptedContext, belief: str, steps: Sequence[Step]) -> str:
    form = context.form
    question = Question(
        "updater",
        context.template("llm-psrl/updater", belief=belief, steps=[*map(form.show_step, steps)]),
        NewBelief,
        lambda reply: not_empty("" if _PLACEHOLDER.fullmatch(reply.belief) else reply.belief),
        room=form.longest_reply,
        mock=if_exact(exact_answers.update, form, belief, steps),
    )
    try:
        return await context.ask(question)
    except NoAnswer as failure:
        context.note("warning", f"{failure} The belief stays as it was.")
        return belief


async def prompted_sampler(context: PromptedContext, belief: str) -> Hypothesis:
    form = context.form
    shown = {"belief": belief, "hypothesis_format": form.hypothesis_format}
    question = Question(
        "sampler",
        context.template("llm-psrl/sampler", **shown),
        form.hypothesis_reply,
        form.read_hypothesis,
        room=form.longest_reply,
        mock=if_exact(exact_answers.sample, form, belief),
    )
    return await context.ask(question)


async def prompted_planner(
    context: PromptedContext, template: str, hypothesis: Hypothesis
) -> Policy:
    text = context.form.show_hypothesis(hypothesis)

    async def act(state: State) -> Array:
        mock = if_exact(exact_answers.act, context.form, hypothesis, state)
        return await context.choose("planner", template, state, mock, hypothesis=text)

    return act


class PSRLOptions(Options):
    updater: Literal["model", "exact"] = "model"
    sampler: Literal["model", "exact"] = "model"
    planner: Literal["model", "exact"] = "model"
    update: Literal["episode", "step"] = "episode"

    @property
    def exact(self) -> set[str]:
        """A model's prose is not parsed back, so an exact sampler needs an exact updater."""
        roles = {role for role, doer in self if doer == "exact"}
        return roles | {"updater"} if "sampler" in roles else roles


def llm_psrl(context: PromptedContext, options: PSRLOptions) -> ReadablePSRL[Any]:
    form, exact = context.form, options.exact
    write: Callable[[Any], str] = str
    read: Callable[[str], Any] = str.strip
    if "updater" in exact:
        assert isinstance(form, ExactForm)
        write, read = partial(_write_exact, form), partial(_read_exact, form)

    async def sampler(belief: Any) -> Hypothesis:
        if "sampler" in exact:
            hypothesis = await exact_sampler(context.rng)(belief)
        else:
            hypothesis = await prompted_sampler(context, write(belief))
        context.note("hypothesis", form.show_hypothesis(hypothesis))
        return hypothesis

    return ReadablePSRL(
        belief=solvable(context).prior(1) if "updater" in exact else form.prior,
        updater=exact_updater if "updater" in exact else partial(prompted_updater, context),
        sampler=sampler,
        planner=exact_planner(context)
        if "planner" in exact
        else partial(prompted_planner, context, "llm-psrl/planner"),
        update_each_step=options.update == "step",
        episodes_left=context.episodes or math.inf,
        write=write,
        read=read,
    )


def _write_exact(form: ExactForm, posterior: Any) -> str:
    return write_belief(form.to_belief(posterior)) or form.prior


def _read_exact(form: ExactForm, text: str) -> Any:
    return form.to_posterior(read_belief(text))


def _fits(problem: Problem, options: PSRLOptions) -> bool:
    return problem.fits_in_prompt and (isinstance(problem, Solvable) or not options.exact)


def _roles(problem: Problem, options: PSRLOptions) -> list[Role]:
    roles = (SAMPLER, PLANNER, replace(UPDATER, each_step=options.update == "step"))
    return [role.by_code() if role.name in options.exact else role for role in roles]


LLM_PSRL = AgentKind(
    "PSRL with a prompted updater, sampler and planner, as in the paper",
    llm_psrl,
    _fits,
    PSRLOptions,
    _roles,
    textual=True,
)
