"""Twenty questions: a task that names `ask`, so that the world's model answers the player."""

from pydantic import BaseModel

ANIMALS = ("bat", "camel", "eagle", "frog", "octopus", "penguin", "spider", "whale")


class Answer(BaseModel):
    yes: bool


class Questions:
    """Find out which animal I am thinking of. Ask a yes-or-no question, or say just its name."""

    horizon = 1
    episodes = 20
    optimal_value = 1

    def __init__(self, rng, ask):
        self.ask, self.truth, self.solved = ask, str(rng.choice(ANIMALS)), False

    def reset(self):
        return "Ask a question, or name the animal."

    async def step(self, action):
        self.solved = action.lower().strip(" .?!") == self.truth
        if self.solved:
            return "That is it.", 1, True
        answer = await self.ask(f"The animal is: {self.truth}. Answer truly: {action}", Answer)
        return "Yes." if answer.yes else "No.", 0, True
