"""Guess a secret string from feedback: Wordle, the combination lock, Mastermind."""
