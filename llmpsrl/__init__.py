"""Posterior sampling for reinforcement learning with language models."""
