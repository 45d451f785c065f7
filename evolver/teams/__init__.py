"""Teams of players that each run a decision tree, evolved against a task or by self-play."""
