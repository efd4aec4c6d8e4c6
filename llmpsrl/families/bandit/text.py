"""Bandits as text."""

from typing import Any

import numpy as np
from pydantic import BaseModel, FiniteFloat

from llmpsrl.bayes.belief import Belief, Quantity, Rate
from llmpsrl.bayes.conjugate import Beta
from llmpsrl.core.errors import InvalidReply
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.core.text import digits_to_resolve
from llmpsrl.families.bandit.problem import ArmMeans, Bandit
from llmpsrl.families.text import ExactForm, Truth, rounded
from llmpsrl.llm.replies import match_label


class Arm(BaseModel):
    action: str
    mean: FiniteFloat


class Hypothesis(BaseModel):
    means: list[Arm]


class BanditForm(ExactForm):
    problem: Bandit
    problem_type = Bandit
    templates = ("families/bandit",)
    hypothesis_reply = Hypothesis

    @property
    def longest_reply(self) -> int:
        return 30 * len(self.labels)

    def show_state(self, state: State) -> str:
        return self.say("state")()

    def show_observation(self, step: Step) -> str:
        reward = rounded(step.reward[0], 6)
        return self.say("observation")(self.problem, self.show_action(step.action), reward)

    def read_hypothesis(self, reply: Hypothesis) -> Array:
        means = {match_label(arm.action, self.labels): arm.mean for arm in reply.means}
        if missing := [label for arm, label in enumerate(self.labels) if arm not in means]:
            raise InvalidReply(self.say("missing")(missing))
        return np.array([[means[arm] for arm in range(len(self.labels))]])

    def write_hypothesis(self, hypothesis: Array) -> dict[str, Any]:
        return {"means": [{"action": arm, "mean": mean} for arm, mean in self._named(hypothesis)]}

    def show_hypothesis(self, hypothesis: Array) -> str:
        return self.say("hypothesis")(self._named(hypothesis))

    def to_belief(self, posterior: ArmMeans) -> Belief:
        means = posterior.means
        if isinstance(means, Beta):
            rates = map(Rate, means.alpha[0].tolist(), means.beta[0].tolist())
            return Belief(rates=dict(zip(self.labels, rates, strict=True)))
        rows = zip(self.labels, means.mean()[0].tolist(), means.sd()[0].tolist(), strict=True)
        return Belief(quantities={arm: Quantity(mean, sd, means.noise) for arm, mean, sd in rows})

    def to_posterior(self, belief: Belief) -> ArmMeans:
        posterior = self.problem.prior(1)
        means = posterior.means
        for arm, label in enumerate(self.labels):
            if isinstance(means, Beta):
                if rate := belief.rates.get(label):
                    means.alpha[0, arm], means.beta[0, arm] = rate
            elif quantity := belief.quantities.get(label):
                means.assume((0, arm), quantity.mean, quantity.sd)
        return posterior

    def truth(self, hypothesis: Array) -> Truth:
        return Truth(means=dict(zip(self.labels, hypothesis[0].tolist(), strict=True)))

    def losses(self, hypothesis: Array, state: State, actions: Array) -> Array:
        return np.asarray(hypothesis[0].max() - hypothesis[0, actions])

    def allows(self, belief: Belief, hypothesis: Array) -> bool:
        return not belief.rates or bool(((hypothesis >= 0) & (hypothesis <= 1)).all())

    def scene(self) -> dict[str, Any]:
        return {"board": "bandit", "arms": list(self.labels)}

    def sketch(self, step: Step, posterior: ArmMeans) -> dict[str, Any]:
        return {"arm": int(step.action[0]), "means": [m for _, m in self._named(posterior.mean())]}

    def _named(self, means: Array) -> list[tuple[str, float]]:
        digits = digits_to_resolve(abs(means).max(), np.ptp(means), least=4)
        shown = (rounded(mean, digits) for mean in means[0].tolist())
        return list(zip(self.labels, shown, strict=True))
