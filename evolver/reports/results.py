"""Run folders and study folders, read and sorted by environment and method."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, Literal

import numpy as np

from evolver import regression
from evolver.core.arrays import Floats
from evolver.core.errors import EvolverError
from evolver.core.files import explained, read_text
from evolver.core.settings import flattened
from evolver.methods.catalogue import is_self_play
from evolver.problems.task import is_secret
from evolver.runs.arguments import decoded, is_missing
from evolver.runs.folder import read_record, refuse_file
from evolver.runs.record import BEST, HISTORY, RECORD, Record, Summary
from evolver.runs.result import Run
from evolver.runs.returns import training_returns
from evolver.studies.design import Claim
from evolver.studies.manifest import MANIFEST, read_manifest

Measure = Literal["training", "unseen"]

_COLUMNS = ("generation", "best", "episodes", "steps", "seconds")
_NO_EFFECT = ("cache",)
_DEEPEST_SEARCH = 4


@dataclass(frozen=True)
class Result:
    """One run. Its scores are mean returns, so that every kind of run has the same scale."""

    run: Run
    history: Mapping[str, Floats]
    """The first row, the last, and those at which `best` changes; empty if nothing was trained."""
    lead_in: Mapping[str, Floats] = field(default_factory=dict)
    """For PPO, the `steps`, `seconds` and mean return of training before the first row."""

    def curve(self, axis: str) -> tuple[Floats, Floats]:
        """The mean return against a column of the history."""
        x, y = (
            np.append(self.lead_in.get(name, []), self.history[name]) for name in (axis, "best")
        )
        return x, y

    @property
    def self_play(self) -> bool:
        return is_self_play(self.run.record.method)

    @property
    def training(self) -> float:
        """NaN for self-play, whose score is against the run's own rivals."""
        return np.nan if self.self_play else self.run.mean

    @property
    def unseen(self) -> float:
        """A finished run has no test where seeds change nothing: it would repeat the training."""
        if self.run.summary.unseen is not None:
            return self.run.summary.unseen
        is_whole = self.run.summary.stopped and self.run.summary.unseen_episodes is None
        return self.training if is_whole else np.nan

    @property
    def size(self) -> int | None:
        return self.run.summary.size

    @property
    def episodes_to_solve(self) -> float:
        summary, goal = self.run.summary, self.run.record.settings.get("goal")
        if self.self_play or not (summary.solved and self.history):
            return np.inf
        if summary.stopped == "goal" or goal is None:
            return summary.episodes
        reached = self.history["best"] >= goal - 1e-9 * abs(goal)
        return float(self.history["episodes"][reached].min(initial=summary.episodes))


@dataclass(frozen=True)
class Method:
    """The runs of one method on one environment."""

    label: str
    results: Sequence[Result]
    sees_more: bool = False

    @property
    def name(self) -> str:
        return self.label + " (sees more)" * self.sees_more

    @property
    def trained(self) -> bool:
        return all(result.history for result in self.results)

    @property
    def evolved(self) -> bool:
        return self.results[0].run.record.kind in ("evolved", "distilled")

    @property
    def self_play(self) -> bool:
        return self.results[0].self_play

    @property
    def goal(self) -> float | None:
        return None if self.self_play else self.results[0].run.record.settings.get("goal")

    def scores(self, measure: Measure) -> Floats:
        return np.array([getattr(result, measure) for result in self.results])


@dataclass
class Environment:
    """Every method on one environment."""

    label: str
    methods: list[Method]
    claims: list[Claim] = field(default_factory=list)
    summed_curves: bool = False

    @property
    def measures(self) -> list[Measure]:
        """The scores that differ here, the more telling one first."""
        results = [result for method in self.methods for result in method.results]
        tested = any(result.run.summary.unseen is not None for result in results)
        return ["unseen", "training"] if tested else ["training"]

    @property
    def goal(self) -> float | None:
        goals = {method.goal for method in self.methods} - {None}
        return goals.pop() if len(goals) == 1 else None

    @property
    def identity(self) -> tuple[str, str, str]:
        """Equal for the same environment in two folders."""
        records = [method.results[0].run.record for method in self.methods]
        plainest = min(
            (_canonical([r.env_kwargs, r.wrappers or [], r.env_function]) for r in records), key=len
        )
        return self.label, records[0].env, plainest


class Results:
    """Everything in some folders."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.title, self.description = "Runs", ""
        self.environments: list[Environment] = []
        self.notes: list[str] = []
        found = {each.resolve(): each for folder in folders for each in _search(folder)}
        studies = [folder for folder in found.values() if (folder / MANIFEST).exists()]
        for study in studies:
            self._add_study(study, titled=len(studies) == 1)
        self._add_runs(folder for folder in found.values() if folder not in studies)
        if not self.environments:
            raise EvolverError(f"no run in {', '.join(map(str, folders))} has a result yet")

    def _add_study(self, study: Path, titled: bool) -> None:
        manifest = read_manifest(study)
        if titled:
            self.title, self.description = manifest.title, manifest.description
        if manifest.quick:
            self.notes.append(
                f"This is the quick form of “{manifest.title}”: its runs are too few and too "
                "short to draw conclusions from."
            )
        methods: dict[str, list[Method]] = defaultdict(list)
        for listing in manifest.listings:
            folders = [listing.run_folder(study, seed) for seed in listing.seeds]
            results = [result for folder in folders if (result := _read(folder))]
            method = Method(listing.method, results, listing.sees_more)
            methods[listing.environment] += self._finished(
                method, listing.environment, len(folders)
            )
        for label, listed in methods.items():
            claims = [claim for claim in manifest.claims if claim.environment == label]
            self._add(Environment(label, listed, claims, manifest.summed_curves))

    def _add_runs(self, folders: Iterable[Path]) -> None:
        """Runs go together when all that differs is their seed."""
        groups: dict[str, dict[str, dict[int, Result]]] = defaultdict(lambda: defaultdict(dict))
        for folder in folders:
            if (result := _read(folder)) is None:
                self.notes.append(f"{folder.name} has no result yet and is left out.")
                continue
            record = result.run.record
            key = _canonical(
                [record.env, record.env_kwargs, record.wrappers or [], record.env_function]
            )
            seeds = groups[key][_canonical([record.method, _settings(result)])]
            earlier = seeds.setdefault(record.seed, result)
            if earlier is not result:
                seeds[record.seed] = max(earlier, result, key=lambda r: r.run.summary.episodes)
                self.notes.append(
                    f"{record.method} on {record.env} has seed {record.seed} twice; it counts once."
                )
        grouped = [[list(seeds.values()) for seeds in each.values()] for each in groups.values()]
        records = [lists[0][0].run.record for lists in grouped]
        for record, lists in zip(records, grouped, strict=True):
            others = [_arguments(other) for other in records if other.env == record.env]
            label, methods = _label(record.env, _arguments(record), others), []
            for results in lists:
                method = Method(_method_label(results[0], [each[0] for each in lists]), results)
                methods += self._finished(method, label, len(results))
            self._add(Environment(label, methods))

    def _finished(self, method: Method, place: str, planned: int) -> list[Method]:
        """Unfinished runs would drag a method down, so they count only if there are no others."""
        results = [result for result in method.results if result.run.summary.stopped]
        results = [each for each in results if each.run.summary.unseen is not None] or results
        if len(results) < planned:
            self.notes.append(
                f"{method.label} on {place}: {len(results)} of {planned} runs have finished."
            )
        if shortened := sum(
            each.run.summary.unseen_episodes is not None for each in method.results
        ):
            self.notes.append(
                f"{method.label} on {place}: time ran out in {shortened} tests on unseen seeds."
            )
        if not results:
            results = list(method.results)
            method = replace(method, label=f"{method.label} (unfinished)")
        sees_more = any(result.run.summary.sees_more for result in results)
        return [Method(method.label, results, method.sees_more or sees_more)] if results else []

    def _add(self, new: Environment) -> None:
        if not new.methods:
            return
        environment = next(
            (each for each in self.environments if each.identity == new.identity), None
        )
        if environment is None:
            environment = Environment(
                _unused(new.label, [each.label for each in self.environments]), []
            )
            self.environments.append(environment)
        environment.summed_curves |= new.summed_curves
        labels: dict[str, str] = {}
        for method in new.methods:
            label = _unused(method.label, [each.label for each in environment.methods])
            environment.methods.append(
                replace(method, label=labels.setdefault(method.label, label))
            )
        for claim in new.claims:
            sides = {"better": claim.better, "worse": claim.worse}
            update = {side: [labels.get(n, n) for n in names] for side, names in sides.items()}
            environment.claims.append(claim.model_copy(update=update))


def _search(folder: Path, depth: int = 0) -> list[Path]:
    """The studies and the runs at or under a folder."""
    refuse_file(folder)
    with explained("read", folder):
        if (folder / MANIFEST).exists() or (folder / RECORD).exists():
            return [] if (folder / regression.MODEL).exists() else [folder]
        inside = [entry for entry in folder.iterdir() if entry.is_dir() and depth < _DEEPEST_SEARCH]
    inside.sort(key=lambda entry: re.sub(r"\d+", lambda n: n[0].zfill(20), entry.name))
    found = [each for entry in inside for each in _search(entry, depth + 1)]
    if not (found or depth):
        raise EvolverError(f"{folder} holds no run and no study")
    return found


def _read(folder: Path) -> Result | None:
    record = read_record(folder) if (folder / RECORD).exists() else None
    if record is None or record.summary is None or record.summary.score_episodes == 0:
        return None
    _check_numbers(record.settings, record.summary, folder / RECORD)
    text = read_text(folder / BEST) if (folder / BEST).exists() else ""
    run = Run(record, record.summary, text, "", folder)
    if not record.summary.episodes and not record.summary.steps:
        return Result(run, {})
    history = replace(run, history_csv=read_text(folder / HISTORY)).history
    if missing := [name for name in _COLUMNS if name not in history]:
        raise EvolverError(f"{folder / HISTORY} is damaged: it has no column {missing[0]}")
    if not all(np.isfinite(history[name]).all() for name in _COLUMNS):
        raise EvolverError(f"{folder / HISTORY} is damaged: a number in it is not finite")
    kept = np.diff(history["best"], prepend=np.nan) != 0
    kept[-1] = True
    rows = {name: history[name][kept] for name in _COLUMNS}
    return Result(run, rows | {"best": rows["best"] / record.cases}, _lead_in(run, rows))


def _lead_in(run: Run, history: Mapping[str, Floats]) -> dict[str, Floats]:
    """One round of PPO can be a whole run, and its only validation would be a dot."""
    steps, means = training_returns(run)
    is_early = steps < history["steps"][0]
    seconds = steps[is_early] / history["steps"][0] * history["seconds"][0]
    return {"steps": steps[is_early], "seconds": seconds, "best": means[is_early]}


def _check_numbers(settings: Mapping[str, Any], summary: Summary, path: Path) -> None:
    cases, numbers = settings.get("cases", 1), {"goal": settings.get("goal"), **dict(summary)}
    if type(cases) is not int or cases < 1:
        raise EvolverError(f"{path} is damaged: cases is {cases!r:.40}")
    for name in ("goal", "score", "unseen", "seconds"):
        value = numbers[name]
        if value is not None and not (isinstance(value, int | float) and abs(value) < np.inf):
            raise EvolverError(f"{path} is damaged: {name} is {value!r:.40}")


def _settings(result: Result) -> dict[str, Any]:
    settings = flattened(result.run.record.settings)
    is_evolved = result.run.record.kind == "evolved"  # PPO's lanes follow from its copies
    if is_evolved or settings.get("max_copies") is None:
        settings.pop("max_copies", None)
    return {name: value for name, value in settings.items() if name not in _NO_EFFECT}


def _method_label(result: Result, rivals: Sequence[Result]) -> str:
    """The method's name, with the settings that tell it from others of that name."""
    name, own = result.run.record.method, _settings(result)
    others = [_settings(rival) for rival in rivals if rival.run.record.method == name]
    return _label(name, own, others)


def _arguments(record: Record) -> dict[str, Any]:
    stored = record.env_kwargs | (
        {"wrappers": " ".join(record.wrappers)} if record.wrappers else {}
    )
    return {key: value for key, value in stored.items() if not is_missing(value)}


def _label(name: str, own: Mapping[str, Any], others: Sequence[Mapping[str, Any]]) -> str:
    """A name with the values that tell it from others, and no secret: reports are shared."""
    differing = {k: decoded(v) for k, v in own.items() if any(o.get(k) != v for o in others)}
    shown = (f"{k}={v!r:.20}" for k, v in differing.items() if not is_secret(k, v))
    text = " ".join(" ".join([name, *shown]).split())
    return text if len(text) <= 80 else text[:79] + "…"


def _canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _unused(label: str, used: Sequence[str]) -> str:
    numbered = (label if number == 1 else f"{label} #{number}" for number in count(1))
    return next(each for each in numbered if each not in used)
