"""Reflexion (Shinn et al. 2023) as a prompted agent of your own: it names `ask` in `__init__`."""

from pydantic import BaseModel

from llmpsrl import Role


class Advice(BaseModel):
    advice: str


class Reflexion:
    roles = (
        Role("actor", "act", "chooses an action"),
        Role("reflector", "learn", "writes advice"),
    )

    def __init__(self, ask, description, memory=5):
        self.ask, self.description, self.memory = ask, description, memory
        self.advice, self.steps = [], []

    def begin_episode(self):
        self.steps = []

    async def act(self, state, actions):
        return await self.ask.action(f"{self.known()}\n\n{state}\nChoose an action.")

    def observe(self, step):
        self.steps.append(f"{step.action}: {step.observation} Reward: {step.reward}.")

    async def end_episode(self):
        request = "Later episodes see only your advice. Say what you learnt and what to try next."
        reply = await self.ask(f"{self.known()}\n\n{request}", Advice, role="reflector")
        self.advice.append(reply.advice)
        self.ask.note("advice", reply.advice)

    def known(self):
        advice = ["Your advice so far:", *(self.advice[-self.memory :] or ["None."])]
        steps = ["This episode so far:", *(self.steps or ["Nothing."])]
        return "\n\n".join([self.description, "\n".join(advice), "\n".join(steps)])
