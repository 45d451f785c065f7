"""Networks with control nodes (the paper's section 2)."""
