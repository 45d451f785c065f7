"""Each method's best policy on an environment: as text, drawn, and playing."""

from dataclasses import dataclass
from math import inf

from evolver.api.opening import open_policy
from evolver.core.errors import EvolverError
from evolver.languages.controller import BaseController
from evolver.reports.results import Contest, Entrant, Result
from evolver.viewer.drawing import program_svg

_ANIMATED = 2
_FRAMES = 200
_LARGEST_DRAWN = 400


@dataclass
class Exhibit:
    entrant: Entrant
    result: Result
    drawing: bytes | None = None
    animation: bytes | None = None
    trouble: str | None = None
    """Why it is not drawn or not animated."""


def exhibits(contest: Contest, animations: bool) -> list[Exhibit]:
    """Best first. The best programs play, and so does the best network that PPO made."""
    shown = [
        Exhibit(entrant, _pick(entrant))
        for entrant in contest.entrants
        if entrant.trained or entrant.results[0].size
    ]
    shown.sort(key=lambda exhibit: _merit(exhibit.result), reverse=True)
    evolved = [each for each in shown if each.entrant.evolved]
    others = [each for each in shown if each.entrant.trained and not each.entrant.evolved]
    playing = [id(each) for each in evolved[:_ANIMATED] + others[:1] if animations]
    for exhibit in shown:
        try:
            _illustrate(exhibit, id(exhibit) in playing)
        except EvolverError as error:
            exhibit.trouble = str(error)
    return [each for each in shown if each.result.size or id(each) in playing]


def _pick(entrant: Entrant) -> Result:
    """Self-play has no best run: to pick by the unseen score would let the opponent choose."""
    return entrant.results[0] if entrant.self_play else max(entrant.results, key=_merit)


def _merit(result: Result) -> tuple[float, float, int]:
    unseen = result.unseen if result.run.summary.stopped else -inf
    return unseen, result.training, -(result.size or 0)


def _illustrate(exhibit: Exhibit, animate: bool) -> None:
    run, size = exhibit.result.run, exhibit.result.size
    draw = size is not None and size <= _LARGEST_DRAWN
    if not (run.folder and (draw or animate)):
        return
    try:
        run.record.task()
    except EvolverError:
        raise EvolverError(f"its environment, {run.record.env}, cannot be made here") from None
    policy, task = open_policy(run.folder)
    if draw and isinstance(policy, BaseController):
        exhibit.drawing = program_svg(policy.program, policy.language).encode()
    if animate:
        from evolver.viewer.api import episode_gif

        exhibit.animation = episode_gif(policy, task, None, exhibit.entrant.name, _FRAMES)
