"""The closing words of a run that is unsolved."""

import sys
from pathlib import Path

from evolver.cli.options import command
from evolver.problems.task import is_secret
from evolver.runs.result import Run

_NOT_REPEATED = ("--seed", "--out")


def print_advice(run: Run, folder: Path, env_again: list[str]) -> None:
    """Say how the run went, with commands that go on. `folder` holds it, alone or with others."""
    if not (advice := run.advice):
        return
    ((name, value),) = advice.budget.items()
    longer = command("resume", folder, *env_again, "--set", f"{name}={value}")
    print(f"\n{advice.finding}")
    if not advice.needs_more_of_the_same and run.folder == folder and (words := _words_again()):
        print(f"Try another seed: {command(*words, '--seed', run.seed + 1)}")
    print(f"Give it longer: {longer}")


def _words_again() -> list[str]:
    """This command without its seed and folder, unless it resumes a run or may hold a secret."""
    words, kept = iter(sys.argv[1:]), []
    for word in words:
        if word in _NOT_REPEATED:
            next(words, None)
        elif word.partition("=")[0] not in _NOT_REPEATED:
            kept.append(word)
    has_secret = any(is_secret(word, "") for word in kept if "=" in word)
    return [] if kept[:1] == ["resume"] or has_secret else kept
