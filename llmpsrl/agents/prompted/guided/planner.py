"""The model commits to an action for every situation of an episode, in one call."""

from collections.abc import Sequence

from pydantic import BaseModel

from llmpsrl.agents.context import PromptedContext, action_schema
from llmpsrl.agents.prompted.exact_answers import if_exact
from llmpsrl.agents.prompted.guided import answers
from llmpsrl.agents.prompted.guided.edits import complain
from llmpsrl.agents.prompted.llm_psrl import prompted_planner
from llmpsrl.agents.psrl import Policy
from llmpsrl.core.protocols import Array, State
from llmpsrl.families.problem import Hypothesis, ListsStates, Problem
from llmpsrl.llm.question import Question

TEMPLATE = "llm-psrl-guided/planner"
STEP_TEMPLATE = "llm-psrl-guided/planner-step"
MAX_SITUATIONS = 100


class Plan(BaseModel):
    actions: list[str]


def situations(problem: Problem) -> Sequence[State]:
    """Those that one plan covers. Empty if the model has to be asked at each step."""
    foreseen = problem.situations() if isinstance(problem, ListsStates) else []
    return foreseen if len(foreseen) <= MAX_SITUATIONS else []


async def plan(
    context: PromptedContext, foreseen: Sequence[State], hypothesis: Hypothesis
) -> Policy:
    form = context.form
    if not foreseen:
        return await prompted_planner(context, STEP_TEMPLATE, hypothesis)
    shown = [form.show_state(state) for state in foreseen]

    def read(reply: Plan) -> dict[str, Array]:
        if len(reply.actions) != len(foreseen):
            raise complain(form, "wrong_length", len(reply.actions), len(foreseen))
        return dict(zip(shown, map(form.read_action, foreseen, reply.actions), strict=True))

    narrow = {
        "actions": {"minItems": len(foreseen), "maxItems": len(foreseen)},
        "actions.*": action_schema(form.choices(foreseen[0])),
    }
    prompt = context.template(
        TEMPLATE, hypothesis=form.show_hypothesis(hypothesis), situations=shown
    )
    mock = if_exact(answers.plan, form, hypothesis, foreseen)
    actions = await context.ask(Question("planner", prompt, Plan, read, narrow, mock=mock))

    async def act(state: State) -> Array:
        return actions[form.show_state(state)]

    return act
