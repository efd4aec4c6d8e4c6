"""Agents: PSRL and its roles, references, baselines, and the mock's answers."""
