"""The kinds of program."""
