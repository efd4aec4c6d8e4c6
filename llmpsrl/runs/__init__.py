"""Turn an experiment into trials, and schedule, play and store them."""
