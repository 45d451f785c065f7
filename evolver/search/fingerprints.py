"""Telling expression policies apart by what they do on sample inputs, before any episode."""

from typing import Any

import numpy as np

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
        self._outputs = language.interface.outputs
        # Most samples lie near the middle, where a controlled system spends its time.
        offsets = (2 * uniforms(rng, len(scales.middle), _SAMPLES) - 1) * uniforms(rng, _SAMPLES)
        self._inputs = scales.middle[:, None] + scales.reach[:, None] * offsets
        is_box = self._outputs.actions.ranges[1] == 0
        columns = np.array([entry.output for entry in self._outputs.entries])
        reach = stated_scales(language.interface.actions).reach[columns]
        self._action_reach = np.where(is_box, reach, _SHADES)  # each category is a shade
        effect = np.where(is_box, reach, 1.0).mean()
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
        shares = self._outputs.rows(results.reshape(-1, trees)) / self._action_reach
        shades = np.rint(np.clip(shares, -1e12, 1e12) * _SHADES).astype(np.int64).reshape(count, -1)
        return np.where(finite, (shades @ self._mixers[: shades.shape[1]]) * 2 + 1, 0)
