"""Grid tasks for Gymnasium. Importing this package registers them, and loads little else."""

from gymnasium.envs.registration import register

#: id -> (the class with its rules, step limit, pellets or pieces if it has any)
TASKS = {
    "SantaFe-v0": ("gym_gridagents.ant.game:SantaFe", 400, 89),
    "JohnMuir-v0": ("gym_gridagents.ant.game:JohnMuir", 200, 89),
    "LosAltos-v0": ("gym_gridagents.ant.game:LosAltos", 3000, 157),
    "RandomTrail-v0": ("gym_gridagents.ant.game:RandomTrail", 400, 89),
    "GarbageCollection-v0": ("gym_gridagents.garbage.game:GarbageCollection", 250, 10),
    "GridSoccer-v0": ("gym_gridagents.soccer.game:GridSoccer", 200, None),
}

for _id, (_, _step_limit, _threshold) in TASKS.items():
    register(
        _id,
        entry_point="gym_gridagents.env:GridEnv",
        vector_entry_point="gym_gridagents.vector:GridVectorEnv",
        max_episode_steps=_step_limit,
        reward_threshold=_threshold,
        kwargs={"game": _id},
    )
