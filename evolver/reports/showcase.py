"""Each method's best policy on an environment: as text, drawn, and playing."""

from dataclasses import dataclass
from math import inf

from evolver.api.opening import open_policy
from evolver.core.errors import EvolverError
from evolver.languages.controller import Controller
from evolver.reports.results import Environment, Method, Result
from evolver.viewer.drawing import program_svg

_ANIMATED = 2
_FRAMES = 200
_LARGEST_DRAWN = 400


@dataclass
class Exhibit:
    method: Method
    result: Result
    drawing: bytes | None = None
    animation: bytes | None = None
    trouble: str | None = None
    """Why it is not drawn or not animated."""


def exhibits(environment: Environment, animations: bool) -> list[Exhibit]:
    """Best first. The best programs play, and so does the best network that PPO made."""
    shown = [
        Exhibit(method, _pick(method))
        for method in environment.methods
        if method.trained or method.results[0].size
    ]
    shown.sort(key=lambda exhibit: _merit(exhibit.result), reverse=True)
    programs = [each for each in shown if each.method.trained and each.result.size]
    others = [each for each in shown if not each.result.size]
    playing = [id(each) for each in programs[:_ANIMATED] + others[:1] if animations]
    for exhibit in shown:
        try:
            _illustrate(exhibit, id(exhibit) in playing)
        except EvolverError as error:
            exhibit.trouble = str(error)
    return [each for each in shown if each.result.size or id(each) in playing]


def _pick(method: Method) -> Result:
    """Self-play has no best run: to pick by the unseen score would let the opponent choose."""
    return method.results[0] if method.self_play else max(method.results, key=_merit)


def _merit(result: Result) -> tuple[float, float, int]:
    unseen = result.unseen if result.run.summary.stopped else -inf
    return unseen, result.training, -(result.size or 0)


def _illustrate(exhibit: Exhibit, animate: bool) -> None:
    run, size = exhibit.result.run, exhibit.result.size
    draw = size is not None and size <= _LARGEST_DRAWN
    if not (run.folder and (draw or animate)):
        return
    try:
        policy, task = open_policy(run.folder)
    except EvolverError:
        raise EvolverError(f"its environment, {run.record.env}, cannot be made here") from None
    if draw and isinstance(policy, Controller):
        exhibit.drawing = program_svg(policy.program, policy.language).encode()
    if animate:
        from evolver.viewer.api import episode_gif

        exhibit.animation = episode_gif(policy, task, None, exhibit.method.name, _FRAMES)
