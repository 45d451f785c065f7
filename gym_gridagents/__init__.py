"""Grid tasks for Gymnasium. Importing this package registers them, and loads little else."""

from typing import Any

import gymnasium

#: For each id: the class with its rules, its step limit, and its best return if it has one.
TASKS = {
    "SantaFe-v0": ("gym_gridagents.ant.game:SantaFe", 400, 89),
    "JohnMuir-v0": ("gym_gridagents.ant.game:JohnMuir", 200, 89),
    "LosAltos-v0": ("gym_gridagents.ant.game:LosAltos", 3000, 157),
    "RandomTrail-v0": ("gym_gridagents.ant.game:RandomTrail", 400, 89),
    "GarbageCollection-v0": ("gym_gridagents.garbage.game:GarbageCollection", 250, 10),
    "GridSoccer-v0": ("gym_gridagents.soccer.game:GridSoccer", 200, None),
    "KarelStairClimber-v0": ("gym_gridagents.karel.game:StairClimber", 100, 1),
    "KarelMaze-v0": ("gym_gridagents.karel.game:Maze", 200, 1),
    "KarelFourCorners-v0": ("gym_gridagents.karel.game:FourCorners", 200, 1),
    "KarelTopOff-v0": ("gym_gridagents.karel.game:TopOff", 100, 1),
    "KarelHarvester-v0": ("gym_gridagents.karel.game:Harvester", 300, 1),
    "KarelCleanHouse-v0": ("gym_gridagents.karel.game:CleanHouse", 1000, 1),
    "KarelDoorKey-v0": ("gym_gridagents.karel.game:DoorKey", 300, 1),
    "KarelOneStroke-v0": ("gym_gridagents.karel.game:OneStroke", 200, 1),
    "KarelSeeder-v0": ("gym_gridagents.karel.game:Seeder", 300, 1),
    "KarelSnake-v0": ("gym_gridagents.karel.game:Snake", 1200, 1),
}

VECTOR_ENTRY_POINT = "gym_gridagents.vector:GridVectorEnv"


def register(id: str, game: Any, step_limit: int, best_return: float | None = None) -> None:
    """Make a `Game` class available to `gym.make` and, in native form, to `gym.make_vec`.

    Gymnasium warns if the id is already registered, and replaces the earlier one.

    Args:
        id: The new id, such as `"Ring-v0"`.
        game: A subclass of `Game`. Its constructor's keywords become those of `gym.make`.
        step_limit: The steps after which an episode is truncated, unless the user sets a limit.
        best_return: The return of a perfect episode, if there is one. It becomes the spec's
            `reward_threshold`.

    Raises:
        gymnasium.error.Error: If `id` is not of the form that Gymnasium accepts.

    Example:
        >>> from gym_gridagents.karel.game import Maze
        >>> register("HurriedMaze-v0", Maze, step_limit=30, best_return=1)
        >>> gymnasium.make("HurriedMaze-v0", size=10).spec.max_episode_steps
        30
    """
    gymnasium.register(
        id,
        entry_point="gym_gridagents.env:GridEnv",
        vector_entry_point=VECTOR_ENTRY_POINT,
        max_episode_steps=step_limit,
        reward_threshold=best_return,
        kwargs={"game": game},
    )


for _id, (_, _step_limit, _best_return) in TASKS.items():
    register(_id, _id, _step_limit, _best_return)
