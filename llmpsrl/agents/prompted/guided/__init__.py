"""Guided PSRL: code lists what is possible, a model weighs it, and code does Bayes' rule."""
