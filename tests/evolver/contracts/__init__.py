"""Scores and results on environments as people really write and wrap them."""
