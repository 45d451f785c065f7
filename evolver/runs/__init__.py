"""The loop that joins a search to a scorer, and the folder that a run is kept in."""
