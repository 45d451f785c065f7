"""Any game as text, frames or a window. pygame is imported for the first frame, not before."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
