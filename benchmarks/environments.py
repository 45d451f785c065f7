"""Time the environments beside their peers, on one core: `python -m benchmarks environments`.

Every figure, a peer's too, is the best of several rounds: a virtual machine's neighbours can halve
one. Actions are random, resets are included, and time is processor time. The frames need
Minigrid, from the `bench` extra. `python -m benchmarks.environments karel` prints only Karel's
table.
"""

import itertools
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from importlib.util import find_spec
from typing import Any

import gymnasium as gym

from gym_gridagents import TASKS

ROUNDS = 10
ROUND_SECONDS = 0.05
LANES = (1, 16, 8192)
FULL_LANES = (1, 16, 256)
MODES: dict[str, dict[str, Any]] = {
    "sensors": {},
    "sensors, history=4": {"history": 4},
    "local": {"obs_type": "local"},
    "full": {"obs_type": "full"},
}
KAREL = [env_id for env_id in TASKS if env_id.startswith("Karel")]
#: Karel's tasks share their code, so one stands for all in the tables of observations and frames.
GAMES = [env_id for env_id in TASKS if env_id not in KAREL or env_id == "KarelDoorKey-v0"]
MINIGRID = "minigrid:MiniGrid-DoorKey-8x8-v0"


def calls_a_second(run: Callable[[], None], calls: int) -> float:
    """The rate of `run`, which makes `calls` calls. A first round compiles and is not counted."""
    run()
    rates = []
    for _ in range(ROUNDS):
        start, runs = time.process_time(), 0
        while (elapsed := time.process_time() - start) < ROUND_SECONDS:
            run()
            runs += 1
        rates.append(runs * calls / elapsed)
    return max(rates)


def random_actions(space: gym.Space[Any], count: int) -> Iterator[Any]:
    space.seed(0)
    return itertools.cycle([space.sample() for _ in range(count)])


def single_rate(env_id: str, **keywords: Any) -> float:
    """Steps a second through `gym.make`, each with a frame if there is a render mode."""
    with gym.make(env_id, **keywords) as env:
        env.reset(seed=0)
        actions, renders = random_actions(env.action_space, 997), "render_mode" in keywords
        steps = 100 if renders else 1000

        def run() -> None:
            for action in itertools.islice(actions, steps):
                _, _, terminated, truncated, _ = env.step(action)
                if renders:
                    env.render()
                if terminated or truncated:
                    env.reset()

        return calls_a_second(run, steps)


def vector_rate(env_id: str, lanes: int, seeds: int | None = None, **keywords: Any) -> float:
    """Steps a second over all lanes, in whole episodes so that autoresets get their share.

    With `seeds`, the lanes repeat that many seeds, and are reset for each run, as in a search.
    """
    envs = gym.make_vec(env_id, lanes, "vector_entry_point", **keywords)
    envs.reset(seed=0)
    actions = random_actions(envs.action_space, 61)
    steps = (gym.spec(env_id).max_episode_steps or 0) + 1

    def run() -> None:
        if seeds:
            envs.reset(seed=[lane % seeds for lane in range(lanes)])
        for action in itertools.islice(actions, steps):
            envs.step(action)

    return calls_a_second(run, steps) * lanes


def print_table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n### {title}\n")
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(row)} |", flush=True)


def beside(rate: float, peer: float, unit: float) -> str:
    figure = f"{rate / unit:,.0f}" if rate >= 100 * unit else f"{rate / unit:.3g}"
    return f"{figure} ({rate / peer:.1f}×)"


def single_rows() -> Iterator[list[str]]:
    peer = single_rate("FrozenLake-v1")
    yield ["FrozenLake-v1", beside(peer, peer, 1e3), *[""] * (len(MODES) - 1)]
    for env_id in GAMES:
        yield [env_id, *(beside(single_rate(env_id, **mode), peer, 1e3) for mode in MODES.values())]


def vector_rows() -> Iterator[list[str]]:
    peers = {lanes: vector_rate("CartPole-v1", lanes) for lanes in {*LANES, *FULL_LANES}}
    for name, sizes in (("", LANES), ("peer of full", FULL_LANES)):
        yield ["CartPole-v1", name, *(beside(peers[n], peers[n], 1e6) for n in sizes)]
    for env_id, (name, mode) in itertools.product(GAMES, MODES.items()):
        sizes = FULL_LANES if name == "full" else LANES
        cells = [beside(vector_rate(env_id, n, **mode), peers[n], 1e6) for n in sizes]
        yield [env_id, name, *cells]


def karel_rows() -> Iterator[list[str]]:
    peers = {lanes: vector_rate("CartPole-v1", lanes) for lanes in (64, 3072, 8192)}
    yield ["CartPole-v1", *(beside(peer, peer, 1e6) for peer in peers.values())]
    for env_id in KAREL:
        rates = [vector_rate(env_id, 64, seeds=8), vector_rate(env_id, 3072, seeds=8)]
        rates.append(vector_rate(env_id, 8192))
        yield [env_id, *map(beside, rates, peers.values(), itertools.repeat(1e6))]


def print_karel() -> None:
    header = ["id", "64 lanes, 8 seeds", "3,072 lanes, 8 seeds", "8,192 lanes"]
    print_table("Karel: million steps a second", header, karel_rows())


def frame_rows(sizes: tuple[int, ...]) -> Iterator[list[str]]:
    # Without the highlight of the agent's view, Minigrid draws faster than by default.
    frames: dict[str, Any] = {"render_mode": "rgb_array"}
    peers = [single_rate(MINIGRID, tile_size=n // 8, highlight=False, **frames) for n in sizes]
    yield [MINIGRID.partition(":")[2], *(beside(peer, peer, 1) for peer in peers)]
    for env_id in GAMES:
        rates = [single_rate(env_id, render_size=size, **frames) for size in sizes]
        yield [env_id, *map(beside, rates, peers, itertools.repeat(1))]


def main() -> None:
    """Print the tables as Markdown."""
    print_table("`gym.make`: thousand steps a second", ["id", *MODES], single_rows())
    header = ["id", "observation", "1 lane", "16 lanes", "8,192 lanes (full: 256)"]
    print_table("`gym.make_vec`: million steps a second", header, vector_rows())
    soccer = [
        [str(opponent), f"{vector_rate('GridSoccer-v0', 4096, opponent=opponent) / 1e6:.3g}"]
        for opponent in ("competent", None)
    ]
    print_table("Soccer: million match steps a second", ["opponent", "4,096 lanes"], soccer)
    print_karel()
    if find_spec("minigrid") is None:
        print("\nThe frames were not timed: their peer needs the `bench` extra.")
        return
    header = ["id", "256 pixels wide", "512 pixels wide"]
    print_table("`rgb_array`: steps with a frame, a second", header, frame_rows((256, 512)))


if __name__ == "__main__":
    if sys.argv[1:] not in ([], ["karel"]):
        sys.exit("usage: python -m benchmarks.environments [karel]")
    (print_karel if sys.argv[1:] else main)()
