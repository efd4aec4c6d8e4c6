"""Agents for contextual bandits."""
