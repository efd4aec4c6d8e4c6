"""Tasks whose rules are a user's Python class."""
