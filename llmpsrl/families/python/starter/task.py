class Doors:
    optimal_value = 1  # The best expected reward of an episode. Leave it out if it is unknown.

    def __init__(self, rng, doors):
        """Once a trial: draw what is hidden from `rng`, a seeded NumPy generator."""
        self.actions = [str(door) for door in range(1, doors + 1)]  # Leave out for free text.
        self.treasure = rng.integers(1, doors + 1)

    def reset(self):
        """Start an episode, and say what the agent sees."""
        return "Choose a door."

    def step(self, action):
        """Give the observation, the reward, and whether the episode is over."""
        if int(action) == self.treasure:
            return "The treasure is here.", 1, True
        way = "higher" if int(action) < self.treasure else "lower"
        return f"Nothing. The treasure's door has a {way} number.", 0, True
