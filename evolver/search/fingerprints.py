"""Telling expression policies apart by what they do on sample inputs, before any episode."""

from typing import Any

import numpy as np
from gymnasium import spaces

from evolver.core.arrays import Floats, Ints
from evolver.core.rng import integers, uniforms
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT
from evolver.languages.expressions.interpreter import outputs
from evolver.languages.expressions.language import Formulas
from evolver.search.scales import Scales, stated_scales

_SAMPLES = 256
_SHADES = 64
_TREES_AT_ONCE = 2048


class Fingerprints:
    def __init__(self, language: Formulas, scales: Scales, rng: Ints) -> None:
        self._to_actions, actions = language.to_actions, language.interface.actions
        # Most samples lie near the middle, where a controlled system spends its time.
        offsets = (2 * uniforms(rng, len(scales.middle), _SAMPLES) - 1) * uniforms(rng, _SAMPLES)
        self._inputs = scales.middle[:, None] + scales.reach[:, None] * offsets
        self._action_reach = (
            stated_scales(actions).reach if isinstance(actions, spaces.Box) else None
        )
        effect = 1.0 if self._action_reach is None else self._action_reach.mean()
        self.factors: Floats = 2 * effect / scales.reach
        """For each input, a factor that lets it move an action across its range."""
        self._mixers = integers(rng, 2**53, _SAMPLES * len(language.outputs))

    def of(self, forest: Forest[Any], genomes: Ints) -> Ints:
        """A key for each genome, equal where the actions nearly are, and 0 if a tree fails."""
        batches = np.array_split(genomes, -(-genomes[..., ROOT].size // _TREES_AT_ONCE))
        return np.concatenate([self._of(forest, batch) for batch in batches])

    def _of(self, forest: Forest[Any], genomes: Ints) -> Ints:
        count, trees = genomes.shape[:2]
        results = outputs(forest, genomes[..., ROOT].ravel(), self._inputs)
        results = results.reshape(count, trees, _SAMPLES).transpose(0, 2, 1)
        finite = np.isfinite(results).all(axis=(1, 2))
        results[~finite] = 0
        actions = self._to_actions(results.reshape(-1, trees))
        if self._action_reach is not None:
            shares = actions.reshape(-1, trees) / self._action_reach
            actions = np.rint(np.clip(shares, -1e12, 1e12) * _SHADES)
        shades = actions.astype(np.int64).reshape(count, -1)
        return np.where(finite, (shades @ self._mixers[: shades.shape[1]]) * 2 + 1, 0)
