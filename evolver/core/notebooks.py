"""Pieces of HTML for Jupyter, and playing an animation there."""

import base64
import sys
from html import escape

_MOST_LINES, _LONGEST_LINE = 30, 400


def in_notebook() -> bool:
    """Whether a Jupyter kernel runs this code. IPython in a terminal has no kernel."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def image(content: bytes, kind: str, description: str) -> str:
    """An <img> that holds its picture, which even an untrusted notebook shows."""
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return f'<img src="{source}" alt="{escape(description)}" style="max-width: 100%">'


def listing(text: str) -> str:
    """Text as it is, cut short if it is long."""
    lines = text.splitlines()
    shown = [line[:_LONGEST_LINE] + " ..." * (len(line) > _LONGEST_LINE) for line in lines]
    if len(lines) > _MOST_LINES:
        shown[_MOST_LINES:] = [f"... {len(lines):,} lines in all"]
    return '<pre style="white-space: pre-wrap">{}</pre>'.format(escape("\n".join(shown)))


def play_inline(gif: bytes, description: str) -> None:
    """Show a GIF under the running cell. Only call it `in_notebook`."""
    forms = {"text/html": image(gif, "gif", description), "text/plain": description}
    sys.modules["IPython.display"].display(forms, raw=True)
