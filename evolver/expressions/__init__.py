"""Arithmetic trees: their language, their interpreter, and policies made of them."""
