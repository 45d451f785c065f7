"""Watching policies play, in a window or as a GIF."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from evolver.drivers import Policy
from evolver.errors import EvolverError, NoDisplayError
from evolver.evaluation import checked_seeds
from evolver.files import write_atomically
from evolver.policies import open_policy
from evolver.runs.folder import RECORD, Location, read_record
from evolver.runs.result import Run
from evolver.task import FIRST_UNSEEN_SEED, EnvSource, Task
from evolver.viewer.actor import Actor
from evolver.viewer.gif import MOST_FRAMES, record
from evolver.viewer.saving import checked_target
from evolver.viewer.stage import Stage

Watchable: TypeAlias = "Policy | Run | Location"

MAX_POLICIES = 12
_DISPLAY_VARIABLES = "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "SDL_VIDEODRIVER"


class _Entry(NamedTuple):
    name: str
    policy: Policy
    task: Task
    rival: Policy | None = None


def watch(
    *policies: Watchable,
    env: "EnvSource | None" = None,
    env_kwargs: Mapping[str, Any] | None = None,
    seed: int | None = None,
    names: Sequence[str] | None = None,
    save: Location | None = None,
    overwrite: bool = False,
) -> None:
    """Show policies side by side on one seed, each beside its program; or `save` that as a GIF.

    A policy is a run, a run folder, a program file, a controller, or anything with
    Stable-Baselines3's `predict`. Runs know their environment; the others play in
    the first run's, or need `env`. Two teams of one game play each other.
    """
    if not 0 < len(policies) <= MAX_POLICIES:
        raise EvolverError(f"give between 1 and {MAX_POLICIES} policies to watch")
    if names is not None and (not isinstance(names, list | tuple) or len(names) != len(policies)):
        raise EvolverError(f"names must be a list of {len(policies)}, one for each policy")
    path = None if save is None else checked_target(save, [".gif"], overwrite)
    envs = [env or _own_task(policy) for policy in policies]
    shared = next(filter(None, envs), None)
    entries = [_entry(p, own or shared, env_kwargs) for p, own in zip(policies, envs, strict=True)]
    if names is not None:
        entries = [entry._replace(name=str(n)) for n, entry in zip(names, entries, strict=True)]
    with _staged(_as_match(entries), seed) as stage:
        if path is not None:
            write_atomically(path, record(stage))
            return
        from evolver.viewer import window

        if not window.has_display():
            raise NoDisplayError(
                "there is no display to open a window on; --save FILE.gif (save= in Python) "
                "writes the episode as a GIF"
            )
        window.show(stage)


def episode_gif(
    policy: Policy,
    env: EnvSource,
    seed: int | None = None,
    name: str | None = None,
    most_frames: int = MOST_FRAMES,
) -> bytes:
    """One episode as a GIF. Raises EvolverError if the environment cannot render."""
    entry = _entry(policy, env, None)
    with _staged([entry._replace(name=name or entry.name)], seed) as stage:
        return record(stage, most_frames)


def _own_task(policy: Watchable) -> Task | None:
    """The environment of a run, of a run folder, or of a file in one."""
    if isinstance(policy, str | os.PathLike):
        folder = Path(policy).parent if Path(policy).is_file() else Path(policy)
        return read_record(folder).task() if (folder / RECORD).exists() else None
    return policy.task if isinstance(policy, Run) else None


def _entry(
    policy: Watchable, env: "EnvSource | None", env_kwargs: Mapping[str, Any] | None
) -> _Entry:
    if isinstance(policy, str | os.PathLike):
        return _Entry(os.fspath(policy), *open_policy(policy, env, env_kwargs))
    if isinstance(policy, Run):
        return _Entry(policy.method, policy.best, Task.of(env or policy.task, env_kwargs))
    if not hasattr(policy, "predict"):
        raise EvolverError(f"{policy!r:.80} is no policy; evolver.parse and evolver.load make them")
    if env is None:
        raise EvolverError("name the environment to watch the policy in, with env=")
    name = "program" if hasattr(policy, "program") else type(policy).__name__
    return _Entry(name, policy, Task.of(env, env_kwargs))


def _as_match(entries: list[_Entry]) -> list[_Entry]:
    """Two teams of one game as a match, under the first one's arguments."""
    if len(entries) != 2:
        return entries
    (name, first, task, _), (other_name, second, other, _) = entries
    alike = (task.name, task.observation_space) == (other.name, other.observation_space)
    if not (alike and task.metadata.get("sides", 1) == 1 and "two_sided_kwargs" in task.metadata):
        return entries
    if Path(name).parent == Path(other_name).parent:  # both names must fit in one caption
        name, other_name = Path(name).name, Path(other_name).name
    return [_Entry(f"{name} v {other_name}", first, task, second)]


@contextmanager
def _staged(entries: Sequence[_Entry], seed: int | None) -> Iterator[Stage]:
    (first,) = checked_seeds([FIRST_UNSEEN_SEED if seed is None else seed]).tolist()
    with ExitStack() as stack:
        if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAY_VARIABLES)):
            # SDL would look for Wayland, which prints an error of its own.
            os.environ["SDL_VIDEODRIVER"] = "dummy"
            stack.callback(os.environ.pop, "SDL_VIDEODRIVER", None)
        yield Stage([stack.enter_context(closing(Actor(*entry))) for entry in entries], first)
