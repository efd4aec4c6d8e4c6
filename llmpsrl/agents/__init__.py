"""Agents: the PSRL loop, the table of agents, and one folder for each kind."""
