"""Opening a Stable-Baselines3 .zip. It holds pickles, so the user must have named it."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from evolver.baselines.models.statistics import find_statistics, named_statistics
from evolver.baselines.ppo.result import require_rl
from evolver.core.errors import EvolverError, one_line
from evolver.core.files import read_bytes
from evolver.problems.own_policies import ModelPolicy, check_spaces, read_model
from evolver.problems.task import Task

SUFFIX = ".zip"


class ModelFiles(NamedTuple):
    """What `MODEL.zip`, `MODEL.zip+STATISTICS` or `MODEL.zip+none` names."""

    model: Path
    statistics: str | None

    @classmethod
    def named_by(cls, path: Path) -> "ModelFiles | None":
        """Only the name counts, so that a model cannot pass for a program file."""
        model, plus, statistics = str(path).partition(f"{SUFFIX}+")
        if plus and not path.exists():
            return cls(Path(model + SUFFIX), statistics or None)
        return cls(path, None) if path.suffix.lower() == SUFFIX and not path.is_dir() else None


def open_model(files: ModelFiles, task: Task) -> ModelPolicy:
    """Raises EvolverError if the model does not fit, or its statistics are in doubt."""
    content = read_bytes(files.model)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            data = json.loads(archive.read("data"))
        network = json.dumps({"class": data["policy_class"]})
    except Exception:  # zipfile raises many kinds, depending on the damage
        raise EvolverError(f"{files.model} is damaged, or no Stable-Baselines3 model") from None
    require_rl("a Stable-Baselines3 model")
    try:
        model = read_model(_algorithm(network, data), content)
    except Exception as error:  # a pickle may raise anything
        hint = "; put that module on PYTHONPATH" if isinstance(error, ImportError) else ""
        raise EvolverError(f"cannot load {files.model}: {one_line(error):.300}{hint}") from error
    check_spaces(model, task)
    if files.statistics is None:
        return ModelPolicy(task, model, *find_statistics(files.model, model, task))
    return ModelPolicy(task, model, *named_statistics(files.statistics, model))


def _algorithm(network: str, data: dict[str, Any]) -> Any:
    """The file does not name its algorithm, but the class of its network nearly does."""
    import sb3_contrib as contrib
    import stable_baselines3 as sb3
    from stable_baselines3.common.save_util import json_to_data

    actor_critic = (
        contrib.TRPO if "cg_damping" in data else sb3.PPO if "n_epochs" in data else sb3.A2C
    )
    algorithms: list[Any] = [contrib.RecurrentPPO, contrib.MaskablePPO, actor_critic, sb3.DQN]
    algorithms += [sb3.SAC, sb3.TD3, contrib.QRDQN, contrib.TQC, contrib.CrossQ, contrib.ARS]
    kind = json_to_data(network)["class"]
    for algorithm in algorithms:
        if issubclass(kind, tuple(algorithm.policy_aliases.values())):
            return algorithm
    raise EvolverError(
        f"no algorithm of Stable-Baselines3 or sb3-contrib has a {kind.__name__}; load it "
        "yourself, and pass the model in Python"
    )
