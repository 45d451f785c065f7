"""The artificial ant: eat the food along a broken trail on a torus."""
