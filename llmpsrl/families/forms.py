"""The text form of each family."""

from llmpsrl.families.bandit.text import BanditForm
from llmpsrl.families.contextual.text import ContextualForm
from llmpsrl.families.finite.text import FiniteForm
from llmpsrl.families.guessing.text import GuessingForm
from llmpsrl.families.open.text import OpenForm
from llmpsrl.families.problem import Problem
from llmpsrl.families.tabular.text import TabularForm
from llmpsrl.families.text import Setting, TextForm

_FORMS: dict[str, type[TextForm]] = {
    "guessing": GuessingForm,
    "bandit": BanditForm,
    "finite": FiniteForm,
    "tabular": TabularForm,
    "contextual": ContextualForm,
    "open": OpenForm,
}


def text_form(problem: Problem, setting: Setting) -> TextForm:
    return _FORMS[problem.family](problem, setting)


def form_templates(problem: Problem) -> tuple[str, ...]:
    """The templates from which a problem's text form takes its words."""
    return (f"families/{problem.family}", *_FORMS[problem.family].borrows)
