"""Grid tasks for Gymnasium. Importing this package registers them, and loads little else."""

from typing import Any

import gymnasium

#: id -> (the class with its rules, step limit, pellets or pieces if it has any)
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
    """Make a `Game` class available to `gym.make` and, in native form, to `gym.make_vec`."""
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
