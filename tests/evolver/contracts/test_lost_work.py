"""However a run ends, its best program reaches the user and every environment is closed."""

import errno
import json
import os
from pathlib import Path

import pytest

import evolver
from evolver import EvolverError
from tests.evolver.contracts.homemade import (
    LIMIT,
    SMALL_FORMULAS,
    SMALL_GP,
    SMALL_PPO,
    SMALL_TEAM,
    BoxWalk,
    Homing,
    Relay,
    Walk,
    looped,
    options,
    printed_commands,
    train_small_ppo,
)
from tests.evolver.small_runs import result

LIMIT_OPTION = "--env-arg=max_episode_steps=12"


def fragile(env):
    """A class that counts its copies and calls, and raises `error` at one of those calls."""

    class Fragile(env):
        error, fails_at = OSError("the simulator went away"), None
        calls, open = dict.fromkeys(["make", "reset", "step", "close"], 0), set()

        def __init__(self, **kwargs):
            self.count("make")
            super().__init__(**kwargs)
            self.open.add(self)

        def count(self, call):
            self.calls[call] += 1
            if self.fails_at == (call, self.calls[call]):
                raise self.error

        def reset(self, *, seed=None, options=None):
            self.count("reset")
            return super().reset(seed=seed)

        def step(self, action):
            self.count("step")
            return super().step(action)

        def close(self):
            self.open.discard(self)
            self.count("close")

    return Fragile


def failing_after(env, call, work):
    """A fragile class that fails at the first such call after those which `work` makes."""
    work(counted := fragile(env))
    failing = fragile(env)
    failing.fails_at = call, counted.calls[call] + 1
    return failing


def evolve(env, **settings):
    return evolver.evolve(env, env_kwargs=LIMIT, stop_at_goal=False, **settings)


SEARCHES = {
    "gp": (Walk, SMALL_GP),
    "frontier": (Walk, {"generations": 3, "brood": 16, "test_cases": 5}),
    "formulas": (BoxWalk, SMALL_FORMULAS),
    "coevolve": (Relay, {"method": "coevolve", **SMALL_TEAM}),
}


@pytest.mark.parametrize(("env", "settings"), SEARCHES.values(), ids=SEARCHES)
def test_the_environments_error_carries_the_run_so_far(env, settings, tmp_path):
    call = "reset" if env is BoxWalk else "step"
    failing = failing_after(env, call, lambda env: evolve(env, **settings))
    with pytest.raises(OSError, match="went away") as caught:
        evolve(failing, out=tmp_path, **settings | {"generations": 50})
    assert caught.value is failing.error
    assert "The environment Fragile raised this" in caught.value.__notes__[0]
    assert not failing.open
    (run,) = caught.value.runs
    assert run.generations >= settings["generations"]
    shorter = evolve(env, **settings | {"generations": run.generations})
    assert (run.text, run.score, run.stopped) == (shorter.text, shorter.score, None)
    total = run.generations + 1
    resumed = evolver.resume(tmp_path, failing, generations=total)
    assert result(resumed) == result(evolve(env, **settings | {"generations": total}))


@pytest.mark.parametrize("call", ["step", "close"])
def test_an_error_at_the_very_end_keeps_the_result(call):
    failing = failing_after(Walk, call, lambda env: evolve(env, **SMALL_GP))
    failing.fails_at = call, failing.fails_at[1] - 1
    with pytest.raises(OSError, match="went away") as caught:
        evolve(failing, **SMALL_GP)
    (run,) = caught.value.runs
    assert run.text == evolve(Walk, **SMALL_GP).text
    assert run.score == sum(looped(run.best, Walk(), range(10)))


def test_an_error_carries_each_of_many_runs():
    def work(env, generations=3):
        settings = SMALL_GP | {"generations": generations}
        return evolver.evolve_many(env, [4, 2], env_kwargs=LIMIT, **settings)

    with pytest.raises(OSError, match="went away") as caught:
        work(failing_after(Walk, "step", work), 50)
    assert [run.seed for run in caught.value.runs] == [4, 2]
    for run in caught.value.runs:
        assert run.score == sum(looped(run.best, Walk(), range(10)))


def test_an_error_carries_a_ppo_run():
    failing = failing_after(Walk, "step", train_small_ppo)
    with pytest.raises(OSError, match="went away") as caught:
        train_small_ppo(failing, steps=10_000)
    (run,) = caught.value.runs
    assert not failing.open
    shorter = train_small_ppo(Walk, steps=run.steps)
    assert run.score == shorter.score
    assert looped(run.best, Walk(), range(3)) == looped(shorter.best, Walk(), range(3))


@pytest.mark.parametrize(
    "error",
    [AssertionError(), StopIteration(), SystemExit("the licence has expired")],
    ids=lambda error: type(error).__name__,
)
@pytest.mark.parametrize("command", ["run", "ppo"])
def test_the_command_prints_the_best_and_how_to_go_on(command, error, register, evolver_cli):
    settings = SMALL_GP if command == "run" else SMALL_PPO
    train = evolver.evolve if command == "run" else evolver.train_ppo
    failing = failing_after(Walk, "step", lambda env: train(env, env_kwargs=LIMIT, **settings))
    failing.error = error
    longer = settings | ({"generations": 8} if command == "run" else {"steps": 240})
    finished = evolver_cli(command, register(failing), "--out=my runs/a", *options(longer))
    stored = evolver.load_run("my runs/a")
    assert stored.text.strip() in finished.out
    assert f"Mean return {stored.mean:g}" in finished.out
    assert finished.status == 1
    assert "The environment Homemade-v0 raised this" in finished.errors[-1]
    assert not failing.open
    assert evolver_cli(*printed_commands(finished)[-1]).status == 0
    resumed, whole = evolver.load_run("my runs/a"), train(Walk, env_kwargs=LIMIT, **longer)
    assert (resumed.text, resumed.score, resumed.unseen) == (whole.text, whole.score, whole.unseen)


BREAKS_ONCE = """
import gymnasium as gym
from tests.evolver.contracts.homemade import Walk

class Breaks(Walk):
    steps = 0

    def step(self, action):
        Breaks.steps += 1
        if Breaks.steps == {}:
            raise RuntimeError("the simulator went away")
        return super().step(action)

gym.register("Breaks-v0", Breaks)
"""


@pytest.mark.parametrize(("env", "runs"), [("mine:Breaks", 1), ("mine:Breaks-v0", 2)])
def test_the_way_on_names_the_users_module(env, runs, own_module, evolver_cli):
    own_module(BREAKS_ONCE.format(3000 * runs))
    settings = SMALL_GP | {"generations": 20, "population": 12}
    finished = evolver_cli(
        "run", env, LIMIT_OPTION, f"--runs={runs}", "--out=-x", *options(settings)
    )
    assert finished.status == 1
    assert "mine.py at line 11" in finished.errors[-1]
    words = printed_commands(finished)[-1]
    assert words == ["resume", "./-x", "--env", env]
    found = json.loads(evolver_cli(*words, "--json").out)
    first = found if runs == 1 else found[0]
    assert first["unseen"] == evolver.evolve(Walk, env_kwargs=LIMIT, **settings).unseen


@pytest.mark.parametrize("out", ["-x", "--json", "two words", "it's $HOME", "scripted", "a:b"])
def test_a_printed_command_works_when_pasted(out, register, evolver_cli):
    finished = evolver_cli("run", register(Walk), f"--out={out}", *options(SMALL_GP))
    words, *_ = printed_commands(finished)
    found = json.loads(evolver_cli(*words, "--json", "--episodes=5").out)
    assert found["mean"] == evolver.load_run(Path(out)).unseen


@pytest.fixture
def fill_disk(monkeypatch):
    """After this is called, a run's first record can be written, and no later file."""

    def fill(room=1):
        written = []

        def fsync(descriptor):
            written.append(descriptor)
            if len(written) > room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "fsync", fsync)

    return fill


@pytest.mark.parametrize("room", [1, 2], ids=["for the checkpoint", "for the record"])
def test_a_full_disk_at_the_end_keeps_the_result(room, fill_disk, tmp_path):
    fill_disk(room)
    with pytest.raises(EvolverError, match="No space left") as caught:
        evolve(Walk, out=tmp_path / "run", **SMALL_GP)
    (run,) = caught.value.runs
    assert result(run) == result(evolve(Walk, **SMALL_GP))
    assert run.folder is None
    assert run.score == sum(looped(run.best, Walk(), range(10)))


def test_a_full_disk_keeps_a_ppo_policy(fill_disk, tmp_path):
    fill_disk()
    with pytest.raises(EvolverError, match="No space left") as caught:
        train_small_ppo(Walk, out=tmp_path / "run")
    (run,), whole = caught.value.runs, train_small_ppo(Walk)
    assert looped(run.best, Walk(), range(3)) == looped(whole.best, Walk(), range(3))


@pytest.mark.parametrize("runs", [1, 3])
def test_the_command_prints_what_a_full_disk_cannot_take(runs, fill_disk, register, evolver_cli):
    name = register(Walk)
    expected = evolver.evolve_many(name, range(runs), **SMALL_GP)
    fill_disk(runs)
    status, out, errors = evolver_cli("run", name, f"--runs={runs}", *options(SMALL_GP))
    assert status == 1
    assert max(expected, key=lambda run: run.score).text in out
    assert "could not be saved" in out
    assert "Saved in" not in out
    assert "No space left" in errors[-1]


WORK = {
    "evolve": lambda env: evolve(env, **SMALL_GP),
    "evaluate": lambda env: evolver.evaluate(Homing(), env, range(4), LIMIT),
    "ppo": lambda env: train_small_ppo(env, steps=48, validation_cases=2, test_cases=2),
}


@pytest.mark.parametrize("work", WORK.values(), ids=WORK)
def test_copies_are_closed_whichever_constructor_fails(work):
    work(counted := fragile(Walk))
    assert not counted.open
    for copy in range(1, counted.calls["make"] + 1):
        failing = fragile(Walk)
        failing.fails_at = "make", copy
        with pytest.raises(OSError, match="went away"):
            work(failing)
        assert not failing.open, f"when copy {copy} fails"


@pytest.mark.parametrize("work", WORK.values(), ids=WORK)
def test_copies_are_closed_even_if_closing_one_fails(work):
    work(counted := fragile(Walk))
    for copy in range(1, counted.calls["close"] + 1):
        failing = fragile(Walk)
        failing.fails_at = "close", copy
        with pytest.raises(OSError, match="went away"):
            work(failing)
        assert not failing.open, f"when close {copy} fails"
