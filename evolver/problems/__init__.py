"""What scores (program, case) pairs: an environment, matches between teams, or a dataset."""
