"""Programs as pictures, and policies playing beside them in a window or a GIF."""
