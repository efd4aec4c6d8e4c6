"""A task as a Python class."""

import llmpsrl


class Haggle:
    """Ask a price for a print. The buyer pays it if it is within their hidden budget."""

    prior = "The budget is a whole number from 1 to 9, each equally likely."
    actions = range(1, 10)
    horizon = 1
    episodes = 10

    def __init__(self, rng):
        self.budget = self.optimal_value = rng.integers(1, 10)

    def reset(self):
        return "A buyer asks the price."

    def step(self, action):
        sold = int(action) <= self.budget
        return "Sold." if sold else "No sale.", int(action) * sold, True


if __name__ == "__main__":
    print(llmpsrl.run(Haggle, agents=["llm-psrl", "random"], trials=5))
