"""One expression policy, ready to act."""

from typing import Any

import numpy as np

from evolver.core.errors import EvolverError
from evolver.genomes.nodes import ROOT
from evolver.genomes.tree import Program
from evolver.languages.controller import BaseController
from evolver.languages.decisions.language import batch_size
from evolver.languages.expressions.formulas import formula
from evolver.languages.expressions.interpreter import outputs
from evolver.languages.expressions.policy_language import LARGEST, PolicyLanguage


class ExpressionController(BaseController):
    """It has no memory: an action depends on the newest observation alone."""

    language: PolicyLanguage

    def __init__(self, program: Program, language: PolicyLanguage) -> None:
        # Kernels trust a program and anyone can build one, so it goes through the reader.
        super().__init__(language.read(str(program)), language)

    @property
    def formulas(self) -> dict[str, str]:
        """Each output's tree as an infix formula."""
        return dict(zip(self.language.outputs, map(formula, self.program.trees), strict=True))

    def reset(self) -> None:
        pass

    def act(self, observation: Any) -> Any:
        (action,) = self._actions(observation, 1)
        return int(action) if self.program.combine == LARGEST else action

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        batch = batch_size(self.language.observation_space, observation)
        actions = self._actions(observation, batch or 1)
        return (actions if batch else actions[0, ...]), None

    def _actions(self, observations: Any, lanes: int) -> np.ndarray:
        readings = self.language.readings(observations, lanes)
        results = outputs(self.forest, self.genome[:, ROOT], readings.T).T
        if not np.isfinite(results).all():
            lane, output = np.argwhere(~np.isfinite(results))[0]
            raise EvolverError(
                f"the formula of {self.language.outputs[output]} gives {results[lane, output]} "
                f"on the inputs {readings[lane].tolist()!r:.200}"
            )
        return self.language.env_actions(results)
