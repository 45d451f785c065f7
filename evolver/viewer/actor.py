"""One policy playing one rendered environment, a step at a time."""

import copy
import inspect
import os
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array
from PIL import Image

from evolver.baselines.player import Player
from evolver.controllers.base import BaseController
from evolver.controllers.controller import Controller
from evolver.drivers import Policy
from evolver.errors import EvolverError
from evolver.evaluation import fitted, is_greedy
from evolver.genomes.program import Program, Tree, link_name, link_target
from evolver.task import Task

# Environments load pygame to render, and it would greet the user.
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")


class Actor:
    """Between steps the next action is already chosen, so a picture shows cause beside effect."""

    def __init__(self, name: str, policy: Policy, task: Task) -> None:
        self._tracer: Tracer | None = None
        if isinstance(policy, BaseController):
            policy = copy.copy(fitted(policy, task))  # the caller's keeps its place
            if isinstance(policy, Controller):
                self._tracer = Tracer(policy)
        elif isinstance(policy, Player):
            policy = policy.on(task)
            task = policy.task
        self.name, self.policy, self.task = name, policy, task
        self._env = _rendering(task)
        self.steps, self.score, self.done = 0, 0.0, True
        self.node: int | None = None
        """The node of the program that takes the next action, where that is known."""

    @property
    def status(self) -> str:
        score = f"return {self.score:.6g}"
        if self.done:
            return f"{score} after {self.steps:,} step{'s' * (self.steps > 1)}"
        return (
            f"{score}; in a loop of branch nodes" if self._tracer and self.node is None else score
        )

    def reset(self, seed: int) -> None:
        self.steps, self.score, self.done = 0, 0.0, False
        self._state: Any = None
        if isinstance(self.policy, Player):
            self.policy.seed(seed)
        if self._tracer:
            self._tracer.reset()
        self._choose(self._env.reset(seed=seed)[0])

    def step(self) -> None:
        if self.done:
            return
        observation, reward, terminated, truncated, _ = self._env.step(self._action)
        self.steps, self.score = self.steps + 1, self.score + float(reward)
        self.done = bool(terminated or truncated) or self.steps >= self.task.step_limit
        self.node = None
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
        space = self.task.observation_space
        empty: Any = create_empty_array(space, 1)
        batch = concatenate(space, [observation], empty)
        starts, greedy = np.array([self.steps == 0]), is_greedy(self.policy)
        actions, self._state = self.policy.predict(batch, self._state, starts, greedy)
        self._action = actions[0]
        if self._tracer:
            self.node = self._tracer.act(observation)


class Tracer:
    """Follows a program and names the node that acts, by running its labelled form."""

    def __init__(self, controller: Controller) -> None:
        program, self._spare = controller.program, 0
        if program.combine == "network":
            # A loop of branch nodes reports node 0, so that place goes to a node that never runs.
            spare = Tree(controller.language.actions[0], (Tree(link_name(0)),))
            trees = (spare, *map(_relinked, program.trees))
            program, self._spare = Program("network", trees, (0, *program.periods)), spare.size
        self._labelled = Controller(program, controller.language, label_leaves=True)

    def reset(self) -> None:
        self._labelled.reset()

    def act(self, observation: Any) -> int | None:
        """The acting node's number, or None when a network's walk reaches no action."""
        node = self._labelled.act(observation) - self._spare
        return node if node >= 0 else None


def _relinked(tree: Tree) -> Tree:
    if tree.children:
        return Tree(tree.name, tuple(map(_relinked, tree.children)))
    return Tree(link_name(link_target(tree) + 1))


def _rendering(task: Task) -> gym.Env[Any, Any]:
    if "rgb_array" not in task.metadata.get("render_modes", ()):
        raise _cannot_render(task, "its metadata lists no 'rgb_array' among its render_modes")
    keywords = {"render_mode": "rgb_array"}
    if callable(task.source):
        try:
            inspect.signature(task.source).bind_partial(**keywords)
        except TypeError:
            keywords = {}
    env = task.make(**keywords)
    if not keywords and env.render_mode != "rgb_array":
        env.close()
        raise _cannot_render(task, "the function that makes it must take render_mode=")
    return env


def _cannot_render(task: Task, cause: str) -> EvolverError:
    return EvolverError(f"cannot watch {task.name}: {cause}")
