"""The study file: what it may say, and reading it."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from importlib.resources import as_file, files
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from evolver.core.errors import EvolverError, unknown
from evolver.core.files import Location, checked_path, read_toml
from evolver.core.validation import Fault, validated
from evolver.problems.evaluation import is_policy
from evolver.runs.result import Run

MAX_SEEDS = 10_000
MAX_ENTRIES = 100
_NOT_IN_A_LINE = re.compile(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]")
_IN_TOMLS_WORDS = {
    "missing": "it is missing",
    "too_short": "it is empty",
    "too_long": f"it may have at most {MAX_ENTRIES} entries",
    "dict_type": "it should be a table",
    "model_type": "it should be a table",
    "string_type": "it should be text in quotes",
    "bool_type": "it should be true or false",
}


def _one_line(text: str) -> str:
    if not text.strip() or _NOT_IN_A_LINE.search(text):
        raise ValueError("it must be one line of text, and not empty")
    return " ".join(text.split())


def _listed_seeds(seeds: object) -> object:
    if type(seeds) is int and 1 <= seeds <= MAX_SEEDS:
        return list(range(seeds))
    if isinstance(seeds, list | tuple | range) and 1 <= len(seeds) <= MAX_SEEDS:
        return list(seeds)
    raise ValueError(f"give a number of runs from 1 to {MAX_SEEDS:,}, or a list of as many seeds")


def _distinct(seeds: list[int]) -> list[int]:
    if len(set(seeds)) < len(seeds):
        raise ValueError("each run needs a seed of its own")
    return seeds


def _environment(given: object) -> object:
    if not (isinstance(given, str) or callable(given)):
        raise ValueError("it should be an environment's id in quotes")
    return given


def _is_a_name_or_policy(given: object) -> bool:
    return isinstance(given, str | os.PathLike | Run) or is_policy(given)


def _method(given: object) -> object:
    if not _is_a_name_or_policy(given):
        raise ValueError("it should be a method's name or a policy's path, in quotes")
    return os.fspath(given) if isinstance(given, os.PathLike) else given


MethodOrPolicy = Annotated[Any, AfterValidator(_method)]
Label = Annotated[str, Field(max_length=80), AfterValidator(_one_line)]
Labels = Annotated[
    list[Label], BeforeValidator(lambda v: [v] if isinstance(v, str) else v), Field(min_length=1)
]
Seeds = Annotated[
    list[Annotated[int, Field(ge=0, lt=2**63)]],
    BeforeValidator(_listed_seeds),
    AfterValidator(_distinct),
]
Values = dict[str, Any]
_ANY_CASE = BeforeValidator(lambda given: given.lower() if isinstance(given, str) else given)


class Table(BaseModel):
    """A table of the TOML file."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _keys_are_known(cls, given: object) -> object:
        if not isinstance(given, Mapping):
            return given
        spelt = {str(key).lower().replace("-", "_"): value for key, value in given.items()}
        for key in spelt:
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return spelt


class Options(Table):
    settings: Values = Field(default_factory=dict)
    args: Values = Field(default_factory=dict)
    """Arguments for the environment."""


class EnvironmentEntry(Options):
    """Its `settings` go to every evolving method."""

    id: Annotated[Any, AfterValidator(_environment)]
    label: Label | None = None

    @property
    def name(self) -> str:
        return self.label or str(getattr(self.id, "__name__", self.id)).rpartition(":")[2]


class Variation(Options):
    """A method on one environment."""

    method: MethodOrPolicy = None
    """Another policy of the user's, in place of the entry's."""


class MethodEntry(Options):
    method: MethodOrPolicy
    label: Label | None = None
    seeds: Seeds | None = None
    sees_more: bool = False
    """Marks, in the report, a method that is given more than the task's default sensors."""
    on: dict[Label, Variation] = Field(default_factory=dict)
    """Further settings and arguments, by an environment's label."""
    quick: Values = Field(default_factory=dict)
    """Further settings for the quick form."""

    @property
    def name(self) -> str:
        """A policy goes by its file's name without the folders, since reports are shared."""
        if isinstance(given := self.method, str):
            return self.label or Path("".join(given.partition(".zip")[:2])).name or given
        return self.label or str(getattr(given, "__name__", type(given).__name__))


class Claim(Table):
    """That each method in `better` scores above each in `worse`."""

    environment: Label
    better: Labels
    worse: Labels
    measure: Annotated[Literal["training", "unseen"], _ANY_CASE] = "training"
    text: str | None = None


class Quick(Table):
    seeds: Seeds | None = None
    settings: Values = Field(default_factory=dict)
    """For every evolving method."""


def _entries(key: str) -> BeforeValidator:
    """Lets a bare name stand for a table with only `key`."""

    def as_tables(given: object) -> object:
        if not isinstance(given, list | tuple):
            raise ValueError("it must be a list of names, or tables in [[double brackets]]")
        return [{key: each} if _is_a_name_or_policy(each) else each for each in given]

    return BeforeValidator(as_tables)


_SOME = Field(min_length=1, max_length=MAX_ENTRIES)


class Design(Table):
    title: Label = "Study"
    description: str = ""
    seeds: Seeds
    environments: Annotated[list[EnvironmentEntry], _SOME, _entries("id")]
    methods: Annotated[list[MethodEntry], _SOME, _entries("method")]
    settings: Values = Field(default_factory=dict)
    """For every evolving method."""
    claims: list[Claim] = Field(default_factory=list)
    quick: Quick | None = None
    keep_everything: bool = False
    """Keep finished runs' checkpoints, and every row of their histories."""
    summed_curves: bool = False
    """Let the figures by generation sum the return over the training seeds, as the paper's do."""

    @model_validator(mode="after")
    def _names_fit(self) -> Self:
        environments = [entry.name for entry in self.environments]
        methods = [entry.name for entry in self.methods]
        for kind, names in (("environments", environments), ("methods", methods)):
            # Case does not count, since it does not in some file systems.
            ((name, count),) = Counter(name.casefold() for name in names).most_common(1)
            if count > 1:
                raise ValueError(f"two {kind} are called {name!r}; give each a label of its own")
        named = [name for entry in self.methods for name in entry.on]
        for name in named + [claim.environment for claim in self.claims]:
            if name not in environments:
                raise ValueError(unknown("environment label", name, environments))
        for claim in self.claims:
            for name in claim.better + claim.worse:
                if name not in methods:
                    raise ValueError(f"claims: {unknown('method label', name, methods)}")
                if name in claim.better and name in claim.worse:
                    raise ValueError(f"claims: {name!r} cannot be both better and worse")
        return self


StudySource: TypeAlias = Location | Mapping[str, Any] | Design


def builtin_studies() -> list[str]:
    return sorted(Path(entry.name).stem for entry in (files(__package__) / "builtin").iterdir())


def read_design(source: StudySource) -> Design:
    """A built-in study by its name, a TOML file, or the same content as a dict."""
    if isinstance(source, Design):
        return source
    if isinstance(source, Mapping):
        return _validated(source, "the study")
    if source in builtin_studies():
        with as_file(files(__package__) / "builtin" / f"{source}.toml") as path:
            return _validated(read_toml(path), str(source))
    if not checked_path(source).is_file():
        raise EvolverError(
            f"there is no study file at {source}; the built-in studies are "
            + ", ".join(builtin_studies())
        )
    return _validated(read_toml(Path(source)), str(source))


def _validated(content: Mapping[str, Any], name: str) -> Design:
    def describe(fault: Fault) -> str:
        place = " ".join(f"#{part + 1}" if type(part) is int else str(part) for part in fault.place)
        message = _IN_TOMLS_WORDS.get(fault.kind, fault.message)
        return ": ".join(filter(None, [name, place, message]))

    return validated(Design, content, describe)
