"""Posteriors and planning on arrays."""
