"""Tabular MDPs as text."""

from typing import Any

import numpy as np
from pydantic import BaseModel, FiniteFloat

from llmpsrl.bayes.belief import Belief, Quantity
from llmpsrl.bayes.planning import backward_induction
from llmpsrl.core.errors import InvalidReply
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.families.tabular.problem import Mdp, MdpPosterior, Tabular
from llmpsrl.families.text import ExactForm, Setting, Truth, rounded
from llmpsrl.llm.replies import match_label


class Outcome(BaseModel):
    state: str
    probability: FiniteFloat


class Move(BaseModel):
    state: str
    action: str
    reward: FiniteFloat
    next: list[Outcome]


class Hypothesis(BaseModel):
    moves: list[Move]


class TabularForm(ExactForm):
    problem: Tabular
    problem_type = Tabular
    templates = ("families/tabular",)
    hypothesis_reply = Hypothesis

    def __init__(self, problem: Tabular, setting: Setting) -> None:
        super().__init__(problem, setting)
        name = self.say("move")
        self.moves = {
            (action, state): name(problem.states[state], label)
            for state in np.flatnonzero(~problem.terminal).tolist()
            for action, label in enumerate(self.labels)
        }
        """The name of each (action, state) that can be played."""
        self._shown: tuple[Mdp | None, str] = (None, "")

    @property
    def longest_reply(self) -> int:
        return len(self.moves) * (40 + 12 * len(self.problem.states))

    def show_state(self, state: State) -> str:
        return self.say("state")(self._name(state), self.problem.horizon - state.step)

    def show_observation(self, step: Step) -> str:
        return self.say("observation")(self._name(step.next_state))

    def read_hypothesis(self, reply: Hypothesis) -> Mdp:
        states = self.problem.states
        rewards = np.zeros((self.problem.actions, len(states)))
        weights = np.zeros((*rewards.shape, len(states)))
        for move in reply.moves:
            at = match_label(move.action, self.labels), match_label(move.state, states)
            rewards[at], weights[at] = move.reward, 0
            for outcome in move.next:
                weights[at][match_label(outcome.state, states)] += min(outcome.probability, 1e6)
        totals = weights.sum(axis=-1, keepdims=True)
        usable = (totals[..., 0] > 0) & (weights >= 0).all(axis=-1)
        if missing := [name for at, name in self.moves.items() if not usable[at]]:
            raise InvalidReply(self.say("missing")(missing))
        return Mdp((weights / np.where(totals > 0, totals, 1))[None], rewards[None])

    def write_hypothesis(self, hypothesis: Mdp) -> dict[str, Any]:
        states = self.problem.states
        chances = hypothesis.transitions[0].round(3).tolist()
        moves = [
            {
                "state": states[state],
                "action": self.labels[action],
                "reward": rounded(hypothesis.rewards[0, action, state]),
                "next": [
                    {"state": name, "probability": chance}
                    for name, chance in zip(states, chances[action][state], strict=True)
                    if chance
                ],
            }
            for action, state in self.moves
        ]
        return {"moves": moves}

    def show_hypothesis(self, hypothesis: Mdp) -> str:
        # The planner is shown the same hypothesis at every step of an episode.
        if self._shown[0] is not hypothesis:
            moves = self.write_hypothesis(hypothesis)["moves"]
            self._shown = (hypothesis, self.say("hypothesis")(moves))
        return self._shown[1]

    def to_belief(self, posterior: MdpPosterior) -> Belief:
        belief, rewards = Belief(), posterior.rewards
        means, sds = rewards.mean()[0], rewards.sd()[0]
        for at, name in self.moves.items():
            counts = posterior.transitions.counts[0][at].tolist()
            belief.frequencies[name] = dict(zip(self.problem.states, counts, strict=True))
            belief.quantities[name] = Quantity(float(means[at]), float(sds[at]), rewards.noise)
        return belief

    def to_posterior(self, belief: Belief) -> MdpPosterior:
        posterior = self.problem.prior(1)
        for at, name in self.moves.items():
            counts, stated = posterior.transitions.counts[0][at], belief.frequencies.get(name, {})
            counts[:] = list(map(stated.get, self.problem.states, counts))
            if quantity := belief.quantities.get(name):
                posterior.rewards.assume((0, *at), quantity.mean, quantity.sd)
        return posterior

    def truth(self, hypothesis: Mdp) -> Truth:
        truth = Truth()
        for at, name in self.moves.items():
            truth.means[name] = float(hypothesis.rewards[0][at])
            chances = hypothesis.transitions[0][at].tolist()
            truth.chances[name] = dict(zip(self.problem.states, chances, strict=True))
        return truth

    def losses(self, hypothesis: Mdp, state: State, actions: Array) -> Array:
        values = backward_induction(*hypothesis, self.problem.horizon, self.problem.terminal)
        here = values[state.step, 0, :, state.value[0]]
        return np.asarray(here.max() - here[actions])

    def scene(self) -> dict[str, Any]:
        problem = self.problem
        return {
            "board": "tabular",
            "states": list(problem.states),
            "layout": [list(cell) for cell in problem.layout],
            "terminal": problem.terminal.tolist(),
        }

    def sketch(self, step: Step, posterior: MdpPosterior) -> dict[str, Any]:
        return {"from": int(step.state.value[0]), "to": int(step.next_state.value[0])}

    def _name(self, state: State) -> str:
        return self.problem.states[int(state.value[0])]
