"""LLM-IDS (Arumugam and Griffiths): a model estimates, and code picks the mix of actions."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, NonNegativeFloat

from llmpsrl.agents.context import PromptedContext, action_schema
from llmpsrl.agents.kind import AgentKind
from llmpsrl.agents.prompted import exact_answers
from llmpsrl.agents.prompted.llm_psrl import UPDATER, PSRLOptions, llm_psrl
from llmpsrl.agents.psrl import Policy, ReadablePSRL
from llmpsrl.bayes.planning import draw
from llmpsrl.bayes.ratio import least_ratio
from llmpsrl.core.errors import InvalidReply
from llmpsrl.core.options import Options
from llmpsrl.core.protocols import Array, State
from llmpsrl.core.text import shorten
from llmpsrl.families.bandit.problem import Bandit
from llmpsrl.families.finite.problem import Finite
from llmpsrl.families.problem import Enumerable, Problem, Solvable
from llmpsrl.families.text import Choices, TextForm
from llmpsrl.llm.question import Question, Role
from llmpsrl.llm.replies import match_label

FAULTS = "llm-ids/faults"


def _role(name: str, summary: str, *more: str) -> Role:
    return Role(name, "act", summary, templates=(f"llm-ids/{name}", *more), each_step=False)


PROPOSER = _role("proposer", "lists actions to weigh")
REGRET = _role("regret_estimator", "estimates each action's regret", FAULTS)
INFORMATION = _role("information_estimator", "estimates what each action would teach")
_TOKENS_AN_OPTION = 30
_LARGEST_ESTIMATE = 1e100


class LLMIDSOptions(Options):
    updater: Literal["model", "exact"] = "model"
    candidates: Annotated[int, Field(ge=2, le=200)] = 12
    """The most actions that are estimated. If there are more, a model proposes this many."""


class Option(NamedTuple):
    """One way to play an episode."""

    text: str
    actions: tuple[Array, ...]


class Shortlist(BaseModel):
    actions: list[str]


class Regret(BaseModel):
    action: str
    regret: NonNegativeFloat


class Regrets(BaseModel):
    estimates: list[Regret]


class Information(BaseModel):
    action: str
    bits: NonNegativeFloat


class Informations(BaseModel):
    estimates: list[Information]


def llm_ids(context: PromptedContext, options: LLMIDSOptions) -> ReadablePSRL[Any]:
    """LLM-PSRL's belief and updater. Its planner gets the whole belief, and not a draw from it."""
    agent = llm_psrl(context, PSRLOptions(updater=options.updater))

    async def whole(belief: Any) -> str:
        return agent.write(belief)

    return replace(agent, sampler=whole, planner=partial(_plan, context, options.candidates))


async def _plan(context: PromptedContext, count: int, belief: str) -> Policy:
    chosen: list[Array] = []

    async def act(state: State) -> Array:
        if not chosen:
            chosen.extend((await _decide(context, count, belief, state)).actions)
        return chosen[state.step]

    return act


async def _decide(context: PromptedContext, count: int, belief: str, state: State) -> Option:
    form, choices = context.form, _choices(context.form, state)
    given = {
        "belief": belief,
        "state": form.show_state(state),
        "whole_guesses": form.problem.horizon > 1,
    }
    if 0 < len(choices.labels) <= count:
        options = [_read_option(form, state, label) for label in choices.labels]
    else:
        options = await _propose(context, state, count, given)
    if len(options) == 1:
        context.note("reason", "It was the only candidate.")
        return options[0]
    # Free text is named by a number, so that a reply need not repeat it word for word.
    free = choices == Choices()
    named = {str(n) if free else option.text: option for n, option in enumerate(options, 1)}
    regret = await _estimate(context, REGRET, Regrets, "regret", named, given)
    information = await _estimate(context, INFORMATION, Informations, "bits", named, given)
    chances = least_ratio(regret[None], information[None])
    (index,) = draw(chances, context.rng.random(1))
    context.note("reason", _explanation(options, chances[0], regret, information))
    return options[int(index)]


def _one_symbol_of(symbols: Iterable[str]) -> str:
    """Symbols are letters and digits, so none needs an escape."""
    ranked = enumerate(sorted(symbols))
    parts = []
    for _, pairs in itertools.groupby(ranked, key=lambda pair: ord(pair[1]) - pair[0]):
        run = "".join(symbol for _, symbol in pairs)
        parts.append(f"{run[0]}-{run[-1]}" if len(run) > 3 else run)
    listed = "".join(parts)
    return listed if len(listed) == 1 else f"[{listed}]"


def _choices(form: TextForm, state: State) -> Choices:
    """A guess is chosen whole, even where it is entered a symbol at a time."""
    if spelling := form.spelling:
        return Choices(pattern=f"^{_one_symbol_of(spelling.alphabet)}{{{spelling.length}}}$")
    return form.choices(state)


def _read_option(form: TextForm, state: State, text: str) -> Option:
    parts = [text] if form.problem.horizon == 1 else list(form.read_candidate(text))
    actions = tuple(form.read_action(state, part) for part in parts)
    return Option("".join(map(form.show_action, actions)), actions)


async def _propose(
    context: PromptedContext, state: State, count: int, given: Mapping[str, Any]
) -> list[Option]:
    choices = _choices(context.form, state)

    def read(reply: Shortlist) -> list[Option]:
        """Keep the allowed actions. If there is none, raise the first one's `InvalidReply`."""
        if not reply.actions:
            raise InvalidReply(context.form.prompts.macro(FAULTS, "none_proposed")())
        allowed: dict[str, Option] = {}
        for text in reply.actions:
            with suppress(InvalidReply):
                option = _read_option(context.form, state, text)
                allowed.setdefault(option.text, option)
        options = list(allowed.values())[:count]
        return options or [_read_option(context.form, state, reply.actions[0])]

    narrow = {"actions": {"minItems": 1, "maxItems": count}, "actions.*": action_schema(choices)}
    prompt = context.template(PROPOSER.templates[0], count=count, actions=choices.labels, **given)
    mock = partial(exact_answers.propose, context.form, given["belief"], choices.labels, count)
    room = _TOKENS_AN_OPTION * count
    return await context.ask(Question(PROPOSER.name, prompt, Shortlist, read, narrow, room, mock))


async def _estimate(
    context: PromptedContext,
    role: Role,
    schema: type[BaseModel],
    key: str,
    options: Mapping[str, Option],
    given: Mapping[str, Any],
) -> Array:
    names = list(options)

    def read(reply: Any) -> Array:
        said = {match_label(each.action, names): getattr(each, key) for each in reply.estimates}
        if missing := [name for index, name in enumerate(names) if index not in said]:
            raise InvalidReply(context.form.prompts.macro(FAULTS, "missing")(missing))
        return np.array([min(said[index], _LARGEST_ESTIMATE) for index in range(len(names))])

    narrow = {
        "estimates": {"minItems": len(names), "maxItems": len(names)},
        "estimates.*.action": action_schema(Choices(tuple(names))),
    }
    shown = {name: option.text for name, option in options.items()}
    prompt = context.template(role.templates[0], options=shown, **given)
    plans = {name: option.actions for name, option in options.items()}
    mock = partial(exact_answers.estimate, context.form, given["belief"], plans, key)
    room = _TOKENS_AN_OPTION * len(names)
    return await context.ask(Question(role.name, prompt, schema, read, narrow, room, mock))


def _explanation(
    options: Sequence[Option], chances: Array, regret: Array, information: Array
) -> str:
    """Describe the mix of actions, for the trial's record."""
    alike: dict[tuple[float, float], list[int]] = {}
    for index in np.flatnonzero(chances).tolist():
        alike.setdefault((regret[index], information[index]), []).append(index)
    parts = (
        f"{chances[group].sum():.0%} on "
        f"{shorten(', '.join(options[index].text for index in group), 60)} "
        f"(regret {cost:.3g}, {bits:.3g} bits)"
        for (cost, bits), group in alike.items()
    )
    return "; ".join(parts) + "."


def _fits(problem: Problem, options: LLMIDSOptions) -> bool:
    """An episode must be one decision: a single action, or a guess."""
    if isinstance(problem, Solvable):
        return problem.fits_in_prompt and isinstance(problem, Bandit | Enumerable)
    return problem.fits_in_prompt and problem.horizon == 1 and options.updater == "model"


def _roles(problem: Problem, options: LLMIDSOptions) -> list[Role]:
    roles = [REGRET, INFORMATION, UPDATER.by_code() if options.updater == "exact" else UPDATER]
    few = (isinstance(problem, Bandit) and problem.arms <= options.candidates) or (
        isinstance(problem, Finite) and len(problem.actions) <= options.candidates
    )
    return roles if few else [PROPOSER, *roles]


LLM_IDS = AgentKind(
    "A model estimates each action's regret and information, and code picks the mix",
    llm_ids,
    _fits,
    LLMIDSOptions,
    _roles,
    textual=True,
)
