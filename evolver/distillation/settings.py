"""Every setting of a distillation."""

from typing import Annotated

from pydantic import Field

from evolver.baselines.ppo.settings import Learning
from evolver.search.settings import Settings

KIND, METHOD = "distilled", "distill"


class DistillSettings(Settings):
    steps: Annotated[int, Field(ge=1, le=10**12)] | None = None
    """Stop at this many steps of the environment, the teacher's training included."""
    match_teacher: bool = True
    """Go on past the goal until the teacher's score is reached too. Naming a goal turns it off."""
    teacher: str | None = None
    """The POLICY to learn from. With none, PPO is trained first."""
    ppo: Learning | None = None
    """How that PPO is trained. It takes at most half of any budget that is named."""
