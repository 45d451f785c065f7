"""The check that the optional packages are there."""

import shlex
from importlib.util import find_spec
from pathlib import Path

from evolver.errors import EvolverError


def require_rl() -> None:
    if all(find_spec(package) for package in ("torch", "stable_baselines3", "sb3_contrib")):
        return
    root = Path(__file__).parents[3]
    clone = root if (root / "pyproject.toml").exists() else "path/to/your/clone"
    raise EvolverError(
        f"PPO needs Stable-Baselines3, the rl extra: pip install {shlex.quote(f'{clone}[rl]')}"
    )
