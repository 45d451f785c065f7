"""The Python calls that start, continue and open runs of every kind."""
