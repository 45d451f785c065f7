"""Teams, in which each player runs a program on its own sensors."""
