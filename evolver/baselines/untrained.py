"""The policies that need no training, as runs of a study: baselines, and the user's own."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from evolver.baselines.scripted import scripted
from evolver.core.errors import EvolverError
from evolver.core.settings import Values
from evolver.languages.controller import Controller
from evolver.problems.evaluation import TEST_EPISODES, evaluate, is_greedy
from evolver.problems.policies import Player, Policy, RandomPolicy
from evolver.problems.task import Task
from evolver.runs.record import BEST, Record, Stop
from evolver.runs.trainer import Job, Trainer
from evolver.search.base import Asking

KIND = "untrained"
OWN = "policy"
"""The method in the record of a user's policy, which no stored file names."""
UNTRAINED: Mapping[str, Callable[[Task], Controller | Player]] = {
    "scripted": scripted,
    "random": RandomPolicy,
}


def plan_untrained(task: Task, method: str, given: Values, own: Policy | None = None) -> Job:
    if given:
        raise EvolverError(f"it has no settings, but is given {', '.join(given)}")
    policy = UNTRAINED[method](task) if own is None else own
    cases = task.default_cases if is_greedy(policy) else TEST_EPISODES
    record = Record.of(task, KIND, method, {"cases": cases})
    return Job(partial(Untrained, policy=policy), task, None, record)


class Untrained(Trainer):
    """It is only tested. The episodes' seeds fix its draws, so one run says it all."""

    def __init__(self, job: Job, problem: None, policy: Policy) -> None:
        super().__init__(job, problem)
        self._policy = policy

    @property
    def stopped(self) -> Stop:
        return "episodes"

    def test(self) -> Asking[dict[str, Any]]:
        yield from ()
        task, record, policy = self.job.task, self.job.record, self._policy
        training, unseen = (
            evaluate(policy, task, range(record.settings["cases"])),
            evaluate(policy, task),
        )
        return {
            "score": float(training.returns.sum()),
            "unseen": unseen.mean if len(unseen.seeds) > 1 else None,
            "solved": task.goal is not None and training.mean >= task.goal,
        }

    def results(self, final: bool) -> tuple[dict[str, Any], dict[str, bytes]]:
        if not isinstance(self._policy, Controller):
            return {}, {}
        return {"size": self._policy.size}, {BEST: f"{self._policy.text}\n".encode()}
