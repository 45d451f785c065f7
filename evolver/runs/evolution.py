"""A search as a trainer, and the planning of its runs."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from evolver.core.arrays import Arrays
from evolver.core.clock import CutShort
from evolver.core.errors import EvolverError
from evolver.core.memory import check_memory
from evolver.core.settings import Values, flattened
from evolver.core.signals import deferred_interrupt
from evolver.languages.controller import Controller
from evolver.methods.catalogue import find_method, method_name
from evolver.methods.memory import least_bytes
from evolver.methods.portfolios import as_stored
from evolver.methods.starting import read_start, simplified, started
from evolver.problems.base import Outcome, Problem, Request
from evolver.problems.episodes import Episodes
from evolver.problems.task import Task, unseen_seeds
from evolver.runs.contenders import CONTENDERS, Contenders
from evolver.runs.fallback import Fallback
from evolver.runs.record import BEST, Record
from evolver.runs.trainer import Counts, Job, Trainer
from evolver.search.base import Asking, Search

KIND = "evolved"
RUNS_TOGETHER = 32
_BATCH_BYTES = 1 << 29
_LOOKS_AT_CONTENDERS = {4**power for power in range(16)}


def plan_evolution(task: Task, name: str | None, given: Values) -> Job:
    """Check a request whole, before anything is made. No name means the default method."""
    name = method_name(task, name, read_start(task, given))
    method = find_method(name)
    settings = method.settings_for(task, flattened(given))
    task = task.named(settings.sensor_names, settings.action_names)
    if not task.has_native_lanes:
        _ = task.traits  # now, while the time for it is limited and no other copy is open
    memory = least_bytes(settings, task.languages[0])
    check_memory(memory, "lower population, cases or the programs' size")
    episodes = settings.generations * getattr(settings, "population", 1) * settings.cases
    return Job(
        # The search itself, since a worker does not know the names that a user has registered.
        partial(Evolution, search=partial(started, method.search)),
        task,
        settings,
        Record.of(task, KIND, name, settings.model_dump()),
        partial(Episodes, task, settings.cache, max_copies=settings.max_copies),
        memory,
        cost=min(episodes, settings.max_episodes or episodes) * task.step_limit,
        together=max(1, min(RUNS_TOGETHER, int(_BATCH_BYTES / memory))),
        shares_episodes=True,
    )


class SearchTrainer(Trainer):
    """A step is one generation of a search."""

    def __init__(
        self, job: Job, problem: Problem, search: Callable[[Problem, Any, int], Search]
    ) -> None:
        super().__init__(job, problem)
        self._new_search = search
        self.search = search(problem, job.settings, job.record.seed)
        self._take_note()

    @property
    def stops_at_goal(self) -> bool:
        return super().stops_at_goal and not self._is_polishing

    def step(self) -> Asking[None]:
        while True:
            outcome = yield from self._answer(self.search.ask())
            with deferred_interrupt:
                if summary := self.search.tell(outcome):
                    keys = np.sort(outcome.keys)
                    diversity = (1 + np.count_nonzero(keys[1:] != keys[:-1])) / len(keys)
                    best, mean, size = map(float, summary)
                    _, episodes, steps, simulated, _ = self.unfinished
                    columns = f"{best!r},{mean:.6g},{size:.6g},{diversity:.4g}"
                    self.commit(columns, episodes, steps, simulated)
                    self._take_note()
                    return

    def state(self) -> Arrays:
        return self.search.state()

    def restore(self, state: Arrays) -> None:
        self.search.restore(state)
        self._take_note()

    def close(self) -> None:
        self._work.close()
        self.search.close()

    def _answer(self, request: Request) -> Asking[Outcome]:
        outcome = yield request
        self._count(len(outcome.returns), int(outcome.lengths.sum()), outcome.simulated)
        return outcome

    def _count(self, episodes: int, steps: int, simulated: int) -> None:
        so_far = self.unfinished
        self.unfinished = Counts(
            0, so_far.episodes + episodes, so_far.steps + steps, so_far.simulated + simulated
        )

    def _take_note(self) -> None:
        """In mid-generation, the search's own attributes run ahead of its checkpoint."""
        search = self.search
        self.score, self.solved, self.candidates = search.score, search.solved, search.candidates
        self._is_polishing = search.is_polishing


class Evolution(SearchTrainer):
    """Evolves programs for an environment."""

    def __init__(
        self, job: Job, problem: Problem, search: Callable[[Problem, Any, int], Search]
    ) -> None:
        self._contenders = Contenders()
        self._fallback: Fallback | None = None
        super().__init__(job, problem, search)

    def commit(self, columns: str, episodes: int, steps: int, simulated: int) -> None:
        super().commit(columns, episodes, steps, simulated)
        search, self._fallback = self.search, None
        # Small programs die out of a population, so it is looked at early too.
        is_due = self.counts.generations in _LOOKS_AT_CONTENDERS
        self._contenders.add(search.offered + (search.contenders() if is_due else []))
        search.offered = []

    def test(self) -> Asking[dict[str, Any]]:
        self.allow_overtime(0.5)
        with suppress(CutShort):
            yield from self.wind_up()
        self.allow_overtime()
        return (yield from self._test_on_unseen_seeds())

    def wind_up(self) -> Asking[None]:
        search, is_raced = self.search, self._fallback and self._fallback.has_verdict
        if search.start and not (is_raced or self.interim) and self.counts.generations:
            self._fallback = Fallback(champion := search.best, search.start)
            if champion.program != search.start.program:
                # A team is scored on as many matches as a final has.
                cases = getattr(self.settings, "final_cases", self.settings.cases)
                yield from self._fallback.play(search, cases)

    def _test_on_unseen_seeds(self) -> Asking[dict[str, Any]]:
        search, task, best = self.search, self.job.task, self._best()
        seeds, self._tested = np.array(unseen_seeds(self.settings.test_cases)), np.empty(0)
        try:
            returns = (yield Request.every(best.forest, best.genome[None], seeds)).returns
        except CutShort:
            count = len(self._tested)
            return {
                "unseen": float(self._tested.mean()) if count else None,
                "unseen_episodes": count,
            }
        if task.confirms_no_chance(returns) and np.isclose(
            returns[0] * self.settings.cases, self._of_start().get("score", self.score)
        ):
            return {}
        if self.solved and not (search.seed_matters or search.reaches_goal(returns.mean())):
            if self.stopped != "goal":
                return {"unseen": float(returns.mean()), "solved": False}
            with deferred_interrupt:  # its one training episode was luck, so the search goes on
                search.learn_that_seed_matters()
                self._take_note()
        return {"unseen": float(returns.mean())}

    def results(self, final: bool) -> tuple[dict[str, Any], dict[str, bytes]]:
        start = self.search.start
        best, contenders = simplified(self._best(), start), Contenders(bytes(self._contenders))
        contenders.add([*self.search.contenders(), *filter(None, [start])])
        files = {BEST: f"{best.text}\n".encode(), CONTENDERS: bytes(contenders)}
        is_start = bool(start and best.program == simplified(start, start).program)
        fields = {"candidates": self.candidates, "size": best.size, "is_start": is_start}
        return fields | self._of_start(), files

    def state(self) -> Arrays:
        names, limit = self.search.language.names, self.job.task.step_limit
        state = super().state() | {"language": np.array(names), "step_limit": np.asarray(limit)}
        return state | {"contenders": np.frombuffer(bytes(self._contenders), np.uint8)}

    def restore(self, state: Arrays) -> None:
        problem = as_stored(self.search.problem, state)
        search = self._new_search(problem, self.settings, self.job.record.seed)
        self.search.close()
        self.search = search
        if not self.search.language.was_named(state["language"].tolist()):
            raise EvolverError("it was made with other sensors or actions")
        if state["step_limit"] != self.job.task.step_limit:
            raise EvolverError(f"it was made with a step limit of {state['step_limit']}")
        super().restore(state)
        if "contenders" in state:
            self._contenders = Contenders(state["contenders"].tobytes())

    def salvage(self, request: Request, played: Outcome) -> None:
        is_played = played.lengths > 0
        if self.stopped:  # so this is the test. Episodes after a gap would favour the short ones.
            self._tested = played.returns[np.logical_and.accumulate(is_played)]
        else:
            self._count(int(is_played.sum()), int(played.lengths.sum()), int(is_played.sum()))
            self._note_best(request, played)

    def _answer(self, request: Request) -> Asking[Outcome]:
        """Ask for a request's outcome, unless a budget ends the generation first."""
        is_first = not self.counts.generations
        if is_first and not self.interim:
            self._note(request, 0, np.nan, 0)
        if self.time_limit < np.inf and self.is_overdue():
            raise CutShort
        room = len(request.cases)
        if self.settings.max_episodes and not self.job.task.has_native_lanes:
            room = self.settings.max_episodes - self.counts.episodes - self.unfinished.episodes
        if room >= len(request.cases):
            outcome = yield from super()._answer(request)
            self._note_best(request, outcome)
            return outcome
        if is_first and room:  # later, only a whole generation can change the result
            request = _first_pairs(request, room)
            self._note_best(request, (yield from super()._answer(request)))
        self.cut_by = "episodes"
        raise CutShort

    def _note_best(self, request: Request, outcome: Outcome) -> None:
        """Until a generation has finished, keep the program with the best mean of real episodes."""
        is_altered = (
            request.rivals or request.noise or (request.steps or np.inf) < self.job.task.cutoff
        )
        played = outcome.lengths > 0
        if self.search.start:  # which every search plays first. Another could be ahead by luck.
            played &= (request.rows == 0) & (not self.interim.get("episodes"))
        if self.counts.generations or is_altered or not played.any():
            return
        episodes = np.bincount(request.rows[played])
        sums = np.bincount(request.rows[played], outcome.returns[played])
        scores = np.where(episodes, sums * (self.settings.cases / episodes.clip(1)), -np.inf)
        row = int(np.lexsort((-episodes, -scores))[0])
        best = self.interim["score"], self.interim["episodes"]
        if not best[1] or (scores[row], episodes[row]) > best:
            self._note(request, row, scores[row], episodes[row])

    def _note(self, request: Request, row: int, score: float, episodes: int) -> None:
        language = request.forest.language
        program = language.program(request.forest, request.genomes[row])
        text = str(language.covering(program).printed(program))
        noted = {"text": text, "score": score, "episodes": episodes}
        self.interim = {name: np.asarray(value) for name, value in noted.items()}

    def _of_start(self) -> dict[str, Any]:
        """If the start has beaten the champion, what that changes in the summary."""
        if not (self._fallback and self._fallback.start_wins):
            return {}
        training = self._fallback.training
        score = float(training.sum()) * (self.settings.cases / len(training))
        holds = self.search.reaches_goal(max(training.mean(), self._fallback.validation_mean))
        return {"score": score, "solved": self.solved and holds}

    def _best(self) -> Controller:
        if self.search.start and (self.interim or self._of_start()):
            return self.search.start
        if self.interim:
            task: Task = self.job.task
            return task.read(str(self.interim["text"]))
        return self.search.best


def _first_pairs(request: Request, count: int) -> Request:
    rivals = request.rivals and _first_pairs(request.rivals, count)
    return request._replace(rows=request.rows[:count], cases=request.cases[:count], rivals=rivals)
