"""Made-up inputs, on which children are compared before any of them costs an episode."""

import numpy as np
from gymnasium import spaces

from evolver.core import rng as chance
from evolver.core.arrays import Floats, Ints
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT
from evolver.languages.expressions.interpreter import outputs
from evolver.languages.expressions.policy_language import PolicyLanguage

_PROBES = 256
# Bounds further apart than this stand for "no bound", and say nothing of an input's size.
_WIDEST = 1e6
_SHADES = 64
_TREES_AT_ONCE = 2048


def _spans(box: spaces.Box) -> tuple[Floats, Floats]:
    """The middle and the half-width of each entry, or about 0 and 1 where there is no telling."""
    low, high = (np.clip(b.astype(np.float64).ravel(), -1e30, 1e30) for b in (box.low, box.high))
    known = (high > low) & (high - low < _WIDEST)
    middle = np.where(known, (low + high) / 2, np.clip(0, low, high))
    return middle, np.where(known, (high - low) / 2, 1.0)


class Probes:
    def __init__(self, language: PolicyLanguage, rng: Ints) -> None:
        self._language = language
        box = spaces.flatten_space(language.observation_space)
        assert isinstance(box, spaces.Box)
        middle, reach = _spans(box)
        # Most probes lie near the middle, where a controlled system spends its time.
        offsets = 2 * chance.uniforms(rng, len(middle), _PROBES) - 1
        self._inputs = middle[:, None] + reach[:, None] * offsets * chance.uniforms(rng, _PROBES)
        actions = language.action_space
        self._action_reach = _spans(actions)[1] if isinstance(actions, spaces.Box) else None
        effect = 1.0 if self._action_reach is None else self._action_reach.mean()
        self.factors: Floats = 2 * effect / reach
        """For each input, a factor that lets it move an action across its range."""
        self._mixers = chance.integers(rng, 2**53, _PROBES * len(language.outputs))

    def behaviours(self, forest: Forest, genomes: Ints) -> Ints:
        """A key for each genome, equal where the actions nearly are, and 0 if a tree fails."""
        batches = np.array_split(genomes, -(-genomes[..., ROOT].size // _TREES_AT_ONCE))
        return np.concatenate([self._behaviours(forest, batch) for batch in batches])

    def _behaviours(self, forest: Forest, genomes: Ints) -> Ints:
        count, trees = genomes.shape[:2]
        results = outputs(forest, genomes[..., ROOT].ravel(), self._inputs)
        results = results.reshape(count, trees, _PROBES).transpose(0, 2, 1)
        finite = np.isfinite(results).all(axis=(1, 2))
        results[~finite] = 0
        actions = self._language.env_actions(results.reshape(-1, trees))
        if self._action_reach is not None:
            shares = actions.reshape(-1, trees) / self._action_reach
            actions = np.rint(np.clip(shares, -1e12, 1e12) * _SHADES)
        shades = actions.astype(np.int64).reshape(count, -1)
        return np.where(finite, (shades @ self._mixers[: shades.shape[1]]) * 2 + 1, 0)
