"""Q-learning with an approximate posterior over Q. Only building an agent imports torch."""
