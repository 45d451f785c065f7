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
