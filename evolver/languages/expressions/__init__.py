"""Arithmetic trees, as policies for `Box` spaces and as formulas for regression."""
