"""An episode as a GIF. Each frame holds only the pixels that changed, so the file stays small."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from PIL import GifImagePlugin, Image, ImageChops

from evolver.viewer.stage import Stage

MOST_FRAMES = 600
_LAST_FRAME_MS = 2000
_SHORTEST_FRAME_MS = 20  # browsers slow down anything shorter
_LEAVE_IN_PLACE = 1
_TRAILER = b";"


def record(stage: Stage, most_frames: int = MOST_FRAMES) -> bytes:
    """Play the stage's seed to the end. A long episode shows every so many steps."""
    while not stage.done:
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
        if last is None:
            patch, corner = frame.quantize(255), (0, 0)
            chunks += GifImagePlugin.getheader(patch, info={"loop": 0})[0]
            options: dict[str, int] = {}
        else:
            patch, corner = _changes(last, frame)
            options = {"transparency": 0, "include_color_table": True}
        chunks += GifImagePlugin.getdata(
            patch, corner, duration=duration, disposal=_LEAVE_IN_PLACE, **options
        )
        last = frame
    return b"".join([*chunks, _TRAILER])


def _changes(last: Image.Image, frame: Image.Image) -> tuple[Image.Image, tuple[int, int]]:
    """The part of `frame` that differs from `last`, colour 0 standing for no change."""
    difference = ImageChops.difference(last, frame)
    box = difference.getbbox() or (0, 0, 1, 1)
    red, green, blue = (np.asarray(band) for band in difference.crop(box).split())
    changed = (red | green | blue) > 0
    indices, palette = np.zeros(changed.shape, np.uint8), [0, 0, 0]
    if changed.any():
        pixels = np.asarray(frame.crop(box))[changed]
        colours = Image.fromarray(pixels[np.newaxis]).quantize(63 if len(pixels) < 8000 else 255)
        indices[changed] = np.asarray(colours)[0] + 1
        palette += colours.getpalette() or ()
    patch = Image.fromarray(indices)
    patch.putpalette(palette)
    return patch, box[:2]
