"""The default method once its search for state machines has begun."""

import gymnasium as gym
import numpy as np
import pytest

import evolver
from evolver.methods import portfolios
from evolver.methods.catalogue import METHODS
from evolver.problems.episodes import Episodes
from evolver.problems.task import Task
from evolver.search.machines import MachineSearch
from tests.evolver.reference import play
from tests.evolver.small_runs import read_arrays, result, write_arrays

SHORT = {"env_kwargs": {"max_episode_steps": 40}, "brood": 24, "validation": 8, "test_cases": 5}


@pytest.fixture(autouse=True)
def _no_head_start(monkeypatch):
    monkeypatch.setattr(portfolios, "_MACHINES_DELAY", (1, 1))


class Echo(gym.Env):
    """Pays for repeating the bit that it showed a step earlier."""

    observation_space = action_space = gym.spaces.Discrete(2)
    metadata = {"max_return": 12}  # noqa: RUF012

    def reset(self, *, seed=None, options=None):
        self.bits = [0, *(int(bit) for bit in f"{(seed * 2654435761 >> 7) % 2**13:013b}")]
        return self.bits[1], {}

    def step(self, action):
        reward = action == self.bits.pop(0)
        return self.bits[1], float(reward), len(self.bits) == 2, False, {}


def echo():
    return gym.wrappers.TimeLimit(Echo(), 12)


@pytest.mark.filterwarnings("ignore:.*no step limit")
def test_a_task_that_needs_memory_gets_its_smallest_machine():
    run = evolver.evolve(
        echo, max_episodes=300_000, env_kwargs={"max_episode_steps": 12}, brood=24, values=False
    )
    assert (run.stopped, run.unseen, len(run.best.program.trees)) == ("goal", 12, 2)
    assert (run.best.program.combine, run.size) == ("state-machine", 10)


def test_john_muir_is_eaten_whole_and_then_the_machine_shrinks():
    search = evolver.make_search("JohnMuir-v0", seed=1001)
    sizes = []
    while not search.solved or search.is_polishing:
        if search.tell(search.problem.score([search.ask()])[0]) and search.solved:
            sizes.append(search.best.size)
    assert play(search.best.act, gym.make("JohnMuir-v0"), 0)[0] == search.score == 89
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[-1] < sizes[0]


def test_of_equal_scores_the_smaller_program_is_the_result():
    # Three moves eat all that can be reached, and the tree `move` is smaller than any machine.
    run = evolver.evolve("SantaFe-v0", generations=30, env_kwargs={"max_episode_steps": 3})
    assert (run.text, run.score) == ("move\n", 3)


def test_one_huge_penalty_does_not_turn_other_losses_into_ties():
    task = Task.of("SantaFe-v0", SHORT["env_kwargs"])
    problem, scores = Episodes(task), []
    search = MachineSearch(problem, METHODS["frontier"].settings_for(task, {}), 0)
    while search.generation < 40:
        (outcome,) = problem.score([search.ask()])
        if search.tell(np.where(outcome.returns < 4, -1e12, outcome.returns)):
            scores.append(search.score)
    assert scores == sorted(scores)
    assert scores[-1] > 10


def test_a_lucky_seed_does_not_solve_a_task_whose_seed_turns_out_to_matter():
    task = Task.of(lambda: gym.wrappers.RecordEpisodeStatistics(gym.make("SantaFe-v0")))
    search = MachineSearch(Episodes(task), METHODS["frontier"].settings_for(task, {}), 0)
    while search.generation < 3:
        search.tell(np.where(search.ask().cases == 0, 89.0, 5.0))
    assert (search.seed_matters, search.solved) == (True, False)


def test_machines_can_be_switched_off():
    assert "second.climbers" in evolver.make_search("SantaFe-v0").state()
    assert "second.climbers" not in evolver.make_search("SantaFe-v0", machines=False).state()


@pytest.mark.parametrize("env_id", ["JohnMuir-v0", "KarelDoorKey-v0"])
def test_a_seed_fixes_the_run_through_batching_the_cache_and_resuming(env_id, tmp_path):
    whole = evolver.evolve(env_id, seed=1, generations=60, **SHORT)
    batch = evolver.evolve_many(env_id, [0, 1], generations=60, cache=False, **SHORT)
    evolver.evolve(env_id, seed=1, generations=1, out=tmp_path, **SHORT)
    for generations in (2, 9, 35, 60):
        resumed = evolver.resume(tmp_path, generations=generations)
    assert result(resumed) == result(whole) == result(batch[1])
    assert read_arrays(tmp_path / "checkpoint.npz")["second.generation"] > 5
    env, scores = gym.make(env_id, max_episode_steps=40), []
    for seed in range(whole.settings["cases"]):
        whole.best.reset()
        scores.append(play(whole.best.act, env, seed)[0])
    assert whole.score == pytest.approx(sum(scores))


def test_a_checkpoint_in_mid_generation_is_that_of_the_last_whole_one():
    search = evolver.make_search("KarelDoorKey-v0", **SHORT)
    stored, checked = search.state(), 0
    while search.generation < 25:
        if search.tell(search.problem.score([search.ask()])[0]):
            stored = {name: array.copy() for name, array in search.state().items()}
        else:
            np.testing.assert_equal(search.state(), stored)
            checked += 1
    assert checked > 25


@pytest.mark.parametrize("name", ["climbers", "levels", "seeds", "nodes", "champion"])
def test_damaged_machines_are_refused(name, tmp_path):
    evolver.evolve("JohnMuir-v0", generations=8, out=tmp_path, **SHORT)
    arrays = read_arrays(tmp_path / "checkpoint.npz")
    arrays[f"second.{name}"] -= 9 if name in ("levels", "seeds") else -1
    write_arrays(tmp_path / "checkpoint.npz", arrays)
    with pytest.raises(evolver.EvolverError, match=r"is damaged|does not fit"):
        evolver.resume(tmp_path, generations=9)
