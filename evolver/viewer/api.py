"""Watching policies play, in a window, in a notebook or as a GIF."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from evolver.api.opening import has_front, open_policy
from evolver.core.errors import EvolverError, NoDisplayError
from evolver.core.files import Location, write_atomically
from evolver.core.notebooks import in_notebook, play_inline
from evolver.problems.evaluation import check_policy, checked_seeds
from evolver.problems.policies import AnyPolicy
from evolver.problems.task import FIRST_UNSEEN_SEED, EnvSource, Task, checked_kwargs
from evolver.runs.folder import read_record
from evolver.runs.record import RECORD
from evolver.runs.reopening import named_task, task_to_play
from evolver.runs.result import Run
from evolver.viewer.actor import Actor
from evolver.viewer.gif import MOST_FRAMES, record
from evolver.viewer.saving import checked_target
from evolver.viewer.stage import Stage

Watchable: TypeAlias = "AnyPolicy | Run | Location"

MAX_POLICIES = 12
_DISPLAY_VARIABLES = "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "SDL_VIDEODRIVER"


class _Entry(NamedTuple):
    name: str
    policy: AnyPolicy
    task: Task


def watch(
    *policies: Watchable,
    env: "EnvSource | None" = None,
    env_kwargs: Mapping[str, Any] | None = None,
    size: int | None = None,
    seed: int | None = None,
    names: Sequence[str] | None = None,
    save: Location | None = None,
    overwrite: bool = False,
    inline: bool = True,
) -> None:
    """Show policies side by side on one seed, each beside its program. Two teams play a match.

    Args:
        *policies: Runs, run folders, program files, .zip models, or what `evaluate` takes.
        env: The environment. Runs know their own, and other policies play in the first run's.
        env_kwargs: Arguments for it.
        size: For each run, take the best program of at most so many nodes on its front.
        seed: The episode; by default one that no search trains on.
        names: A caption for each policy.
        save: A .gif file to write, in place of opening a window.
        overwrite: Whether `save` may replace a file.
        inline: In a Jupyter notebook, play under the cell. False opens a window there too.

    Raises:
        NoDisplayError: No window can open here.
        EvolverError: The environment cannot render, or a policy does not fit it.

    Example:
        >>> evolver.watch("scripted", env="SantaFe-v0", save="koza.gif")  # doctest: +SKIP
    """
    if not 0 < len(policies) <= MAX_POLICIES:
        raise EvolverError(f"give between 1 and {MAX_POLICIES} policies to watch")
    if names is not None and (not isinstance(names, list | tuple) or len(names) != len(policies)):
        raise EvolverError(f"names must be a list of {len(policies)}, one for each policy")
    if size is not None and not any(map(has_front, policies)):
        raise EvolverError("a size picks from the front of an evolved run, and none is given")
    path = None if save is None else checked_target(save, [".gif"], overwrite)
    if env:
        entries = [_entry(policy, env, env_kwargs, size) for policy in policies]
    else:
        tasks = [_own_task(policy, checked_kwargs(env_kwargs)) for policy in policies]
        shared = next(filter(None, tasks), None)
        pairs = zip(policies, tasks, strict=True)
        entries = [_entry(policy, own or shared, None, size) for policy, own in pairs]
    if names is not None:
        entries = [entry._replace(name=str(n)) for n, entry in zip(names, entries, strict=True)]
    with _staged(entries, seed) as stage:
        if path is not None:
            write_atomically(path, record(stage))
            return
        if inline and in_notebook():
            names = [entry.name for entry in entries]
            play_inline(record(stage), f"{', '.join(names)} on {entries[0].task.name}")
            return
        from evolver.viewer import window

        if not window.has_display():
            raise NoDisplayError(
                "there is no display to open a window on; --save FILE.gif (save= in Python) "
                "writes the episode as a GIF"
            )
        window.show(stage)


def episode_gif(
    policy: AnyPolicy,
    env: EnvSource,
    seed: int | None = None,
    name: str | None = None,
    most_frames: int = MOST_FRAMES,
) -> bytes:
    """Record one episode, with the program beside it.

    Args:
        policy: A controller, or anything with `predict`.
        env: The environment.
        seed: The episode; by default one that no search trains on.
        name: The caption.
        most_frames: A longer episode shows every so many steps.

    Returns:
        The bytes of a GIF.

    Raises:
        EvolverError: The environment cannot render.

    Example:
        >>> episode_gif(evolver.load("scripted", "SantaFe-v0"), "SantaFe-v0", most_frames=2)[:3]
        b'GIF'
    """
    entry = _entry(policy, env, None)
    with _staged([entry._replace(name=name or entry.name)], seed) as stage:
        return record(stage, most_frames)


def _own_task(policy: Watchable, env_kwargs: dict[str, Any]) -> Task | None:
    """The environment of a run, of a run folder, or of a file in one."""
    if isinstance(policy, str | os.PathLike):
        folder = Path(policy).parent if Path(policy).is_file() else Path(policy)
        is_run = (folder / RECORD).exists()
        return task_to_play(folder, read_record(folder), None, env_kwargs) if is_run else None
    if isinstance(policy, Run):
        return named_task(policy.record, policy.task.source, policy.task.kwargs | env_kwargs)
    return None


def _entry(
    policy: Watchable,
    env: "EnvSource | None",
    env_kwargs: Mapping[str, Any] | None,
    size: int | None = None,
) -> _Entry:
    size = size if has_front(policy) else None
    if isinstance(policy, str | os.PathLike):
        return _Entry(os.fspath(policy), *open_policy(policy, env, env_kwargs, size=size))
    if isinstance(policy, Run):
        task = Task.of(env or policy.task, env_kwargs)
        best = policy.best if size is None else policy.front_on(task).at_most(size).policy
        return _Entry(policy.method, best, task)
    check_policy(policy)
    if env is None:
        raise EvolverError("name the environment to watch the policy in, with env=")
    name = "program" if hasattr(policy, "program") else _name(policy)
    return _Entry(name, policy, Task.of(env, env_kwargs))


def _name(policy: object) -> str:
    return str(getattr(policy, "__name__", type(policy).__name__))


def _actors(entries: Sequence[_Entry]) -> Iterator[Actor]:
    """One for each policy; but two teams of one game play a match, under the first's arguments."""
    names, policies, tasks = zip(*entries, strict=True)
    if len(entries) == 2 and _can_meet(*tasks):
        if Path(names[0]).parent == Path(names[1]).parent:  # both must fit in one caption
            names = tuple(Path(name).name for name in names)
        yield Actor(names, policies, tasks[0])
    else:
        yield from (Actor([name], [policy], task) for name, policy, task in entries)


def _can_meet(task: Task, other: Task) -> bool:
    alike = (task.name, task.observation_space) == (other.name, other.observation_space)
    return alike and task.metadata.get("sides", 1) == 1 and "two_sided_kwargs" in task.metadata


@contextmanager
def _staged(entries: Sequence[_Entry], seed: int | None) -> Iterator[Stage]:
    (first,) = checked_seeds([FIRST_UNSEEN_SEED if seed is None else seed]).tolist()
    with ExitStack() as stack:
        if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAY_VARIABLES)):
            # SDL would look for Wayland, which prints an error of its own.
            os.environ["SDL_VIDEODRIVER"] = "dummy"
            stack.callback(os.environ.pop, "SDL_VIDEODRIVER", None)
        yield Stage([stack.enter_context(closing(actor)) for actor in _actors(entries)], first)
