"""Writes the folders beside this file: `python -m tests.evolver.studies.stored.regenerate`.

They stand for users' folders. Once a format is released, add folders for the next; keep these.
"""

import shutil
from pathlib import Path

import evolver
from tests.evolver.studies.rigs import Inline

FOLDER = Path(__file__).parent
ANT, SHORT = "SantaFe-v0", {"max_episode_steps": 16}
PPO = {"steps": 128, "n_envs": 4, "n_steps": 16, "batch_size": 32, "net_arch": [4], "history": 1}
DESIGN = {
    "seeds": 2,
    "environments": [{"id": ANT, "label": "the ant", "args": SHORT}],
    "methods": ["gp", "scripted", {"method": "ppo", "settings": PPO, "seeds": 1}],
    "settings": {"population": 8, "generations": 3},
    "claims": [{"environment": "the ant", "better": "gp", "worse": "ppo"}],
}

if __name__ == "__main__":
    for name in ("study", "ppo"):
        shutil.rmtree(FOLDER / name, ignore_errors=True)
    evolver.study(DESIGN, FOLDER / "study", executor=Inline())
    evolver.train_ppo(ANT, env_kwargs=SHORT, out=FOLDER / "ppo", **PPO)
    for lock in FOLDER.rglob(".lock"):
        lock.unlink()
