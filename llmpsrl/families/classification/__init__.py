"""Labelled tables, played as contextual bandits."""
