"""Sprites, frames and windows. pygame is imported for the first frame, not before."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
# Without this, SDL ignores SIGTERM once a window has opened, in forked workers too.
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
