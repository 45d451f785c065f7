"""Decision trees, alone or taking turns in a cycle (the paper's section 3)."""
