"""What the languages that branch on discrete sensors share: trees, networks and teams."""
