"""Users' models, functions and objects score as in a plain loop, or there is an error."""

import copy
import json
import os
import pickle
import shutil
from pathlib import Path
from types import ModuleType

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import evolver
from evolver import EvolverError
from evolver.problems.task import Task
from tests.evolver.studies.rigs import Inline

pytestmark = pytest.mark.filterwarnings("ignore:Drift states no step limit")

SEEDS = range(3)
ON_POLICY = {"n_steps": 8, "batch_size": 8, "n_epochs": 1}
OFF_POLICY = {"buffer_size": 50, "learning_starts": 50}
OPTIONS = {A2C: {}, DQN: OFF_POLICY, SAC: OFF_POLICY, TD3: OFF_POLICY}


class Drift(gym.Env):
    """Its observations are far from standard, and its return tells any two policies apart."""

    observation_space = spaces.Box(-np.inf, np.inf, (3,))

    def __init__(self, continuous=False):
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.normal([40, -25, 9], 1).astype(np.float32)
        return self.place, {}

    def step(self, action):
        self.place = self.place + self.np_random.normal(0, 1, 3).astype(np.float32)
        return self.place, float(np.sum(action) * self.np_random.random()), False, False, {}

    def action_masks(self):
        return np.arange(4) != int(self.place[0] * 10) % 4


def drift(continuous=False):
    return gym.wrappers.TimeLimit(Drift(continuous), 10)


def keyed():
    space = spaces.Dict(place=Drift.observation_space, flag=spaces.Discrete(2))
    return gym.wrappers.TransformObservation(drift(), lambda o: {"place": o, "flag": 1}, space)


def trained(algorithm=PPO, make=drift, normalize=None, seed=0, callback=None):
    env = DummyVecEnv([make])
    env = env if normalize is None else VecNormalize(env, **normalize)
    network = {"net_arch": [8]} | ({"lstm_hidden_size": 4} if algorithm is RecurrentPPO else {})
    kind = "MlpLstm" if algorithm is RecurrentPPO else "MultiInput" if make is keyed else "Mlp"
    options = OPTIONS.get(algorithm, ON_POLICY)
    model = algorithm(f"{kind}Policy", env, policy_kwargs=network, seed=seed, **options)
    return model.learn(16, callback=callback), env


def plain_loop(model, make=drift, normalize=lambda seen: seen):
    env, returns = make(), []
    for seed in SEEDS:
        (seen, _), state, total, done = env.reset(seed=seed), None, 0.0, False
        while not done:
            is_masked = isinstance(model, MaskablePPO)
            masks = {"action_masks": env.unwrapped.action_masks()} if is_masked else {}
            action, state = model.predict(normalize(seen), state, deterministic=True, **masks)
            seen, reward, _, done, _ = env.step(action)
            total += reward
        returns.append(total)
    return pytest.approx(returns, rel=1e-5)


def scores(policy, make=drift):
    policy = evolver.load(policy, make) if isinstance(policy, str) else policy
    return evolver.evaluate(policy, make, SEEDS).returns.tolist()


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("algorithm", [PPO, A2C, DQN, SAC, TD3, RecurrentPPO, MaskablePPO])
def test_a_model_scores_as_in_a_plain_loop(algorithm):
    def make():
        return drift(continuous=algorithm in (SAC, TD3))

    plain, _ = trained(algorithm, make)
    plain.save("plain")
    model, env = trained(algorithm, make, {})
    model.save("normalized")
    with pytest.raises(EvolverError, match=r"normalized\.zip\+FILE\.pkl"):
        evolver.load("normalized.zip", make)
    env.save("anything")
    wanted = plain_loop(model, make, env.normalize_obs)
    assert scores("normalized.zip+none", make) == plain_loop(model, make) != wanted.expected
    assert scores("normalized.zip", make) == scores(model, make) == wanted
    assert scores("plain.zip", make) == scores(plain, make) == plain_loop(plain, make)
    assert type(evolver.load("plain.zip", make).model) is algorithm


def standard_noise():
    space, rng = spaces.Box(-np.inf, np.inf, (3,), np.float64), np.random.default_rng(0)
    return gym.wrappers.TransformObservation(drift(), lambda _: rng.normal(size=3), space)


@pytest.mark.parametrize(
    ("algorithm", "name"), [(DQN, "Acrobot-v1"), (TD3, "Pendulum-v1"), (DQN, standard_noise)]
)
def test_missing_statistics_show_even_where_they_change_little(algorithm, name):
    for normalize in (None, {}):
        model, _ = trained(algorithm, Task.of(name).make, normalize)
        model.learning_starts = 1000
        model.learn(300).save("plain" if normalize is None else "normalized")
    assert not evolver.load("plain.zip", name).statistics_file
    with pytest.raises(EvolverError, match="VecNormalize"):
        evolver.load("normalized.zip", name)


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_only_the_chosen_keys_are_normalized_and_clipped(protocol):
    model, env = trained(PPO, keyed, {"norm_obs_keys": ["place"], "clip_obs": 0.5})
    model.save("model")
    Path("other.pkl").write_bytes(pickle.dumps(env, protocol))
    assert scores("model.zip", keyed) == plain_loop(model, keyed, env.normalize_obs)


def test_statistics_of_rewards_alone_change_nothing():
    model, env = trained(normalize={"norm_obs": False})
    model.save("model")
    env.save("vec_normalize.pkl")
    assert scores("model.zip") == plain_loop(model)


def test_each_checkpoint_finds_its_own_statistics():
    trained(normalize={}, callback=CheckpointCallback(4, "logs", save_vecnormalize=True))
    for steps in (4, 8, 16):
        policy = evolver.load(f"logs/rl_model_{steps}_steps.zip", drift)
        assert policy.statistics_file == f"logs/rl_model_vecnormalize_{steps}_steps.pkl"


def test_the_zoo_keeps_statistics_in_a_subfolder():
    model, env = trained(normalize={})
    Path("ppo/Drift_1/Drift").mkdir(parents=True)
    model.save("ppo/Drift_1/best_model")
    model.learn(16).save("ppo/Drift_1/Drift")
    Path("ppo/Drift_1/Drift/config.yml").write_text("normalize: true")
    env.save("ppo/Drift_1/Drift/vecnormalize.pkl")
    for file in ("ppo/Drift_1/best_model.zip", "ppo/Drift_1/Drift.zip"):
        assert scores(file) == plain_loop(PPO.load(file), drift, env.normalize_obs)


def test_another_models_statistics_are_never_taken():
    for seed in (1, 2):
        model, env = trained(normalize={}, seed=seed)
        model.save(f"seed{seed}")
        env.save("vec_normalize.pkl")
    assert scores("seed2.zip") == plain_loop(model, drift, env.normalize_obs)
    with pytest.raises(EvolverError, match=r"seed1\.zip\+vec_normalize\.pkl"):
        evolver.load("seed1.zip", drift)
    first = PPO.load("seed1")
    assert scores("seed1.zip+vec_normalize.pkl") == plain_loop(first, drift, env.normalize_obs)
    with pytest.raises(EvolverError, match="VecNormalize"):
        scores(first)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_no_pickle_runs_that_the_user_did_not_name():
    model, env = trained(normalize={})
    model.save("model")
    env.extra = Trap()
    env.save("vecnormalize.pkl")
    assert scores("model.zip") == plain_loop(model, drift, env.normalize_obs)
    model.extra = Trap()
    model.save("trap")
    evolver.evolve("SantaFe-v0", "gp", generations=1, population=10, out="run")
    for name in ("program.lisp", "run/best.lisp"):
        shutil.copy("trap.zip", name)
    for name in ("program.lisp", "run/best.lisp", "run"):
        with pytest.raises(EvolverError, match="zip archive"):
            evolver.load(name, "SantaFe-v0")
    assert not Path("sprung").exists()
    evolver.load("trap.zip", drift)
    assert Path("sprung").exists()


def test_a_study_scores_the_policies_that_its_file_names_as_they_are_now():
    def unseen(label):
        (folder,) = Path("study/drift").glob(f"{label}*/seed-0")
        return evolver.load_run(folder).unseen

    def second(seen):
        return 1

    design = {"seeds": 2, "environments": [drift], "methods": ["models/a.zip", second]}
    design["methods"] += [
        {"method": "unused.zip", "on": {"drift": {"method": "models/a.zip+none"}}}
    ]
    Path("models").mkdir()
    for seed in (1, 2):
        model, env = trained(normalize={}, seed=seed)
        model.save("models/a")
        env.save("models/stats.pkl")
        assert evolver.study(design, "study", executor=Inline()).finished == 3
        bare = evolver.load("models/a.zip+none", drift)
        for label, policy in (("a-zip", model), ("second", second), ("unused", bare)):
            assert unseen(label) == evolver.evaluate(policy, drift).mean
    assert not any("models" in file.read_text() for file in Path("study").rglob("*.json"))


def test_a_stored_study_cannot_have_a_model_loaded():
    model, _ = trained()
    model.extra = Trap()
    model.save("trap")
    design = {"seeds": 1, "environments": ["SantaFe-v0"], "methods": ["default"]}
    design["settings"] = {"generations": 1}
    evolver.study(design, "study", executor=Inline())
    for file in map(Path("study/SantaFe-v0/default").joinpath, ("plan.json", "seed-0/run.json")):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"method": "trap.zip"}))
    for call in (
        lambda: evolver.study(design, "study", executor=Inline()),
        lambda: evolver.resume("study/SantaFe-v0/default/seed-0"),
    ):
        with pytest.raises(EvolverError, match="unknown method"):
            call()
    assert not Path("sprung").exists()


def test_what_does_not_fit_is_named():
    model, env = trained(normalize={})
    model.save("model")
    trained(MaskablePPO)[0].save("masked")
    Path("cut.pkl").write_bytes(pickle.dumps(env)[:-40])

    def unmasked():
        env = drift()
        env.unwrapped.action_masks = None
        return env

    for name, make, message in (
        ("model", drift, "did you mean model.zip"),
        ("model.zip", "CartPole-v1", r"its observations are Box\(3,\), not Box\(4,\)"),
        ("model.zip", lambda: drift(continuous=True), "its actions are"),
        ("model.zip", drift, "cut.pkl is damaged"),
        ("model.zip+model.zip", drift, "not written by VecNormalize.save"),
        ("model.zip+lost.pkl", drift, "cannot read lost.pkl"),
        ("masked.zip", unmasked, "gives none"),
    ):
        with pytest.raises(EvolverError, match=message):
            evolver.load(name, make)


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_sampling_repeats_and_leaves_the_global_generators_alone(algorithm):
    model, _ = trained(algorithm)
    model.exploration_rate = 0.5
    model.save("model")
    before = torch.get_rng_state(), np.random.get_state()[1].copy()  # noqa: NPY002
    policy = evolver.load("model.zip", drift)
    first, again = (
        evolver.evaluate(each, drift, SEEDS, deterministic=False).returns.tolist()
        for each in (policy, copy.deepcopy(policy))
    )
    assert first == again != scores(policy)
    assert torch.equal(before[0], torch.get_rng_state())
    assert np.array_equal(before[1], np.random.get_state()[1])  # noqa: NPY002


def test_the_commands_take_a_model(evolver_cli):
    model, env = trained(make=lambda: gym.make("CartPole-v1"), normalize={})
    model.save("model")
    env.save("stats.pkl")
    status, out, _ = evolver_cli("eval", "model.zip", "--env", "CartPole-v1", "--episodes", 2)
    assert status == 0
    assert "greedy, with the statistics in stats.pkl" in out
    short = "--env", "CartPole-v1", "--env-arg", "max_episode_steps=3"
    assert evolver_cli("watch", "model.zip", *short, "--save", "a.gif").status == 0


def test_an_object_that_acts_keeps_its_memory_for_one_episode():
    koza = evolver.load("scripted", "RandomTrail-v0")
    module = ModuleType("ant")
    exec(evolver.export(koza), vars(module))
    assert scores(module, "RandomTrail-v0") == scores(koza, "RandomTrail-v0")


def test_a_function_gets_one_observation_and_the_mask_if_it_asks():
    def balance(seen):
        return seen[2] + seen[3] > 0

    env, lengths = gym.make("CartPole-v1"), []
    for seed in SEEDS:
        seen, done = env.reset(seed=seed)[0], False
        lengths.append(0)
        while not done:
            seen, _, *ends, _ = env.step(int(balance(seen)))
            lengths[-1], done = lengths[-1] + 1, any(ends)
    assert scores(balance, "CartPole-v1") == lengths
    masks = []
    scores(lambda seen, action_mask: masks.append((seen, action_mask)) or 0)
    assert len(masks) == 30
    assert all(mask.argmin() == int(seen[0] * 10) % 4 for seen, mask in masks)


def test_a_decorated_function_is_not_taken_to_ask_for_a_mask():
    def lean(observation):
        return int(observation[2] > 0)

    def decorated(*arguments, **keywords):
        return lean(*arguments, **keywords)

    plain, wrapped = (evolver.evaluate(each, "CartPole-v1", SEEDS) for each in (lean, decorated))
    assert wrapped.returns.tolist() == plain.returns.tolist()


def test_a_function_plays_a_match():
    team = evolver.load("scripted", "GridSoccer-v0")
    short = {"max_episode_steps": 40}
    ours, theirs = (
        evolver.play_matches(side, team, "GridSoccer-v0", SEEDS, short).returns.tolist()
        for side in (team, lambda seen: team.act(seen))
    )
    assert ours == theirs


@pytest.mark.parametrize("action", [None, 0.5, 7, "left", [0, 1], (0, None), np.nan])
def test_a_function_that_returns_no_action_is_refused(action):
    with pytest.raises(EvolverError, match="which is no action"):
        scores(lambda seen: action)
