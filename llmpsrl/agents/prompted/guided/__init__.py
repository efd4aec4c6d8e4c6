"""Guided PSRL: the model states evidence, candidates and plans, and code counts and draws."""
