"""Finding the file with a model's `VecNormalize` statistics."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

import numpy as np

from evolver.baselines.models.pickles import plain_values
from evolver.core.errors import EvolverError
from evolver.core.files import explained, read_bytes
from evolver.problems.normalization import (
    NOT_NORMALIZED,
    Normalization,
    is_surely_plain,
    was_normalized,
)
from evolver.problems.task import Task

NONE = "none"
_CLASS, _HEAD_BYTES = b"VecNormalize", 200
_ZOO_FILE, _ZOO_CONFIG = "vecnormalize.pkl", "config.yml"
_COMMON_WORDS = re.compile(r"model|vec|norm(ali[sz](e[dr]?|ation))?|stat(istic)?s|env")

Found = tuple[Normalization, str]
"""Statistics, and the name of their file if they have one."""


def named_statistics(name: str, model: Any) -> Found:
    if name.lower() == NONE:
        return NOT_NORMALIZED, ""
    if not (statistics := _read(Path(name).expanduser())).fits(model.observation_space):
        raise EvolverError(f"the statistics in {name} are of other observations than the model's")
    return statistics, name


def find_statistics(path: Path, model: Any, task: Task) -> Found:
    """The statistics of the model at `path`. Raises EvolverError if there is doubt."""
    if is_surely_plain(model):
        return NOT_NORMALIZED, ""
    zoo = [f for f in path.parent.glob(f"*/{_ZOO_FILE}") if f.with_name(_ZOO_CONFIG).exists()]
    with explained("read", path.parent):
        beside = sorted(path.parent.iterdir())
    read = {file: _read(file) for file in [*beside, *zoo] if _holds_statistics(file)}
    near = {file: each for file, each in read.items() if each.fits(model.observation_space)}
    for file, statistics in near.items():
        if statistics.was_saved_with(model):
            return statistics, str(file)
    is_only_model = sum(file.suffix == path.suffix for file in beside) == 1
    likely = (
        [file for file in near if file not in zoo and _own_words(file) == _own_words(path)]
        or [file for file in near if file in zoo]
        or [file for file in near if is_only_model]
    )
    is_needed = was_normalized(model, task, list(near.values()))
    if len(likely) == 1 and (is_needed is not False or likely[0] in zoo):
        return near[likely[0]], str(likely[0])
    if not (is_needed or likely or (near and is_needed is None)):
        return NOT_NORMALIZED, ""
    offered = likely or [*near] or [Path("FILE.pkl")]
    examples = [shlex.quote(f"{path}+{file}") for file in offered[:3]]
    raise EvolverError(
        f"{path} {'seems to' if is_needed else 'may'} have been trained under VecNormalize, and "
        f"no file beside it is surely its statistics; name them, as in {' or '.join(examples)}, or "
        f"if its observations were not normalised, {shlex.quote(f'{path}+{NONE}')}"
    )


def _own_words(file: Path) -> list[str]:
    """Those that tell `best_model.zip` and `best_vecnormalize.pkl` from another such pair."""
    return re.findall(r"[^\W_]+", _COMMON_WORDS.sub("", file.stem.lower()))


def _holds_statistics(file: Path) -> bool:
    """A pickle starts with its class's name, so a replay buffer is never read whole."""
    if not (os.access(file, os.R_OK) and file.is_file()):
        return False
    with explained("read", file), file.open("rb") as opened:
        head = opened.read(_HEAD_BYTES)
    return head.startswith(b"\x80") and b"vec_env.vec_normalize" in head and _CLASS in head


def _read(file: Path) -> Normalization:
    content = read_bytes(file)
    try:
        if _holds_statistics(file):
            statistics = Normalization.of(plain_values(content))
            if all(np.isfinite(pair).all() for pair in statistics.moments.values()):
                return statistics
    except Exception:  # pickle raises many kinds, depending on the damage
        pass
    raise EvolverError(f"{file} is damaged, or was not written by VecNormalize.save")
