"""The figures of docs/teams.md, on one core.

Every run has the default settings, so its budget is in matches or steps and its result does not
depend on the machine. Finished runs are kept in runs/soccer, and not made again.
PPO needs the `rl` extra.
"""

import json
import shutil
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from scipy.stats import binomtest

import evolver
from benchmarks.environments import print_table

SOCCER = "GridSoccer-v0"
FOLDER = Path("runs/soccer")
# Lower seeds, and those from 1,000, played a part in choosing the method.
SEEDS = range(15, 20)
MORE_SEEDS = range(20, 25)
UNSEEN = range(1_000_000, 1_001_000)
MANY_UNSEEN = range(1_000_000, 1_020_000)
CHASER = "(ball (if-goal-near shoot to-goal) to-ball to-ball to-ball to-ball)"

ENTRANTS: dict[str, Callable[..., evolver.Run]] = {
    **{
        f"{method}-{team}": partial(evolver.evolve, SOCCER, method, team=team)
        for method in ("coevolve", "team")
        for team in ("heterogeneous", "homogeneous")
    },
    "ppo": lambda **keywords: evolver.train_ppo(SOCCER, **keywords),
}


def record(result: evolver.Evaluation) -> list[int]:
    """Matches won, drawn and lost."""
    returns = result.returns
    return [int(each.sum()) for each in (returns > 0, returns == 0, returns < 0)]


def measured(name: str, seed: int) -> dict[str, Any]:
    out, figures = FOLDER / name / f"seed-{seed}", FOLDER / f"{name}-{seed}.json"
    if not figures.exists():
        shutil.rmtree(out, ignore_errors=True)  # a run that was cut short has no true time
        start = time.process_time()
        run = ENTRANTS[name](seed=seed, out=out)
        seconds = time.process_time() - start
        result = evolver.evaluate(run.best, SOCCER, UNSEEN)
        values = {"record": record(result), "mean": result.mean, "seconds": seconds}
        figures.write_text(json.dumps(values | {"steps": run.steps}))
    return dict(json.loads(figures.read_text()))


def entrant_rows(names: Iterable[str], seeds: range) -> Iterator[list[str]]:
    for name in names:
        runs = [measured(name, seed) for seed in seeds]
        records = [run["record"] for run in runs]
        yield [
            name,
            *("–".join(map(str, each)) for each in records),
            f"{sum(won > lost for won, _, lost in records)} of {len(runs)}",
            f"{statistics.mean(run['mean'] for run in runs):+.2f}",
            f"{statistics.mean(run['steps'] for run in runs) / 1e6:.0f}",
            f"{max(run['seconds'] for run in runs):.0f}",
        ]


def scripted_rows() -> Iterator[list[str]]:
    teams = {"competent": evolver.load("scripted", SOCCER), "chaser": evolver.parse(CHASER, SOCCER)}
    for first, second in [
        ("competent", "chaser"),
        ("competent", "competent"),
        ("chaser", "chaser"),
    ]:
        result = evolver.play_matches(teams[first], teams[second], SOCCER, MANY_UNSEEN)
        won, drawn, lost = record(result)
        low, high = binomtest(won, won + lost).proportion_ci()
        share = f"{won / (won + lost):.1%} ({low:.1%} to {high:.1%})"
        yield [first, second, f"{won:,}–{drawn:,}–{lost:,}", share]


def main() -> None:
    """Print the tables as Markdown."""
    header = ["first side", "second side", "won–drawn–lost", "share of decided (95% interval)"]
    print_table(f"Scripted teams, {len(MANY_UNSEEN):,} matches", header, scripted_rows())
    title = f"Won–drawn–lost against the competent team, {len(UNSEEN):,} unseen seeds"
    for names, seeds in ((ENTRANTS, SEEDS), (["coevolve-heterogeneous"], MORE_SEEDS)):
        header = ["entrant", *(f"seed {seed}" for seed in seeds), "more won than lost"]
        header += ["mean goal difference", "million steps", "most CPU seconds"]
        print_table(title, header, entrant_rows(names, seeds))
