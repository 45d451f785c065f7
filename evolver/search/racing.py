"""Racing: spend episodes only on the programs that are still in with a chance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.rng import integers
from evolver.problems.base import Outcome, Request, Traces
from evolver.problems.task import FIRST_FRESH_SEED
from evolver.search.base import Asking, Search

MOST_SEEDS = 1 << 15
_CHECKING_SEEDS, _GOAL_ERRORS, _UNSEEN_FAILURES = 3, (5.0, 2.0), 4
# A rare failure can undo a mean, so a goal is confirmed on many episodes where they are short.
_CONFIRMING_STEPS, _CONFIRMING_SEEDS = 30_000, (64, 4096)


class Finishers(NamedTuple):
    rows: Ints
    """The genomes that played every seed."""
    returns: Floats
    """Shape (rows, seeds)."""
    traces: Traces | None


def race(
    search: Search,
    genomes: Ints,
    seeds: Ints,
    order: Ints,
    round_end: Callable[[int], int],
    goes_on: Callable[[Ints, Floats, Ints], Ints],
    traced: bool = False,
) -> Asking[Finishers]:
    """Play genomes on more and more seeds, and drop some after each round.

    Args:
        search: Whose forest holds the genomes.
        genomes: The entrants.
        seeds: All the seeds.
        order: The places in `seeds`, in the order in which they are played.
        round_end: Given how many seeds have been played, how many will be after the next round.
        goes_on: Given the rows still racing, their totals and the places played, picks among them.
        traced: Whether to ask for the last round's traces.
    """
    rows, returns, traces = np.arange(len(genomes)), np.zeros((len(genomes), 0)), None
    while len(rows):
        played = returns.shape[1]
        places = order[played : round_end(played)]
        outcome = yield Request.every(search.forest, genomes[rows], seeds[places], traced)
        returns, traces = (
            np.hstack([returns, outcome.returns.reshape(len(rows), -1)]),
            outcome.traces,
        )
        if returns.shape[1] == len(seeds):
            return Finishers(rows, returns[:, np.argsort(order)], traces)
        going = goes_on(rows, returns.sum(axis=1), order[: returns.shape[1]])
        rows, returns = rows[going], returns[going]
    return Finishers(rows, np.zeros((0, len(seeds))), None)


def fresh_seeds(search: Search, count: int) -> Ints:
    """Seeds for training and validating, apart from those that scores are reported on."""
    return FIRST_FRESH_SEED + integers(search.rng, FIRST_FRESH_SEED, count)


def score_of_one_episode(search: Search, genome: Ints, known: float, cases: int) -> Asking[float]:
    """A genome's summed return over the cases, where seeds seem to change nothing.

    If that is a guess, the genome really plays them and a few more, and any difference from its
    `known` return sets `search.seed_matters`.
    """
    if search.problem.seed_matters_is_certain:
        return known * cases
    (returns,) = yield from search.returns(genome, np.arange(cases + _CHECKING_SEEDS))
    search.seed_matters = bool((returns != known).any())
    return float(returns[:cases].sum())


def confirm_goal(
    search: Search, play: Callable[[int, int], Asking[Outcome]], returns: Floats, length: float
) -> Asking[tuple[Floats, bool]]:
    """Play a program until it has clearly reached the goal, or seems not to.

    Args:
        search: Whose goal it is.
        play: Plays the episodes from one number up to another.
        returns: Those of the first few episodes.
        length: Their mean number of steps.

    Returns:
        All the returns, and whether the goal holds.
    """
    least = int(np.clip(_CONFIRMING_STEPS / max(length, 1), *_CONFIRMING_SEEDS))
    while search.reaches_goal(returns.mean()):
        margin = _GOAL_ERRORS[1] * standard_error(returns)
        if len(returns) < 3 * least:  # a small spread may only mean that no failure has come up yet
            unseen_failures = _UNSEEN_FAILURES * abs(returns.mean()) / len(returns)
            margin = max(_GOAL_ERRORS[0] * standard_error(returns), unseen_failures)
        sure = returns.mean() - margin
        if len(returns) >= least and search.reaches_goal(sure):
            return returns, True
        if len(returns) >= min(8 * least, MOST_SEEDS):
            break
        end = min(2 * len(returns), least if len(returns) < least else MOST_SEEDS)
        returns = np.append(returns, (yield from play(len(returns), end)).returns)
    return returns, False


def holds_goal(search: Search, genome: Ints) -> Asking[bool]:
    """Check a goal that seems reached. Where episodes are costly, that was on too few of them."""
    if search.problem.has_cheap_steps:
        return True

    def play(start: int, end: int) -> Asking[Outcome]:
        return (yield Request.every(search.forest, genome, fresh_seeds(search, end - start)))

    first = yield from play(0, _CONFIRMING_SEEDS[0])
    return (yield from confirm_goal(search, play, first.returns, first.lengths.mean()))[1]


def standard_error(values: Floats) -> float:
    """That of their mean; 0 for a single value."""
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else 0.0
