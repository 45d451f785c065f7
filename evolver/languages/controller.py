"""What the controllers of all languages have."""

from abc import ABC, abstractmethod
from typing import Any

from evolver.genomes.forest import Forest
from evolver.genomes.tree import Program
from evolver.languages.base import BaseLanguage


class BaseController(ABC):
    """A program, ready to act. `str()` gives its text."""

    def __init__(self, program: Program, language: BaseLanguage) -> None:
        self.program = program
        self.language = language
        self.forest = Forest(language, program.combine)
        self.genome = self.forest.plant(program)

    def __str__(self) -> str:
        return str(self.program)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {str(self)[:200]}>"

    @property
    def size(self) -> int:
        return self.program.size

    @abstractmethod
    def reset(self) -> None:
        """Start an episode."""

    @abstractmethod
    def act(self, observation: Any) -> Any:
        """The next action, given the newest observation."""

    @abstractmethod
    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, Any]:
        """Act as a Stable-Baselines3 policy does, on one observation or a batch."""
