"""Off-policy evaluation: estimate from a log what agents would have earned."""
