"""A program as placed boxes and wires, and as SVG. `viewer/` paints the same in pixels."""
