"""Every setting of a PPO run. Those that Stable-Baselines3 has too keep its names."""

from typing import Annotated, Any, Literal, Self

from gymnasium.envs.registration import EnvSpec
from pydantic import Field, model_validator

from evolver.core.settings import Chance, Count, Group
from evolver.problems.task import Task

MAX_CASES = 100_000
MAX_ROLLOUT = 1 << 24
OBSERVING = ("history", "obs_type", "view_size")

Positive = Annotated[float, Field(gt=0)]
Cases = Annotated[int, Field(ge=1, le=MAX_CASES)]
Width = Annotated[int, Field(ge=1, le=4096)]


class Learning(Group):
    """How a network is trained."""

    steps: Annotated[int, Field(ge=1, le=10**12)] = 1_000_000
    """Stop after the rollout that reaches this many training steps."""
    stop_at_goal: bool = True
    """Stop when the mean return on the validation seeds reaches the goal."""
    goal: float | None = None
    """The mean return that solves the task: its max_return, or else its reward_threshold."""
    round_episodes: Annotated[int, Field(ge=1, le=10**6)] = 4
    """A round ends, and the policy is validated, once each lane has had time for this many."""

    history: int | None = None
    """The environment argument of this name: how many past readings and actions PPO sees."""
    obs_type: str | None = None
    """The environment argument of this name; local and full see more than a program does."""
    view_size: int | None = None
    """The environment argument of this name: the side of the local view."""

    n_envs: Annotated[int, Field(ge=1, le=65_536)] = 16
    """The lanes."""
    n_steps: Annotated[int, Field(ge=2)] = 128
    """Each lane's steps in a rollout."""
    batch_size: Annotated[int, Field(ge=2)] = 256
    """The steps in a minibatch."""
    n_epochs: Annotated[int, Field(ge=1, le=1000)] = 10
    """The passes over each rollout."""
    learning_rate: Positive = 1e-3
    """Adam's step size."""
    anneal: bool = False
    """Lower learning_rate and ent_coef in a line, round by round, to 0 at the last step."""
    gamma: Chance = 0.99
    """The discount."""
    gae_lambda: Chance = 0.95
    """The decay of generalised advantage estimation."""
    clip_range: Positive = 0.2
    """How far an update may move an action's probability ratio."""
    ent_coef: Annotated[float, Field(ge=0)] = 0.0
    """The weight of the entropy bonus."""
    vf_coef: Positive = 0.5
    """The weight of the value loss."""
    max_grad_norm: Positive = 0.5
    """Gradients are clipped to this length."""
    net_arch: Annotated[list[Width], Field(max_length=8, strict=False)] = Field([64, 64])
    """The hidden layers of the actor, and of the critic."""
    activation: Literal["tanh", "relu"] = "tanh"
    """Their activation function."""
    lstm_hidden_size: Width = 64
    """The size of recurrent-ppo's memory."""
    normalize_obs: bool
    """Standardise the inputs; by default, if any can lie outside 0 to 1."""
    normalize_reward: bool = True
    """Scale rewards by the spread of returns while training. Scores are never scaled."""

    @model_validator(mode="after")
    def _sizes_fit(self) -> Self:
        if not self.batch_size <= self.rollout <= MAX_ROLLOUT:
            raise ValueError(
                f"n_envs * n_steps, {self.rollout:,}, must be from batch_size, "
                f"{self.batch_size:,}, to {MAX_ROLLOUT:,}"
            )
        return self

    @property
    def rollout(self) -> int:
        return self.n_envs * self.n_steps

    def observed(self, task: Task) -> Task:
        """The task with the observations that these settings ask for, unless it names its own."""
        wanted: dict[str, Any] = self.model_dump(include=set(OBSERVING), exclude_none=True)
        if not isinstance(task.source, EnvSpec):
            return task
        return Task.of(task, {key: wanted[key] for key in wanted.keys() - task.kwargs.keys()})


class PPOSettings(Learning):
    """Those of a run of its own, which is also validated and tested."""

    max_seconds: Positive | None = None
    """Stop at this time. The last validation and the test may take a tenth more."""
    max_copies: Count | None = None
    """The most copies of the environment that may be open at once, to train and to validate."""
    validation_cases: Cases = 20
    """The seeds that choose the best policy."""
    test_cases: Cases = 100
    """The unseen seeds that the best policy is tested on."""
