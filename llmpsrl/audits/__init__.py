"""Audits: test each role of an agent alone against the exact answer."""
