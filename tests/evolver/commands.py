"""Running Python and the `evolver` command from tests."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]


class Finished(NamedTuple):
    status: int
    out: str
    errors: list[str]


def start_python(*words, cwd=ROOT, **variables):
    """A process that leads a group of its own, as a shell's job does."""
    return subprocess.Popen(
        [sys.executable, *map(str, words)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": str(ROOT), **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def run_python(*words, **options):
    """The output of a process that has to succeed."""
    process = start_python(*words, **options)
    out, errors = process.communicate()
    assert process.returncode == 0, errors
    return out
