"""Contextual bandits: what an arm pays depends on a context that is seen before choosing."""
