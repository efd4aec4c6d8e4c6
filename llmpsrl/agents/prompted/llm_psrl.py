"""LLM-PSRL's three prompted roles (Arumugam and Griffiths), and mixes with exact ones."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel

from llmpsrl.agents.context import AgentContext, PromptedContext
from llmpsrl.agents.exact.roles import exact_planner, exact_sampler, exact_updater, solvable
from llmpsrl.agents.psrl import Policy, ReadablePSRL
from llmpsrl.bayes.notation import read_belief, write_belief
from llmpsrl.core.errors import InvalidReply, NoAnswer
from llmpsrl.core.options import Options
from llmpsrl.core.protocols import Step
from llmpsrl.families.problem import Hypothesis
from llmpsrl.families.text import ExactForm


class NewBelief(BaseModel):
    belief: str


def not_empty(text: str) -> str:
    if not text.strip():
        raise InvalidReply("The answer was empty.")
    return text.strip()


async def prompted_updater(voice: PromptedContext, belief: str, steps: Sequence[Step]) -> str:
    try:
        return await voice.consult(
            "llm-psrl/updater",
            NewBelief,
            lambda reply: not_empty(reply.belief),
            belief=belief,
            steps=[voice.form.show_step(step) for step in steps],
            _steps=steps,
            _room=voice.form.longest_reply,
        )
    except NoAnswer as failure:
        voice.note("warning", f"{failure} The belief stays as it was.")
        return belief


async def prompted_sampler(voice: PromptedContext, belief: str) -> Hypothesis:
    form = voice.form
    return await voice.consult(
        "llm-psrl/sampler",
        form.hypothesis_reply,
        form.read_hypothesis,
        belief=belief,
        hypothesis_format=form.hypothesis_format,
        _room=form.longest_reply,
    )


async def prompted_planner(voice: PromptedContext, hypothesis: Hypothesis) -> Policy:
    text = voice.form.show_hypothesis(hypothesis)
    return partial(voice.choose, "llm-psrl/planner", hypothesis=text, _hypothesis=hypothesis)


class PSRLOptions(Options):
    updater: Literal["model", "exact"] = "model"
    sampler: Literal["model", "exact"] = "model"
    planner: Literal["model", "exact"] = "model"
    update: Literal["episode", "step"] = "episode"

    @property
    def exact(self) -> set[str]:
        """A model's prose is not parsed back, so an exact sampler needs an exact updater."""
        roles = {
            role for role in ("updater", "sampler", "planner") if getattr(self, role) == "exact"
        }
        return roles | {"updater"} if "sampler" in roles else roles


def llm_psrl(context: AgentContext, options: PSRLOptions) -> ReadablePSRL[Any]:
    voice, exact = context.voice, options.exact
    assert voice is not None
    form = voice.form
    write: Callable[[Any], str] = str
    read: Callable[[str], Any] = str.strip
    if "updater" in exact:
        assert isinstance(form, ExactForm)
        write, read = partial(_write_exact, form), partial(_read_exact, form)

    async def sampler(belief: Any) -> Hypothesis:
        if "sampler" in exact:
            hypothesis = await exact_sampler(context.rng)(belief)
        else:
            hypothesis = await prompted_sampler(voice, write(belief))
        voice.note("hypothesis", form.show_hypothesis(hypothesis))
        return hypothesis

    return ReadablePSRL(
        belief=solvable(context).prior(1) if "updater" in exact else form.prior,
        updater=exact_updater if "updater" in exact else partial(prompted_updater, voice),
        sampler=sampler,
        planner=exact_planner(context) if "planner" in exact else partial(prompted_planner, voice),
        update_each_step=options.update == "step",
        write=write,
        read=read,
    )


def _write_exact(form: ExactForm, posterior: Any) -> str:
    return write_belief(form.to_belief(posterior)) or form.prior


def _read_exact(form: ExactForm, text: str) -> Any:
    return form.to_posterior(read_belief(text))
