"""A run's results, fresh or read back from its folder."""

import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np

from evolver.core.arrays import Floats
from evolver.core.errors import EvolverError
from evolver.core.files import read_text
from evolver.languages.brackets import without_comments
from evolver.languages.controller import BaseController
from evolver.problems.evaluation import parse
from evolver.problems.task import EnvSource, Task
from evolver.runs.folder import BEST, HISTORY, Location, checked_path, read_record
from evolver.runs.record import Record, Summary


@dataclass(frozen=True, repr=False)
class Run:
    """The fields of `Summary` (`score`, `unseen`, `episodes`, ...) are attributes too."""

    record: Record
    summary: Summary
    text: str
    """The best program, simplified."""
    history_csv: str
    folder: Path | None = None
    env: "EnvSource | None" = None

    def __repr__(self) -> str:
        program = shorten(without_comments(self.text), 200, placeholder=" ...")
        about = f"{self.method} on {self.record.env}, seed {self.seed}, score {self.score:g}"
        return f"<Run of {about}{program and ': '}{program}>"

    def __getattr__(self, name: str) -> Any:
        if name in Summary.model_fields:
            return getattr(self.summary, name)
        if name in ("method", "settings", "seed"):
            return getattr(self.record, name)
        raise AttributeError(f"a Run has no attribute {name!r}")

    @cached_property
    def task(self) -> Task:
        return self.env if isinstance(self.env, Task) else self.record.task(self.env)

    @cached_property
    def best(self) -> BaseController:
        return parse(self.text, self.task)

    @cached_property
    def history(self) -> dict[str, Floats]:
        """Each column of history.csv: one value a generation."""
        header, _, rows = self.history_csv.partition("\n")
        try:
            table = np.loadtxt(io.StringIO(rows), delimiter=",", ndmin=2)
            return dict(zip(header.strip().split(","), table.T, strict=True))
        except ValueError as error:
            raise EvolverError(f"{HISTORY} in {self.folder} is damaged: {error}") from None


def load_run(folder: Location, env: "EnvSource | None" = None) -> Run:
    """Open an evolved or a PPO run. `env` is needed only if its environment is not registered."""
    path = checked_path(folder)
    record = read_record(path)
    if record.summary is None:
        raise EvolverError(f"{path} has no result yet; `evolver resume` goes on with it")
    if record.kind == "ppo":
        from evolver.baselines.ppo.result import load_ppo_run

        return load_ppo_run(path, record, env)
    text, history = read_text(path / BEST), read_text(path / HISTORY)
    return Run(record, record.summary, text, history, path, env)
