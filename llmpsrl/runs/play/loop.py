"""The agent-environment loop, which every agent and every task uses."""

import numpy as np

from llmpsrl.core.errors import NoAnswer
from llmpsrl.core.protocols import Agent, Array, Environment, Phase, Step
from llmpsrl.families.family import StepLost
from llmpsrl.runs.events import Scores


class LoopObserver:
    """Observer of the loop. The default does nothing."""

    async def before(self, phase: Phase, episode: int, step: int) -> None:
        pass

    def stepped(self, step: Step, regret: Array) -> None:
        pass

    def abandoned(self, reason: str, regret: Array) -> None:
        pass


async def play(
    env: Environment, agent: Agent, trials: range, episodes: int, observer: LoopObserver
) -> Scores:
    regret, reward = np.zeros((2, episodes, len(trials)))
    abandoned = np.zeros(len(trials), dtype=np.int64)
    for episode in range(episodes):
        lost, earned, taken = regret[episode], reward[episode], 0
        last = episode == episodes - 1
        try:
            await observer.before("begin", episode, 0)
            state = await env.reset(episode)
            await agent.begin_episode()
            while True:
                await observer.before("act", episode, taken)
                step, step_regret = await env.step(await agent.act(state))
                lost += step_regret
                earned += step.reward
                observer.stepped(step, step_regret)
                # The trial's final step is not observed: that could be a paid call with no use.
                if not (env.solved or (last and env.episode_over)):
                    await agent.observe(step)
                state, taken = step.next_state, taken + 1
                if env.episode_over:
                    break
        except (NoAnswer, StepLost) as cause:
            more_regret, more_reward = env.abandon(penalise=isinstance(cause, NoAnswer))
            lost += more_regret
            earned += more_reward
            abandoned += 1
            observer.abandoned(str(cause), more_regret)
        if env.solved or last:
            break
        await observer.before("learn", episode, taken)
        await agent.end_episode()
    edited = np.zeros(len(trials), dtype=bool)
    return Scores(np.arange(trials.start, trials.stop), regret.T, reward.T, abandoned, edited)
