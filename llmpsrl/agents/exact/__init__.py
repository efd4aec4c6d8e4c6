"""Agents that use exact posteriors, and simple references."""
