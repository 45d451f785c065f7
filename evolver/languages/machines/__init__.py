"""State machines: a decision tree for each state, whose leaves name the next state."""
