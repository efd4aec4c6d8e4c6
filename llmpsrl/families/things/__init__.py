"""Guess an item from yes-or-no facts about it. The table of facts is hidden."""
