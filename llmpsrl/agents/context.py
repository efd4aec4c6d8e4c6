"""What the runner gives an agent."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field, create_model

from llmpsrl.core.protocols import Array, State
from llmpsrl.families.problem import Hypothesis, Problem
from llmpsrl.families.text import Choices, ExactForm, TextForm
from llmpsrl.llm.ask import Ask
from llmpsrl.llm.model import MockAnswer, MockCall
from llmpsrl.llm.question import Question, Template, one_of
from llmpsrl.llm.weighing import Weigher

Topic = Literal["belief", "weights", "hypothesis", "reason", "advice", "warning"]


@dataclass(frozen=True)
class AgentContext:
    problem: Problem
    trials: int
    rng: np.random.Generator
    truth: Hypothesis = None
    """The hidden instances. Only the oracle gets them."""
    episodes: int | None = None
    """The number of episodes in a trial. None for an `Explorer` and in off-policy evaluation."""


@dataclass(frozen=True, kw_only=True)
class PromptedContext(AgentContext):
    """The context of an agent that plays one trial through its text form."""

    form: TextForm
    ask: Ask
    note: Callable[[Topic, str], None]
    """Adds text to the trial's record."""
    weigh: Weigher | None = None
    """Given to an agent with a role that `weighs`."""
    stated_belief: str | None = None
    """The structured prior that the task states, if any."""
    sorts_actions: bool = False
    """See `Entry.sorts_actions`."""

    def template(self, name: str, **variables: Any) -> Template:
        """A template with the task's description, which every shipped role is shown."""
        return Template(name, description=self.form.description, **variables)

    async def choose(
        self, role: str, template: str, state: State, mock: MockAnswer | None = None, **values: Any
    ) -> Array:
        """Ask for one action, with a template that also gets `state` and `actions`."""
        shown, choices = self.form.show_state(state), self.form.choices(state)
        actions = () if choices.in_rules else choices.labels
        prompt = self.template(template, state=shown, actions=actions, **values)
        return await self.ask(self.action_question(role, prompt, state, mock))

    def action_question(
        self, role: str, prompt: Template | str, state: State, mock: MockAnswer | None = None
    ) -> Question[Any, Array]:
        """A question for an action and a reason. By default the mock acts at random."""

        def read(reply: Any) -> Array:
            action = self.form.read_action(state, reply.action)
            self.note("reason", reply.reason)
            return action

        choices = self.form.choices(state)
        if self.sorts_actions:
            choices = choices._replace(labels=tuple(sorted(choices.labels)))
        reply = _action_reply(choices)
        return Question(
            role, prompt, reply, read, mock=mock or partial(mock_action, self.form, state)
        )


def mock_action(form: TextForm, state: State, call: MockCall) -> Any:
    """The mock's reply: any valid one, with its `action` field set to an allowed action."""
    answer, actions = call.any_valid(), form.choices(state).labels
    if isinstance(answer, dict) and isinstance(answer.get("action"), str):
        if isinstance(form, ExactForm):
            answer["action"] = form.show_action(form.problem.random_action(state, call.rng))
        elif actions:
            answer["action"] = actions[call.rng.integers(len(actions))]
    return answer


def action_schema(choices: Choices) -> dict[str, Any]:
    """Schema keywords that restrict an action. Not every provider enforces them."""
    return {"pattern": choices.pattern} if choices.pattern else one_of(choices.labels)


@lru_cache(maxsize=256)
def _action_reply(choices: Choices) -> type[BaseModel]:
    return create_model(
        "Choice",
        __config__={"json_schema_extra": {"required": ["reason", "action"]}},
        reason=(str, Field(default_factory=str)),
        action=(str, Field(json_schema_extra=action_schema(choices))),
    )
