"""Symbolic regression: formulas that fit a table, from the parts that evolve policies."""

KIND = "regression"
MODEL, PLOT = "regression.json", "fit.png"
