"""Regenerate the pictures in docs/images: `python docs/make_images.py`."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
from PIL import Image

import evolver
import gym_gridagents  # noqa: F401 (registers the ids)

IMAGES = Path(__file__).with_name("images")
MOVE, RIGHT, LEFT = range(3)

#: A scripted policy yields actions, and calls its argument for the newest observation.
Policy = Callable[[Callable[[], Any]], Iterator[int]]


def follow_trail(sees_food: Callable[[], Any]) -> Iterator[int]:
    """Take food ahead, or else on the right, or else on the left; with none, go straight on."""
    while True:
        for turn in (RIGHT, LEFT, LEFT, RIGHT):
            if sees_food():
                break
            yield turn
        yield MOVE


def collect_garbage(sensors: Callable[[], Any]) -> Iterator[int]:
    """Head for the nearest trash, and for the dump when full or when none is left."""
    while True:
        _, carrying, dump, nearest, _ = sensors()
        direction = dump if carrying == 2 or nearest == 8 else nearest
        yield MOVE if direction in (7, 0, 1) else RIGHT if direction <= 4 else LEFT


def play_team(team: Any, sensors: Callable[[], Any]) -> Iterator[Any]:
    while True:
        yield team.act(sensors())


def episode_frames(
    env_id: str, policy: Policy, seed: int, every: int, **keywords: Any
) -> Iterator[Any]:
    """An episode's frames at every few steps, and its last."""
    with gym.make(env_id, render_mode="rgb_array", **keywords) as env:
        observation, _ = env.reset(seed=seed)
        actions = policy(lambda: observation)
        for step in itertools.count():
            if step % every == 0:
                yield env.render()
            observation, _, terminated, truncated, _ = env.step(next(actions))
            if terminated or truncated:
                break
        yield env.render()


def save_gif(name: str, frames: list[Any], milliseconds: int) -> None:
    """Save with one palette and no dithering, so that each frame stores only what has changed."""
    images = [Image.fromarray(frame) for frame in frames]
    width, height = images[0].size
    sample = Image.new("RGB", (3 * width, height))
    for place, image in enumerate((images[0], images[len(images) // 2], images[-1])):
        sample.paste(image, (place * width, 0))
    palette = sample.quantize(64, Image.Quantize.MAXCOVERAGE, kmeans=4)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    durations = [600] + [milliseconds] * (len(rest) - 1) + [1500]
    path = IMAGES / f"{name}.gif"
    first.save(path, save_all=True, append_images=rest, duration=durations, loop=0, optimize=True)
    print(f"{path.name}: {len(images)} frames, {path.stat().st_size // 1024} KiB")


def task_gifs() -> None:
    """One GIF for each task's page."""
    small = {"render_size": 342}
    large = {"render_size": 400, "max_episode_steps": 620}
    episodes: list[tuple[str, str, Policy, int, int, dict[str, Any]]] = [
        ("santa_fe", "SantaFe-v0", follow_trail, 0, 3, small | {"max_episode_steps": 600}),
        ("john_muir", "JohnMuir-v0", follow_trail, 0, 2, small),
        ("los_altos", "LosAltos-v0", follow_trail, 0, 5, large),
        ("random_trail", "RandomTrail-v0", follow_trail, 0, 3, small),
        ("garbage_collection", "GarbageCollection-v0", collect_garbage, 0, 1, small),
    ]
    for name, env_id, policy, seed, every, keywords in episodes:
        frames = list(episode_frames(env_id, policy, seed, every, **keywords))
        save_gif(name, frames, 140 if every == 1 else 80)


def karel_pictures() -> None:
    """A frame of each Karel task, a few actions into an episode."""
    letters = "mlr-+"  # Move, left, right, pick and put: Karel's actions, in order.
    episodes = [
        ("StairClimber", 1, "lmrmlmrm"),
        ("Maze", 1, "lmm"),
        ("FourCorners", 1, "mmmmmm+lmmmmmmmmm+lmmm"),
        ("TopOff", 4, "m+mm+m"),
        ("Harvester", 1, "-m-m-m-lm-lm-m-m"),
        ("CleanHouse", 1, "mrm-mmm"),
        ("DoorKey", 5, "l"),
        ("OneStroke", 1, "lmmlmmmmmlmmmlmm"),
        ("Seeder", 1, "+m+lm+m+lm+m+m+m"),
        ("Snake", 1, "lmmlmmmlmmm"),
    ]
    for name, seed, actions in episodes:
        width = 440 if name == "CleanHouse" else 288
        with gym.make(f"Karel{name}-v0", render_mode="rgb_array", render_size=width) as env:
            env.reset(seed=seed)
            for letter in actions:
                env.step(letters.index(letter))
            frame: Any = env.render()
        Image.fromarray(frame).save(IMAGES / f"karel_{name.lower()}.png", optimize=True)


def machine_drawing() -> None:
    """The first program on the page about machines."""
    page = IMAGES.with_name("machines.md").read_text("utf-8")
    text = page.partition("```lisp")[2].partition("```")[0]
    evolver.save_program(evolver.parse(text, "SantaFe-v0"), IMAGES / "machine.svg", overwrite=True)


def front_plot() -> None:
    (IMAGES / "front.png").write_bytes(evolver.evolve("SantaFe-v0").front.picture("png"))


def readme_gif() -> None:
    evolver.watch(
        IMAGES.with_name("evolved_ant.lisp"),
        env="SantaFe-v0",
        env_kwargs={"render_size": 376},
        names=["An evolved ant"],
        save=IMAGES / "watch.gif",
        overwrite=True,
    )


def soccer_gifs() -> None:
    """The scripted teams, and an early and the last champion of a default run of self-play."""
    soccer, small = "GridSoccer-v0", {"render_size": 322, "max_episode_steps": 120}
    early = evolver.evolve(soccer, "coevolve", seed=15, generations=2, test_cases=1).best
    matches = [
        ("grid_soccer", evolver.load("scripted", soccer), "chaser"),
        ("soccer_early", early, "competent"),
        ("soccer_late", evolver.load(IMAGES.with_name("evolved_team.lisp"), soccer), "competent"),
    ]
    for name, team, opponent in matches:
        keywords = small | {"opponent": opponent}
        results = evolver.evaluate(team, soccer, range(1_000_000, 1_000_101), keywords)
        typical = int(results.seeds[results.returns.argsort(kind="stable")[50]])
        frames = episode_frames(soccer, partial(play_team, team), typical, 1, **keywords)
        save_gif(name, list(frames), 140)


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    task_gifs()
    karel_pictures()
    machine_drawing()
    front_plot()
    readme_gif()
    soccer_gifs()


if __name__ == "__main__":
    main()
