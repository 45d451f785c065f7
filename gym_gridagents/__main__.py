"""`python -m gym_gridagents` is the `gridagents` command."""

from gym_gridagents.cli import main

main()
