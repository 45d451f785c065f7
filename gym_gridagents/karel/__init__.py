"""Karel: a robot that moves among walls, and picks up and puts down markers, in ten tasks."""
