"""Play an experiment: the loop, trials, blocks and their scheduling."""
