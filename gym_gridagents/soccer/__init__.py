"""Grid soccer: two teams, one ball, simultaneous moves."""
