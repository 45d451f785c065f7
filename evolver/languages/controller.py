"""One program, ready to act."""

from functools import cached_property
from typing import Any

import numpy as np

from evolver.core.arrays import Flags, Ints
from evolver.core.errors import EvolverError, unknown
from evolver.core.notebooks import image, listing
from evolver.genomes.forest import Forest
from evolver.languages.base import Language
from evolver.languages.batched import Act, BatchedPolicy
from evolver.languages.brackets import Brackets
from evolver.languages.naming import comments
from evolver.languages.program import MOST_IN_NOTEBOOK, Program
from evolver.spaces.action_space import first_action, predicted
from evolver.spaces.inputs import batch_size

_DIALECTS = ("python", "c")
_MOST_QUOTED = 200  # nodes, of a program whose text a C file's header repeats


class Controller:
    """A program with its place in an episode. `str()` gives its text on one line.

    `evolver.parse`, `evolver.load` and `run.best` make controllers.

    Args:
        program: The `Program`, which is an attribute too.
        language: Its language, which knows the environment's names; likewise.
        trusted: Skip checking the program, as a reader or a search has made it.
        policy: Runs the program, in place of the language's own `batched_policy`.

    Example:
        >>> ant = evolver.parse("(if-food-ahead move left)", "SantaFe-v0")
        >>> ant.reset()
        >>> ant.act(1)
        0
    """

    def __init__(
        self,
        program: Program,
        language: Language,
        trusted: bool = False,
        policy: BatchedPolicy | None = None,
    ) -> None:
        # Kernels check nothing, so a program that no reader or search made has to read back.
        if not trusted:
            text = Brackets(str(program))
            program = language.read(text, text.forms())
        self.program, self.language = program, language.covering(program)
        self.forest = Forest(self.language)
        self.genome = self.language.genome(self.forest, program)
        self._given_policy = policy
        self._state: Ints | None = None
        self._act: Act | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_act": None}  # a copy must not act on this one's state

    def __str__(self) -> str:
        return str(self.language.printed(self.program))

    def __repr__(self) -> str:
        return f"<Controller {str(self)[:200]}>"

    def _repr_html_(self) -> str:
        from evolver.languages.drawing.svg import program_svg  # which loads Pillow

        formulas = "\n".join(f"{output} = {formula}" for output, formula in self.formulas.items())
        text = listing(formulas or self.text)
        if self.size > MOST_IN_NOTEBOOK:
            return text
        drawing = program_svg(self.program, self.language).encode()
        return image(drawing, "svg+xml", "A drawing of the program") + text

    @property
    def size(self) -> int:
        """The number of nodes."""
        return self.program.size

    @property
    def text(self) -> str:
        """The program over several lines, as it is shown and saved.

        Comments give any names of the user's above it, and any formulas below.
        """
        names = comments(self.language.interface.user_names)
        formulas = (f"; {output} = {formula}" for output, formula in self.formulas.items())
        return "\n".join([*names, self.language.printed(self.program).pretty(), *formulas])

    @cached_property
    def source(self) -> str:
        """The text that it was read from, which has any `(fixed TREE)` marks; or else `text`."""
        return self.text

    def simplified(self) -> "Controller":
        """A program that is no larger, and acts the same."""
        return Controller(self.program.simplified(), self.language, trusted=True)

    @property
    def formulas(self) -> dict[str, str]:
        """For arithmetic trees, each output's name and its infix formula."""
        return self.language.formulas(self.program)

    @cached_property
    def members(self) -> list["Controller"]:
        """For a team, each player's own controller, which sees only that player's sensors."""
        return [Controller(*member, trusted=True) for member in self.language.members(self.program)]

    def reset(self) -> None:
        """Start an episode."""
        self._state = None

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """Choose the next action.

        Args:
            observation: The newest observation, as `reset` or `step` returned it.
            action_mask: A flag for each action, such as `info["action_mask"]`: 0 forbids it.

        Returns:
            An action for `step`: an int, an array, or a tuple or dict of those.

        Raises:
            EvolverError: The observation or the mask does not fit, or a formula is not finite.
        """
        if self._state is None or not self._act:
            if self._state is None or not self._policy.has_memory:
                self._state = self._new_state(1)
            self._act = self._policy.actor(self._state, 1)
        if action_mask is None:
            return first_action(self._act(observation))
        return first_action(self._act(observation, self._masks([action_mask], 1)))

    def predict(
        self,
        observation: Any,
        state: tuple[Ints, ...] | None = None,
        episode_start: Flags | None = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, tuple[Ints, ...]]:
        """Act as a recurrent Stable-Baselines3 policy does.

        Given neither `state` nor `episode_start`, it goes on from its last call, until `reset`.

        Args:
            observation: One observation, or a vector environment's batch.
            state: The state that the last call returned.
            episode_start: For each lane, whether its episode has just begun.
            deterministic: Ignored, as programs draw nothing by chance.
            action_masks: The action mask, or one for each lane of a batch.

        Returns:
            The action or actions, and the state for the next call.

        Raises:
            EvolverError: As `act`, or the number of observations changed in mid-episode.
        """
        batch = batch_size(self.language.interface.inputs.space, observation)
        now = fresh = self._new_state(batch or 1)
        if self._policy.has_memory and state is not None:
            now = state[0].copy()
        elif self._policy.has_memory and episode_start is None and self._state is not None:
            now = self._state
        if now.shape != fresh.shape:
            raise EvolverError("the number of observations changed in mid-episode; call reset()")
        if episode_start is not None:
            self._policy.restart(now, fresh.copy(), np.flatnonzero(episode_start))
        masks = None
        if action_masks is not None:
            masks = self._masks(action_masks if batch else [action_masks], batch or 1)
        actions = self._policy.actor(now, batch or 1)(observation, masks)
        self._state, self._act = now.copy(), None
        return predicted(actions, bool(batch)), (now,)

    def _masks(self, given: Any, lanes: int) -> Flags:
        if len(given) != lanes:
            raise EvolverError(
                f"give {lanes:,} action masks, one for each lane, not {len(given):,}"
            )
        return np.array([self.language.interface.env_actions.mask(each) for each in given])

    @cached_property
    def _policy(self) -> BatchedPolicy:
        policy = self._given_policy or self.language.batched_policy()
        policy.load([(self.forest, self.genome[None])])
        return policy

    def _new_state(self, lanes: int) -> Ints:
        return self._policy.new_state(np.zeros((lanes, 1), np.int64))


def export(controller: Controller, to: str = "python", name: str = "policy") -> str:
    """Write a program as a Python module or a C file, which does not need this package.

    Args:
        controller: A program, from `evolver.parse`, `evolver.load` or `run.best`.
        to: "python" or "c".
        name: What starts every name in a C file, as in `policy_act`.

    Returns:
        Source code whose `reset` and `act` behave as the controller's.

    Raises:
        EvolverError: It is no program, such as a PPO policy, or `to` is unknown.

    Example:
        >>> module = {}
        >>> exec(evolver.export(evolver.parse("left", "SantaFe-v0")), module)
        >>> module["act"](0)
        2
    """
    if not isinstance(controller, Controller):
        raise EvolverError(f"only programs can be exported, not {type(controller).__name__}")
    if to not in _DIALECTS:
        raise EvolverError(unknown("language", str(to), _DIALECTS))
    if to == "python":
        return controller.language.export(controller.program)
    text = controller.text if controller.size <= _MOST_QUOTED else ""
    return controller.language.export_c(controller.program, str(name), text)
