"""The trials of an audit. Each is a probe, which puts one question to one role."""
