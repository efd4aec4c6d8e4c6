"""Turn an experiment into trials, wire them, schedule them and store them."""
