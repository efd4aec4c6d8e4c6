"""Every family of tasks, by the name that a task file gives it."""

from llmpsrl.families.bandit.env import BANDIT
from llmpsrl.families.classification.env import CLASSIFICATION
from llmpsrl.families.contextual.env import CONTEXTUAL
from llmpsrl.families.family import Family, Parameters
from llmpsrl.families.finite.env import FINITE
from llmpsrl.families.guessing.env import GUESSING
from llmpsrl.families.gym.env import GYM
from llmpsrl.families.python.env import PYTHON
from llmpsrl.families.simulated.env import SIMULATED
from llmpsrl.families.tabular.env import TABULAR
from llmpsrl.families.things.env import THINGS

FAMILIES: dict[str, Family] = {
    "guessing": GUESSING,
    "things": THINGS,
    "bandit": BANDIT,
    "finite": FINITE,
    "tabular": TABULAR,
    "contextual": CONTEXTUAL,
    "classification": CLASSIFICATION,
    "simulated": SIMULATED,
    "python": PYTHON,
    "gym": GYM,
}

PARAMETERS: dict[str, type[Parameters]] = {
    name: parameters
    for family_name, family in FAMILIES.items()
    for name, parameters in {family_name: family.parameters, **family.presets}.items()
}
"""The parameters' class of every family and preset."""


def family_of(name: str) -> Family:
    """The family with this name, or with a preset of this name."""
    return next(family for key, family in FAMILIES.items() if name in (key, *family.presets))
