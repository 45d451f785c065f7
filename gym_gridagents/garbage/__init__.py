"""Garbage collection: carry scattered trash to a dump, a few pieces at a time."""
