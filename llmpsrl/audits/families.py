"""What an audit must know of each family, beyond its exact roles."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from llmpsrl.audits.records import Truth
from llmpsrl.bayes.belief import Belief
from llmpsrl.bayes.planning import backward_induction
from llmpsrl.core.protocols import Array, State
from llmpsrl.families.bandit.text import BanditForm
from llmpsrl.families.guessing.text import GuessingForm
from llmpsrl.families.tabular.problem import Mdp
from llmpsrl.families.tabular.text import TabularForm


@dataclass(frozen=True)
class Yardstick:
    """Each function takes one trial's text form, and most then take a hypothesis."""

    truth: Callable[..., Truth]
    losses: Callable[..., Array]
    """The value that each of several actions loses in a state, if the hypothesis is true."""
    possible: Callable[..., bool] = lambda form, hypothesis, belief: True
    """Whether a belief allows the hypothesis at all."""
    unseen_list: Callable[..., bool] = lambda form: False
    """Whether the exact prior is a list that a model is not shown."""


def _arm_truth(form: BanditForm, means: Array) -> Truth:
    return Truth(means=dict(zip(form.labels, means[0].tolist(), strict=True)))


def _arm_losses(form: BanditForm, means: Array, state: State, actions: Array) -> Array:
    losses: Array = means[0].max() - means[0, actions]
    return losses


def _means_possible(form: BanditForm, means: Array, belief: Belief) -> bool:
    return not belief.rates or bool(((means >= 0) & (means <= 1)).all())


def _move_truth(form: TabularForm, mdp: Mdp) -> Truth:
    truth = Truth()
    for at, name in form.moves.items():
        truth.means[name] = float(mdp.rewards[0][at])
        chances = mdp.transitions[0][at].tolist()
        truth.chances[name] = dict(zip(form.problem.states, chances, strict=True))
    return truth


def _move_losses(form: TabularForm, mdp: Mdp, state: State, actions: Array) -> Array:
    values = backward_induction(*mdp, form.problem.horizon, form.problem.terminal)
    here = values[state.step, 0, :, state.value[0]]
    losses: Array = here.max() - here[actions]
    return losses


def _secret_truth(form: GuessingForm, secret: Array) -> Truth:
    return Truth(secret=form.problem.decode(secret[0]))


def _guess_losses(form: GuessingForm, secret: Array, state: State, actions: Array) -> Array:
    due = secret[:, state.step : state.step + actions.shape[1]]
    losses: Array = (actions != due).any(axis=1).astype(float)
    return losses


def _secrets_unseen(form: GuessingForm) -> bool:
    return form.problem.listed and not form.problem.show_secrets


def _secret_possible(form: GuessingForm, secret: Array, belief: Belief) -> bool:
    """A word is not held to a list of secrets that the model was never shown."""
    game, word = form.problem, form.problem.decode(secret[0])
    if _secrets_unseen(form):
        playable = game.repeats or len(set(word)) == len(word)
    else:
        playable = word in game.words
    return playable and bool(belief.constraints.allows(np.array([word]))[0])


YARDSTICKS = {
    "bandit": Yardstick(_arm_truth, _arm_losses, _means_possible),
    "tabular": Yardstick(_move_truth, _move_losses),
    "guessing": Yardstick(_secret_truth, _guess_losses, _secret_possible, _secrets_unseen),
}
