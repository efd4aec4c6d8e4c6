"""Multi-armed bandits with Bernoulli or normal rewards."""
