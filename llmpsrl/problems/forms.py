"""The text form of each family."""

from llmpsrl.problems.bandit.text import BanditForm
from llmpsrl.problems.form import Setting, TextForm
from llmpsrl.problems.guessing.text import GuessingForm
from llmpsrl.problems.open import OpenForm
from llmpsrl.problems.problem import Problem
from llmpsrl.problems.tabular.text import TabularForm

_FORMS: dict[str, type[TextForm]] = {
    "guessing": GuessingForm,
    "bandit": BanditForm,
    "tabular": TabularForm,
    "open": OpenForm,
}


def text_form(problem: Problem, setting: Setting) -> TextForm:
    return _FORMS[problem.family](problem, setting)
