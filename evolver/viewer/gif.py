"""An episode as a GIF. Each frame holds only the pixels that changed, so the file stays small."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import GifImagePlugin, Image

from evolver.viewer.stage import Stage

MOST_FRAMES = 600
_LAST_FRAME_MS = 2000
_SHORTEST_FRAME_MS = 20  # browsers slow down anything shorter
_LEAVE_IN_PLACE = 1
_TRAILER = b";"
_MEDIAN_CUT = Image.Quantize.MEDIANCUT  # exact for a few colours, which not every default is

_Pixels = NDArray[np.uint32]
"""A picture with one number a pixel, which is quick to compare."""


def record(stage: Stage, most_frames: int = MOST_FRAMES) -> bytes:
    """Play the stage's seed to the end. A long episode shows every so many steps."""
    stride = 1
    if max(actor.task.step_limit for actor in stage.actors) >= most_frames:
        while not stage.done:  # only playing tells how long it is
            stage.step()
        stride = math.ceil(max(actor.steps for actor in stage.actors) / max(most_frames - 1, 1))
        stage.reset(stage.seed)
    duration = max(_SHORTEST_FRAME_MS, 10 * round(100 / stage.fps))

    def frames() -> Iterator[tuple[Image.Image, int]]:
        while not stage.done:
            yield stage.frame(), duration
            for _ in range(stride):
                stage.step()
        yield stage.frame(), _LAST_FRAME_MS

    return encode(frames())


def encode(frames: Iterable[tuple[Image.Image, int]]) -> bytes:
    """Pictures of one size, each with its milliseconds, as a looping GIF.

    Pillow's own `save` would keep every frame in memory until the last.
    """
    chunks: list[bytes] = []
    last = None
    for frame, duration in frames:
        pixels = np.frombuffer(frame.tobytes("raw", "RGBX"), "<u4").reshape(frame.size[::-1])
        if last is None:
            patch, corner = frame.quantize(255, _MEDIAN_CUT), (0, 0)
            chunks += GifImagePlugin.getheader(patch, info={"loop": 0})[0]
            options: dict[str, int] = {}
        else:
            patch, corner = _changes(last, pixels)
            options = {"transparency": 0, "include_color_table": True}
        chunks += GifImagePlugin.getdata(
            patch, corner, duration=duration, disposal=_LEAVE_IN_PLACE, **options
        )
        last = pixels
    return b"".join([*chunks, _TRAILER])


def _changes(last: _Pixels, pixels: _Pixels) -> tuple[Image.Image, tuple[int, int]]:
    """The part of `pixels` that differs from `last`, colour 0 standing for no change."""
    changed = pixels != last
    rows, columns = (np.flatnonzero(changed.any(axis)) for axis in (1, 0))
    if not len(rows):
        return Image.new("RGB", (1, 1)).quantize(2), (0, 0)
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    new = pixels[box][changed[box]]
    line = Image.frombytes("RGB", (len(new), 1), new.tobytes(), "raw", "RGBX")
    colours = line.quantize(63 if len(new) < 8000 else 255, _MEDIAN_CUT)
    indices = np.zeros(changed[box].shape, np.uint8)
    indices[changed[box]] = np.asarray(colours)[0] + 1
    patch = Image.fromarray(indices)
    patch.putpalette([0, 0, 0, *(colours.getpalette() or ())])
    return patch, (int(columns[0]), int(rows[0]))
