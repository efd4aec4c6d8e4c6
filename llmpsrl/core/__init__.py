"""Protocols, value types, seeds and errors that every layer shares."""
