"""Playing an environment by keyboard."""

from typing import Any

import gymnasium as gym

from gym_gridagents.lanes import LEFT, MOVE, RIGHT, STAY
from gym_gridagents.rendering.window import Window

# isort: split
import pygame  # After the rendering package, which silences its banner.

_ACTIONS = {pygame.K_UP: MOVE, pygame.K_RIGHT: RIGHT, pygame.K_LEFT: LEFT, pygame.K_DOWN: STAY}
_FPS = 60


def play_by_keyboard(env: gym.Env[Any, Any], name: str, seed: int) -> None:
    """Step an `rgb_array` environment on each arrow key, and print how each episode ends."""
    print("Up moves, left and right turn, down stays. R retries, N takes the next seed, Esc quits.")
    window = Window(name)
    pygame.key.set_repeat(220, 70)
    try:
        while not window.closed:
            seed += _play_episode(env, window, f"{name}, seed {seed}", seed)
    finally:
        window.close()


def _play_episode(env: gym.Env[Any, Any], window: Window, title: str, seed: int) -> bool:
    """Play until the user leaves the episode, and say whether they asked for the next seed."""
    env.reset(seed=seed)
    window.title, score, steps, over = title, 0.0, 0, False
    while not window.closed:
        frame: Any = env.render()
        for event in window.show([frame], _FPS):
            key = event.key if event.type == pygame.KEYDOWN else None
            if key in (pygame.K_r, pygame.K_n):
                return bool(key == pygame.K_n)
            if key in (pygame.K_ESCAPE, pygame.K_q):
                window.close()
            elif key in _ACTIONS and _ACTIONS[key] in env.action_space and not over:
                _, reward, terminated, truncated, _ = env.step(_ACTIONS[key])
                score, steps, over = score + float(reward), steps + 1, terminated or truncated
                if over:
                    ending = "done" if terminated else "out of time"
                    result = f"{title}: {ending}, score {score:g} in {steps} steps"
                    window.title = f"{result} (R retries, N goes on)"
                    print(result, flush=True)
    return False
