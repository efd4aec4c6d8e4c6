"""A live task. Writing to outbox.txt stands for sending a real message."""

from pathlib import Path


class Reminders:
    """Choose the tone of a payment reminder. The reward is 1 if the customer pays."""

    live = True
    actions = ("friendly", "neutral", "stern")
    horizon = 1
    episodes = 5

    def __init__(self, rng):
        """`check` and `resume` call this too, so it must not act on the world."""
        self.rng = rng

    def reset(self):
        return "An invoice is overdue."

    def step(self, action):
        with Path("outbox.txt").open("a") as outbox:
            print(action, file=outbox)
        paid = self.rng.random() < 0.5  # Stands for waiting to see.
        return "They paid." if paid else "No answer.", paid, True
