"""Q-learning that draws an index once an episode and acts greedily on Q(s, a; index).

This is Thompson sampling with a network in place of the posterior (Osband et al.,
arXiv:2302.09205). Episodes have a known length, so nothing is discounted.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.contextual.warmup import WarmedUp
from llmpsrl.agents.neural import networks, options
from llmpsrl.agents.neural.coding import Coding, ContextualCoding, Inputs, TabularCoding
from llmpsrl.agents.neural.networks import AdamW, Indexed, Prior, Weights, mix, one_thread, tensor
from llmpsrl.agents.neural.replay import Replay, Transitions
from llmpsrl.bayes.planning import best
from llmpsrl.core.protocols import Agent, Array, State, Step
from llmpsrl.families.contextual.problem import Contextual
from llmpsrl.families.tabular.problem import Tabular


class _Batch(NamedTuple):
    """What a gradient step needs. Unless it says otherwise, each is `(trials, 1, transitions)`."""

    inputs: Inputs
    prior: Tensor | None
    """The prior functions' values at the inputs."""
    taken: Tensor
    """The index of each action taken, in the flattened `(actions, rows)`."""
    after: Tensor
    """The row of the inputs that holds each next state."""
    steps_left: Tensor
    reward: Tensor
    weight: Tensor
    signature: Tensor
    """`(trials, size of an index, 2, transitions)`: noise for each reward and for each weight."""


class QLearner:
    def __init__(
        self, context: AgentContext, coding: Coding, settings: options.LearningOptions
    ) -> None:
        self._context, self._coding, self._settings = context, coding, settings
        weights = Weights(context.trials, context.rng)
        self._network = _network(weights, coding, settings)
        decay = coding.decay if settings.decay is None else settings.decay
        self._optimiser = AdamW(weights.tensors, settings.lr, decay)
        self._replay = Replay(context.trials, settings.memory)
        self._unlearnt: list[tuple[Array, ...]] = []
        self._episodes = 0
        self._epsilon = settings.epsilon if isinstance(settings, options.DQNOptions) else 0
        self._prior: Prior | None = None
        self._signature_size = 0
        if isinstance(settings, options.RandomisedOptions):
            self._signature_size = size = self._network.size
            self._prior = Prior(Weights(context.trials, context.rng), coding, size, settings.prior)

    async def begin_episode(self) -> None:
        self._index = self._network.draw(1)

    async def act(self, state: State) -> Array:
        context = self._context
        action = best(self.values(state), context.rng)
        if not self._epsilon:
            return action
        dithers = context.rng.random(context.trials) < self._epsilon
        return np.where(dithers, context.problem.random_action(state, context.rng), action)

    def values(self, state: State) -> Array:
        """`(trials, actions)` under this episode's index, in the coding's units."""
        steps = np.full((self._context.trials, 1), state.step)
        inputs = self._coding.inputs(steps, state.value[:, None])
        with one_thread(), torch.inference_mode():
            return self._q(inputs, self._prior_at(inputs), self._index).numpy()[:, 0, :, 0]

    async def observe(self, step: Step) -> None:
        state, (outcome, played) = step.state, self._coding.note(step)
        steps = np.full(self._context.trials, state.step)
        self._unlearnt.append((steps, state.value, step.action, outcome, step.reward, played))

    async def end_episode(self) -> None:
        if self._unlearnt:
            self._remember()
            self._learn()

    def _remember(self) -> None:
        *episode, played = (np.stack(parts, axis=1) for parts in zip(*self._unlearnt, strict=True))
        signatures = self._context.rng.standard_normal((*played.shape, 2 * self._signature_size))
        self._replay.add(Transitions._make([*episode, signatures]), played)
        self._unlearnt = []

    def _learn(self) -> None:
        self._episodes += 1
        steps = self._settings.gradient_steps(self._context.problem.horizon, self._episodes)
        with one_thread(), torch.enable_grad():
            for step in range(steps):
                if step == 0 or len(self._replay) > self._settings.batch:
                    batch = self._sample()
                self._optimiser.minimise(self._loss(batch))

    def _prior_at(self, inputs: Inputs) -> Tensor | None:
        return self._prior(inputs) if self._prior else None

    def _q(self, inputs: Inputs, prior: Tensor | None, indices: Tensor) -> Tensor:
        learnt = self._network(inputs, indices)
        return learnt if prior is None else learnt + mix(indices, prior)

    def _sample(self) -> _Batch:
        sampled, weight = self._replay.sample(self._settings.batch, self._context.rng)
        inputs, before, after, steps_left = self._coding.lay_out(sampled)
        taken = sampled.action * inputs.features.shape[1] + before
        signature = sampled.signature.reshape(*weight.shape, self._signature_size, 2)
        return _Batch(
            inputs,
            self._prior_at(inputs),
            torch.from_numpy(taken[:, None]),
            torch.from_numpy(after[:, None]),
            tensor(steps_left[:, None]),
            tensor(self._coding.rewards(sampled.reward)[:, None]),
            tensor(weight[:, None]),
            tensor(signature.transpose(0, 2, 3, 1)),
        )

    def _loss(self, batch: _Batch) -> Tensor:
        """Each index is fitted to its own later values, which is what makes exploration deep."""
        indices = self._network.training_indices()
        values = self._q(batch.inputs, batch.prior, indices)
        each_index = (-1, indices.shape[1], -1)
        taken = values.flatten(2).gather(2, batch.taken.expand(each_index))
        later = values.detach().amax(dim=2).gather(2, batch.after.expand(each_index))
        # No step pays more than 1, so this ends episodes and keeps values from running away.
        target = batch.reward + later.clamp(-batch.steps_left, batch.steps_left)
        weight, settings = batch.weight, self._settings
        if isinstance(settings, options.RandomisedOptions):
            # A mean of n signatures has spread 1/√n, as a posterior does after n visits.
            for_reward, for_weight = mix(indices, batch.signature).unbind(2)
            target = target + settings.noise * for_reward
            if settings.bootstrap:
                weight = weight * (1 + for_weight).clamp(0, 2)
        return (weight * (taken - target).square()).sum()


def _network(weights: Weights, coding: Coding, settings: options.LearningOptions) -> Indexed:
    match settings:
        case options.EnsembleOptions():
            return networks.Ensemble(weights, coding, settings.width, settings.members)
        case options.EpinetOptions():
            return networks.Epinet(weights, coding, settings.width, settings.dimensions)
        case options.DropoutOptions():
            return networks.Dropout(weights, coding, settings.width, settings.rate)
    return networks.Ensemble(weights, coding, settings.width, members=1)


def q_learner(context: AgentContext, settings: options.LearningOptions) -> Agent:
    problem = context.problem
    if isinstance(problem, Tabular):
        return QLearner(context, TabularCoding(problem), settings)
    assert isinstance(problem, Contextual)
    agent = QLearner(context, ContextualCoding(problem, context.trials), settings)
    return WarmedUp(agent, context.trials, problem.arms, settings.warmup)
