"""PPO runs: they learn, choose fairly, resume exactly, and open without pickle."""

import json
import pickle
import random
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from typer.testing import CliRunner

import evolver
from evolver import EvolverError, train_ppo
from evolver.baselines.ppo import training
from evolver.baselines.ppo.recipes import METHODS, settings_for
from evolver.baselines.ppo.settings import PPOSettings
from evolver.cli import app
from evolver.problems.task import FIRST_UNSEEN_SEED, Task
from tests.evolver.small_runs import read_arrays, write_arrays
from tests.evolver.spaces.test_actions import DISCRETE, strict
from tests.evolver.spaces.test_names import Errand

ROOT = Path(__file__).parents[3]
ANT, GARBAGE = "SantaFe-v0", "GarbageCollection-v0"
# With 16-step episodes, a round is 128 steps.
SHORT = {"max_episode_steps": 16}
TINY = {
    "n_envs": 4,
    "n_steps": 16,
    "batch_size": 32,
    "n_epochs": 1,
    "round_episodes": 2,
    "net_arch": [8],
    "lstm_hidden_size": 8,
    "validation_cases": 4,
    "test_cases": 4,
}
TINY_OPTIONS = [f"--set={key}={value}" for key, value in TINY.items()]


def tiny(env=ANT, **more):
    return train_ppo(env, **{"steps": 384, "env_kwargs": SHORT, **TINY, **more})


def outcome(run):
    """Everything in a run but its timing."""
    weights = [{k: v.tolist() for k, v in p.weights.items()} for p in (run.best, run.final)]
    rows = [row.rpartition(",")[0] for row in run.history_csv.splitlines()]
    return run.summary.model_dump(exclude={"seconds"}), rows, weights


def evolver_command(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


class Echo(gym.Env):
    """Pays for repeating the observation. Both spaces start away from 0, and it never ends."""

    observation_space = spaces.Dict(cue=spaces.MultiDiscrete([2, 3], start=[5, -1]))
    action_space = spaces.MultiDiscrete([2, 3], start=[5, -1])

    def __init__(self, seeds=None, scale=1.0):
        self.seeds, self.scale = [] if seeds is None else seeds, scale

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seeds.append(seed)
        return self.cue(), {}

    def cue(self):
        self.shown = self.np_random.integers([5, -1], [7, 2])
        return {"cue": self.shown}

    def step(self, action):
        assert action in self.action_space
        reward = self.scale * (action == self.shown).mean()
        return self.cue(), reward, False, False, {}


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    return train_ppo(
        ANT,
        env_kwargs={"max_episode_steps": 60},
        out=tmp_path_factory.mktemp("ppo"),
        steps=16_000,
        n_envs=32,
        n_steps=30,
        batch_size=240,
        round_episodes=2,
    )


def test_ppo_learns_the_trail(learnt):
    chance = evolver.evaluate(evolver.load("random", ANT), learnt.task).mean
    assert learnt.unseen > 3 * chance
    assert (learnt.stopped, learnt.steps) == ("steps", 16_320)
    assert learnt.episodes == 8 * 32
    assert learnt.history["steps"][-1] == learnt.steps


def test_the_best_policy_is_the_one_that_validated_best(learnt):
    history = learnt.history
    better = np.maximum(history["greedy"], history["sampled"])
    assert history["best"].tolist() == np.maximum.accumulate(better).tolist()
    first = training.FIRST_VALIDATION_SEED
    seeds = range(first, first + learnt.settings["validation_cases"])
    assert evolver.evaluate(learnt.best, learnt.task, seeds).mean == learnt.score == better.max()


def test_a_worse_last_round_is_final_and_not_best(tmp_path, monkeypatch):
    first_round = tiny(steps=128).final.weights
    scores = iter([2.0, 5.0, 4.0, 3.0, 1.5, 1.0])  # Two rounds, then the test of the better way.
    monkeypatch.setattr(training.Training, "_play", lambda *_: np.full(100, next(scores)))
    run = tiny(steps=256, out=tmp_path)
    assert (run.score, run.greedy, run.unseen) == (5.0, False, 1.5)
    best, final = evolver.load(tmp_path), evolver.load(tmp_path, final=True)
    assert (best.greedy, final.greedy) == (False, True)
    assert evolver.load(tmp_path / "final.npz").greedy
    layer = "network.action_net.weight"
    assert best.weights[layer].tolist() == first_round[layer].tolist()
    assert final.weights[layer].tolist() != first_round[layer].tolist()


def test_eval_gives_the_runs_own_unseen_scores(learnt):
    for option, mean, episodes in [
        ("--greedy", learnt.unseen_greedy, 1),
        ("--sampled", learnt.unseen_sampled, 100),
    ]:
        result = json.loads(evolver_command("eval", learnt.folder, option, "--json"))
        assert (result["mean"], len(result["returns"])) == (mean, episodes)
    assert json.loads(evolver_command("eval", learnt.folder, "--json"))["mean"] == learnt.unseen


def test_a_plain_loop_scores_as_evaluate_does(learnt):
    policy = pickle.loads(pickle.dumps(evolver.load_run(learnt.folder).best))
    env, policy.greedy = policy.task.make(), True
    observation, _ = env.reset(seed=0)
    total = 0
    for _ in range(60):
        observation, reward, *_ = env.step(policy.act(observation))
        total += reward
    assert total == learnt.unseen_greedy


def test_a_policy_moves_to_another_trail_and_not_to_another_game(learnt):
    assert evolver.evaluate(learnt.best, "JohnMuir-v0", range(3)).mean > 9
    with pytest.raises(EvolverError, match="do not fit GarbageCollection"):
        evolver.load(learnt.folder, GARBAGE)
    with pytest.raises(EvolverError, match=r"policy\.task\.make"):
        learnt.best.act(0)


def test_the_folder_holds_no_pickle_and_reads_without_torch(learnt):
    names = {path.name for path in learnt.folder.iterdir()} - {".lock"}
    tables = {"history.csv", "returns.csv"}
    assert names == {"run.json", *tables, "best.npz", "final.npz", "checkpoint.npz"}
    script = (
        "import sys; sys.modules['torch'] = None\n"
        "import evolver.cli; print(evolver.load_run(sys.argv[2]).score); evolver.cli.main()"
    )
    words = [sys.executable, "-c", script, "eval", learnt.folder]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    assert (float(done.stdout), done.returncode) == (learnt.score, 1)
    assert done.stderr == 'error: PPO needs the rl extra; in your clone: pip install ".[rl]"\n'


def test_ppo_learns_anyones_spaces_and_keeps_three_sets_of_seeds_apart():
    seeds = []
    settings = {"steps": 4096, "n_epochs": 4, "learning_rate": 0.03, "gamma": 0.0, "goal": 16.0}
    run = tiny(lambda: Echo(seeds), **settings)
    assert (run.stopped, run.solved, run.unseen_greedy) == ("goal", True, 16)
    validation = set(range(training.FIRST_VALIDATION_SEED, training.FIRST_VALIDATION_SEED + 4))
    unseen = set(range(FIRST_UNSEEN_SEED, FIRST_UNSEEN_SEED + 4))
    assert set(seeds[-8:]) == unseen
    trained = set(seeds[:-8]) - validation - {None, *range(48)}  # those are for probing
    assert len(trained) == 4 * run.generations
    assert max(trained) < min(validation) <= max(validation) < min(unseen)


@pytest.mark.parametrize(
    ("env", "method", "stop"),
    [
        (GARBAGE, "ppo", signal.SIGINT),
        (ANT, "recurrent-ppo", signal.SIGTERM),
        ("Pendulum-v1", "ppo", signal.SIGINT),
    ],
)
def test_a_stopped_run_resumes_to_the_same_result(env, method, stop, tmp_path, monkeypatch):
    def stop_within_the_second_round(news):
        if news.done > 0.6:
            signal.raise_signal(stop)

    monkeypatch.setattr("evolver.runs.trainer.PROGRESS_SECONDS", 0)
    same = {"method": method, "anneal": True}
    with pytest.raises(evolver.Interrupted) as stopped:
        tiny(env, out=tmp_path, progress=stop_within_the_second_round, **same)
    assert [(run.steps, run.stopped) for run in stopped.value.runs] == [(128, None)]
    assert evolver.load_run(tmp_path).steps == 128
    evolver.resume(tmp_path)
    assert outcome(evolver.load_run(tmp_path)) == outcome(tiny(env, **same))


def test_the_commands_start_and_extend_a_run(tmp_path):
    options = [*TINY_OPTIONS, "--env-arg", "max_episode_steps=16", "--out", tmp_path]
    text = evolver_command("ppo", "CartPole-v1", "--steps", 128, "--seed", 3, *options)
    assert re.search(r"unseen: [\d.]+ greedy, [\d.]+ sampled\n128 steps", text)
    result = json.loads(evolver_command("resume", tmp_path, "--set", "steps=384", "--json"))
    assert (result["steps"], result["seed"], result["sees_more"]) == (384, 3, False)
    unbroken = tiny("CartPole-v1", seed=3)
    assert outcome(evolver.load_run(tmp_path)) == outcome(unbroken)
    assert outcome(tiny("CartPole-v1", seed=4)) != outcome(unbroken)
    with pytest.raises(EvolverError, match="has had 384 steps"):
        evolver.resume(tmp_path, steps=128)
    with pytest.raises(EvolverError, match="cannot change gamma"):
        evolver.resume(tmp_path, gamma=0.5)
    with pytest.raises(EvolverError, match="cannot change its environment"):
        evolver.resume(tmp_path, env_kwargs={"sutton_barto_reward": True})


def test_a_policy_scales_its_inputs_as_training_did():
    task = Task.of("Pendulum-v1", SHORT)
    settings = settings_for(task, "ppo", TINY)
    learner = training.Learner(training.Rollouts(task), "ppo", settings)
    learner.learn(training.Round(128, 0, 0, 1.0), lambda *_: None)
    policy = training.NeuralPolicy(task, "ppo", settings, learner.weights() | {"greedy": True})
    observations = np.random.default_rng(0).normal(0, 30, (9, 3)).astype(np.float32)
    scaled = learner._envs.normalize_obs(observations)
    expected, _ = learner._model.predict(scaled, deterministic=True)
    assert settings.normalize_obs
    np.testing.assert_allclose(policy.predict(observations)[0], expected, atol=1e-6)


def test_training_leaves_the_callers_generators_alone():
    def states():
        legacy = np.random.get_state()[1].tolist()  # noqa: NPY002
        checks = torch.distributions.Distribution._validate_args
        return random.getstate(), legacy, torch.get_rng_state().tolist(), checks

    before = states()
    tiny(steps=1, history=0).best.predict(0, deterministic=False)
    assert states() == before


@pytest.mark.parametrize("file", ["checkpoint.npz", "best.npz"])
@pytest.mark.parametrize("damage", ["cut", "shape", "missing"])
def test_damage_is_named_and_nothing_is_lost(learnt, tmp_path, file, damage):
    folder = shutil.copytree(learnt.folder, tmp_path / "run")
    arrays = read_arrays(folder / file)
    if damage == "cut":
        (folder / file).write_bytes((folder / file).read_bytes()[:999])
    elif damage == "shape":
        write_arrays(folder / file, {k: v[:1] if v.ndim else v for k, v in arrays.items()})
    else:
        write_arrays(folder / file, {k: v for k, v in arrays.items() if "greedy" not in k})
    before = {path: path.read_bytes() for path in folder.glob("[!.]*")}
    with pytest.raises(EvolverError, match=r"damaged|do not fit"):
        (evolver.load if file == "best.npz" else evolver.resume)(folder)
    assert {path: path.read_bytes() for path in folder.glob("[!.]*")} == before


def test_another_runs_checkpoint_is_refused(tmp_path):
    mine, other = (tiny(steps=1, seed=seed, out=tmp_path / str(seed)).folder for seed in (0, 1))
    shutil.copy(other / "checkpoint.npz", mine)
    with pytest.raises(EvolverError, match="another run, of seed 1"):
        evolver.resume(mine)


class Wordy(Echo):
    action_space = spaces.Text(3)


@pytest.mark.parametrize(
    ("env", "given", "message"),
    [
        (ANT, {"method": "dqn"}, "unknown PPO method"),
        (ANT, {"seed": -1}, "a seed must be"),
        (ANT, {"ent_coeff": 0.1}, "did you mean 'ent_coef'"),
        (ANT, {"steps": 0}, "steps cannot be 0"),
        (ANT, {"batch_size": 65}, "must be from batch_size"),
        (ANT, {"obs_type": "x-ray"}, "obs_type must be one of"),
        (ANT, {"history": 2, "env_kwargs": {"history": 3}}, "both a setting and"),
        (ANT, {"obs_type": "full", "n_envs": 4096, "n_steps": 4096}, "GiB"),
        (
            ANT,
            {"n_steps": 2**16, "batch_size": 2**18, "net_arch": [4096] * 8},
            "GiB",
        ),
        (ANT, {"progress": 1}, "progress must be"),
        ("CartPole-v1", {"history": 2}, "history"),
        (Echo, {"history": 2}, "needs an id"),
        (Wordy, {}, "PPO needs Discrete"),
    ],
)
def test_a_bad_request_is_refused_and_makes_nothing(env, given, message, tmp_path, monkeypatch):
    monkeypatch.setattr("evolver.core.memory.machine_bytes", lambda: 8 << 30)
    with pytest.raises(EvolverError, match=message):
        tiny(env, out=tmp_path / "run", **given)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("scale", "message"), [(np.nan, "NaN or infinite"), (1e37, "diverged")])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_unusable_rewards_are_named_and_leave_no_folder(scale, message, tmp_path):
    with pytest.raises(EvolverError, match=message):
        tiny(lambda: Echo(scale=scale), normalize_reward=False, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("env", [ANT, "JohnMuir-v0", "LosAltos-v0", "RandomTrail-v0", GARBAGE])
def test_each_recipe_sees_its_past_and_no_more_of_the_field(env, method):
    task = Task.of(env)
    observed = settings_for(task, method, {}).observed(task)
    assert observed.kwargs["history"] > 0
    assert not observed.metadata["sees_more"]


def test_a_view_is_flagged_however_it_is_asked_for():
    assert tiny(steps=1, obs_type="local").sees_more
    assert tiny(steps=1, env_kwargs=SHORT | {"obs_type": "local"}).sees_more
    assert tiny(lambda: gym.make(ANT, obs_type="local"), steps=1).sees_more
    bare = tiny(steps=1, env_kwargs=SHORT | {"history": 0})
    assert not bare.sees_more
    assert bare.best.task.observation_space == spaces.Discrete(2)


def test_methods_lists_a_tasks_recipe(evolver_cli):
    assert re.search(r"validation_cases +300", evolver_cli("methods", "ppo", "--env", GARBAGE).out)


def test_the_docs_list_every_setting():
    page = (ROOT / "docs" / "baselines.md").read_text()
    assert [name for name in PPOSettings.model_fields if f"`{name}`" not in page] == []


@pytest.mark.filterwarnings("ignore:.*not numbers")
@pytest.mark.parametrize(
    "env",
    [
        strict(DISCRETE[-1], "method"),
        strict(spaces.Tuple([spaces.Box(-1, 2, (2,)), spaces.Discrete(3)]), "info"),
        Errand,
    ],
    ids=["dict", "mixed", "mission"],
)
def test_ppo_takes_nested_actions_masks_and_text(env):
    run = tiny(env, steps=1, env_kwargs={"max_episode_steps": 8})
    made = run.task.make()
    assert made.action_space.contains(run.best.act(made.reset(seed=0)[0]))
