"""The settings of the searches for decision trees, and those that all searches have."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from evolver.core.settings import Chance, Count, Group

Depth = Annotated[int, Field(ge=1, le=200)]
Operator = Callable[..., Any]


class Settings(Group):
    """What every method has."""

    generations: Count
    """Stop after this many generations, the first population included."""
    max_episodes: Annotated[int, Field(ge=1)] | None = None
    """Stop at this many episodes; a native vector environment ends the generation first."""
    max_seconds: Annotated[float, Field(gt=0)] | None = None
    """Stop at this time. The test on unseen seeds may take a tenth more."""
    max_copies: Count | None = None
    """The most copies of the environment that may be open at once, which caps the workers."""
    stop_at_goal: bool = True
    """Stop when the best program's mean return reaches the goal."""
    goal: float | None = None
    """The mean return that solves the task: its max_return, or else its reward_threshold."""
    cases: Annotated[int, Field(ge=1, le=100_000)]
    """A program's score is its summed return over the seeds 0 to cases - 1."""
    test_cases: Annotated[int, Field(ge=1, le=100_000)] = 100
    """The unseen seeds that the best program is tested on, where seeds matter."""
    start: str | None = None
    """A program to go on from. The result is never worse, and keeps each (fixed TREE) in it."""
    cache: bool = True
    """Remember scores. This changes the speed and never the result."""
    sensor_names: str | list[str] | tuple[str, ...] | None = None
    """A name for each entry of the observation, in a list or between commas."""
    action_names: str | list[str] | tuple[str, ...] | None = None
    """A name for each action, or for each entry of a Box action."""


class TreeSettings(Settings):
    """What every method that evolves trees has."""

    max_depth: Depth = 6
    """The depth cap, in edges."""
    max_size: Annotated[int, Field(ge=3, le=100_000)] = 2000
    """The most nodes in one tree."""
    progn: bool = False
    """Search with progn2 and progn3."""


class Selection(Group):
    selection: Literal["tournament", "proportionate", "over-selection"] | Operator = "tournament"
    """How parents are picked; in Python also a function (fitness, count, rng) -> indices."""
    tournament: Annotated[int, Field(ge=1, le=10_000)] = 2
    """The tournament size."""
    elites: Annotated[int, Field(ge=0)] = 1
    """How many of the best pass on unchanged."""


class Breeding(Selection):
    crossover: Chance = 0.8
    """The chance that two parents exchange subtrees."""
    crossover_points: Literal["uniform", "depth-dependent"] = "uniform"
    """Pick points among all nodes, or first a depth and then a node at it."""
    node_mutation: Chance = 0.05
    """The chance that one node of a child gets another symbol."""
    subtree_mutation: Chance = 0.1
    """The chance that one subtree of a child is grown anew."""
    inversion: Chance = 0.2
    """The chance that two children of one node swap places."""
    exclusive: bool = False
    """Give a child at most one operator (crossover or mutation), not each by its own draw."""
    inner_bias: Chance | None = None
    """The chance that a crossover or mutation point is an inner node; none treats all alike."""
    newcomers: Chance = 0.0
    """The share of each generation that is random."""
    variation: Operator | None = None
    """In Python, a function (tree, mate, language, rng) -> tree, applied after the others."""
    variation_rate: Chance = 1.0
    """The chance that a child goes through that function."""

    @model_validator(mode="after")
    def _exclusive_rates_fit(self) -> Self:
        total = self.crossover + self.node_mutation + self.subtree_mutation + self.inversion
        if self.exclusive and total > 1 + 1e-9:
            raise ValueError(
                "with exclusive, crossover, node_mutation, subtree_mutation and inversion "
                f"must add up to at most 1, not {total:g}"
            )
        return self


class DiversityIsland(Breeding):
    migration: Annotated[int, Field(ge=0)]
    """How many of each island's best replace the other's worst, each generation."""


class Tables(Group):
    share: Chance = 0.25
    """The share of each generation (of the diversity island, if any) sampled from the tables."""
    elite: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The best share of the population, whose nodes are counted."""
    threshold: float | None = None
    """If given, all whose fitness is at least this are counted, in place of that share."""
    alpha: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The weight of the newest counts."""


class Periods(Group):
    mutation: Chance = 0.05
    """The chance that a tree's P moves."""
    gamma: Count
    """The largest move at the start."""
    gamma_every: Count
    """Gamma falls by 1 after this many generations, to no less than 1."""


class PopulationSettings(Settings, Selection):
    population: Annotated[int, Field(ge=2, le=1_000_000)]
    """The individuals in a generation."""
    replacement: Literal["generational", "steady-state"] = "generational"
    """Replace the whole population at once, or its worst a few at a time."""
    offspring: Count = 20
    """In steady state, the children that are bred and scored together."""
    parsimony: Annotated[float, Field(ge=0, le=10**12)] = 0.0
    """What each node costs in selection. Scores are reported without it."""

    @model_validator(mode="after")
    def _counts_fit(self) -> Self:
        if self.elites >= self.population:
            raise ValueError(f"elites must be fewer than the population, {self.population}")
        spare = self.population - self.elites
        if self.replacement == "steady-state" and self.offspring > spare:
            raise ValueError(f"offspring must be at most population - elites, {spare}")
        return self


class GPSettings(TreeSettings, PopulationSettings, Breeding):
    trees: Annotated[int, Field(ge=1, le=1000)] = 1
    """M: the trees in an individual. Each runs for P = step limit // M actions."""
    creation: Literal["ramped", "grow", "full"] = "grow"
    """How random trees are made. A full one is no deeper than always fits max_size."""
    branching: Chance | Literal["uniform"] | None = None
    """The chance that a grown node is a function; uniform draws from all symbols alike."""
    min_first_depth: Depth = 2
    """The least depth limit of ramped half-and-half."""
    max_first_depth: Depth = 6
    """The depth limit of random trees, if max_depth is not less."""
    diversity: DiversityIsland | None = None
    """A second island, with half of the population; the plain settings then breed the first."""
    tables: Tables | None = None
    """Conditional probability tables."""
    periods: Periods | None = None
    """Evolve each tree's P."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.min_first_depth > self.max_first_depth:
            raise ValueError("min_first_depth must be at most max_first_depth")
        if self.periods and self.trees == 1:
            raise ValueError("periods needs trees of 2 or more")
        if self.tables and self.tables.share + (self.diversity or self).newcomers > 1:
            raise ValueError("tables.share and newcomers must add up to at most 1")
        if self.diversity:
            half = self.population // 2
            if max(self.elites + 1, self.diversity.elites + 1, self.diversity.migration) > half:
                raise ValueError(f"elites and diversity.migration must fit an island of {half}")
            if self.replacement == "steady-state":
                raise ValueError("islands need generational replacement")
        return self


class NetworkSettings(PopulationSettings):
    nodes: Annotated[int, Field(ge=1, le=10_000)]
    """The branch and action nodes, shared evenly among the sensors and actions."""
    controls: Annotated[int, Field(ge=1, le=1000)] = 10
    """The control nodes. Each holds control for P = step limit // controls actions."""
    crossover: Chance = 0.1
    """The chance that two parents swap the edges of a node."""
    mutation: Chance = 0.01
    """The chance that an edge is rewired."""


class FrontierSettings(TreeSettings):
    machines: bool = True
    """Search state machines too. All the other settings of size and breeding are for trees."""
    values: bool = True
    """Without a native vector form, run the method `values` too."""
    linear: bool = True
    """Where the observation has a Box, run the method `linear` too."""
    brood: Annotated[int, Field(ge=1, le=10_000)] = 256
    """The most children tried in a generation. After each restart it begins at 32."""
    screening: Annotated[int, Field(ge=1, le=100)] = 20
    """The children proposed for each one tried, where past episodes can screen them."""
    growth: Count = 5000
    """After this many children, the size cap has risen by the widest node's arity."""
    patience: Count = 10_000
    """Restart after this many children with no gain. Each restart waits 1.5 times as long."""
    cycles: Annotated[int, Field(ge=0)] = 3
    """One restart in this many may make cycles of two trees; 0 for never."""
    training: Annotated[int, Field(ge=1, le=1024)] = 16
    """The training seeds at the start, where seeds matter."""
    validation: Annotated[int, Field(ge=2, le=100_000)] = 256
    """The fresh seeds on which a new leader meets the champion. The goal takes 4 times as many."""
