"""`returns.csv`: the mean return of a learner's latest training episodes, as it goes."""

import io
from collections.abc import Sequence

import numpy as np

from evolver.core.arrays import Arrays, Floats
from evolver.core.errors import EvolverError
from evolver.core.files import read_bytes
from evolver.runs.result import Run

RETURNS = "returns.csv"
_WINDOW = 100
"""The episodes in a mean, as in Stable-Baselines3's `rollout/ep_rew_mean`."""
_GROWTH = 1.25


class TrainingReturns:
    """Notes the returns after each rollout, and more often at the start of a run."""

    def __init__(self, rollout: int, lanes: int) -> None:
        self._rollout, self._lanes = rollout, lanes
        self._rows: list[list[float]] = []
        """Each note's step, and the number and the summed return of the episodes since the last."""
        self._steps_before = self._noted = 0

    def start_round(self, steps: int) -> None:
        """Forget what came after `steps`, since an unfinished round is played again."""
        while self._rows and self._rows[-1][0] > steps:
            self._rows.pop()
        self._steps_before, self._noted = steps, 0

    def note(self, steps: int, returns: Sequence[float]) -> None:
        """Take the round's steps and its finished episodes' returns so far."""
        total, last = self._steps_before + steps, self._rows[-1][0] if self._rows else 0
        is_due = steps % self._rollout == 0 or total >= _GROWTH * last
        # The first episodes to end are the shortest, so wait for as many as there are lanes.
        if is_due and (last or len(returns) >= self._lanes) and (new := returns[self._noted :]):
            self._rows.append([total, len(new), sum(new)])
            self._noted = len(returns)

    def state(self) -> Arrays:
        return {"returns": np.array(self._rows, float).reshape(-1, 3)}

    def restore(self, state: Arrays) -> None:
        self._rows = np.reshape(state.get("returns", []), (-1, 3)).astype(float).tolist()

    def files(self) -> dict[str, bytes]:
        """A mean goes back over whole notes, until it has enough episodes."""
        steps, counts, sums = self.state()["returns"].T
        episodes, totals = (np.append(0, each).cumsum() for each in (counts, sums))
        firsts = (np.searchsorted(episodes, episodes[1:] - _WINDOW, "right") - 1).clip(min=0)
        means = (totals[1:] - totals[firsts]) / (episodes[1:] - episodes[firsts])
        rows = map("{:.0f},{:.6g}\n".format, steps, means)
        return {RETURNS: "".join(["steps,mean\n", *rows]).encode()}


def training_returns(run: Run) -> tuple[Floats, Floats]:
    """The file's steps and means. They are empty if the run has no such file."""
    path = run.folder and run.folder / RETURNS
    content = run.files.get(RETURNS) or (read_bytes(path) if path and path.exists() else b"")
    try:
        rows = content.partition(b"\n")[2]
        steps, means = np.loadtxt(io.BytesIO(rows), delimiter=",", ndmin=2).T if rows else ([], [])
    except ValueError as error:
        raise EvolverError(f"{path} is damaged: {error}") from None
    return np.array(steps), np.array(means)
