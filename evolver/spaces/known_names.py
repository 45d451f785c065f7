"""Names for the inputs and actions of Gymnasium's own tasks, after its documentation."""

from collections.abc import Mapping
from typing import NamedTuple


class Known(NamedTuple):
    sensors: str
    actions: str
    continuous_actions: str = ""
    """For a task whose arguments can make its actions a `Box`."""


def _with_velocities(angles: str) -> tuple[str, str]:
    names = angles.split()
    return " ".join(f"{n}-angle" for n in names), " ".join(f"{n}-angular-velocity" for n in names)


def _runner(joints: str) -> Known:
    angles, velocities = _with_velocities(f"torso {joints}")
    torques = " ".join(f"{joint}-torque" for joint in joints.split())
    return Known(f"height {angles} x-velocity z-velocity {velocities}", torques)


_LAKE = Known("position", "left down right up")
_CLIFF = Known("position", "up right down left")
_LANDER = Known(
    "x y x-velocity y-velocity angle angular-velocity leg1-contact leg2-contact",
    "nothing left-engine main-engine right-engine",
    "main-engine side-engine",
)
_WALKER = Known(
    "hull-angle hull-angular-velocity x-velocity y-velocity "
    "hip1-angle hip1-speed knee1-angle knee1-speed leg1-contact "
    "hip2-angle hip2-speed knee2-angle knee2-speed leg2-contact "
    + " ".join(f"lidar{n}" for n in range(10)),
    "hip1 knee1 hip2 knee2",
)

# By the id without its version. A list that does not fit a version's space is not used.
KNOWN_NAMES: Mapping[str, Known] = {
    "CartPole": Known("cart-position cart-velocity pole-angle pole-angular-velocity", "left right"),
    "MountainCar": Known("position velocity", "left coast right"),
    "MountainCarContinuous": Known("position velocity", "force"),
    "Pendulum": Known("cos-theta sin-theta angular-velocity", "torque"),
    "Acrobot": Known(
        "cos-theta1 sin-theta1 cos-theta2 sin-theta2 theta1-velocity theta2-velocity",
        "negative-torque no-torque positive-torque",
    ),
    "Blackjack": Known("player-sum dealer-card usable-ace", "stick hit"),
    "FrozenLake": _LAKE,
    "FrozenLake8x8": _LAKE,
    "CliffWalking": _CLIFF,
    "CliffWalkingSlippery": _CLIFF,
    "Taxi": Known("state", "south north east west pickup drop-off"),
    "LunarLander": _LANDER,
    "LunarLanderContinuous": _LANDER,
    "BipedalWalker": _WALKER,
    "BipedalWalkerHardcore": _WALKER,
    "InvertedPendulum": Known(
        "cart-position pole-angle cart-velocity pole-angular-velocity", "force"
    ),
    "InvertedDoublePendulum": Known(
        "cart-position sin-angle1 sin-angle2 cos-angle1 cos-angle2 cart-velocity "
        "angular-velocity1 angular-velocity2 constraint-force",
        "force",
    ),
    "Reacher": Known(
        "cos-angle1 cos-angle2 sin-angle1 sin-angle2 target-x target-y "
        "angular-velocity1 angular-velocity2 offset-x offset-y",
        "torque1 torque2",
    ),
    "Swimmer": Known(
        "{} x-velocity y-velocity {}".format(*_with_velocities("tip rotor1 rotor2")),
        "rotor1-torque rotor2-torque",
    ),
    "Hopper": _runner("thigh leg foot"),
    "Walker2d": _runner("right-thigh right-leg right-foot left-thigh left-leg left-foot"),
    "HalfCheetah": _runner("back-thigh back-shin back-foot front-thigh front-shin front-foot"),
}
