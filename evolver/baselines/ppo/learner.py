"""Stock PPO or RecurrentPPO on a task's lanes, trained a round at a time."""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.wrappers import TimeLimit
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from evolver.baselines.ppo.policy import (
    CLIP_OBS,
    EPSILON,
    NETWORK,
    architecture,
    input_space,
    load_network,
)
from evolver.baselines.ppo.settings import MAX_CASES, Learning
from evolver.core.arrays import Arrays, under
from evolver.core.clock import pulse
from evolver.core.errors import EvolverError, environment_blamed
from evolver.problems.rollout import Rollouts
from evolver.problems.task import FIRST_UNSEEN_SEED
from evolver.spaces.actions import FlatActions
from evolver.spaces.inputs import Inputs, refuse_nan
from gym_gridagents.sb3 import VecEnvAdapter

# Training resets with seeds below these, and testing with those above.
FIRST_VALIDATION_SEED = FIRST_UNSEEN_SEED - MAX_CASES

_PASSED_ON = {
    *("n_steps", "batch_size", "n_epochs", "learning_rate", "gamma", "gae_lambda"),
    *("clip_range", "ent_coef", "vf_coef", "max_grad_norm"),
}
_MOMENTS = ("mean", "var", "count")
_ADAM = ("step", "exp_avg", "exp_avg_sq")


class Round(NamedTuple):
    """A stretch of training. It follows from the run's seed and its own number."""

    steps: int
    seed: int
    """For the learner's generators."""
    lane_seed: int
    """Lane i starts its episodes from this seed + i."""
    strength: float
    """Scales the learning rate and the entropy bonus."""

    @classmethod
    def of(
        cls, settings: Learning, step_limit: int, run_seed: int, number: int, steps_done: int
    ) -> "Round":
        full = settings.round_episodes * step_limit * settings.n_envs
        rollouts = -(-min(full, settings.steps - steps_done) // settings.rollout)
        ours, lanes = np.random.SeedSequence([run_seed, number]).generate_state(2).tolist()
        return cls(
            rollouts * settings.rollout,
            ours,
            lanes % (FIRST_VALIDATION_SEED - settings.n_envs),
            1 - steps_done / settings.steps if settings.anneal else 1.0,
        )


class Learner:
    """Make it and call `learn` under `isolated`. Between rounds, `state` is all that it knows."""

    def __init__(self, rollouts: Rollouts, method: str, settings: Learning) -> None:
        """It trains on the copies that `rollouts` holds, which are free between two rounds."""
        self._settings = settings
        self._lanes = _TrainingLanes(rollouts, settings.n_envs)
        self._envs = VecNormalize(
            self._lanes,
            norm_obs=settings.normalize_obs,
            norm_reward=settings.normalize_reward,
            clip_obs=CLIP_OBS,
            gamma=settings.gamma,
            epsilon=EPSILON,
        )
        kind, policy = (PPO, "MlpPolicy") if method == "ppo" else (RecurrentPPO, "MlpLstmPolicy")
        adam = {"optimizer_kwargs": {"eps": 1e-5, "fused": True}}
        self._model = kind(
            policy,
            self._envs,
            policy_kwargs=architecture(method, settings) | adam,
            device="cpu",
            **settings.model_dump(include=_PASSED_ON),
        )
        self._model.set_logger(Logger(None, []))  # The default one makes a folder on every call.
        self._model.policy.optimizer.register_step_post_hook(lambda *_: pulse.beat())

    def learn(self, plan: Round, on_step: Callable[[int, int], None]) -> list[float]:
        """Train from new episodes, and return the finished ones' returns.

        `on_step` gets the episodes and the steps so far.
        """
        model, settings = self._model, self._settings
        model.lr_schedule = lambda _: plan.strength * settings.learning_rate
        model.ent_coef = plan.strength * settings.ent_coef

        def callback(*_: object) -> bool:
            on_step(len(self._lanes.finished), model.num_timesteps)
            pulse.beat()
            return True

        self._envs.seed(plan.lane_seed)
        try:
            model.learn(plan.steps, callback, log_interval=None)  # type: ignore[arg-type]
        except RuntimeError:
            self._refuse_divergence()
            raise
        self._refuse_divergence()
        return self._lanes.finished

    @property
    def returns(self) -> list[float]:
        """Those of the episodes that have finished in this round."""
        return self._lanes.finished

    def _refuse_divergence(self) -> None:
        if not all(weights.isfinite().all() for weights in self._model.policy.parameters()):
            raise EvolverError("training diverged; lower learning_rate, or normalise the rewards")

    def weights(self) -> Arrays:
        """A copy of what a policy needs."""
        tensors = self._model.policy.state_dict()
        arrays = {NETWORK + name: tensor.numpy().copy() for name, tensor in tensors.items()}
        for name, moments in self._statistics().items():
            arrays |= {f"{name}.{key}": np.array(getattr(moments, key)) for key in _MOMENTS}
        return arrays

    def optimizer_state(self) -> Arrays:
        state = self._model.policy.optimizer.state_dict()["state"]
        return {f"{i}.{key}": state[i][key].numpy().copy() for i in state for key in _ADAM}

    def restore(self, weights: Arrays, optimizer_state: Arrays) -> None:
        network = self._model.policy
        load_network(network, weights)
        for name, moments in self._statistics().items():
            for key in _MOMENTS:
                shape = np.shape(getattr(moments, key))
                setattr(moments, key, weights[f"{name}.{key}"].reshape(shape).copy())
        state = {}
        for index, parameter in enumerate(network.parameters()):
            stored = under(f"{index}.", optimizer_state)
            state[index] = {
                key: torch.tensor(stored[key]).reshape(() if key == "step" else parameter.shape)
                for key in _ADAM
            }
        network.optimizer.load_state_dict(network.optimizer.state_dict() | {"state": state})

    def close(self) -> None:
        self._envs.close()

    def _statistics(self) -> dict[str, RunningMeanStd]:
        statistics = {"returns": self._envs.ret_rms}
        if self._settings.normalize_obs:
            assert isinstance(self._envs.obs_rms, RunningMeanStd)
            statistics["inputs"] = self._envs.obs_rms
        return statistics


class _TrainingLanes(VecEnvWrapper):
    """A task in the network's inputs and actions, which notes its episodes' returns."""

    def __init__(self, rollouts: Rollouts, lanes: int) -> None:
        task = rollouts.task
        self._name = task.name
        self._inputs = Inputs(task.observation_space)
        self._encode = partial(self._inputs.one_hot, dtype=np.float32)
        self._actions = FlatActions(task.action_space)
        with ExitStack() as made:
            envs = VecEnvAdapter(_vector_env(rollouts, lanes, made))
            self._made = made.pop_all()
        super().__init__(envs, input_space(self._inputs), self._actions.space)

    def reset(self) -> np.ndarray:
        self._running = np.zeros(self.num_envs)
        self.finished: list[float] = []
        rows = self._encode(self.venv.reset(), self.num_envs)
        refuse_nan(rows)
        return rows

    def close(self) -> None:
        self._made.close()

    def step_async(self, actions: np.ndarray) -> None:
        self.venv.step_async(self._actions.for_lanes(actions))

    def step_wait(self) -> VecEnvStepReturn:
        with environment_blamed(self._name):
            observations, rewards, dones, infos = self.venv.step_wait()
        rows = self._encode(observations, self.num_envs)
        if not (np.isfinite(rewards).all() and np.isfinite(rows).all()):
            raise EvolverError(
                f"{self._name} gave a NaN or infinite reward or observation; fix it, or replace "
                "such ones with gymnasium.wrappers.TransformReward or TransformObservation"
            )
        self._running += rewards
        for lane in np.flatnonzero(dones):
            info = infos[lane]
            info["terminal_observation"] = self._encode(info["terminal_observation"], 1)[0]
            self.finished.append(self._running[lane])
            self._running[lane] = 0
        return rows, rewards, dones, infos


class _Borrowed(TimeLimit[Any, Any]):
    """A copy that its `Rollouts` closes."""

    def step(self, action: Any) -> Any:
        pulse.beat()
        return super().step(action)

    def close(self) -> None:
        pass


def _vector_env(rollouts: Rollouts, lanes: int, made: ExitStack) -> VectorEnv[Any, Any, Any]:
    task = rollouts.task
    mode, limit = AutoresetMode.SAME_STEP, task.step_limit
    if task.has_native_lanes:
        with suppress(TypeError):  # Someone else's native form need not take these keywords.
            native = task.make_native(lanes, autoreset_mode=mode, max_episode_steps=limit)
            return made.enter_context(closing(native))
    adapted = FlatActions(task.action_space).adapted
    copies = [partial(adapted, _Borrowed(env, task.cutoff)) for env in rollouts.copies(lanes)]
    return SyncVectorEnv(copies, autoreset_mode=mode)
