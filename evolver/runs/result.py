"""A run's results, fresh or read back from its folder."""

import io
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np

from evolver.core.arrays import Floats
from evolver.core.errors import EvolverError
from evolver.core.files import read_text
from evolver.languages.brackets import without_comments
from evolver.languages.controller import Controller
from evolver.methods.catalogue import is_self_play
from evolver.methods.starting import read_start, simplified
from evolver.problems.evaluation import parse
from evolver.problems.task import EnvSource, Task
from evolver.runs.advice import Advice, advise
from evolver.runs.contenders import CONTENDERS, Contenders
from evolver.runs.folder import Files
from evolver.runs.front import Front
from evolver.runs.overview import overview
from evolver.runs.record import HISTORY, Record, Summary
from evolver.runs.reopening import task_to_play


@dataclass(frozen=True, repr=False)
class Run:
    """What `evolve`, `resume`, `load_run` and `train_ppo` return.

    Attributes:
        best: The best program, simplified, as a controller.
        text: The same as text.
        score: Its summed return over the training cases.
        mean: Its mean return over them, which is what commands and reports show.
        unseen: Its mean return on unseen seeds, once the run has ended and where seeds matter.
        solved: Whether it reached the goal.
        stopped: Why the run ended, or None if it has not.
        advice: For a run that ended unsolved, how it went and what to try next. Otherwise None.
        front: The best program at each size. The first look at it plays them.
        history: Each column of history.csv.
        folder: Where it is kept, or None if it is not.

    `method`, `settings`, `seed`, `generations`, `candidates`, `episodes`, `steps`, `simulated`
    and `seconds` are attributes too.

    Example:
        >>> run = evolver.evolve("SantaFe-v0", "gp", generations=2)
        >>> run.generations, run.stopped
        (2, 'generations')
    """

    record: Record
    summary: Summary
    text: str
    history_csv: str
    folder: Path | None = None
    env: "EnvSource | None" = None
    files: Files = field(default_factory=dict, compare=False)
    """The folder's other files, as far as they are in memory."""

    def __repr__(self) -> str:
        program = shorten(without_comments(self.text), 200, placeholder=" ...")
        about = f"{self.method} on {self.record.env}, seed {self.seed}, mean {self.mean:g}"
        return f"<Run of {about}{program and ': '}{program}>"

    def _repr_html_(self) -> str | None:
        return overview(self)

    def __getattr__(self, name: str) -> Any:
        if name in Summary.model_fields:
            return getattr(self.summary, name)
        if name in ("method", "settings", "seed"):
            return getattr(self.record, name)
        raise AttributeError(f"a Run has no attribute {name!r}")

    @property
    def mean(self) -> float:
        return self.summary.score / self.record.cases

    @cached_property
    def task(self) -> Task:
        if isinstance(self.env, Task):
            return self.env
        return task_to_play(self.folder or Path(), self.record, self.env, None)

    @cached_property
    def best(self) -> Controller:
        return parse(self.text, self.task)

    @cached_property
    def front(self) -> Front:
        return self.front_on(self.task)

    def front_on(self, task: Task) -> Front:
        if not self.text:
            raise EvolverError(f"only a run that evolves programs has a front, not {self.method}")
        stored = self.files.get(CONTENDERS)
        if stored is None and self.folder and (path := self.folder / CONTENDERS).exists():
            stored = read_text(path).encode()
        try:
            texts = Contenders(stored).texts if stored is not None else []
        except ValueError:
            raise EvolverError(f"{CONTENDERS} in {self.folder} is damaged") from None
        best = parse(self.text, task)
        named = task.named(*best.language.interface.user_names)
        start = read_start(named, self.settings)
        return Front.of([best, *(simplified(named.read(text), start) for text in texts)], task)

    @cached_property
    def advice(self) -> Advice | None:
        """The first look at it may play a few random episodes, to compare the run with."""
        has_no_scale = self.record.kind not in ("evolved", "ppo", "distilled")
        if (
            self.solved
            or self.stopped in (None, "goal")
            or has_no_scale
            or is_self_play(self.method)
        ):
            return None
        return advise(self.record, self.history, lambda: self.task, self.folder)

    @cached_property
    def history(self) -> dict[str, Floats]:
        """Each column of history.csv: one value a generation."""
        header, _, rows = self.history_csv.partition("\n")
        if header and not rows and not (self.generations or self.score_episodes):
            return {name: np.empty(0) for name in header.split(",")}
        try:
            table = np.loadtxt(io.StringIO(rows), delimiter=",", ndmin=2)
            return dict(zip(header.strip().split(","), table.T, strict=True))
        except ValueError as error:
            raise EvolverError(f"{HISTORY} in {self.folder} is damaged: {error}") from None
