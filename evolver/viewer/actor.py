"""One policy playing one rendered environment, a step at a time."""

import os
from collections.abc import Sequence
from itertools import chain
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from evolver.core.errors import EvolverError
from evolver.languages.controller import Controller
from evolver.problems.environments import Guarded
from evolver.problems.evaluation import is_greedy, ready_for
from evolver.problems.matches import Match
from evolver.problems.policies import AnyPolicy, Player
from evolver.problems.task import Task
from evolver.spaces.action_space import as_batch
from evolver.spaces.inputs import stacked

# Environments load pygame to render, and it would greet the user.
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")


class Tracer:
    """Follows which node of one player's program takes the next action."""

    def __init__(self, controller: Controller) -> None:
        self.program, self.language = controller.program, controller.language
        policy = self.language.labelling_policy()
        self._labelled = policy and Controller(self.program, self.language, True, policy)
        self.reset()

    @property
    def is_looping(self) -> bool:
        return bool(self._labelled) and self.node is None

    def reset(self) -> None:
        self.node: int | None = None
        """The acting node's number. None in a formula, or if a network's walk finds no action."""
        if self._labelled:
            self._labelled.reset()

    def follow(self, observation: Any) -> int | None:
        label = self._labelled.act(observation) if self._labelled else 0
        self.node = label - 1 if label else None
        return self.node


class Actor:
    """Between steps the next action is already chosen, so a picture shows cause beside effect."""

    def __init__(self, names: Sequence[str], policies: Sequence[AnyPolicy], task: Task) -> None:
        """Two policies are teams in a match."""
        sides = [ready_for(policy, task) for policy in policies]
        self.policy = sides[0] if len(sides) == 1 else Match(sides[0], sides[1], task)
        self.names = names
        self.task = self.policy.task if isinstance(self.policy, Player) else task
        self.tracers = [list(map(Tracer, getattr(side, "members", ()))) for side in sides]
        """Each side's, one for each player that runs a program."""
        self._env = _rendering(self.task)
        self.steps, self.score, self.done = 0, 0.0, True

    @property
    def status(self) -> str:
        score = f"return {self.score:.6g}"
        if self.done:
            return f"{score} after {self.steps:,} step{'s' * (self.steps > 1)}"
        looping = any(tracer.is_looping for tracer in chain(*self.tracers))
        return f"{score}; in a loop of branch nodes" if looping else score

    def reset(self, seed: int) -> None:
        self.steps, self.score, self.done = 0, 0.0, False
        self._state: Any = None
        if isinstance(self.policy, Player):
            self.policy.seed(seed)
        for tracer in chain(*self.tracers):
            tracer.reset()
        self._choose(self._env.reset(seed=seed)[0])

    def step(self) -> None:
        if self.done:
            return
        observation, reward, terminated, truncated, _ = self._env.step(self._action)
        self.steps, self.score = self.steps + 1, self.score + float(reward)
        self.done = bool(terminated or truncated) or self.steps >= self.task.step_limit
        if not self.done:
            self._choose(observation)

    def field(self) -> Image.Image:
        try:
            frame = np.asarray(self._env.render())
        except (gym.error.Error, ImportError, NotImplementedError) as error:
            raise _cannot_render(self.task, str(error) or "it has no render()") from error
        if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3 or not frame.size:
            raise _cannot_render(self.task, "render() did not return an RGB picture of bytes")
        return Image.fromarray(frame)

    def close(self) -> None:
        self._env.close()

    def _choose(self, observation: Any) -> None:
        batch = stacked(self.task.observation_space, [observation])
        starts, greedy = np.array([self.steps == 0]), is_greedy(self.policy)
        is_masked = isinstance(self.policy, Controller | Player) and self._env.mask is not None
        masks = {"action_masks": [self._env.mask]} if is_masked else {}
        actions, self._state = self.policy.predict(batch, self._state, starts, greedy, **masks)
        self._action = as_batch(self.task.action_space, actions, 1)[0]
        for side, seen in zip(self.tracers, _shares(observation, len(self.tracers)), strict=True):
            for tracer, own in zip(side, _shares(seen, len(side)), strict=False):
                tracer.follow(own)


def _shares(observation: Any, count: int) -> list[Any]:
    """An observation holds one side after the other, and a side's one player after another."""
    return list(np.reshape(observation, (count, -1))) if count > 1 else [observation]


def _rendering(task: Task) -> Guarded:
    if "rgb_array" not in task.metadata.get("render_modes", ()):
        raise _cannot_render(task, "its metadata lists no 'rgb_array' among its render_modes")
    keywords = {"render_mode": "rgb_array"} if task.takes_render_mode else {}
    env = task.guarded(True, **keywords)
    if not keywords and env.render_mode != "rgb_array":
        env.close()
        raise _cannot_render(task, "the function that makes it must take render_mode=")
    return env


def _cannot_render(task: Task, cause: str) -> EvolverError:
    return EvolverError(f"cannot watch {task.name}: {cause}")
