"""Reading what earlier releases stored. Format 1 is that of 0.1.0."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from evolver.core.arrays import Arrays
from evolver.core.files import read_text
from evolver.core.validation import Stored, read_stored
from evolver.languages.decisions.words import FOREVER, PERIOD
from evolver.runs.arguments import encoded
from evolver.runs.record import BEST, Record, Summary

FORMAT_1_REGRESSION = "regression.json"

_NOT_NODES = re.compile(r"\((?:cycle|network|team|argmax|clip|for \d+|n\d+)(?=\s)|[()]|;.*")
_RENAMED = {"rounds": "generation", "attempt": "restarts", "brood": "unscored"}
# Parts of a search that format 1 lacks, or held in another form. They start afresh.
_ADDED = re.compile(
    r"seed_matters|compared|errors|front_losses|products|linear"
    r"|(episodes|portfolio|second|values|linear)\..*"
)


class _Regression(Stored):
    table: str
    settings: dict[str, Any]
    generations: int


def upgraded_record(record: Record, folder: Path) -> Record:
    """Format 1 has its arguments as plain JSON, and no size."""
    summary = record.summary
    if summary and (folder / BEST).exists():
        size = len(_NOT_NODES.sub(" ", read_text(folder / BEST)).split())
        summary = summary.model_copy(update={"size": size or None})
    kwargs = {key: encoded(value) for key, value in record.env_kwargs.items()}
    return record.model_copy(update={"env_kwargs": kwargs, "summary": summary})


def regression_record(folder: Path) -> Record:
    """A format-1 regression has no run.json. This stands in for it until the run is resumed."""
    old = read_stored(_Regression, folder / FORMAT_1_REGRESSION, 1)
    unknown: Any = dict.fromkeys(
        ("score", "candidates", "episodes", "steps", "simulated", "seconds"), 0
    )
    summary = Summary(solved=False, generations=old.generations, stopped=None, **unknown)
    about: Any = {"env": old.table, "settings": old.settings, "seed": old.settings.get("seed", 0)}
    return Record(
        format=1, kind="regression", method="regress", versions={}, summary=summary, **about
    )


def format_1_arguments(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments as format 1 would have stored them: lossily, and without those that JSON lacks."""
    stored = {}
    for key, value in kwargs.items():
        try:
            stored[key] = encoded(json.loads(json.dumps(value, allow_nan=False)))
        except (TypeError, ValueError):
            continue
    return stored


def upgraded_checkpoint(old: Arrays, fresh: Arrays) -> Arrays:
    """A format-1 checkpoint in today's form. `fresh` is a new run's, with the same settings."""
    state = {_RENAMED.get(name, name): array for name, array in old.items()}
    if "counters" in old:  # a regression, which counted neither episodes nor candidates
        rng, state["generation"], state["front_changed"] = map(np.asarray, old["counters"])
        required = {
            name: old[name] for name in ("seconds", "nodes", "values", "population", "front")
        }
        state = fresh | state | required | {"rng": rng[None], "champion": old["front"][-1:].copy()}
    elif "rounds" in old:  # PPO
        state["history"] = np.frombuffer(old["history"].item().encode(), np.uint8)
        state["simulated"] = old["episodes"] + old["validated"]
    elif "champion_returns" in old:  # formulas, perhaps stopped while its training set grew
        state["archive"], state["openings"] = old["parents"], np.zeros(len(old["parents"]))
        if len(old["parents"]):
            state["training"] = old["training"][: len(old["returns"]) // len(old["parents"])]
    for name, array in fresh.items():
        if _ADDED.fullmatch(name):
            state[name] = array
        elif array.ndim == 3 and array.dtype == np.int64:  # genomes, whose genes all had a period
            genomes = state[name].copy()
            genomes[genomes[:, -1, PERIOD] == 0, -1, PERIOD] = FOREVER
            state[name] = np.ascontiguousarray(genomes[..., : array.shape[2]])
    return state | {"generations": state["generation"]}
