"""Draw the state of a trial, one module for each kind of board."""
