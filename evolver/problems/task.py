"""What the evolver knows of an environment, all of it read through Gymnasium's API."""

import math
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import TransformObservation

from evolver.core.arrays import Floats
from evolver.core.errors import EvolverError
from evolver.languages.base import Language
from evolver.languages.brackets import MAX_PERIOD
from evolver.languages.controller import Controller
from evolver.languages.naming import names_in, renamed
from evolver.languages.registry import languages_for, read_controller
from evolver.problems import probing
from evolver.problems.environments import (
    Env,
    Guarded,
    Source,
    find_source,
    known_names,
    layers,
    make,
    may_change_rewards,
    takes,
)
from evolver.spaces.inputs import left_out, numeric_parts, stacked
from evolver.spaces.interface import Interface, UserNames
from evolver.spaces.parts import NESTS

EnvSource: TypeAlias = "str | Source | Env | Task"
Names: TypeAlias = str | Sequence[str] | None

FALLBACK_STEP_LIMIT = 1000
DEFAULT_CASES = 10
# No search trains or validates on the seeds from the first of these up to the second. All seeds
# are below 2**31, which every generator takes.
FIRST_UNSEEN_SEED, FIRST_FRESH_SEED = 1_000_000, 2**30
_LONGEST_OVERRUN = 20
_STEPS_TO_SHOW_A_MASK = 20
_ADDED_BY_MAKE = ("OrderEnforcing", "PassiveEnvChecker", "TimeLimit")
_SECRET = re.compile(
    r"token|secret|passw|passphrase|cred(?:ential|s)|jwt|auth(?!or(?!i[sz]))|cookie|session|private|bearer"
    r"|signature|licen[cs]e|(api|access|ssh|_|\b)(key|pass|pwd|pw|pin|dsn)s?(\d|_|\b)|://[^/\s]*@"
)


@dataclass(frozen=True)
class Task:
    """An environment with its arguments."""

    source: Source
    kwargs: dict[str, Any]
    name: str
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    metadata: dict[str, Any]
    step_limit: int
    cutoff: int
    """The step at which an episode is cut. It is past `step_limit` if the environment is to end
    its own episodes, since a wrapper may count steps in another way."""
    goal: float | None
    """The return of one episode that counts as solving it."""
    wrappers: tuple[str, ...]
    """The names of the wrappers, beyond those that `gym.make` always adds."""
    is_one_object: bool
    """Whether the source gives the same environment every time. Its owner closes that one."""
    is_gymnasiums_own: bool
    """Whether it is one of Gymnasium's environments with no wrapper, whose copies share nothing."""
    made_with: dict[str, Any]
    """The arguments that reached `gym.make`, even inside a function."""
    says_nondeterministic: bool
    unwrapped_names: dict[str, list[str]]
    """If it is one of Gymnasium's tasks, the names that it has without its wrappers."""
    user_names: UserNames = field(default_factory=UserNames)
    obeys_masks: bool = True
    """Whether its copies put an allowed action in place of a forbidden one."""
    one_copy: bool = False
    """Whether describing it, or another form of it, may open only one copy at a time."""
    probe_steps: int | None = None
    """Where `traits` stops playing, to repeat a probe that a time budget cut short."""

    @classmethod
    def of(
        cls, env: EnvSource, env_kwargs: Mapping[str, Any] | None = None, one_copy: bool = False
    ) -> "Task":
        """Describe an environment. Raises EvolverError if it cannot be made.

        With `one_copy`, a function's first environment is closed before it is asked for another.
        """
        kwargs = checked_kwargs(env_kwargs)
        if isinstance(env, Task):
            return cls.of(env.source, env.kwargs | kwargs, env.one_copy) if kwargs else env
        if isinstance(env, gym.Env) and (extra := kwargs.keys() - {"max_episode_steps"}):
            raise EvolverError(f"an environment that is made already cannot take {min(extra)}")
        source = find_source(env)
        wanted_limit = _wanted_limit(kwargs)
        with ExitStack() as opened:
            made, is_one_object = opened.enter_context(closing(make(source, kwargs))), False
            if not isinstance(source, EnvSpec):
                if one_copy and not isinstance(env, gym.Env):
                    opened.close()
                again = opened.enter_context(closing(make(source, kwargs)))
                if is_one_object := again.unwrapped is made.unwrapped:
                    opened.pop_all()
            spec, metadata = made.spec, dict(made.metadata)
        name = spec.id if spec else type(made.unwrapped).__name__
        own_limit = spec.max_episode_steps if spec else None
        if wanted_limit and own_limit and not 0 < wanted_limit <= own_limit:
            raise EvolverError(
                f"the function's environment stops itself after {own_limit:,} steps; "
                "pass max_episode_steps to gym.make inside the function"
            )
        limit = cutoff = max(wanted_limit or 0, 0) or own_limit or FALLBACK_STEP_LIMIT
        wrappers = [type(layer).__name__ for layer in layers(made)][:-1]
        wrappers = [each for each in wrappers if each not in _ADDED_BY_MAKE]
        if limit == own_limit and wrappers and not wanted_limit:
            cutoff = limit * _LONGEST_OVERRUN
        if not own_limit and limit != wanted_limit:
            warnings.warn(
                f"{name} states no step limit, so episodes stop after {limit:,} steps; "
                "the environment argument max_episode_steps sets another",
                stacklevel=2,
            )
        if (unread := left_out(made.observation_space)) and numeric_parts(made.observation_space):
            warnings.warn(
                f"programs and PPO leave out the parts of {name}'s observation that are not "
                f"numbers: {', '.join(unread):.200}",
                stacklevel=1,  # so that it shows once, whoever asks
            )
        if isinstance(source, EnvSpec):
            kwargs |= {k: v for k, v in metadata.get("portable_kwargs", {}).items() if k in kwargs}
        return cls(
            source=source,
            kwargs=kwargs,
            name=name,
            observation_space=made.observation_space,
            action_space=made.action_space,
            metadata=known_names(made) | metadata,
            step_limit=limit,
            cutoff=cutoff,
            goal=_goal(made, source),
            wrappers=tuple(wrappers),
            is_one_object=is_one_object,
            is_gymnasiums_own=type(made.unwrapped).__module__.startswith("gymnasium.")
            and not wrappers,
            made_with={k: v for k, v in spec.kwargs.items() if k != "render_mode"} if spec else {},
            says_nondeterministic=bool(spec and spec.nondeterministic),
            unwrapped_names=known_names(made, despite_wrappers=True),
            one_copy=one_copy,
        )

    @cached_property
    def languages(self) -> list[Language]:
        """The languages that suit the spaces. The first decides the default method."""
        interface = Interface.of(self.observation_space, self.action_space, self.metadata)
        return renamed(languages_for(interface), self.user_names)

    def named(self, sensors: Names, actions: Names) -> "Task":
        """The same task in the user's names. Raises EvolverError if they cannot be used."""
        if not (sensors or actions):
            return self
        lists = (each.split(",") if isinstance(each, str) else each for each in (sensors, actions))
        task = replace(self, user_names=UserNames(*(tuple(each or ()) for each in lists)))
        vars(task).update({k: v for k, v in vars(self).items() if k in ("traits", "sample")})
        _ = task.languages
        return task

    def read(self, text: str) -> Controller:
        """Parse a program. One for a task of Gymnasium's also plays that task under wrappers."""
        try:
            return read_controller(text, self.languages)
        except EvolverError:
            if self.wrappers and self.unwrapped_names and not any(names_in(text)):
                for sensors, actions in product(
                    *([each, None] for each in self.unwrapped_names.values())
                ):
                    with suppress(EvolverError):
                        return read_controller(text, self.named(sensors, actions).languages)
            raise

    @property
    def title(self) -> str:
        """The name, with any arguments that are short and no secret."""
        texts = {k: "..." if is_secret(k, v) else str(v) for k, v in self.kwargs.items()}
        arguments = ", ".join(
            f"{key}={text if len(text) <= 20 and text.isprintable() else '...'}"
            for key, text in texts.items()
        )
        return f"{self.name} ({arguments})" if arguments else self.name

    @cached_property
    def traits(self) -> probing.Traits:
        """What random play shows."""
        with closing(self.guarded()) as env:
            return probing.probe(env, self.step_limit, self.probe_steps)

    def observed_inputs(self) -> Floats:
        """The observations of that play, in shape (examples, entries)."""
        inputs, seen = self.languages[0].interface.inputs, self.traits.observations
        return inputs.rows(stacked(inputs.space, seen), len(seen)).astype(np.float64)

    @cached_property
    def sample(self) -> list[float] | None:
        """The steps, rewards and observations of a short random episode, each summed up.

        None if it does not repeat.
        """
        if not (parts := numeric_parts(self.observation_space)):
            return None
        numbers = gym.spaces.Tuple([part.space for part in parts])
        with closing(self.guarded()) as env:
            shown: Env = TransformObservation(
                env, lambda seen: tuple(part.within(seen) for part in parts), numbers
            )
            return probing.sample(shown, self.step_limit)

    @property
    def repeats(self) -> bool:
        """Whether a seed and the actions fix an episode. A native vector form promises that."""
        return not self.says_nondeterministic and (self.has_native_lanes or self.traits.repeats)

    @property
    def seed_matters(self) -> bool:
        """Whether episodes differ from seed to seed, as far as is known."""
        said = self.metadata.get("seed_matters")
        if self.has_native_lanes and said is not None:
            return bool(said) or not self.repeats
        return not self.repeats or bool(said) or self.traits.seed_matters

    @property
    def default_cases(self) -> int:
        return DEFAULT_CASES if self.seed_matters else 1

    def confirms_no_chance(self, returns: np.ndarray) -> bool:
        """Whether the environment says that its seed changes nothing, and these returns agree."""
        says_so = not self.metadata.get("seed_matters", True)
        return says_so and not np.ptp(returns) and not self.seed_matters

    @cached_property
    def has_independent_copies(self) -> bool:
        """Whether copies seem to leave each other alone, so that PPO can train on several."""
        if self.is_one_object or self.has_native_lanes or not self.repeats:
            return not self.is_one_object
        with closing(self.guarded()) as env, closing(self.guarded()) as other:
            return probing.are_independent(env, other, self.step_limit)

    def make(self, **more: Any) -> Env:
        """One environment. It may outlast `step_limit`, which is the caller's to apply."""
        return make(self.source, self.kwargs | more)

    def guarded(self, copies_observations: bool = True, **more: Any) -> Guarded:
        """One environment, as the evolver steps it."""
        env, closes = self.make(**more), not self.is_one_object
        return Guarded(env, self.name, closes, copies_observations, self.obeys_masks)

    @property
    def takes_render_mode(self) -> bool:
        """Whether `make` can be given a `render_mode`."""
        return isinstance(self.source, EnvSpec) or takes(self.source, "render_mode")

    @property
    def has_native_lanes(self) -> bool:
        """Whether `make_native` gives lanes that equal single environments, seed for seed.

        Action masks, and `Tuple` or `Dict` actions, are for single environments only.
        """
        return (
            isinstance(self.source, EnvSpec)
            and self.source.vector_entry_point is not None
            and not self.source.additional_wrappers
            and bool(self.metadata.get("lane_seeds"))
            and not isinstance(self.action_space, NESTS)
            and not (self.obeys_masks and self.reports_masks)
        )

    @cached_property
    def reports_masks(self) -> bool:
        with closing(self.guarded()) as env:
            env.reset(seed=0)
            for action in probing.random_actions(env, 0, _STEPS_TO_SHOW_A_MASK):
                if env.mask is not None or any(env.step(action)[2:4]):
                    break
            return env.mask is not None

    def make_native(self, lanes: int, **more: Any) -> gym.vector.VectorEnv[Any, Any, Any]:
        assert isinstance(self.source, EnvSpec)
        return gym.make_vec(self.source, lanes, "vector_entry_point", **(self.kwargs | more))

    @cached_property
    def two_sided(self) -> "Task":
        """The form of a team's task in which the caller plays both sides."""
        if (keywords := self.metadata.get("two_sided_kwargs")) is None:
            raise EvolverError(
                f"teams cannot play each other in {self.name}: its metadata has no two_sided_kwargs"
            )
        both = Task.of(self, keywords)
        for name in ("observation_space", "action_space"):
            own, doubled = (getattr(getattr(each, name), "nvec", None) for each in (self, both))
            if own is None or not np.array_equal(np.tile(own, 2), np.asarray(doubled)):
                raise EvolverError(
                    f"with {keywords}, the {name} of {self.name} must be one side's MultiDiscrete, "
                    "twice over"
                )
        return both


def unseen_seeds(count: int) -> range:
    """Seeds for testing."""
    return range(FIRST_UNSEEN_SEED, FIRST_UNSEEN_SEED + count)


def is_secret(name: str, value: object) -> bool:
    """Whether an argument's name, or a key or an address inside its value, marks a secret."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", f"{name} {value!r}")
    return bool(_SECRET.search(words.lower()))


def checked_kwargs(env_kwargs: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(env_kwargs, Mapping | None):
        raise EvolverError(f"env_kwargs must be a dict, not {env_kwargs!r:.80}")
    return {
        key: value.item() if isinstance(value, np.generic) else value
        for key, value in (env_kwargs or {}).items()
    }


def _wanted_limit(kwargs: dict[str, Any]) -> int | None:
    if "render_mode" in kwargs:
        raise EvolverError("leave render_mode out: `watch` chooses it, and training needs none")
    limit = kwargs.get("max_episode_steps")
    if limit is None or (type(limit) is int and (0 < limit <= MAX_PERIOD or limit == -1)):
        return limit
    raise EvolverError(
        f"max_episode_steps must be a whole number from 1 to {MAX_PERIOD:,}, or -1 for "
        f"none, not {limit!r:.80}"
    )


def _goal(env: Env, source: Source) -> float | None:
    """The stated best return or threshold, unless a wrapper may have made it untrue."""
    stack = list(layers(env))
    goal, threshold = env.metadata.get("max_return"), getattr(env.spec, "reward_threshold", None)
    kind = type(env.unwrapped)
    if sum("step" in vars(each) for each in kind.__mro__) > 2 and "metadata" not in vars(kind):
        goal = None  # a subclass has a `step` of its own, and its parent's word for the goal
    if changing := [depth for depth, layer in enumerate(stack) if may_change_rewards(layer)]:
        # Only what was stated at or above the outermost of them holds.
        goal = None if goal == stack[changing[0] + 1].metadata.get("max_return") else goal
        threshold = None
        if isinstance(source, EnvSpec) and gym.registry.get(source.id) == source:
            threshold = source.reward_threshold
    goal = threshold if goal is None else goal
    return float(goal) if goal is not None and math.isfinite(goal) else None
