"""Agents whose roles are played by language models."""
