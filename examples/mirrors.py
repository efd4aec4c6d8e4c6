"""A task whose steps are coroutines, so that trials wait side by side."""

import asyncio


class Mirrors:
    """Choose the mirror to download from. The reward is 1 if it answers in time."""

    actions = ("north", "south", "west")
    horizon = 1

    def __init__(self, rng):
        self.rng = rng
        self.chance = dict(zip(self.actions, rng.random(3), strict=True))
        self.optimal_value = max(self.chance.values())

    async def reset(self):
        return "A download is due."

    async def step(self, action):
        await asyncio.sleep(0.001)  # Stands for a call to a simulator.
        in_time = self.rng.random() < self.chance[action]
        return "It answered." if in_time else "It timed out.", in_time, True

    def expected_reward(self, action):
        """Optional. It takes the luck out of regret."""
        return self.chance[action]
