"""The viewer's window and its keys."""

import time

import pygame
from PIL import Image, ImageDraw

from evolver.languages.drawing.shapes import font
from evolver.languages.drawing.styles import GREY, INK, PAPER, RULE
from evolver.viewer.stage import CAPTION_HEIGHT, Stage, caption

KEYS = {
    "space": "pause",
    "→": "step",
    "↑ ↓": "speed",
    "n": "next seed",
    "p": "previous",
    "r": "again",
    "q": "quit",
}
_SPEEDS = 0.25, 4000
_LEAST_WIDTH = 640
_REFRESH_RATE = 60
_LONGEST_WAIT = 0.25  # the most seconds that one frame makes up for


def has_display() -> bool:
    try:
        pygame.display.init()
    except pygame.error:
        return False
    return pygame.display.get_driver() not in ("offscreen", "dummy")


class Playback:
    """What the keys control."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self.speed = stage, stage.fps
        self.paused = self.closed = False
        self._owed = 0.0

    @property
    def status(self) -> str:
        steps = max(actor.steps for actor in self.stage.actors)
        state = "ended" if self.stage.done else "paused" if self.paused else "playing"
        seed = f"seed {self.stage.seed}   " * self.stage.seed_matters
        return f"{seed}step {steps}   {self.speed:.4g} steps a second   {state}"

    def press(self, key: int) -> None:
        match key:
            case pygame.K_SPACE:
                self.paused = not self.paused
            case pygame.K_RIGHT:
                self.paused = True
                self.stage.step()
            case pygame.K_UP if self.speed * 2 <= _SPEEDS[1]:
                self.speed *= 2
            case pygame.K_DOWN if self.speed / 2 >= _SPEEDS[0]:
                self.speed /= 2
            case pygame.K_n | pygame.K_p | pygame.K_r:
                seed = self.stage.seed + (key == pygame.K_n) - (key == pygame.K_p)
                self.stage.reset(max(seed, 0))
                self._owed = 0
            case pygame.K_q | pygame.K_ESCAPE:
                self.closed = True

    def advance(self, seconds: float) -> bool:
        """Take the steps that fall due in `seconds`, and say whether there were any."""
        if self.paused or self.stage.done:
            return False
        due, self._owed = divmod(self._owed + seconds * self.speed, 1)
        deadline = time.monotonic() + _LONGEST_WAIT
        for _ in range(int(due)):
            self.stage.step()
            if time.monotonic() > deadline:  # a slow environment must not lock the keys
                break
        return due > 0


def show(stage: Stage) -> None:
    """Play in a window until the user closes it."""
    playback, width = Playback(stage), max(stage.size[0], _LEAST_WIDTH)
    picture = Image.new("RGB", (width, stage.size[1] + 2 * CAPTION_HEIGHT + 4), PAPER)
    _draw_keys(picture, () if stage.seed_matters else ("n", "p"))
    pygame.display.init()
    desktop = pygame.display.get_desktop_sizes()[0]
    shrink = min(1, 0.95 * desktop[0] / width, 0.92 * desktop[1] / picture.height)
    size = round(width * shrink), round(picture.height * shrink)
    window = pygame.Window("evolver watch", size, resizable=True)
    repeat = pygame.key.get_repeat()
    pygame.key.set_repeat(350, 50)
    clock, stale = pygame.time.Clock(), True
    try:
        while not playback.closed:
            if stale:
                picture.paste(stage.frame(), ((width - stage.size[0]) // 2, 0))
                line = caption(stage.actors[0].task.name, playback.status, width - 20)
                picture.paste(line, (10, stage.size[1] + 1))
                _present(window, picture)
            stale = playback.advance(min(clock.tick(_REFRESH_RATE) / 1000, _LONGEST_WAIT))
            for event in pygame.event.get():
                stale |= event.type != pygame.MOUSEMOTION
                if event.type == pygame.KEYDOWN:
                    playback.press(event.key)
                playback.closed |= event.type in (pygame.QUIT, pygame.WINDOWCLOSE)
    finally:
        pygame.key.set_repeat(*repeat)
        window.destroy()


def _draw_keys(picture: Image.Image, idle: tuple[str, ...]) -> None:
    pen, letters = ImageDraw.Draw(picture), font(12)
    rule = picture.height - 2 * CAPTION_HEIGHT - 4
    pen.line((0, rule, picture.width, rule), RULE)
    x, y = 10, picture.height - 16
    for key, meaning in KEYS.items():
        if key in idle:
            continue
        end = x + round(letters.getlength(key)) + 12
        pen.rounded_rectangle((x, y - 10, end, y + 9), 4, outline=GREY)
        pen.text((x + 6, y + 4), key, INK, letters, "ls")
        pen.text((end + 6, y + 4), meaning, GREY, letters, "ls")
        x = end + round(letters.getlength(meaning)) + 22


def _present(window: pygame.Window, picture: Image.Image) -> None:
    screen = window.get_surface()
    surface = pygame.image.frombytes(picture.tobytes(), picture.size, "RGB")
    place = surface.get_rect().fit(screen.get_rect())
    screen.fill(PAPER)
    screen.blit(pygame.transform.smoothscale(surface, place.size), place)
    window.flip()
