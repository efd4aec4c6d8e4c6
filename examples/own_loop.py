"""An Explorer in your own loop. Run it again, and it goes on from what it has learnt."""

import random

import llmpsrl

OPEN_RATES = {"a question": 0.4, "a discount": 0.2, "plain news": 0.1}  # Stands for real readers.

with llmpsrl.Explorer(
    "newsletter",
    description="You choose the style of an e-mail's subject. The reward is 1 if it is opened.",
    prior="Each style's open rate follows Beta(1, 3).",
    actions=list(OPEN_RATES),
    model="mock",  # Not a language model. Try "openai:gpt-6-luna".
    max_cost=1,
) as explorer:
    explorer.remember([{"id": "december", "action": "plain news", "reward": 0}])
    sent = [explorer.act(f"The reader joined {years} years ago.") for years in (2, 5, 9)]
    for decision in reversed(sent):  # Feedback may come late, and in any order.
        explorer.observe(decision, reward=random.random() < OPEN_RATES[decision.action])
    print(f"Observations: {len(explorer.history)}")
    print(f"Belief: {explorer.belief}")
    print(f"Best: {explorer.best()}")
