"""The tasks, agents and models that a user can choose, each with a line of description."""

from llmpsrl.agents.catalog import AGENTS
from llmpsrl.agents.spec import parse_agent, read_model
from llmpsrl.core.errors import BadInput
from llmpsrl.core.toml import read_toml
from llmpsrl.families.task import load_task, shipped_tasks
from llmpsrl.llm.connections import offers
from llmpsrl.llm.mock import MOCK_NOTICE
from llmpsrl.runs.play.backends import check_model
from llmpsrl.tui.widgets.dialogs import Choice, Choose

LOCAL_MODEL = "hf:HuggingFaceTB/SmolLM3-3B"
MODEL_EXAMPLES = "ollama:qwen3:8b  or  openai:ID,effort=low"
AGENT_EXAMPLES = "icrl,keep=0.2  or  python:FILE:NAME"
OTHER_MODEL = f"or type one: {MODEL_EXAMPLES}"
OTHER_AGENT = f"or type one: {AGENT_EXAMPLES}"
OTHER_TASK = "or type the path of a task file"
EXACT_AGENT = "llm-psrl,sampler=exact,planner=exact"
_MIXES = (
    Choice("llm-psrl,updater=exact", "Code keeps the belief; a model samples and plans"),
    Choice("llm-psrl,sampler=exact", "Code keeps the belief and samples; a model plans"),
)


def task_choices() -> list[Choice]:
    return [Choice(name, read_toml(file)["summary"]) for name, file in shipped_tasks().items()]


def ask_task(current: str) -> Choose:
    def check(task: str) -> None:
        _ = load_task(task, {})[0].loaded

    return Choose("Task", task_choices(), other=OTHER_TASK, check=check, current=current)


def agent_choices() -> list[Choice]:
    return [*(Choice(name, kind.summary) for name, kind in AGENTS.items()), *_MIXES]


def fitting_agents(task: str) -> list[Choice]:
    problem = load_task(task, {})[0].loaded.problem
    agents = ((choice, parse_agent(choice.value)) for choice in agent_choices())
    return [choice for choice, agent in agents if agent.kind.fits(problem, agent.options)]


def watchable_agent_choices() -> list[Choice]:
    """The agents that take turns in text. The others play whole blocks of trials at once."""
    textual = [choice for choice in agent_choices() if parse_agent(choice.value).kind.textual]
    return [*textual, Choice(EXACT_AGENT, "Exact PSRL, with no model at all", "exact roles")]


def model_choices() -> list[Choice]:
    hosted = sorted(offers(), key=lambda offer: not offer.ready)
    try:
        require_ready(LOCAL_MODEL)
        local = "✓ ready, runs here"
    except BadInput:
        local = "✗ needs the extra 'local'"
    return [
        Choice("mock", f"✓ {MOCK_NOTICE}"),
        *(Choice(o.model, "✓ ready" if o.ready else f"✗ set {o.key_variable}") for o in hosted),
        Choice(LOCAL_MODEL, local),
    ]


def first_model() -> str:
    """The inexpensive model of the first provider whose key is set, or else the mock."""
    return next((offer.model for offer in offers() if offer.ready), "mock")


def require_ready(model: str) -> None:
    check_model(read_model(model).text)
