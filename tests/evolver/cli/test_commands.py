"""`evolver run`, `resume`, `eval` and `methods`."""

import json
import shlex
from pathlib import Path

import gymnasium as gym
import pytest

import evolver
from tests.evolver.small_runs import METHODS, contents, result

QUICK = shlex.split("--method gp --generations 3 --set population=20")
RUN = ("run", "SantaFe-v0", *QUICK)


def test_run_prints_the_program_its_score_and_how_to_watch_it(evolver_cli):
    status, out, errors = evolver_cli(*RUN, "--seed", 4)
    run = evolver.evolve("SantaFe-v0", "gp", 4, generations=3, population=20)
    assert (status, errors) == (0, [])
    assert out.startswith(run.text)
    assert f"Mean return {run.score:g} (goal 89)" in out
    assert "watch runs/SantaFe-v0-gp\n" in out
    assert result(evolver.load_run("runs/SantaFe-v0-gp")) == result(run)
    assert f"return {run.score:g} in 400 steps" in evolver_cli("eval", "runs/SantaFe-v0-gp").out


def test_run_never_overwrites(evolver_cli):
    evolver_cli(*RUN)
    first = Path("runs/SantaFe-v0-gp")
    before = contents(first)
    assert "Saved in runs/SantaFe-v0-gp-2" in evolver_cli(*RUN, "--seed", 1).out
    assert "never overwrites" in evolver_cli(*RUN, "--out", first).errors[0]
    assert contents(first) == before


def test_json_for_many_runs_and_their_unseen_scores(evolver_cli):
    words = ("run", "GarbageCollection-v0", *QUICK, "--runs", 2, "--seed", 7, "--json")
    for seed, run in enumerate(json.loads(evolver_cli(*words).out), 7):
        assert run["seed"] == seed
        assert json.loads(evolver_cli("eval", run["folder"], "--json").out)["mean"] == run["unseen"]
        assert run["program"] == str(evolver.load(run["folder"]))


def test_a_program_in_the_users_names_reads_back_from_json(evolver_cli):
    names = ("--set", "sensor_names=smell", "--set", "action_names=go,port,starboard")
    run = json.loads(evolver_cli(*RUN, *names, "--json").out)
    assert run["program"].startswith("; sensor_names: smell\n; action_names: go port starboard\n")
    assert evolver.parse(run["program"], "SantaFe-v0").text == evolver.load(run["folder"]).text


def test_options_beat_sets_and_sets_beat_the_file(evolver_cli):
    toml = (
        "\ufeffpopulation = 99\r\ngenerations = 9\r\nmax-depth = 3\r\n[tables]\r\nalpha = 0.1\r\n"
    )
    Path("my.toml").write_text(toml, encoding="utf-8")
    sets = ("--set", "generations=5", "--set", "tables.share = .5", "--set", "progn=False")
    evolver_cli(*RUN, "--config", "my.toml", *sets, "--env-arg", "stay=true", "--out", "o")
    run = evolver.load_run("o")
    expected = {"population": 20, "generations": 3, "max_depth": 3, "progn": False}
    assert {name: run.settings[name] for name in expected} == expected
    assert run.settings["tables"] == {"share": 0.5, "elite": 0.1, "threshold": None, "alpha": 0.1}
    assert "stay" in run.best.language.actions


def test_resume_extends_a_run_and_says_how(evolver_cli):
    evolver_cli(*RUN, "--out", "o")
    assert "already ended" in (hint := evolver_cli("resume", "o").errors[0])
    assert "--generations" in hint
    status, out, errors = evolver_cli("resume", "o", "--generations", 5, "--json")
    assert (status, json.loads(out)["generations"], errors) == (0, 5, [])


def test_resume_takes_a_folder_of_ppo_runs(evolver_cli):
    tiny = {"n_envs": 2, "n_steps": 8, "batch_size": 16, "n_epochs": 1, "round_episodes": 2}
    tiny |= {"validation_cases": 2, "test_cases": 2, "env_kwargs": {"max_episode_steps": 8}}
    for seed in (0, 1):
        first = evolver.train_ppo("SantaFe-v0", seed, out=f"o/seed-{seed}", steps=32, **tiny)
    assert "a higher --set steps=N" in evolver_cli("resume", "o").errors[0]
    runs = json.loads(evolver_cli("resume", "o", "--set", "steps=96", "--json").out)
    assert [(run["seed"], run["steps"]) for run in runs] == [(0, 96), (1, 96)]
    assert first.steps < 96
    assert [run.steps for run in evolver.resume("o", steps=128)] == [128, 128]


def test_a_module_in_the_current_folder_supplies_an_environment(evolver_cli, monkeypatch):
    Path("my_echo.py").write_text(
        "import gymnasium\ngymnasium.register('MyEcho-v0', 'tests.evolver.worlds:Echo')"
    )
    try:
        status, out, errors = evolver_cli("run", "my_echo:MyEcho-v0", *QUICK, "--set", "cases=1")
    finally:
        del gym.registry["MyEcho-v0"]
    assert status == 0
    assert "eval runs/MyEcho-v0-gp --env my_echo:MyEcho-v0\n" in out
    assert [line[:36] for line in errors] == ["note: MyEcho-v0 states no step limit"]
    assert "--env MODULE:ID" in evolver_cli("eval", "runs/MyEcho-v0-gp").errors[0]


@pytest.mark.parametrize("method", METHODS)
def test_methods_lists_each_method_and_its_settings(evolver_cli, method):
    assert f" {method} " in evolver_cli("methods").out
    listing = evolver_cli("methods", method, "--env", "GarbageCollection-v0").out
    assert ["cases", "10"] in [line.split()[:2] for line in listing.splitlines()]


@pytest.mark.parametrize("method", ["team", "coevolve", "formulas"])
def test_methods_finds_an_environment_for_the_other_languages(evolver_cli, method):
    status, out, errors = evolver_cli("methods", method)
    assert (status, errors) == (0, [])
    assert "test_cases" in out


def test_eval_names_a_runs_arguments_and_none_drops_one(evolver_cli):
    Path("t.txt").write_text("S#.\n")
    evolver_cli(*RUN, "--env-arg", "trail=t.txt", "--out", "o")
    assert evolver_cli("eval", "o").out.startswith("SantaFe-v0 (trail=...): return 1 in ")
    on_its_own_trail = evolver.evaluate(evolver.load("o"), "SantaFe-v0")
    assert (
        evolver_cli("eval", "o", "--env-arg=trail=none").out == f"SantaFe-v0: {on_its_own_trail}\n"
    )


def test_a_run_with_no_goal_says_how_long_it_takes(evolver_cli):
    (note,) = evolver_cli(*RUN, "--set=goal=none", "--set=max_seconds=90", "--out=o").errors
    assert "no goal, so a run takes up to 90 s" in note
    assert evolver_cli("resume", "o", "--generations=4", "--set=max_seconds=99").errors == []


def test_version(evolver_cli):
    assert f"gymnasium {gym.__version__}," in evolver_cli("--version").out


def test_no_words_give_the_help(evolver_cli):
    assert "resume" in evolver_cli().out


FILES = {
    "bad.lisp": b"(progn2 move\n  lefft)",
    "good.lisp": b"move",
    "huge.lisp": b"(clip (exp 1000))",
    "picture.lisp": b"\x89PNG\r\n\x1a\n\0\0",
    "bad.toml": b"population: 5",
    "method.toml": b"method = 'gp'",
}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evolve SantaFe-v0", "No such command"),
        ("run", "Missing argument"),
        ("run SantaFe", "did you mean 'SantaFe-v0'"),
        ("run santafe", "did you mean 'SantaFe-v0'"),
        ("run gym_gridagents:SantaFe", "did you mean 'gym_gridagents:SantaFe-v0'"),
        ("run ''", "your own is MODULE:ID"),
        ("run maze.py:Maze-v0", "without .py"),
        ("run nowhere:Maze-v0", "cannot import 'nowhere'"),
        ("run Pendulum-v1 --method gp", "the methods for those are: formulas"),
        ("run SantaFe-v0 --metod gp", "--metod"),
        ("run SantaFe-v0 --method gpcn", "did you mean 'gp-cn'"),
        ("run SantaFe-v0 --seed -1", "a seed must be"),
        ("run SantaFe-v0 --seed x", "--seed"),
        ("run SantaFe-v0 --runs 0", "--runs must be"),
        ("run SantaFe-v0 --workers 0", "workers must be"),
        ("run SantaFe-v0 --generations 0", "generations cannot be 0"),
        ("run SantaFe-v0 --set cases", "expected KEY=VALUE"),
        ("run SantaFe-v0 --set cases=", "cases cannot be ''"),
        ("run SantaFe-v0 --set cases=1,000", "cases cannot be '1,000'"),
        ("run SantaFe-v0 --set 'a\nb=1'", "unknown setting"),
        ("run SantaFe-v0 --method gp --set population=1e6 --set cases=1e5", "GiB of memory"),
        ("run SantaFe-v0 --env-arg trial=x", "trial"),
        ("run SantaFe-v0 --env-arg trail=missing.txt", "missing.txt"),
        ("run SantaFe-v0 --env-arg max_episode_steps=0", "max_episode_steps must be"),
        ("run SantaFe-v0 --env-arg render_mode=human", "leave render_mode out"),
        ("run GarbageCollection-v0 --env-arg size=2", "size"),
        ("run FrozenLake-v1 --env-arg map_name=5x5", "5x5"),
        ("run FrozenLake-v1 --env-arg reward_schedule=[1,0,NaN] --method gp", "NaN"),
        ("run SantaFe-v0 --config missing.toml", "cannot read missing.toml"),
        ("run SantaFe-v0 --config bad.toml", "line 1"),
        ("run SantaFe-v0 --config method.toml", "give it with --method"),
        ("run SantaFe-v0 --out good.lisp", "good.lisp"),
        ("run SantaFe-v0 --out good.lisp/run", "cannot create"),
        ("run SantaFe-v0 --out .", "not empty"),
        (f"run SantaFe-v0 --out new/{'x' * 300}", "too long"),
        ("resume missing", "cannot read missing"),
        ("resume .", "not a run folder"),
        ("eval missing", "no run folder or program file"),
        (f"eval {'x' * 300}", "x" * 300),
        ("eval good.lisp", "--env"),
        ("eval bad.lisp --env SantaFe-v0", "bad.lisp: line 2, column 3"),
        ("eval picture.lisp --env SantaFe-v0", "UTF-8"),
        ("eval good.lisp --env SantaFe-v0 --episodes 0", "between 1 and"),
        (f"eval good.lisp --env SantaFe-v0 --episodes {10**30}", "between 1 and"),
        ("eval huge.lisp --env Pendulum-v1 --episodes 2", "overflows or divides by zero in 2 of 2"),
        (f"run SantaFe-v0 --env-arg max_episode_steps={10**30}", "max_episode_steps must be"),
        ("eval scripted --env FrozenLake-v1", "no scripted program"),
        ("methods nothing", "unknown method"),
    ],
    ids=lambda value: value[:50],
)
def test_bad_input_gets_one_line_and_leaves_nothing(evolver_cli, command, cause):
    for name, content in FILES.items():
        Path(name).write_bytes(content)
    status, out, errors = evolver_cli(*shlex.split(command))
    (line,) = (line for line in errors if not line.startswith("note: "))
    assert status
    assert not out
    assert line.startswith("error: ")
    assert cause in line
    assert {path.name for path in Path().iterdir()} == FILES.keys()
