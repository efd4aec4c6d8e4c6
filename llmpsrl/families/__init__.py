"""Environments: they are the world and hold its truth."""
