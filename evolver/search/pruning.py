"""Choosing which terms of a linear policy to drop."""

from collections.abc import Callable, Iterable

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
from evolver.search.base import Asking
from evolver.search.linear_policies import LinearPolicies

_TRIED_CUTS, _LARGER_CUTS = 32, 6


def pruned(
    policies: LinearPolicies,
    weights: Floats,
    share: float,
    spare: float | None,
    means: Callable[[Floats, Flags], Asking[Floats]],
) -> Asking[tuple[Floats, Flags]]:
    """Play a policy without each of its least salient terms. The least missed go.

    Args:
        policies: The statistics of the inputs.
        weights: The policy.
        share: The share of its terms to drop.
        spare: If given, more go if that loses no more than this share of the return.
        means: Plays policies that have only these terms, and gives each one's mean return.

    Returns:
        The new weights, and the terms that are left.
    """
    terms, order = terms_of(policies, weights), by_salience(policies, weights)
    wanted = min(len(order) - 1, max(1, round(share * len(order))))
    tried = order[: max(_TRIED_CUTS, wanted)]
    if len(tried) <= _TRIED_CUTS:
        variants = np.array([policies.without(weights, terms, term) for term in tried])
        losses = np.argsort(np.argsort(-(yield from means(variants, terms)), kind="stable"))
        tried = tried[np.argsort(2 * losses + np.arange(len(tried)), kind="stable")]
    steps = dropping(policies, weights, tried[: len(order) - 1].tolist())
    if spare is not None and len(steps) > wanted + 1:
        cuts = np.unique(np.linspace(wanted, len(steps) - 1, _LARGER_CUTS).round().astype(int))
        whole, *rest = yield from means(steps[[0, *cuts]], terms)
        wanted = cuts[rest >= whole - spare * abs(whole)].max(initial=wanted)
    terms.flat[tried[:wanted]] = False
    return steps[wanted], terms


def terms_of(policies: LinearPolicies, weights: Floats) -> Flags:
    """The weights that are not 0, and the constants, which are never dropped."""
    terms: Flags = (weights != 0) | (policies.all_terms(False) & policies.constants)
    return terms


def by_salience(policies: LinearPolicies, weights: Floats) -> Ints:
    """The flat places of the terms that can be dropped, the least salient first."""
    saliences = policies.saliences(weights, terms_of(policies, weights))
    saliences = np.where(policies.constants, np.inf, saliences).ravel()
    return np.argsort(saliences)[: np.isfinite(saliences).sum()]


def dropping(policies: LinearPolicies, weights: Floats, terms: Iterable[int]) -> Floats:
    """A policy, and then what is left of it after each of these terms has gone in turn."""
    steps = [weights]
    for term in terms:
        steps.append(policies.without(steps[-1], terms_of(policies, steps[-1]), term))
    return np.array(steps)
