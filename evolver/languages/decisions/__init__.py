"""What trees, networks, machines and teams share: they all branch on discrete sensors."""
