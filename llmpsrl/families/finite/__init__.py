"""Bandits whose rewards are fixed by one of finitely many hypotheses."""
