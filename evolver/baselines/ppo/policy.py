"""A trained network as a policy, built from plain arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.utils import set_random_seed
from torch.distributions import Distribution

from evolver.baselines.ppo.settings import Learning
from evolver.core.arrays import Arrays, under
from evolver.core.errors import EvolverError
from evolver.problems.policies import TORCH_LOCK, Player
from evolver.problems.probing import global_generators_kept
from evolver.problems.task import Task
from evolver.spaces.actions import FlatActions
from evolver.spaces.inputs import Inputs, batch_size

NETWORK = "network."
CLIP_OBS, EPSILON = 10.0, 1e-8


class NeuralPolicy(Player):
    """`weights` holds the network's parameters, the inputs' statistics and the `greedy` flag."""

    def __init__(self, task: Task, method: str, settings: Learning, weights: Arrays) -> None:
        super().__init__(settings.observed(task))
        self.method, self.settings, self.weights = method, settings, weights
        self._inputs = Inputs(self.task.observation_space)
        self._actions = FlatActions(task.action_space)
        self.seed(0)
        kind = ActorCriticPolicy if method == "ppo" else RecurrentActorCriticPolicy
        # Making a real optimiser would import torch's compiler, which takes seconds.
        idle: dict[str, Any] = {"ortho_init": False, "optimizer_class": lambda *_, **__: None}
        with TORCH_LOCK, torch.random.fork_rng([]):
            self.network = kind(
                input_space(self._inputs),
                self._actions.space,
                lambda _: 0.0,
                **architecture(method, settings),
                **idle,
            )
        try:
            load_network(self.network, weights)
            self.greedy = bool(weights["greedy"])
            if settings.normalize_obs:
                self._mean = weights["inputs.mean"].reshape(self._inputs.width)
                self._spread = np.sqrt(weights["inputs.var"].reshape(self._mean.shape) + EPSILON)
        except (RuntimeError, KeyError, TypeError, ValueError):
            raise EvolverError(
                f"the PPO policy's weights do not fit {task.name}, which has "
                f"{self._inputs.width:,} inputs and the actions {task.action_space}"
            ) from None

    def __repr__(self) -> str:
        return f"<NeuralPolicy {self.method} on {self.task.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return NeuralPolicy, (self.task, self.method, self.settings, self.weights)

    def seed(self, seed: int) -> None:
        self._draws = torch.Generator().manual_seed(seed).get_state()

    def on(self, task: Task) -> "NeuralPolicy":
        return NeuralPolicy(task, self.method, self.settings, self.weights)

    def preprocessed(self, observations: Any, lanes: int | None = None) -> np.ndarray:
        """One observation or a batch, as the rows that `network` takes."""
        lanes = lanes or batch_size(self._inputs.space, observations) or 1
        try:
            rows = self._inputs.one_hot(observations, lanes, np.float32)
        except EvolverError:
            raise EvolverError(
                f"the policy reads observations from {self._inputs.space}; "
                "policy.task.make() gives an environment that has them"
            ) from None
        if self.settings.normalize_obs:
            rows = np.clip((rows - self._mean) / self._spread, -CLIP_OBS, CLIP_OBS)
        return rows

    def _choose(
        self, observations: Any, lanes: int, state: Any, starts: Any, greedy: bool, masks: Any
    ) -> tuple[np.ndarray, Any]:
        rows = self.preprocessed(observations, lanes)
        with TORCH_LOCK:  # Stable-Baselines3 draws from torch's global generator: lend it ours.
            theirs = torch.get_rng_state()
            torch.set_rng_state(self._draws)
            try:
                actions, state = self.network.predict(rows, state, starts, greedy)
                self._draws = torch.get_rng_state()
            finally:
                torch.set_rng_state(theirs)
        return self._actions.for_env(actions), state


def input_space(inputs: Inputs) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, (inputs.width,), np.float32)


def architecture(method: str, settings: Learning) -> dict[str, Any]:
    activation = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}[settings.activation]
    memory = {} if method == "ppo" else {"lstm_hidden_size": settings.lstm_hidden_size}
    return {"net_arch": list(settings.net_arch), "activation_fn": activation, **memory}


def load_network(network: torch.nn.Module, arrays: Arrays) -> None:
    tensors = {name: torch.tensor(array) for name, array in under(NETWORK, arrays).items()}
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError("a weight is not finite")
    network.load_state_dict(tensors)


@contextmanager
def isolated(seed: int) -> Iterator[None]:
    """Seed the global generators that training uses, and set torch up for small networks.

    Everything is put back afterwards, and other threads wait, so that a seed fixes the result.
    """
    with TORCH_LOCK, torch.random.fork_rng([]), global_generators_kept():
        threads, checks = torch.get_num_threads(), Distribution._validate_args
        try:
            torch.set_num_threads(1)
            Distribution.set_default_validate_args(False)
            set_random_seed(seed)
            yield
        finally:
            Distribution.set_default_validate_args(checks)
            torch.set_num_threads(threads)
