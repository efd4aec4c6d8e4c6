"""An agent of your own. Only `act` is required."""


class WinStay:
    """Repeats an action until it has failed `patience` times in a row."""

    def __init__(self, rng, patience=1):
        self.rng, self.patience = rng, patience
        self.action, self.failures = None, 0

    def act(self, state, actions):
        if self.action is None or self.failures >= self.patience:
            self.action, self.failures = self.rng.choice(actions), 0
        return self.action

    def observe(self, step):
        self.failures = 0 if step.reward > 0 else self.failures + 1
