"""Estimate from a log what agents would have earned."""
