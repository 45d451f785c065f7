"""Methods tested against each other: every pair, and a study's claims."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import Literal, NamedTuple, get_args

import numpy as np

from evolver.reports.results import Environment, Measure, Method
from evolver.reports.statistics import ALPHA, holm, rank_test, smallest_p
from evolver.studies.design import Claim

Pair = tuple[Method, Method, Measure]


class Comparison(NamedTuple):
    first: Method
    second: Method
    measure: Measure
    effect: float
    """The chance that a run of the first beats one of the second."""
    p: float
    adjusted: float

    @property
    def sign(self) -> int:
        """1 if the first is shown to be better, -1 if the second is, or else 0."""
        return 0 if self.adjusted > ALPHA else 1 if self.effect > 0.5 else -1

    @property
    def means(self) -> tuple[float, float]:
        first, second = (each.scores(self.measure).mean() for each in (self.first, self.second))
        return float(first), float(second)

    def reversed(self) -> "Comparison":
        return self._replace(first=self.second, second=self.first, effect=1 - self.effect)


class Verdict(NamedTuple):
    claim: Claim
    word: Literal["holds", "fails", "undecided"]
    evidence: list[Comparison]
    """The better method comes first. Pairs with too few runs are missing."""


def contenders(environment: Environment, measure: Measure) -> list[Method]:
    """The methods that can be tested: those with that score for more than one finished run."""
    several = [each for each in environment.methods if (~np.isnan(each.scores(measure))).sum() > 1]
    return [method for method in several if method.results[0].run.summary.stopped]


def every_pair(environment: Environment, measure: Measure) -> list[Comparison]:
    return _family([(*pair, measure) for pair in combinations(contenders(environment, measure), 2)])


def too_few_runs(family: Sequence[Comparison]) -> bool:
    """Whether even methods that never overlap would not pass the correction."""
    sizes = [(len(each.first.results), len(each.second.results)) for each in family]
    return all(smallest_p(*pair) * len(family) > ALPHA for pair in sizes)


def verdicts(environment: Environment) -> list[Verdict]:
    """A claim holds if each of its pairs is shown to be so, and fails if any is shown not to be.

    The pairs that an environment's claims name are corrected together, each counted once.
    """
    by_label = {method.label: method for method in environment.methods}
    usable = {m: {each.label for each in contenders(environment, m)} for m in get_args(Measure)}
    named = {
        (min(pair), max(pair), claim.measure)
        for claim in environment.claims
        for pair in product(claim.better, claim.worse)
        if usable[claim.measure] >= set(pair)
    }
    tested = _family([(by_label[a], by_label[b], measure) for a, b, measure in sorted(named)])
    both_ways = [*tested, *(each.reversed() for each in tested)]
    found = {(each.first.label, each.second.label, each.measure): each for each in both_ways}
    results = []
    for claim in environment.claims:
        keys = list(product(claim.better, claim.worse, [claim.measure]))
        evidence = [found[key] for key in keys if key in found]
        signs = [each.sign for each in evidence]
        if -1 in signs:
            results.append(Verdict(claim, "fails", evidence))
        else:
            holds = signs.count(1) == len(keys)
            results.append(Verdict(claim, "holds" if holds else "undecided", evidence))
    return results


def _family(pairs: Sequence[Pair]) -> list[Comparison]:
    tests = [rank_test(a.scores(measure), b.scores(measure)) for a, b, measure in pairs]
    adjusted = holm([p for _, p in tests]).tolist()
    return [Comparison(*pair, *t, p) for pair, t, p in zip(pairs, tests, adjusted, strict=True)]
